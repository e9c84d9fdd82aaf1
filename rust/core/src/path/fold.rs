//! One fold. Its training set is the full data with the held-out rows weighted zero.

use super::curve::{FoldScores, Measure};
use super::grid::Plan;
use super::relaxed::Refits;
use super::solution::Solution;
use super::solver::Solver;
use crate::data::{Problem, Weights};
use crate::likelihood::Scan;
use crate::metrics::held_out_concordance;
use crate::runtime::Monitor;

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

/// From a linear predictor, and its log-likelihood on the training rows if known, to the score.
type Score<'a> = Box<dyn FnMut(&[f64], Option<f64>) -> f64 + Send + 'a>;

/// Scores each solution of a training set on the rows held out.
pub(super) struct Scorer<'a> {
    score: Score<'a>,
    /// The penalised solution's shares in blends with its refit. Its own score comes before theirs.
    gammas: &'a [f64],
    refits: Option<Refits<'a>>,
    pub found: FoldScores,
}

impl<'a> Scorer<'a> {
    /// `solver` and `plan` are the training set's.
    pub fn new(
        problem: Problem<'a>,
        fold: Fold,
        (solver, plan): (&Solver<'a>, &Plan),
        (measure, gammas): (Measure, &'a [f64]),
        monitor: &'a Monitor,
    ) -> Self {
        let training = solver.problem.weights;
        let Problem { index, weights, .. } = problem;
        let is_held_out = |&row: &usize| fold.labels[row] == fold.label && weights.row[row] > 0.0;
        let held_out: Vec<usize> = (0..index.n_rows()).filter(is_held_out).collect();
        let weight: f64 = held_out.iter().map(|&row| weights.row[row]).sum();
        let score: Score = if measure == Measure::Concordance {
            let concordance = held_out_concordance(problem, held_out);
            Box::new(move |eta, _| concordance(eta))
        } else {
            let saturated = weights.saturated_loglik() - training.saturated_loglik();
            let (mut everyone, mut own) = (Scan::new(index, weights), None);
            Box::new(move |eta, loglik| {
                let loglik = loglik.unwrap_or_else(|| {
                    own.get_or_insert_with(|| Scan::new(index, training)).update(eta)
                });
                // Equation (13).
                2.0 * (saturated - everyone.update(eta) + loglik) / weight
            })
        };
        let refits =
            (!gammas.is_empty()).then(|| Refits::new(solver.problem, solver.blocks, plan, monitor));
        let found =
            FoldScores { split: fold.split, weight, scores: vec![Vec::new(); 1 + gammas.len()] };
        Self { score, gammas, refits, found }
    }

    /// Returns how many solutions have been scored.
    pub fn add(&mut self, solution: &Solution, eta: &[f64]) -> usize {
        self.found.scores[0].push((self.score)(eta, Some(solution.loglik)));
        if let Some(refit) = self.refits.as_mut().and_then(|refits| refits.next(solution)) {
            for (gamma, scores) in self.gammas.iter().zip(&mut self.found.scores[1..]) {
                let blend =
                    eta.iter().zip(refit).map(|(own, refit)| gamma * own + (1.0 - gamma) * refit);
                scores.push((self.score)(&Vec::from_iter(blend), None));
            }
        }
        self.found.scores[0].len()
    }
}
