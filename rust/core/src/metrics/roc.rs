//! The cumulative/dynamic ROC curve with censoring weights: equations (16) and (17).

use super::censoring::{Censoring, locate, rows_from};
use super::rank_totals::RankTotals;
use crate::Result;
use crate::data::sort::dense_ranks;
use crate::data::{RiskSets, totals_by_code};
use crate::error::require;
use crate::linalg::{axpy, dot, sum, vectorized};
use crate::runtime::{self, Monitor};

pub struct Roc<'a> {
    index: &'a RiskSets,
    weights: &'a [f64],
    censoring: Censoring,
    /// Whether an event at the time itself makes a case.
    inclusive: bool,
    /// By sorted row: the rank of its score.
    ranks: Vec<u32>,
    scores: Vec<f64>,
}

impl<'a> Roc<'a> {
    /// `risk` is in the caller's order.
    pub fn new(
        index: &'a RiskSets,
        weights: &'a [f64],
        risk: &[f64],
        inclusive: bool,
    ) -> Result<Self> {
        let (censoring, (ranks, scores)) =
            (Censoring::new(index, weights)?, dense_ranks(&index.try_sorted(risk)?));
        Ok(Self { index, weights, censoring, inclusive, ranks, scores })
    }

    /// Controls are the rows before the first number; cases are the events from the second on.
    fn split(&self, time: f64) -> (usize, usize) {
        let (before, through) = locate(self.index, time);
        let cases_from = if self.inclusive { through } else { before };
        (rows_from(self.index, through), rows_from(self.index, cases_from))
    }

    /// One sweep through time serves all `times`. NaN where there is no case or no control.
    pub fn auc(&self, times: &[f64]) -> Vec<f64> {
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
                        ranks[..controls_end].iter().zip(self.weights).skip(n_controls)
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

    /// By rank of score: the share of the cases and of the controls that have it.
    fn shares(&self, time: f64) -> (Vec<[f64; 2]>, [f64; 2]) {
        let ((controls_end, cases_start), mut shares) =
            (self.split(time), vec![[0.0; 2]; self.scores.len()]);
        let as_case = &self.censoring.as_case;
        let totals = [sum(&as_case[cases_start..]), sum(&self.weights[..controls_end])];
        let [per_case, per_control] = totals.map(f64::recip);
        (cases_start..self.ranks.len())
            .for_each(|row| shares[self.ranks[row] as usize][0] += as_case[row] * per_case);
        (0..controls_end)
            .for_each(|row| shares[self.ranks[row] as usize][1] += self.weights[row] * per_control);
        (shares, totals)
    }

    /// Falling thresholds, with the shares of controls and of cases at or above each.
    pub fn curve(&self, time: f64) -> Result<[Vec<f64>; 3]> {
        let (shares, totals) = self.shares(time);
        require(totals[0] > 0.0, "there is no case by that time")?;
        require(totals[1] > 0.0, "there is no control after that time")?;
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
        let ((controls_end, cases_start), n) = (self.split(time), self.ranks.len());
        let (mut beaten, totals) = self.shares(time);
        if totals.contains(&0.0) {
            return vec![f64::NAN; n];
        }
        // Each rank's shares become the cases above it and the controls below it.
        let (mut below, mut auc) = ([0.0; 2], 0.0);
        for share in &mut beaten {
            let own = std::mem::replace(
                share,
                [1.0 - below[0] - share[0] / 2.0, below[1] + share[1] / 2.0],
            );
            auc += own[0] * share[1];
            below = [below[0] + own[0], below[1] + own[1]];
        }
        let (stop, mut influence) = (&self.index.stop, vec![0.0; n]);
        for row in 0..controls_end {
            influence[row] =
                self.weights[row] * (beaten[self.ranks[row] as usize][0] - auc) / totals[1];
        }
        let mut pull = vec![0.0; self.index.times.len() + 1];
        for row in cases_start..n {
            influence[row] = self.censoring.as_case[row]
                * (beaten[self.ranks[row] as usize][1] - auc)
                / totals[0];
            pull[stop[row] as usize] += influence[row];
        }
        // A censoring raises the weights of later cases; staying at risk lowers them.
        let mut later = 0.0;
        for (pull, &exposed) in pull.iter_mut().zip(&self.censoring.exposed).rev() {
            (*pull, later) = (if exposed > 0.0 { later / exposed } else { 0.0 }, later + *pull);
        }
        let mut borne = vec![0.0; pull.len()];
        for (time, (&censored, &exposed)) in
            self.censoring.censored.iter().zip(&self.censoring.exposed).enumerate()
        {
            borne[time + 1] =
                borne[time] + if censored > 0.0 { pull[time] * censored / exposed } else { 0.0 };
        }
        for (row, influence) in influence.iter_mut().enumerate() {
            let (time, censored) = (stop[row] as usize, usize::from(!self.index.is_event(row)));
            *influence +=
                self.weights[row] * (censored as f64 * pull[time] - borne[time + censored]);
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
        let clusters = clusters.map(|codes| self.index.try_sorted(codes)).transpose()?;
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
