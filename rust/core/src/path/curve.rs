//! The folds' scores as one curve, and the point at which it is clearly past its best.

use crate::Result;
use crate::error::require;

/// A curve can rise for a few lambdas and then fall again, but seldom after so many...
const LAMBDAS_PAST: usize = 10;
/// ...and seldom from so many standard errors above its best.
const ERRORS_WORSE: f64 = 3.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Deviance,
    Concordance,
}

pub(super) struct FoldScores {
    pub split: usize,
    /// The total weight of the held-out rows.
    pub weight: f64,
    /// By gamma and lambda, as far as the fold went. With no comparable pair, a concordance is NaN.
    pub scores: Vec<Vec<f64>>,
}

/// By lambda, as far as every fold went: the weighted mean score and its standard error, each
/// averaged over the splits.
pub struct Curve {
    pub mean: Vec<f64>,
    pub se: Vec<f64>,
}

impl Curve {
    /// For each gamma, over at most `len` lambdas. `folds` are in the order of their splits.
    pub(super) fn each(folds: &[&FoldScores], len: usize) -> Result<Vec<Self>> {
        let count = folds.first().map_or(0, |fold| fold.scores.len());
        (0..count).map(|gamma| Self::new(folds, gamma, len)).collect()
    }

    fn new(folds: &[&FoldScores], gamma: usize, len: usize) -> Result<Self> {
        let len = folds.iter().map(|fold| fold.scores[gamma].len()).fold(len, usize::min);
        let mut curve = Self { mean: vec![0.0; len], se: vec![0.0; len] };
        if len == 0 {
            return Ok(curve);
        }
        // In a resample, a fold can be empty.
        let folds: Vec<_> = folds.iter().filter(|fold| fold.weight > 0.0).collect();
        let splits: Vec<_> = folds.chunk_by(|a, b| a.split == b.split).collect();
        for split in &splits {
            let counted: Vec<_> =
                split.iter().filter(|fold| !fold.scores[gamma][0].is_nan()).collect();
            let cause = "too few folds have a comparable pair of rows for measure=\"C\". Use fewer \
                folds, or the deviance";
            require(counted.len() >= 2, cause)?;
            let total: f64 = counted.iter().map(|fold| fold.weight).sum();
            for step in 0..len {
                let shares =
                    counted.iter().map(|fold| (fold.weight / total, fold.scores[gamma][step]));
                let mean: f64 = shares.clone().map(|(share, score)| share * score).sum();
                let variance: f64 = shares.map(|(share, x)| share * (x - mean).powi(2)).sum();
                curve.mean[step] += mean / splits.len() as f64;
                curve.se[step] +=
                    (variance / (counted.len() - 1) as f64).sqrt() / splits.len() as f64;
            }
        }
        Ok(curve)
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.mean.truncate(len);
        self.se.truncate(len);
    }
}

pub(super) enum Verdict {
    /// The number of lambdas after which the score was clearly past its best.
    EndsAfter(usize),
    /// It was not, and cannot be with fewer lambdas than this.
    NeedsAtLeast(usize),
}

/// At each lambda the best of the curves counts.
pub(super) fn judge(curves: &[Curve], measure: Measure) -> Verdict {
    let sign = if measure == Measure::Concordance { -1.0 } else { 1.0 };
    let (mut best, mut lowest, mut margin) = (0, f64::INFINITY, 0.0);
    for step in 0.. {
        let points =
            curves.iter().filter_map(|curve| Some((sign * curve.mean.get(step)?, curve.se[step])));
        let Some((loss, se)) = points.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        if loss < lowest {
            (best, lowest, margin) = (step, loss, ERRORS_WORSE * se);
        } else if step >= best + LAMBDAS_PAST && loss > lowest + margin {
            return Verdict::EndsAfter(step + 1);
        }
    }
    Verdict::NeedsAtLeast(best + LAMBDAS_PAST + 1)
}
