//! One fold. Its training set is the full data with the held-out rows weighted zero.

use super::curve::{FoldScores, Measure};
use super::solution::Solution;
use crate::data::{Problem, Weights};
use crate::likelihood::Scan;
use crate::metrics::held_out_concordance;

#[derive(Clone, Copy)]
pub(super) struct Fold<'a> {
    pub split: usize,
    /// By sorted row: its fold in that split.
    pub labels: &'a [u32],
    pub label: u32,
}

impl Fold<'_> {
    pub fn training(&self, problem: Problem) -> Weights {
        problem.weights.resampled(problem.index, |row| u32::from(self.labels[row] != self.label))
    }
}

/// From a linear predictor and its log-likelihood on the training rows, to the held-out score.
type Score<'a> = Box<dyn FnMut(&[f64], f64) -> f64 + Send + 'a>;

/// Scores each solution of a training set on the rows held out.
pub(super) struct Scorer<'a> {
    score: Score<'a>,
    pub found: FoldScores,
}

impl<'a> Scorer<'a> {
    pub fn new(problem: Problem<'a>, fold: Fold, training: &Weights, measure: Measure) -> Self {
        let Problem { index, weights, .. } = problem;
        let is_held_out = |&row: &usize| fold.labels[row] == fold.label && weights.row[row] > 0.0;
        let held_out: Vec<usize> = (0..index.n_rows()).filter(is_held_out).collect();
        let weight: f64 = held_out.iter().map(|&row| weights.row[row]).sum();
        let score: Score = if measure == Measure::Concordance {
            let concordance = held_out_concordance(problem, held_out);
            Box::new(move |eta, _| concordance(eta))
        } else {
            let saturated = weights.saturated_loglik() - training.saturated_loglik();
            let mut everyone = Scan::new(index, weights);
            // Equation (13).
            Box::new(move |eta, loglik| 2.0 * (saturated - everyone.update(eta) + loglik) / weight)
        };
        Self { score, found: FoldScores { split: fold.split, weight, scores: Vec::new() } }
    }

    /// Returns how many solutions have been scored.
    pub fn add(&mut self, solution: &Solution, eta: &[f64]) -> usize {
        self.found.scores.push((self.score)(eta, solution.loglik));
        self.found.scores.len()
    }
}
