//! Cross-validation. A training set is the full data with the held-out rows weighted zero.

use super::{PathOptions, solve_path};
use crate::Result;
use crate::data::Problem;
use crate::error::require;
use crate::likelihood::Scan;
use crate::metrics::held_out_concordance;
use crate::runtime::{self, Monitor};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Deviance,
    Concordance,
}

pub struct FoldScores {
    /// The total weight of the held-out rows.
    pub weight: f64,
    /// By lambda, as far as the fold's path went. A fold with no comparable pair has a NaN
    /// concordance.
    pub scores: Vec<f64>,
}

/// Scores every fold of every split along the grid of `options`. A split gives each row's fold,
/// counting from zero, in the caller's order.
pub fn cross_validate(
    problem: Problem,
    options: &PathOptions,
    splits: &[&[u32]],
    measure: Measure,
    monitor: &Monitor,
) -> Result<Vec<Vec<FoldScores>>> {
    let (index, n) = (problem.index, problem.n_rows());
    require(splits.iter().all(|split| split.len() == n), "each row needs one fold")?;
    let splits: Vec<Vec<u32>> = splits.iter().map(|split| index.sorted(split)).collect();
    let count = |split: &[u32]| split.iter().max().map_or(0, |&last| last + 1);
    let folds = splits.iter().flat_map(|split| (0..count(split)).map(move |fold| (split, fold)));
    let saturated = problem.weights.saturated_loglik();

    monitor.plan(folds.clone().count() * options.grid.count());
    let scores = runtime::map_jobs(usize::MAX, folds, |(split, fold)| {
        let training = problem.weights.resampled(index, |row| u32::from(split[row] != fold));
        let is_held_out = |&row: &usize| split[row] == fold && problem.weights.row[row] > 0.0;
        let held_out: Vec<usize> = (0..n).filter(is_held_out).collect();
        let weight: f64 = held_out.iter().map(|&row| problem.weights.row[row]).sum();
        let (mut scores, mut everyone) = (Vec::new(), Scan::new(index, problem.weights));
        let saturated = saturated - training.saturated_loglik();
        let concordance =
            (measure == Measure::Concordance).then(|| held_out_concordance(problem, held_out));
        let mut score = |eta: &[f64], training_loglik: f64| {
            scores.push(match &concordance {
                Some(concordance) => concordance(eta),
                // Equation (13).
                None => 2.0 * (saturated - everyone.update(eta) + training_loglik) / weight,
            });
        };
        solve_path(Problem { weights: &training, ..problem }, options, monitor, &mut score)?;
        Ok(FoldScores { weight, scores })
    })?;
    let mut scores = scores.into_iter();
    Ok(splits.iter().map(|split| scores.by_ref().take(count(split) as usize).collect()).collect())
}
