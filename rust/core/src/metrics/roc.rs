//! The cumulative/dynamic ROC curve with censoring weights: equations (16) and (17).

use std::borrow::Cow;

use super::Censoring;
use super::rank_totals::RankTotals;
use crate::Result;
use crate::data::sort::dense_ranks;
use crate::data::totals_by_code;
use crate::error::require;
use crate::linalg::{axpy, dot, sum, vectorized};
use crate::runtime::{self, Monitor};

pub struct Roc<'a> {
    censoring: &'a Censoring<'a>,
    /// Whether an event at the time itself makes a case.
    inclusive: bool,
    /// By sorted row: the rank of its score.
    ranks: Vec<u32>,
    scores: Vec<f64>,
}

/// The cases and controls of one time.
struct Sample<'a> {
    /// The weights of the first rows, which are the controls.
    controls: Cow<'a, [f64]>,
    first_case: usize,
    /// Of the cases and of the controls: their weight, and by rank of score the share that has it.
    totals: [f64; 2],
    shares: Vec<[f64; 2]>,
}

impl Sample<'_> {
    /// The AUC. Each rank's shares become those of the cases above it and the controls below it.
    fn accumulate(&mut self) -> f64 {
        let (mut below, mut auc) = ([0.0; 2], 0.0);
        for share in &mut self.shares {
            let own = *share;
            *share = [1.0 - below[0] - own[0] / 2.0, below[1] + own[1] / 2.0];
            auc += own[0] * share[1];
            below = [below[0] + own[0], below[1] + own[1]];
        }
        auc
    }
}

impl<'a> Roc<'a> {
    /// `risk` is in the caller's order.
    pub fn new(censoring: &'a Censoring, risk: &[f64], inclusive: bool) -> Result<Self> {
        let (ranks, scores) = dense_ranks(&censoring.index.try_sorted(risk)?);
        Ok(Self { censoring, inclusive, ranks, scores })
    }

    /// Controls are the rows before the first number; cases are the events from the second on.
    fn split(&self, time: f64) -> (usize, usize) {
        let (before, through) = self.censoring.locate(time);
        let cases_from = if self.inclusive { through } else { before };
        (self.censoring.rows_from(through), self.censoring.rows_from(cases_from))
    }

    /// NaN where there is no case, no control, or no one to stand for a group's censored rows.
    pub fn auc(&self, times: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        if self.censoring.entries.len() == 1 {
            return Ok(self.pooled_auc(times));
        }
        runtime::map_jobs(4 * self.ranks.len() * times.len(), times, |&time| {
            monitor.check()?;
            Ok(self.sample(time).map_or(f64::NAN, |mut sample| sample.accumulate().clamp(0.0, 1.0)))
        })
    }

    /// With one group, controls keep their relative weights, so one sweep serves all `times`.
    fn pooled_auc(&self, times: &[f64]) -> Vec<f64> {
        let mut order: Vec<usize> = (0..times.len()).collect();
        order.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
        let (mut cases, mut controls, mut auc) =
            (RankTotals::default(), RankTotals::default(), vec![f64::NAN; times.len()]);
        cases.reset(self.scores.len());
        controls.reset(self.scores.len());
        let (ranks, as_case, n) = (&self.ranks, &self.censoring.as_case, self.ranks.len());
        let mut total_from = vec![0.0; n + 1];
        (0..n).rev().for_each(|row| total_from[row] = total_from[row + 1] + as_case[row]);
        let mut first_case = order.first().map_or(n, |&k| self.split(times[k]).1);
        vectorized(
            #[inline(always)]
            || {
                for row in first_case..n {
                    cases.add(ranks[row], as_case[row]);
                }
                let (mut n_controls, mut control_weight, mut ordered) = (0, 0.0, 0.0);
                for &k in &order {
                    let (controls_end, cases_start) = self.split(times[k]);
                    for row in (first_case..cases_start).filter(|&row| as_case[row] > 0.0) {
                        let [below, at, _] = controls.split(ranks[row]);
                        ordered -= as_case[row] * (below + at / 2.0);
                        cases.add(ranks[row], -as_case[row]);
                    }
                    for (&rank, weight) in
                        ranks[..controls_end].iter().zip(self.censoring.weights).skip(n_controls)
                    {
                        let [_, at, above] = cases.split(rank);
                        ordered += weight * (above + at / 2.0);
                        controls.add(rank, *weight);
                        control_weight += weight;
                    }
                    (n_controls, first_case) = (controls_end, cases_start);
                    if control_weight * total_from[first_case] > 0.0 {
                        auc[k] =
                            (ordered / (control_weight * total_from[first_case])).clamp(0.0, 1.0);
                    }
                }
            },
        );
        auc
    }

    /// None where the AUC is NaN.
    fn sample(&self, time: f64) -> Option<Sample<'a>> {
        let (n_controls, first_case) = self.split(time);
        let (controls, _) = self.censoring.survivors(n_controls, self.censoring.locate(time).1)?;
        let cases = &self.censoring.as_case[first_case..];
        let (totals, mut shares) =
            ([sum(cases), sum(&controls)], vec![[0.0; 2]; self.scores.len()]);
        for (k, (weights, first)) in [(cases, first_case), (&controls, 0)].into_iter().enumerate() {
            let (rows, scale) = (weights.iter().zip(&self.ranks[first..]), totals[k].recip());
            rows.for_each(|(weight, &rank)| shares[rank as usize][k] += weight * scale);
        }
        (!totals.contains(&0.0)).then_some(Sample { controls, first_case, totals, shares })
    }

    /// Falling thresholds, with the shares of controls and of cases at or above each. One row of
    /// NaN if there is no one to stand for a group's censored rows.
    pub fn curve(&self, time: f64) -> Result<[Vec<f64>; 3]> {
        let ((n_controls, first_case), censoring) = (self.split(time), self.censoring);
        require(sum(&censoring.as_case[first_case..]) > 0.0, "there is no case by that time")?;
        require(
            sum(&censoring.weights[..n_controls]) > 0.0,
            "there is no control after that time",
        )?;
        let Some(Sample { shares, .. }) = self.sample(time) else {
            return Ok([f64::NAN; 3].map(|nan| vec![nan]));
        };
        let (mut thresholds, mut controls, mut cases) = (vec![f64::INFINITY], vec![0.0], vec![0.0]);
        for (&score, share) in
            self.scores.iter().zip(shares).rev().filter(|(_, share)| share != &[0.0; 2])
        {
            thresholds.push(score);
            cases.push(cases[cases.len() - 1] + share[0]);
            controls.push(controls[controls.len() - 1] + share[1]);
        }
        for rates in [&mut controls, &mut cases] {
            let last = rates[rates.len() - 1];
            rates.iter_mut().for_each(|rate| *rate /= last);
        }
        Ok([thresholds, controls, cases])
    }

    /// By sorted row: its weighted influence on the AUC, through the censoring weights as well.
    fn influence(&self, time: f64) -> Vec<f64> {
        let Censoring { index, weights, entries, group, entry, as_case, censored, exposed, .. } =
            self.censoring;
        let Some(mut sample) = self.sample(time) else { return vec![f64::NAN; weights.len()] };
        let (auc, mut influence) = (sample.accumulate(), vec![0.0; weights.len()]);
        let Sample { controls, first_case, totals, shares: beaten } = sample;
        for ((influence, weight), &rank) in influence.iter_mut().zip(&*controls).zip(&self.ranks) {
            *influence = weight * (beaten[rank as usize][0] - auc) / totals[1];
        }
        // By entry: the influence of the rows whose weights depend on all earlier censorings.
        let mut pull = vec![0.0; censored.len()];
        // Over a single group, that of the controls adds up to nothing.
        if entries.len() > 1 {
            let after = self.censoring.entries_from(self.censoring.locate(time).1);
            (0..controls.len()).for_each(|row| pull[after[group[row] as usize]] += influence[row]);
        }
        for row in first_case..weights.len() {
            influence[row] = as_case[row] * (beaten[self.ranks[row] as usize][1] - auc) / totals[0];
            pull[entry[row] as usize] += influence[row];
        }
        // A censoring raises the weights of its group's later rows; staying at risk lowers them.
        let mut borne = vec![0.0; pull.len()];
        for own in entries {
            let (mut later, mut so_far) = (0.0, 0.0);
            for (pull, &exposed) in pull[own.clone()].iter_mut().zip(&exposed[own.clone()]).rev() {
                (*pull, later) = (if exposed > 0.0 { later / exposed } else { 0.0 }, later + *pull);
            }
            for at in own.clone() {
                borne[at] = so_far;
                so_far +=
                    if censored[at] > 0.0 { pull[at] * censored[at] / exposed[at] } else { 0.0 };
            }
        }
        for (row, influence) in influence.iter_mut().enumerate() {
            let (at, is_censored) = (entry[row] as usize, usize::from(!index.is_event(row)));
            *influence += weights[row] * (is_censored as f64 * pull[at] - borne[at + is_censored]);
        }
        influence
    }

    /// The standard error of the AUC at each time, or of its difference from `other`'s.
    /// `clusters` has a code for each of the caller's rows.
    pub fn standard_errors(
        &self,
        times: &[f64],
        other: Option<&Roc>,
        clusters: Option<&[u32]>,
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let clusters = clusters.map(|codes| self.censoring.index.try_sorted(codes)).transpose()?;
        runtime::map_jobs(8 * self.ranks.len() * times.len(), times, |&time| {
            monitor.check()?;
            let mut influence = self.influence(time);
            if let Some(other) = other {
                axpy(-1.0, &other.influence(time), &mut influence);
            }
            if let Some(codes) = &clusters {
                influence = totals_by_code(codes, influence);
            }
            let count = influence.len() as f64;
            Ok((dot(&influence, &influence) * count / (count - 1.0)).sqrt())
        })
    }
}
