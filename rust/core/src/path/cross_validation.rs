//! Cross-validation. A training set is the full data with the held-out rows weighted zero.

use std::sync::OnceLock;

use super::grid::{Grid, Path, PathOptions, begin};
use super::whole_path::solve_path;
use crate::Result;
use crate::data::Problem;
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

pub struct Validated {
    /// On all rows.
    pub path: Path,
    /// By split and fold.
    pub folds: Vec<Vec<FoldScores>>,
}

/// For each of `options`: the path, and every fold of every split scored along it. A split gives
/// each row's fold, counting from zero, in the caller's order.
pub fn cross_validate(
    problem: Problem,
    options: &[PathOptions],
    splits: &[&[u32]],
    measure: Measure,
    monitor: &Monitor,
) -> Result<Vec<Validated>> {
    let splits = splits.iter().map(|split| problem.index.try_sorted(split));
    let splits: Vec<Vec<u32>> = splits.collect::<Result<_>>()?;
    let count = |split: &[u32]| split.iter().max().map_or(0, |&last| last + 1);
    let folds = splits.iter().flat_map(|split| (0..count(split)).map(move |fold| (split, fold)));
    let for_folds = runtime::map_jobs(usize::MAX, options, |options| {
        let coordinates = options.penalty.bind(problem)?;
        let grid = Grid::Given(begin(problem, &coordinates, options, monitor)?.1.lambdas);
        monitor.plan((1 + folds.clone().count()) * grid.count());
        Ok(PathOptions { grid, max_nonzero: usize::MAX, ..options.clone() })
    })?;

    // The folds set out beside the paths, and stop once they learn where those ended.
    let paths: Vec<OnceLock<Path>> = options.iter().map(|_| OnceLock::new()).collect();
    let whole = (0..options.len()).map(|k| (k, None));
    let parts = (0..options.len()).flat_map(|k| folds.clone().map(move |fold| (k, Some(fold))));
    let scores = runtime::map_jobs(usize::MAX, whole.chain(parts), |(k, fold)| {
        let Some((split, fold)) = fold else {
            let path = solve_path(problem, &options[k], monitor, &mut |_, _| true)?;
            paths[k].get_or_init(|| path);
            return Ok(None);
        };
        let wanted = || paths[k].get().map_or(usize::MAX, |path| path.solutions.len());
        score_fold(problem, &for_folds[k], (|row| split[row] == fold, measure), wanted, monitor)
            .map(Some)
    })?;

    let mut scores = scores.into_iter().flatten();
    let gather = |path: Path| {
        let cut = |mut fold: FoldScores| {
            fold.scores.truncate(path.solutions.len());
            fold
        };
        let of_split =
            |split: &Vec<u32>| scores.by_ref().take(count(split) as usize).map(cut).collect();
        Validated { folds: splits.iter().map(of_split).collect(), path }
    };
    Ok(paths.into_iter().filter_map(OnceLock::into_inner).map(gather).collect())
}

fn score_fold(
    problem: Problem,
    options: &PathOptions,
    (is_held_out, measure): (impl Fn(usize) -> bool, Measure),
    wanted: impl Fn() -> usize,
    monitor: &Monitor,
) -> Result<FoldScores> {
    let Problem { index, weights, .. } = problem;
    let training = weights.resampled(index, |row| u32::from(!is_held_out(row)));
    let held_out = (0..index.n_rows()).filter(|&row| is_held_out(row) && weights.row[row] > 0.0);
    let held_out: Vec<usize> = held_out.collect();
    let weight: f64 = held_out.iter().map(|&row| weights.row[row]).sum();
    let (mut scores, mut everyone) = (Vec::new(), Scan::new(index, weights));
    let saturated = weights.saturated_loglik() - training.saturated_loglik();
    let concordance =
        (measure == Measure::Concordance).then(|| held_out_concordance(problem, held_out));
    let mut score = |eta: &[f64], training_loglik: f64| {
        scores.push(match &concordance {
            Some(concordance) => concordance(eta),
            // Equation (13).
            None => 2.0 * (saturated - everyone.update(eta) + training_loglik) / weight,
        });
        scores.len() < wanted()
    };
    solve_path(Problem { weights: &training, ..problem }, options, monitor, &mut score)?;
    Ok(FoldScores { weight, scores })
}
