//! Cross-validation: the path on all rows and on each training set, over the same lambdas.

use std::sync::OnceLock;

use super::adaptive::bind;
use super::curve::{Curve, FoldScores, Measure, Verdict, judge};
use super::fold::{Fold, Scorer};
use super::grid::{Grid, PathOptions, Plan, begin};
use super::solution::{Path, StopReason};
use super::solver::Solver;
use super::walk::Walk;
use super::whole_path::descend;
use crate::Result;
use crate::data::Problem;
use crate::runtime::{self, Monitor};

/// Lambdas in a round, at least. With fewer, threads mostly wait for each other.
const SHORTEST_ROUND: usize = 3;
/// Doubles (128 MB) that paused folds may hold, beyond half the size of the design.
const PAUSED_MEMORY: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct CrossValidation<'a> {
    /// Each gives every row's fold, counting from zero, in the caller's order.
    pub splits: &'a [&'a [u32]],
    pub measure: Measure,
    /// Whether a default grid ends once the score is clearly past its best.
    pub early_stop: bool,
    /// Relaxed fits to score too: the penalised solution's share in a blend with its refit.
    pub gammas: &'a [f64],
}

pub struct Validated {
    /// On all rows.
    pub path: Path,
    /// The path's own, then one for each gamma, which ends where a refit has no finite solution.
    pub curves: Vec<Curve>,
}

/// Each of `options`, on the same folds.
pub fn cross_validate(
    problem: Problem,
    options: &[PathOptions],
    scheme: CrossValidation,
    monitor: &Monitor,
) -> Result<Vec<Validated>> {
    let splits = scheme.splits.iter().map(|split| problem.index.try_sorted(split));
    let splits: Vec<Vec<u32>> = splits.collect::<Result<_>>()?;
    let mut folds = Vec::new();
    for (split, labels) in splits.iter().enumerate() {
        let count = labels.iter().max().map_or(0, |&last| last + 1);
        folds.extend((0..count).map(|label| Fold { split, labels, label }));
    }
    monitor.plan(options.iter().map(|options| (1 + folds.len()) * options.grid.count()).sum());
    let validate = |options| validate(problem, options, (&folds, scheme), monitor);
    runtime::map(usize::MAX, options, validate).into_iter().collect()
}

fn validate(
    problem: Problem,
    options: &PathOptions,
    (folds, scheme): (&[Fold], CrossValidation),
    monitor: &Monitor,
) -> Result<Validated> {
    let blocks = bind(problem, &options.penalty, monitor)?;
    let (solver, plan) = begin(problem, &blocks, options, monitor)?;
    let stops_early = scheme.early_stop && plan.stops_early;
    let grid = Grid::Given(plan.lambdas.clone());
    let options = &PathOptions { grid, max_nonzero: usize::MAX, ..options.clone() };
    let folds = Folds { problem, options, folds, scheme, monitor };
    let (mut path, scores) = if stops_early && folds.can_pause() {
        folds.together(Walk::new(solver, plan, monitor))?
    } else {
        folds.in_turn((solver, plan))?
    };
    monitor.check()?;
    let mut curves = Curve::each(&Vec::from_iter(&scores), path.solutions.len())?;
    if stops_early && let Verdict::EndsAfter(len) = judge(&curves, scheme.measure) {
        curves.iter_mut().for_each(|curve| curve.truncate(len));
        path.solutions.truncate(len);
        path.stop_reason = StopReason::PastBest;
    }
    Ok(Validated { path, curves })
}

/// The two orders of the same work. They give the same scores, as far as both go.
struct Folds<'a> {
    problem: Problem<'a>,
    /// With the lambdas of the path on all rows.
    options: &'a PathOptions,
    folds: &'a [Fold<'a>],
    scheme: CrossValidation<'a>,
    monitor: &'a Monitor,
}

impl<'a> Folds<'a> {
    fn scorer(&self, fold: &Fold, solver: &Solver<'a>, plan: &Plan) -> Scorer<'a> {
        let CrossValidation { measure, gammas, .. } = self.scheme;
        Scorer::new(self.problem, *fold, (solver, plan), (measure, gammas), self.monitor)
    }

    /// A ridge path may be solved all at once, and many folds take too much memory side by side.
    fn can_pause(&self) -> bool {
        let (n, p) = (self.problem.n_rows(), self.problem.x.n_cols());
        // A solver's vectors, and the factor of as many columns as are likely before the stop.
        let solver = 16 * (n + p) + n.min(p).min(1024).pow(2) / 2;
        let each = if self.scheme.gammas.is_empty() { solver } else { 2 * solver };
        let design = self.problem.x.work(&self.problem.all_columns(), n);
        // Tall data's vectors would rival the design, and its path is cheap to its end.
        let is_tall = 16 * n * self.folds.len() > PAUSED_MEMORY / 16 + design / 4;
        !is_tall
            && self.options.penalty.alpha > 0.0
            && self.folds.len() * each <= PAUSED_MEMORY + design / 2
    }

    /// One fold after another on each thread. They stop once they learn where the path ended.
    fn in_turn(&self, whole: (Solver, Plan)) -> Result<(Path, Vec<FoldScores>)> {
        let &Self { problem, options, monitor, .. } = self;
        let len = OnceLock::new();
        let solve_whole = |whole| {
            let path = descend(whole, monitor, &mut |_, _| true)?;
            len.get_or_init(|| path.solutions.len());
            Ok(path)
        };
        let score = |fold: &Fold| {
            let weights = &fold.training(problem);
            let training = Problem { weights, ..problem };
            let blocks = bind(training, &options.penalty, monitor)?;
            let top = begin(training, &blocks, options, monitor)?;
            let mut scorer = self.scorer(fold, &top.0, &top.1);
            descend(top, monitor, &mut |solution, eta| {
                scorer.add(solution, eta) < *len.get().unwrap_or(&usize::MAX)
            })?;
            Ok(scorer.found)
        };
        let jobs = [(Some(whole), None)]
            .into_iter()
            .chain(self.folds.iter().map(|fold| (None, Some(fold))));
        let found = runtime::map_jobs(usize::MAX, jobs, |(whole, fold)| {
            Ok((whole.map(solve_whole).transpose()?, fold.map(score).transpose()?))
        })?;
        let (mut paths, scores): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let path = paths.swap_remove(0).expect("the first job is the path");
        Ok((path, scores.into_iter().flatten().collect()))
    }

    /// All paths a few lambdas at a time, until the score is past its best.
    fn together(&self, mut whole: Walk) -> Result<(Path, Vec<FoldScores>)> {
        let &Self { problem, options, monitor, .. } = self;
        let sets = runtime::map_jobs(usize::MAX, self.folds, |fold| {
            let weights = fold.training(problem);
            let blocks = bind(Problem { weights: &weights, ..problem }, &options.penalty, monitor)?;
            Ok((*fold, weights, blocks))
        })?;
        let mut walks = runtime::map_jobs(usize::MAX, &sets, |(fold, weights, blocks)| {
            let (solver, plan) = begin(Problem { weights, ..problem }, blocks, options, monitor)?;
            let scorer = self.scorer(fold, &solver, &plan);
            Ok((Walk::new(solver, plan, monitor), scorer))
        })?;
        let mut count = 0;
        loop {
            let scores: Vec<_> = walks.iter().map(|(_, scorer)| &scorer.found).collect();
            let curves = Curve::each(&scores, whole.solutions.len())?;
            let Verdict::NeedsAtLeast(fewest) = judge(&curves, self.scheme.measure) else { break };
            if curves.iter().all(|curve| curve.mean.len() < count) {
                // The grid has ended, or a fold has failed. The path does not depend on the folds.
                whole.advance(usize::MAX, &mut |_, _| true)?;
                break;
            }
            // On a very fine grid the rounds grow, so that judging the curve stays cheap.
            count = fewest.max(count + SHORTEST_ROUND.max(count / 16));
            let jobs = [(Some(&mut whole), None)]
                .into_iter()
                .chain(walks.iter_mut().map(|fold| (None, Some(fold))));
            runtime::map_jobs(usize::MAX, jobs, |(whole, fold)| {
                whole.map_or(Ok(()), |whole| whole.advance(count, &mut |_, _| true))?;
                let Some((walk, scorer)) = fold else { return Ok(()) };
                walk.advance(count, &mut |solution, eta| scorer.add(solution, eta) <= count)
            })?;
        }
        let finish = |(walk, scorer): (Walk, Scorer)| {
            walk.finish();
            scorer.found
        };
        Ok((whole.finish(), walks.into_iter().map(finish).collect()))
    }
}
