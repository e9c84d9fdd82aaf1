//! Kaplan-Meier estimates of staying uncensored, for inverse-probability weights.

use std::borrow::Cow;
use std::ops::Range;

use crate::Result;
use crate::data::{RiskSets, n_codes};
use crate::error::require;

/// A requested time within this share of an observed one differs from it only by rounding.
pub const TIME_ROUNDING: f64 = 1e-13;

/// One estimate for each group of rows. A group has an *entry* for each time at which one of its
/// rows stops, rising, and a last for all later times. Events leave before tied censorings.
pub struct Censoring<'a> {
    pub(super) index: &'a RiskSets,
    pub(super) weights: &'a [f64],
    /// By group.
    pub(super) entries: Vec<Range<usize>>,
    /// By sorted row.
    pub(super) group: Vec<u32>,
    pub(super) entry: Vec<u32>,
    /// By sorted row: its weight as a case; zero if it is censored.
    pub(super) as_case: Vec<f64>,
    /// By entry: the weight that is censored then, and the weight that could be.
    pub(super) censored: Vec<f64>,
    pub(super) exposed: Vec<f64>,
    /// By entry: its position in the index's times, and the chance of being uncensored just before.
    time: Vec<u32>,
    before: Vec<f64>,
}

impl<'a> Censoring<'a> {
    /// `weights` is in sorted order, and `groups` has a code for each of the caller's rows.
    pub fn new(index: &'a RiskSets, weights: &'a [f64], groups: Option<&[u32]>) -> Result<Self> {
        let (n, is_plain) = (index.n_rows(), index.start.is_none() && index.strata.len() == 1);
        require(is_plain, "censoring weights need right-censored rows")?;
        let group = groups.map_or_else(|| Ok(vec![0; n]), |codes| index.try_sorted(codes))?;
        require(n_codes(&group) <= n, "a censoring group's code exceeds the number of rows")?;
        let (entries, entry) = assign_entries(&index.stop, &group);

        let size = entries.last().map_or(0, |last| last.end);
        let (mut censored, mut exposed) = (vec![0.0; size], vec![0.0; size]);
        let (mut time, mut later) = (vec![u32::MAX; size], vec![0.0; entries.len()]);
        for (row, &weight) in weights.iter().enumerate() {
            let (at, later) = (entry[row] as usize, &mut later[group[row] as usize]);
            (time[at], *later) = (index.stop[row], *later + weight);
            if !index.is_event(row) {
                (censored[at], exposed[at]) = (censored[at] + weight, *later);
            }
        }
        let mut before = vec![1.0; size];
        for at in entries.iter().flat_map(|own| own.start..own.end - 1) {
            let share = if censored[at] > 0.0 { censored[at] / exposed[at] } else { 0.0 };
            before[at + 1] = before[at] * (1.0 - share);
        }
        let as_case = |(row, &weight): (usize, &f64)| {
            if index.is_event(row) && weight > 0.0 {
                weight / before[entry[row] as usize]
            } else {
                0.0
            }
        };
        let as_case = weights.iter().enumerate().map(as_case).collect();
        Ok(Self { index, weights, entries, group, entry, as_case, censored, exposed, time, before })
    }

    /// How many of the index's times lie before `time`, and how many at or before it. A time that
    /// differs only by rounding counts as equal.
    pub(super) fn locate(&self, time: f64) -> (usize, usize) {
        // The cap keeps an infinite time infinite.
        let (times, slack) = (&self.index.times, TIME_ROUNDING * time.abs().min(f64::MAX));
        (
            times.partition_point(|&t| t < time - slack),
            times.partition_point(|&t| t <= time + slack),
        )
    }

    /// The sorted rows run from the latest time down; this many stop at or after `position`.
    pub(super) fn rows_from(&self, position: usize) -> usize {
        self.index.stop.partition_point(|&stop| stop as usize >= position)
    }

    /// By group: its first entry at or after `position`.
    pub(super) fn entries_from(&self, position: usize) -> Vec<usize> {
        let earlier =
            |own: Range<usize>| self.time[own].partition_point(|&t| (t as usize) < position);
        self.entries.iter().map(|own| own.start + earlier(own.clone())).collect()
    }

    /// The weights of the first `count` rows as survivors up to `position`, and a factor that they
    /// all lack. None if some group has no one left to stand for those who were censored.
    pub(super) fn survivors(&self, count: usize, position: usize) -> Option<(Cow<'a, [f64]>, f64)> {
        let factor = |at: usize| (self.before[at] > 0.0).then(|| self.before[at].recip());
        let factors: Vec<f64> =
            self.entries_from(position).into_iter().map(factor).collect::<Option<_>>()?;
        let weights = &self.weights[..count];
        if let [factor] = factors[..] {
            return Some((weights.into(), factor));
        }
        Some((
            weights.iter().zip(&self.group).map(|(w, &g)| w * factors[g as usize]).collect(),
            1.0,
        ))
    }
}

/// The entries of each group, and the entry of each row.
fn assign_entries(stop: &[u32], group: &[u32]) -> (Vec<Range<usize>>, Vec<u32>) {
    // By group: its times so far, and the last of them.
    let (mut seen, mut entry) = (vec![(0, u32::MAX); n_codes(group)], vec![0; stop.len()]);
    for ((entry, &stop), &group) in entry.iter_mut().zip(stop).zip(group).rev() {
        let (count, last) = &mut seen[group as usize];
        (*count, *last) = (*count + u32::from(stop != *last), stop);
        *entry = *count - 1;
    }
    let (mut entries, mut start) = (Vec::new(), 0);
    for (count, _) in seen {
        entries.push(start..start + count as usize + 1);
        start += count as usize + 1;
    }
    entry.iter_mut().zip(group).for_each(|(entry, &g)| *entry += entries[g as usize].start as u32);
    (entries, entry)
}
