//! The risk-set index.
//!
//! Rows are sorted by stratum and then by falling time, with the events of a time after its
//! censored rows. A *group* is one event time of one stratum. Walking the groups in order, rows
//! only ever join the risk set, except that a start-stop row leaves once its start is reached.

use std::ops::Range;

use super::codes::n_codes;
use super::sort::{scatter, sort_values, value};
use crate::error::require;
use crate::linalg::zeros;
use crate::{Error, Result};

/// Times closer than this, relatively, differ only by rounding: the root of machine epsilon.
const SAME_TIME: f64 = 1.490_116_119_384_765_6e-8;

/// Follow-up in the caller's row order. Intervals are `(start, stop]`.
#[derive(Clone, Copy)]
pub struct Response<'a> {
    pub start: Option<&'a [f64]>,
    pub stop: &'a [f64],
    pub event: &'a [bool],
    /// Codes counting from zero.
    pub strata: Option<&'a [u32]>,
}

#[derive(Clone, Debug)]
pub struct Stratum {
    pub rows: Range<usize>,
    pub groups: Range<usize>,
}

/// Where start-stop rows leave the risk set.
pub struct Exits {
    /// By row: the first group at which it is gone, or `n_groups` if it stays to the end.
    pub group: Vec<u32>,
    /// The rows that leave, by that group.
    pub rows: Vec<u32>,
    /// By group: how many of `rows` have left by then.
    pub ends: Vec<u32>,
}

pub struct RiskSets {
    /// The caller's position of each sorted row.
    pub order: Vec<u32>,
    /// The distinct times, ascending, after merging those that differ by rounding.
    pub times: Vec<f64>,
    /// By row: positions in `times`.
    pub stop: Vec<u32>,
    pub start: Option<Vec<u32>>,
    /// By row: twice the first group at which it is at risk (`n_groups` if never), plus one for
    /// an event. Tables laid out that way are read without a branch.
    pub slot: Vec<u32>,
    /// Group `g`'s events are rows `cuts[2g]..cuts[2g + 1]`.
    pub cuts: Vec<u32>,
    /// By group: the first row to join there. It is its stratum's first row for a first group.
    pub joins: Vec<u32>,
    pub is_first: Vec<bool>,
    pub strata: Vec<Stratum>,
    pub exits: Option<Exits>,
}

impl RiskSets {
    pub fn new(response: Response) -> Result<Self> {
        validate(&response)?;
        let n = response.stop.len();
        let (times, mut rows, start) = rank_times(&response);
        let stratum_ends = match response.strata {
            None => vec![n as u32],
            Some(codes) => {
                let by_time = std::mem::replace(&mut rows, zeros(n));
                scatter(&by_time, n_codes(codes), |row| codes[row.0 as usize] as usize, &mut rows)
            }
        };
        let mut index = Self {
            order: rows.iter().map(|row| row.0).collect(),
            stop: rows.iter().map(|row| row.1 >> 1).collect(),
            start: start.map(|start| rows.iter().map(|row| start[row.0 as usize]).collect()),
            times,
            slot: zeros(n),
            cuts: Vec::new(),
            joins: Vec::new(),
            is_first: Vec::new(),
            strata: Vec::with_capacity(stratum_ends.len()),
            exits: None,
        };
        index.find_groups(&rows, &stratum_ends);
        index.find_exits()?;
        Ok(index)
    }

    fn find_groups(&mut self, rows: &[RankedRow], stratum_ends: &[u32]) {
        // Written without branches: with few ties, whether a row opens a group is a coin toss.
        let mut cuts = zeros(2 * rows.len() + 2);
        let (mut from, mut group) = (0, 0);
        for &end in stratum_ends {
            let (end, first_group) = (end as usize, group);
            let mut opened = from as u32;
            for i in from..end {
                let key = rows[i].1;
                let run_ends = i + 1 == end || rows[i + 1].1 != key;
                self.slot[i] = 2 * group as u32 + (key & 1);
                (cuts[2 * group], cuts[2 * group + 1]) = (opened, i as u32 + 1);
                opened = if run_ends { i as u32 + 1 } else { opened };
                group += usize::from(run_ends) & key as usize;
            }
            self.strata.push(Stratum { rows: from..end, groups: first_group..group });
            from = end;
        }
        cuts.truncate(2 * group);
        cuts.shrink_to_fit();
        self.joins = (0..group).map(|g| if g == 0 { 0 } else { cuts[2 * g - 1] }).collect();
        self.is_first = vec![false; group];
        for stratum in &self.strata {
            if let Some(first) = stratum.groups.clone().next() {
                (self.joins[first], self.is_first[first]) = (stratum.rows.start as u32, true);
            }
            let last_event = stratum.groups.clone().last().map(|g| cuts[2 * g + 1] as usize);
            let before_any_event = last_event.unwrap_or(stratum.rows.start)..stratum.rows.end;
            self.slot[before_any_event].fill(2 * group as u32);
        }
        self.cuts = cuts;
    }

    fn find_exits(&mut self) -> Result<()> {
        let Some(start) = &self.start else { return Ok(()) };
        let never = self.n_groups() as u32;
        let group_time: Vec<u32> = (0..self.n_groups()).map(|g| self.time_rank(g)).collect();
        let mut group = vec![never; self.n_rows()];
        let mut leaving = Vec::new();
        for stratum in &self.strata {
            let times = &group_time[stratum.groups.clone()];
            for i in stratum.rows.clone() {
                if start[i] >= self.stop[i] {
                    return Err(Error::Invalid(format!(
                        "an interval that stops at {} has no length beyond rounding error",
                        self.times[self.stop[i] as usize]
                    )));
                }
                let exit = stratum.groups.start + times.partition_point(|&time| time > start[i]);
                if exit == self.slot[i] as usize / 2 {
                    self.slot[i] = 2 * never;
                } else if exit < stratum.groups.end {
                    group[i] = exit as u32;
                    leaving.push(i as u32);
                }
            }
        }
        if !leaving.is_empty() {
            let mut rows = vec![0; leaving.len()];
            let exit_of = |&i: &u32| group[i as usize] as usize;
            let ends = scatter(&leaving, never as usize, exit_of, &mut rows);
            self.exits = Some(Exits { group, rows, ends });
        }
        Ok(())
    }

    pub fn n_rows(&self) -> usize {
        self.order.len()
    }

    pub fn n_groups(&self) -> usize {
        self.cuts.len() / 2
    }

    #[inline]
    pub fn is_event(&self, row: usize) -> bool {
        self.slot[row] & 1 == 1
    }

    #[inline]
    pub fn events(&self, group: usize) -> Range<usize> {
        self.cuts[2 * group] as usize..self.cuts[2 * group + 1] as usize
    }

    /// The censored rows whose last time at risk would be `group`.
    #[inline]
    pub fn censored(&self, group: usize) -> Range<usize> {
        self.joins[group] as usize..self.cuts[2 * group] as usize
    }

    /// The rows that have left the risk set by `group` but not by the group before it.
    #[inline]
    pub fn leaving(&self, group: usize) -> &[u32] {
        self.exits.as_ref().map_or(&[], |exits| {
            let from = group.checked_sub(1).map_or(0, |g| exits.ends[g]);
            &exits.rows[from as usize..exits.ends[group] as usize]
        })
    }

    /// Whether no row leaves, and a group's rows are too few to repay a loop's mispredicted exit.
    pub fn has_short_runs(&self) -> bool {
        self.exits.is_none() && self.n_rows() < 12 * self.n_groups()
    }

    /// Calls `visit(group, sum over its survivors, sum over its risk set)`, if no row leaves.
    /// `carry` takes the totals from one range of groups to the next.
    #[inline(always)]
    pub fn running_sums<const K: usize>(
        &self,
        groups: Range<usize>,
        carry: &mut [f64; K],
        term: impl Fn(usize) -> [f64; K],
        mut visit: impl FnMut(usize, [f64; K], [f64; K]),
    ) {
        // Groups whose sums fit on the stack and in the first cache.
        const STRETCH: usize = 64;
        let (mut by_slot, mut totals, mut from) =
            ([[0.0; K]; 2 * STRETCH + 2], *carry, groups.start);
        while from < groups.end {
            let most = groups.end.min(from + STRETCH);
            let within = self.is_first[from + 1..most].iter().position(|&is_first| is_first);
            let to = within.map_or(most, |count| from + 1 + count);
            if self.is_first[from] {
                totals = [0.0; K];
            }
            by_slot[0] = totals;
            let rows = self.joins[from] as usize..self.cuts[2 * to - 1] as usize;
            for (row, &slot) in rows.clone().zip(&self.slot[rows]) {
                let term = term(row);
                totals = std::array::from_fn(|k| totals[k] + term[k]);
                // The next slot too, in case it has no row of its own. Nothing here branches.
                let slot = (slot as usize - 2 * from).min(2 * STRETCH);
                (by_slot[slot], by_slot[slot + 1]) = (totals, totals);
            }
            for (group, sums) in (from..to).zip(by_slot.as_chunks::<2>().0) {
                visit(group, sums[0], sums[1]);
            }
            from = to;
        }
        *carry = totals;
    }

    pub fn time_rank(&self, group: usize) -> u32 {
        self.stop[self.cuts[2 * group] as usize]
    }

    pub fn time(&self, group: usize) -> f64 {
        self.times[self.time_rank(group) as usize]
    }

    /// The groups at which a row of `stratum` is at risk.
    pub fn at_risk(&self, row: usize, stratum: &Stratum) -> Range<usize> {
        let end = stratum.groups.end;
        let exit = self.exits.as_ref().map_or(end, |exits| exits.group[row] as usize);
        end.min(self.slot[row] as usize / 2)..end.min(exit)
    }

    /// Per-row values from the caller's order into sorted order.
    pub fn sorted<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.order.iter().map(|&row| values[row as usize]).collect()
    }

    pub fn try_sorted<T: Copy>(&self, values: &[T]) -> Result<Vec<T>> {
        require(values.len() == self.n_rows(), "there must be one value for each row")?;
        Ok(self.sorted(values))
    }

    /// Per-row values from sorted order back into the caller's.
    pub fn unsort_into(&self, values: &[f64], out: &mut [f64]) {
        for (&row, &value) in self.order.iter().zip(values) {
            out[row as usize] = value;
        }
    }
}

fn validate(response: &Response) -> Result<()> {
    let n = response.stop.len();
    require(n > 0, "there are no rows")?;
    // Twice the rank of a start or stop time must fit in 32 bits.
    require(n < 1 << 30, "there are more than 2^30 rows")?;
    let lengths = [response.start.map(<[_]>::len), response.strata.map(<[_]>::len)];
    let agree = response.event.len() == n && lengths.iter().flatten().all(|&len| len == n);
    require(agree, "times, events and strata differ in length")?;
    let finite = |times: &[f64]| times.iter().fold(true, |all, time| all & time.is_finite());
    require(finite(response.stop) && response.start.is_none_or(finite), "times must be finite")?;
    let compact = |codes: &[u32]| codes.iter().all(|&code| (code as usize) < n);
    require(response.strata.is_none_or(compact), "a stratum code exceeds the number of rows")
}

/// The caller's position, and twice the rank of the stop time plus one for an event.
type RankedRow = (u32, u32);

/// The distinct times, the rows in scan order (ignoring strata), and each row's start rank.
fn rank_times(response: &Response) -> (Vec<f64>, Vec<RankedRow>, Option<Vec<u32>>) {
    let (n, starts) = (response.stop.len(), response.start.unwrap_or_default());
    let sorted = sort_values(n + starts.len(), response.stop.iter().chain(starts).copied());
    let time_at = |k: usize| value(sorted[k].0);
    // Rounding is relative to the time itself. The span caps it for clock times far from zero,
    // and the floor catches a zero that was reached by subtraction.
    let span = time_at(sorted.len() - 1) - time_at(0);
    let floor = 4.0 * f64::EPSILON * time_at(sorted.len() / 2).abs();
    let same = |a: f64, b: f64| b - a <= floor.max(SAME_TIME * span.min(a.abs().max(b.abs())));

    let (mut times, mut rows) = (Vec::new(), zeros::<RankedRow>(n));
    let mut start_ranks = response.start.map(|_| zeros(n));
    let (mut unfilled, mut censored) = (n, Vec::new());
    for run in sorted.chunk_by(|a, b| a.0 == b.0 || same(value(a.0), value(b.0))) {
        let rank = times.len() as u32;
        times.push(value(run[0].0));
        if let [(_, row)] = *run
            && (row as usize) < n
        {
            unfilled -= 1;
            rows[unfilled] = (row, 2 * rank + u32::from(response.event[row as usize]));
            continue;
        }
        // Filling from the back: the events of this time go in first, then its censored rows.
        censored.resize(censored.len().max(run.len()), 0);
        let mut n_censored = 0;
        for &(_, row) in run.iter().rev() {
            if let Some(&event) = response.event.get(row as usize) {
                (rows[unfilled - 1], censored[n_censored]) = ((row, 2 * rank + 1), row);
                unfilled -= usize::from(event);
                n_censored += usize::from(!event);
            } else if let Some(start_ranks) = &mut start_ranks {
                start_ranks[row as usize - n] = rank;
            }
        }
        for &row in &censored[..n_censored] {
            unfilled -= 1;
            rows[unfilled] = (row, 2 * rank);
        }
    }
    (times, rows, start_ranks)
}
