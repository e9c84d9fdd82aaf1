//! Ridge with more columns than rows, solved in the space of the rows: equation (12).
//!
//! The solution lies in the span of the rows, so the penalised columns can be replaced by their
//! principal components. The ordinary solver runs on those, and the whole path is mapped back and
//! checked against the real columns.

use std::sync::Arc;

use super::blocks::Blocks;
use super::coordinate::Coordinate;
use super::grid::Plan;
use super::row_space::ridge_kernel;
use super::solution::{Path, Solution, StopReason, relative};
use super::solver::Solver;
use super::walk::{Observer, Walk};
use crate::Result;
use crate::data::{Dense, Design, Problem};
use crate::likelihood::Scan;
use crate::linalg::{Mat, multiply, symmetric_eigen};
use crate::runtime::{self, Monitor};

/// Past this the eigenproblem costs more than it saves, and is too slow to interrupt.
const MOST_ROWS: usize = 1500;

/// The path, or `None` if the problem is of another kind or too badly scaled for the shortcut.
pub(super) fn solve(
    problem: Problem,
    blocks: &Blocks,
    plan: &Plan,
    monitor: &Monitor,
    observe: Observer,
) -> Result<Option<Path>> {
    let (n, coordinates) = (problem.n_rows(), &blocks.coordinates[..]);
    let (penalised, others): (Vec<usize>, Vec<usize>) =
        blocks.singles.iter().partition(|&&j| coordinates[j].factor > 0.0);
    let is_plain = |c: &Coordinate| c.l1 == 0.0 && c.lower.is_infinite() && c.upper.is_infinite();
    // The eigenproblem costs about as much as one lambda for each hundred rows.
    let applies = blocks.groups.is_empty()
        && n <= MOST_ROWS
        && n * n < problem.x.work(&penalised, n)
        && plan.lambdas.len() > n / 100
        && plan.max_nonzero >= penalised.len() + others.len()
        && penalised.iter().all(|&j| is_plain(&coordinates[j]));
    if !applies {
        return Ok(None);
    }

    let (values, vectors) = symmetric_eigen(&kernel(problem, coordinates, &penalised, monitor)?)?;
    // Smaller eigenvalues are rounding error.
    let kept: Vec<usize> = (0..n).filter(|&k| values[k] > 1e-11 * values[n - 1]).collect();
    let rank = kept.len();
    let mut reduced = Mat::zeros(n, rank + others.len());
    for (k, out) in reduced.columns_mut().enumerate() {
        if let Some(&k) = kept.get(k) {
            out.iter_mut().zip(vectors.col(k)).for_each(|(out, u)| *out = u * values[k].sqrt());
        } else {
            out.copy_from_slice(problem.x.column(others[k - rank], 0..n, &mut Vec::new()).values);
        }
    }
    let x: &Design = &Dense::new(reduced)?;
    let (lower, upper) = (f64::NEG_INFINITY, f64::INFINITY);
    let unit = Coordinate { l2: 1.0, factor: 1.0, lower, upper, ..Coordinate::FIXED };
    let component = |moments| Coordinate { moments, ..unit };
    let components = x.moments(&problem.weights.row).into_iter().take(rank).map(component);
    let rotated = Blocks::of(components.chain(others.iter().map(|&j| coordinates[j])).collect());
    let width = rank + others.len();

    // A column's gradient is at most the length of the components' gradient, times this root.
    let heaviest =
        penalised.iter().map(|&j| coordinates[j].factor / coordinates[j].scale).fold(1.0, f64::max);
    let mut tighter = plan.clone();
    tighter.thresholds.iter_mut().for_each(|t| *t /= (heaviest * rank as f64).sqrt());
    let start = (vec![0.0; width], 0.0);
    let solver = Solver::new(Problem { x, ..problem }, &rotated, start, monitor);
    let mut path = Walk::new(solver, tighter, monitor).complete(&mut |_, _| true)?;

    let inverse_root = Mat::from_fn(n, width, |i, k| {
        kept.get(k).map_or(0.0, |&k| vectors[(i, k)] / values[k].sqrt())
    });
    let columns = [&penalised[..], &others].concat();
    let shared: Arc<[u32]> = columns.iter().map(|&j| j as u32).collect();
    let (mut etas, mut violations) = (Vec::new(), Vec::new());
    // A few lambdas at a time, since each takes two vectors as long as the columns.
    for solutions in path.solutions.chunks_mut(8) {
        let mut theta = Mat::zeros(width, solutions.len());
        for (solution, theta) in solutions.iter().zip(theta.columns_mut()) {
            solution.columns.iter().zip(&solution.coef).for_each(|(&k, &b)| theta[k as usize] = b);
        }
        let duals = multiply(&inverse_root, &theta);
        let pulls = problem.x.cross(&penalised, &duals);
        for (l, solution) in solutions.iter_mut().enumerate() {
            let dual_sum: f64 = duals.col(l).iter().sum();
            let unrotate = |(&j, pull): (&usize, &f64)| {
                (pull - coordinates[j].moments.mean * dual_sum) / coordinates[j].l2
            };
            let unpenalised = theta.col(l)[rank..].iter().copied();
            solution.coef =
                penalised.iter().zip(pulls.col(l)).map(unrotate).chain(unpenalised).collect();
            solution.columns = shared.clone();
        }
        let (predictors, worst) = check(problem, coordinates, &columns, solutions, monitor)?;
        etas.extend(predictors.columns().map(<[f64]>::to_vec));
        violations.extend(worst);
    }
    let is_optimal =
        violations.iter().zip(&plan.thresholds).all(|(found, allowed)| found <= allowed);
    if !is_optimal || path.stop_reason == StopReason::NotConverged {
        monitor.plan(plan.lambdas.len());
        return Ok(None);
    }
    for ((solution, eta), violation) in path.solutions.iter_mut().zip(&etas).zip(violations) {
        solution.kkt = relative(violation, solution.lambda);
        observe(solution, eta);
    }
    Ok(Some(path))
}

/// Each solution's predictor and largest violation, from the real columns. The components lose
/// precision when the columns' penalties differ by many orders of magnitude.
fn check(
    problem: Problem,
    coordinates: &[Coordinate],
    columns: &[usize],
    solutions: &[Solution],
    monitor: &Monitor,
) -> Result<(Mat, Vec<f64>)> {
    let n = problem.n_rows();
    let (mut etas, mut residuals) =
        (Mat::zeros(n, solutions.len()), Mat::zeros(n, solutions.len()));
    let jobs = solutions.iter().zip(etas.columns_mut()).zip(residuals.columns_mut());
    runtime::map_jobs(n * columns.len() * solutions.len(), jobs, |((solution, eta), residual)| {
        problem.predict(columns, &solution.coef, eta);
        let mut scan = Scan::new(problem.index, problem.weights);
        scan.update(eta);
        residual.copy_from_slice(&scan.residual);
        monitor.check()
    })?;
    let scores = problem.x.cross(columns, &residuals);
    let worst = |(solution, scores): (&Solution, &[f64])| {
        let violations = columns.iter().zip(&solution.coef).zip(scores).map(|((&j, &b), score)| {
            coordinates[j].violation(b, -score / problem.weights.total, solution.lambda)
        });
        violations.fold(0.0, f64::max)
    };
    Ok((etas, solutions.iter().zip(scores.columns()).map(worst).collect()))
}

/// The lower triangle of `Z Z'`, where `Z` is the centred columns scaled to equal penalties.
fn kernel(
    problem: Problem,
    coordinates: &[Coordinate],
    columns: &[usize],
    monitor: &Monitor,
) -> Result<Mat> {
    let n = problem.n_rows();
    let halves = columns.chunks(columns.len().div_ceil(2));
    let parts = runtime::map_jobs(n * n * columns.len() / 8, halves, |columns| {
        let mut sum = Mat::zeros(n, n);
        // In pieces short enough to interrupt.
        for columns in columns.chunks(4096) {
            monitor.check()?;
            sum.add_scaled(1.0, &ridge_kernel(problem, coordinates, columns));
        }
        Ok(sum)
    })?;
    let mut total = Mat::zeros(n, n);
    parts.iter().for_each(|part| total.add_scaled(1.0, part));
    Ok(total)
}
