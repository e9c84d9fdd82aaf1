//! The one likelihood scan.

use std::ops::Range;

use super::GroupTerms;
use super::rescaled::Rescaled;
use crate::Result;
use crate::data::{LANES, Problem, RiskSets, Weights};
use crate::error::require;
use crate::linalg::{self, Column, add_rows, exp, ln, vectorized, zeros};
use crate::runtime::{self, SHORT_TASK};

/// A risk-set total below this, relative to the largest risk, is too near underflow to divide by.
const SMALLEST_TOTAL: f64 = 1e-150;
/// How far a start-stop total may fall below what has entered, and still keep nine digits at any
/// one time and twelve on average.
const WORST_CANCELLATION: f64 = 1e7;
const MEAN_CANCELLATION: f64 = 1e4;

/// The likelihood and its derivatives at the last linear predictor given to [`Scan::update`].
pub struct Scan<'a> {
    pub index: &'a RiskSets,
    pub weights: &'a Weights,
    pub loglik: f64,
    /// By row: the weighted expected number of events, `mu` of equation (4).
    pub expected: Vec<f64>,
    /// By row: the weighted event indicator less `expected`, which is the gradient in `eta`.
    pub residual: Vec<f64>,
    pub terms: Vec<GroupTerms>,
    /// The groups whose one event so outranks the rest that it was certain, as an outlier does.
    pub(super) certain: Vec<usize>,
    /// By row: `weight * exp(eta - shift)`.
    risk: Vec<f64>,
    shift: f64,
    rescaled: Option<Rescaled<'a>>,
    table: Vec<[f64; 2]>,
}

impl<'a> Problem<'a> {
    /// The likelihood scan of one model.
    pub fn scan_at(&self, columns: &[usize], coef: &[f64]) -> Result<Scan<'a>> {
        self.check_model(columns, coef)?;
        let (mut scan, mut eta) = (Scan::new(self.index, self.weights), zeros(self.n_rows()));
        self.predict(columns, coef, &mut eta);
        require(scan.update(&eta).is_finite(), "the linear predictor is too large to evaluate")?;
        Ok(scan)
    }
}

impl<'a> Scan<'a> {
    pub fn new(index: &'a RiskSets, weights: &'a Weights) -> Self {
        let (n, groups) = (index.n_rows(), index.n_groups());
        Self {
            index,
            weights,
            loglik: f64::NAN,
            expected: zeros(n),
            residual: zeros(n),
            terms: zeros(groups),
            certain: Vec::new(),
            risk: zeros(n),
            shift: 0.0,
            rescaled: None,
            table: zeros(groups + 1),
        }
    }

    /// Evaluates at `eta`, in sorted order, and returns the log-likelihood of equation (1).
    pub fn update(&mut self, eta: &[f64]) -> f64 {
        let mut table = std::mem::take(&mut self.table);
        let totals = &mut table[..self.index.n_groups()];
        self.rescaled = None;
        self.certain.clear();
        let mut loglik = self.exponentiate(eta);
        if loglik.is_finite() && !self.total_risks(totals) {
            let rescaled = Rescaled::new(self.index, self.weights, eta);
            rescaled.sums(None, totals);
            let events = (0..totals.len()).flat_map(|g| self.index.events(g).map(move |i| (g, i)));
            let events = events.filter(|&(_, i)| self.weights.row[i] > 0.0);
            loglik = events.map(|(g, i)| self.weights.row[i] * (eta[i] - rescaled.shift(g))).sum();
            let is_certain = |&g: &usize| self.index.events(g).len() == 1 && totals[g][0] <= 0.0;
            self.certain.extend((0..totals.len()).filter(is_certain));
            self.rescaled = Some(rescaled);
        }
        self.loglik = loglik - self.set_terms(totals);
        self.table = table;
        self.set_expected();
        self.loglik
    }

    /// Sets the risks and returns the weighted sum of the events' shifted predictors.
    fn exponentiate(&mut self, eta: &[f64]) -> f64 {
        let (n, never) = (eta.len(), 2 * self.index.n_groups() as u32);
        self.shift = largest(eta);
        let (shift, slot, weight) = (self.shift, &self.index.slot, &self.weights.row);
        let buffers = self.risk.chunks_mut(SHORT_TASK).zip(self.residual.chunks_mut(SHORT_TASK));
        let bands = runtime::pieces(0..n, SHORT_TASK).zip(buffers);
        let parts = runtime::map(4 * n, bands, |(rows, (risk, spare))| {
            let inputs = eta[rows.clone()].iter().zip(&weight[rows.clone()]).zip(&slot[rows]);
            vectorized(
                #[inline(always)]
                || {
                    for ((risk, term), ((eta, &weight), &slot)) in
                        risk.iter_mut().zip(&mut *spare).zip(inputs)
                    {
                        *risk = if slot < never { weight } else { 0.0 } * exp(eta - shift);
                        *term = if slot & 1 == 1 { weight } else { 0.0 } * (eta - shift);
                    }
                },
            );
            linalg::sum(spare)
        });
        parts.iter().sum()
    }

    /// The risk-set totals by running sums, and whether they can be trusted.
    fn total_risks(&self, totals: &mut [[f64; 2]]) -> bool {
        let (index, events) = (self.index, &self.weights.events);
        let floor = SMALLEST_TOTAL * self.weights.unit;
        if index.has_short_runs() {
            let (risk, mut in_range) = (&self.risk[..], true);
            index.running_sums(
                0..totals.len(),
                &mut [0.0],
                |row| [risk[row]],
                |group, [survivors], [total]| {
                    totals[group] = [survivors, total];
                    in_range &= (total > floor) | (events[group] == 0.0);
                },
            );
            return in_range;
        }
        let (mut entered, mut left, mut in_range) = (0.0, 0.0, true);
        let (mut worst, mut mean, mut weight) = (0.0, 0.0, 0.0);
        let sum = |rows: Range<usize>| match &self.risk[rows] {
            // A shorter sum does not repay the choice of a vector kernel.
            long if long.len() >= 32 => linalg::sum(long),
            short => short.iter().sum(),
        };
        for (group, totals) in totals.iter_mut().enumerate() {
            if index.is_first[group] {
                (entered, left) = (0.0, 0.0);
            }
            left += index.leaving(group).iter().map(|&row| self.risk[row as usize]).sum::<f64>();
            entered += sum(index.censored(group));
            let survivors = entered - left;
            entered += sum(index.events(group));
            *totals = [survivors, entered - left];
            if events[group] > 0.0 {
                in_range &= totals[1] > floor;
                if left > 0.0 {
                    let ratio = entered / totals[1];
                    (worst, mean) = (ratio.max(worst), mean + events[group] * ratio);
                }
                weight += events[group];
            }
        }
        in_range && worst <= WORST_CANCELLATION && mean <= MEAN_CANCELLATION * weight
    }

    /// Sets each group's terms and returns the sum of the log denominators.
    fn set_terms(&mut self, totals: &[[f64; 2]]) -> f64 {
        let (events, steps) = (&self.weights.events, &self.weights.steps);
        let size = (SHORT_TASK * totals.len() / self.index.n_rows()).max(1);
        let bands = runtime::pieces(0..totals.len(), size).zip(self.terms.chunks_mut(size));
        let parts = runtime::map(4 * self.index.n_rows(), bands, |(groups, terms)| {
            vectorized(
                #[inline(always)]
                || {
                    let sets = totals[groups.clone()].iter().zip(&events[groups.clone()]);
                    let mut logs = vec![0.0; groups.len()];
                    for (log, (sums, weight)) in logs.iter_mut().zip(sets) {
                        *log = weight * ln(sums[1].max(f64::MIN_POSITIVE));
                    }
                    let mut logs = linalg::sum(&logs);
                    for (g, terms) in groups.zip(terms) {
                        let [survivors, total] = totals[g];
                        let log;
                        (*terms, log) =
                            GroupTerms::new(events[g], steps[g], total, total - survivors);
                        logs += log;
                    }
                    logs
                },
            )
        });
        parts.iter().sum()
    }

    fn set_expected(&mut self) {
        let (mut table, mut expected) =
            (std::mem::take(&mut self.table), std::mem::take(&mut self.expected));
        for (amounts, terms) in table.iter_mut().zip(&self.terms) {
            *amounts = terms.first.map(|sum| sum * terms.per_risk);
        }
        self.spread(&mut table, &mut expected);
        let inputs = self.weights.row.iter().zip(&self.index.slot).zip(&expected);
        vectorized(
            #[inline(always)]
            || {
                for (residual, ((&weight, slot), expected)) in self.residual.iter_mut().zip(inputs)
                {
                    *residual = if slot & 1 == 1 { weight } else { 0.0 } - expected;
                }
            },
        );
        (self.table, self.expected) = (table, expected);
    }

    /// Multiplies each group's share of the information and of the score by a factor. The
    /// information matrix needs it to be zero or more.
    pub fn weight_groups(&mut self, factors: &[f64]) {
        self.terms.iter_mut().zip(factors).for_each(|(terms, &f)| *terms = terms.scaled(f));
        self.set_expected();
    }

    /// What was subtracted from the linear predictor in the risk set of `group`.
    pub fn shift(&self, group: usize) -> f64 {
        self.rescaled.as_ref().map_or(self.shift, |rescaled| rescaled.shift(group))
    }

    /// Whether [`Self::walk`] can take the groups a range at a time.
    pub(super) fn is_resumable(&self) -> bool {
        self.rescaled.is_none()
    }

    /// By group: the sums of risk times `x` over those who survive it and over its whole risk set.
    /// A spare entry follows.
    pub fn sums(&self, x: Column) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; self.index.n_groups() + 1];
        let out = &mut sums[..];
        self.walk(
            &[x],
            0..self.index.n_groups(),
            &mut [0.0],
            #[inline(always)]
            move |group, [survivors], [total]| out[group] = [survivors, total],
        );
        sums
    }

    /// As [`Self::sums`] for `K` columns at once, which shares the cost of the uneven loops.
    /// `carry` takes the totals from one range of groups to the next.
    #[inline(always)]
    pub(super) fn walk<const K: usize>(
        &self,
        columns: &[Column; K],
        groups: Range<usize>,
        carry: &mut [f64; K],
        mut visit: impl FnMut(usize, [f64; K], [f64; K]),
    ) {
        if let Some(rescaled) = &self.rescaled {
            let sums = columns.map(|x| {
                let mut sums = vec![[0.0; 2]; groups.len()];
                rescaled.sums(Some(x), &mut sums);
                sums
            });
            let part = |group: usize, which: usize| std::array::from_fn(|k| sums[k][group][which]);
            return groups.for_each(|group| visit(group, part(group, 0), part(group, 1)));
        }
        let (index, risk) = (self.index, &self.risk[..]);
        vectorized(
            #[inline(always)]
            || {
                let columns = columns.map(|x| Column { values: &x.values[..risk.len()], ..x });
                if index.has_short_runs() {
                    return index.running_sums(
                        groups,
                        carry,
                        #[inline(always)]
                        |row| {
                            std::array::from_fn(|k| {
                                risk[row] * (columns[k].values[row] - columns[k].centre)
                            })
                        },
                        visit,
                    );
                }
                let mut totals = *carry;
                for group in groups {
                    if index.is_first[group] {
                        totals = [0.0; K];
                    }
                    for &row in index.leaving(group) {
                        let row = row as usize;
                        for k in 0..K {
                            totals[k] -= risk[row] * (columns[k].values[row] - columns[k].centre);
                        }
                    }
                    add_rows(risk, &columns, index.censored(group), &mut totals);
                    let survivors = totals;
                    add_rows(risk, &columns, index.events(group), &mut totals);
                    visit(group, survivors, totals);
                }
                *carry = totals;
            },
        );
    }

    /// The transpose of [`Self::sums`]. Each group holds an amount for everyone at risk and a
    /// discount for its events; a row gets its risk times all that it collects. `table` has one
    /// spare entry after the groups, and is overwritten.
    fn spread(&self, table: &mut [[f64; 2]], out: &mut [f64]) {
        if let Some(rescaled) = &self.rescaled {
            return rescaled.spread(table, out);
        }
        table[self.index.n_groups()] = [0.0; 2];
        for stratum in &self.index.strata {
            let mut total = 0.0;
            for amounts in table[stratum.groups.clone()].iter_mut().rev() {
                total += amounts[0];
                *amounts = [total, total - amounts[1]];
            }
        }
        let (n, table) = (out.len(), table.as_flattened());
        let bands = runtime::pieces(0..n, SHORT_TASK).zip(out.chunks_mut(SHORT_TASK));
        runtime::for_each(n, bands, |(rows, out)| {
            let inputs = self.risk[rows.clone()].iter().zip(&self.index.slot[rows.clone()]);
            let outputs = out.iter_mut().zip(inputs);
            let Some(exits) = &self.index.exits else {
                return outputs.for_each(|(out, (risk, &slot))| *out = risk * table[slot as usize]);
            };
            for ((out, (risk, &slot)), &exit) in outputs.zip(&exits.group[rows]) {
                *out = risk * (table[slot as usize] - table[2 * exit as usize]);
            }
        });
    }

    /// The negative Hessian in `eta` times `x`, in O(n): equation (6).
    pub fn curvature_times(&self, x: Column, out: &mut [f64]) {
        self.curvature_from(self.sums(x), x, out);
    }

    /// The same, given the [`Self::sums`] of `x`.
    pub fn curvature_from(&self, mut table: Vec<[f64; 2]>, x: Column, out: &mut [f64]) {
        for (amounts, terms) in table.iter_mut().zip(&self.terms) {
            let (all, events) =
                (amounts[1] * terms.per_risk, (amounts[1] - amounts[0]) * terms.per_risk);
            let [tt, ttf, ttff] = terms.second;
            *amounts =
                [tt * all - ttf * events, ttf * all - ttff * events].map(|a| a * terms.per_risk);
        }
        self.spread(&mut table, out);
        let rows = out.iter_mut().zip(self.expected.iter().zip(x.values));
        vectorized(
            #[inline(always)]
            || {
                rows.for_each(|(out, (expected, value))| {
                    *out = expected * (value - x.centre) - *out
                })
            },
        );
    }
}

fn largest(values: &[f64]) -> f64 {
    vectorized(
        #[inline(always)]
        || {
            let (body, tail) = values.as_chunks::<LANES>();
            let mut high = [f64::NEG_INFINITY; LANES];
            for chunk in body {
                for (high, &value) in high.iter_mut().zip(chunk) {
                    *high = if value > *high { value } else { *high };
                }
            }
            high.iter().chain(tail).copied().fold(f64::NEG_INFINITY, f64::max)
        },
    )
}
