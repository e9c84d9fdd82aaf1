//! Harrell's and Uno's concordance with its jackknife variance, in O(n log n): equation (14).
//!
//! An event is compared with everyone else at risk at its time, other than the tied events.

use super::rank_totals::RankTotals;
use crate::data::sort::dense_ranks;
use crate::data::{Problem, Response, RiskSets, Stratum, totals_by_code};
use crate::error::require;
use crate::linalg::{sum, vectorized, zeros};
use crate::{Result, runtime};

#[derive(Clone, Copy, Default)]
pub struct ConcordanceOptions<'a> {
    /// Weights each event time by the inverse square of the chance of being uncensored.
    pub uno: bool,
    /// Events after this time are not counted.
    pub tau: Option<f64>,
    /// A code for each of the caller's rows.
    pub clusters: Option<&'a [u32]>,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Concordance {
    pub concordant: f64,
    pub discordant: f64,
    pub tied_risk: f64,
    pub tied_time: f64,
    pub tied_both: f64,
    pub variance: f64,
}

impl Concordance {
    fn comparable(&self) -> f64 {
        self.concordant + self.discordant + self.tied_risk
    }

    /// NaN if no pair is comparable.
    pub fn estimate(&self) -> f64 {
        (self.concordant + self.tied_risk / 2.0) / self.comparable()
    }
}

/// By row: its concordant less its discordant partners, and all its partners, by weight.
type Partners = Vec<[f64; 2]>;

struct Pairs<'a> {
    index: &'a RiskSets,
    weights: &'a [f64],
    /// By group: the weight of its pairs.
    emphasis: Vec<f64>,
    /// By row, within its stratum; and by stratum, their number.
    ranks: Vec<u32>,
    n_ranks: Vec<usize>,
}

/// `weights` and `risk` are in sorted order.
pub fn concordance(
    index: &RiskSets,
    weights: &[f64],
    risk: &[f64],
    options: ConcordanceOptions,
) -> Result<Concordance> {
    let n = index.n_rows();
    let is_scored = risk.len() == n && !risk.iter().any(|risk| risk.is_nan());
    require(is_scored, "each row needs one risk score")?;
    require(
        !options.uno || index.start.is_none(),
        "Uno's concordance needs right-censored data, not start-stop rows",
    )?;
    let pairs = Pairs::new(index, weights, risk, options);
    let ((mut counts, as_event), as_survivor) =
        runtime::join(16 * n, || pairs.for_events(), || pairs.for_survivors());

    let (total, somers) = (counts.comparable(), 2.0 * counts.estimate() - 1.0);
    let influence = (0..n).map(|row| {
        let [balance, all] = [0, 1].map(|k| as_event[row][k] + as_survivor[row][k]);
        weights[row] * (balance - somers * all) / (2.0 * total)
    });
    counts.variance = match options.clusters {
        None => influence.map(|value| value * value).sum(),
        Some(codes) => {
            totals_by_code(&index.try_sorted(codes)?, influence).iter().map(|v| v * v).sum()
        }
    };
    Ok(counts)
}

/// A function that scores a linear predictor, given for all rows, on the sorted `rows` alone.
pub(crate) fn held_out_concordance(problem: Problem, rows: Vec<usize>) -> impl Fn(&[f64]) -> f64 {
    let all = problem.index;
    // Ranks stand in for the times, which were merged once already.
    let times = |ranks: &[u32]| rows.iter().map(|&row| f64::from(ranks[row])).collect::<Vec<_>>();
    let event: Vec<bool> = rows.iter().map(|&row| all.is_event(row)).collect();
    let stratum =
        |&row: &usize| all.strata.partition_point(|stratum| stratum.rows.end <= row) as f64;
    let (strata, _) = dense_ranks(&rows.iter().map(stratum).collect::<Vec<_>>());
    let (start, stop) = (all.start.as_deref().map(times), times(&all.stop));
    let (start, strata) = (start.as_deref(), Some(&strata[..]));
    let index = RiskSets::new(Response { start, stop: &stop, event: &event, strata }).ok();
    let rows = index.as_ref().map_or(Vec::new(), |index| index.sorted(&rows));
    let weights: Vec<f64> = rows.iter().map(|&row| problem.weights.row[row]).collect();
    move |eta| {
        let risk: Vec<f64> = rows.iter().map(|&row| eta[row]).collect();
        let count = |index| Pairs::new(index, &weights, &risk, Default::default()).for_events().0;
        index.as_ref().map_or(f64::NAN, |index| count(index).estimate())
    }
}

impl<'a> Pairs<'a> {
    fn new(
        index: &'a RiskSets,
        weights: &'a [f64],
        risk: &[f64],
        options: ConcordanceOptions,
    ) -> Self {
        let (mut ranks, mut n_ranks) = (Vec::new(), Vec::new());
        let mut emphasis = vec![1.0; index.n_groups()];
        for stratum in &index.strata {
            let (own, distinct) = dense_ranks(&risk[stratum.rows.clone()]);
            if ranks.is_empty() {
                ranks = own
            } else {
                ranks.extend(own)
            }
            n_ranks.push(distinct.len());
            if options.uno {
                set_uno_weights(index, stratum, weights, &mut emphasis);
            }
        }
        if let Some(tau) = options.tau {
            (0..index.n_groups()).filter(|&g| index.time(g) > tau).for_each(|g| emphasis[g] = 0.0);
        }
        Self { index, weights, emphasis, ranks, n_ranks }
    }

    /// The censored rows whose last time at risk is `group`; an interval can miss it altogether.
    fn censored(&self, group: usize) -> impl Iterator<Item = usize> {
        self.index.censored(group).filter(move |&row| self.index.slot[row] as usize == 2 * group)
    }

    /// Walks back in time with totals of those at risk, and looks each event up in them.
    fn for_events(&self) -> (Concordance, Partners) {
        let mut same_rank = Vec::new();
        let (mut counts, mut partners) =
            (Concordance::default(), zeros::<[f64; 2]>(self.ranks.len()));
        let (mut totals, ranks, weights) = (RankTotals::default(), &self.ranks, self.weights);
        for (stratum, &n_ranks) in self.index.strata.iter().zip(&self.n_ranks) {
            totals.reset(n_ranks);
            vectorized(
                #[inline(always)]
                || {
                    for group in stratum.groups.clone() {
                        for row in self.censored(group) {
                            totals.add(ranks[row], weights[row]);
                        }
                        for &row in self.index.leaving(group) {
                            totals.add(ranks[row as usize], -weights[row as usize]);
                        }
                        let emphasis = self.emphasis[group];
                        for row in self.index.events(group) {
                            let [below, at, above] =
                                totals.split(ranks[row]).map(|weight| emphasis * weight);
                            same_rank.push(totals.at(ranks[row]));
                            partners[row] = [below - above, below + at + above];
                            counts.concordant += weights[row] * below;
                            counts.tied_risk += weights[row] * at;
                            counts.discordant += weights[row] * above;
                        }
                        let mut tied = 0.0;
                        for (row, survivors) in self.index.events(group).zip(same_rank.drain(..)) {
                            // Beyond the survivors, the weight at this rank is that of tied events.
                            let both = totals.at(ranks[row]) - survivors;
                            counts.tied_both += emphasis * weights[row] * both;
                            counts.tied_time += emphasis * weights[row] * (tied - both);
                            totals.add(ranks[row], weights[row]);
                            tied += weights[row];
                        }
                    }
                },
            );
        }
        (counts, partners)
    }

    /// Walks forward in time with totals of past events, and looks up each row that comes or goes.
    fn for_survivors(&self) -> Partners {
        let mut partners = zeros::<[f64; 2]>(self.ranks.len());
        let (mut totals, ranks, weights) = (RankTotals::default(), &self.ranks, self.weights);
        for (stratum, &n_ranks) in self.index.strata.iter().zip(&self.n_ranks) {
            totals.reset(n_ranks);
            let mut credit = |totals: &RankTotals, row: usize, sign: f64| {
                let [below, at, above] = totals.split(ranks[row]);
                partners[row][0] += sign * (above - below);
                partners[row][1] += sign * (below + at + above);
            };
            vectorized(
                #[inline(always)]
                || {
                    for group in stratum.groups.clone().rev() {
                        for row in self.index.events(group) {
                            credit(&totals, row, 1.0);
                        }
                        for row in self.index.events(group) {
                            totals.add(ranks[row], self.emphasis[group] * weights[row]);
                        }
                        for row in self.censored(group) {
                            credit(&totals, row, 1.0);
                        }
                        for &row in self.index.leaving(group) {
                            credit(&totals, row as usize, -1.0);
                        }
                    }
                },
            );
        }
        partners
    }
}

/// `1 / G(t-)^2`, by way of `G(t-) = at risk / (everyone * S(t-))`.
fn set_uno_weights(index: &RiskSets, stratum: &Stratum, weights: &[f64], emphasis: &mut [f64]) {
    let (mut at_risk, mut entered) = (0.0, stratum.rows.start);
    for group in stratum.groups.clone() {
        at_risk += sum(&weights[entered..index.events(group).end]);
        (emphasis[group], entered) = (at_risk, index.events(group).end);
    }
    let mut expected = sum(&weights[stratum.rows.clone()]);
    for group in stratum.groups.clone().rev() {
        let at_risk = emphasis[group];
        if at_risk > 0.0 {
            emphasis[group] = (expected / at_risk).powi(2);
            expected *= 1.0 - sum(&weights[index.events(group)]) / at_risk;
        }
    }
}
