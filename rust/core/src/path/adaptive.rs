//! Penalty factors from a first ridge fit to the same rows: equation (26).

use super::blocks::Blocks;
use super::grid::{Grid, PathOptions, begin};
use super::penalty::{Penalty, Shape};
use crate::Result;
use crate::data::Problem;
use crate::runtime::Monitor;

/// The factors are reciprocals, so even small ridge coefficients need several correct digits.
const RIDGE_TOL: f64 = 1e-7;

/// The penalty as it falls on one training set, whose own ridge fit sets any adaptive factors.
pub(super) fn bind(problem: Problem, penalty: &Penalty, monitor: &Monitor) -> Result<Blocks> {
    if !penalty.adaptive {
        return Blocks::new(problem, penalty, monitor);
    }
    let factors = adaptive_factors(problem, penalty, monitor)?;
    Blocks::new(problem, &Penalty { factors, ..penalty.clone() }, monitor)
}

/// Each of the penalty's factors, over its block's relative size in the ridge fit.
pub fn adaptive_factors(
    problem: Problem,
    penalty: &Penalty,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let ridge = Penalty { shape: Shape::Lasso, alpha: 0.0, ..penalty.clone() };
    let blocks = Blocks::new(problem, &ridge, monitor)?;
    let singles = blocks.singles.iter().copied().filter(|&j| penalty.factors[j] > 0.0);
    let count = singles.clone().count()
        + blocks.groups.iter().map(|group| group.columns.len()).sum::<usize>();
    // A prior under which all the columns together give the predictor a variance of one.
    let lambda = count as f64 * problem.weights.unit / problem.weights.total;
    let grid = Grid::Given(vec![lambda]);
    let options =
        PathOptions { penalty: ridge, grid, tol: RIDGE_TOL, max_nonzero: usize::MAX, start: None };
    let (mut solver, plan) = begin(problem, &blocks, &options, monitor)?;
    // Any factors make a valid penalty, so a fit that stalls short of that tolerance still serves.
    solver.solve(lambda, plan.thresholds[0])?;

    let mut sizes = vec![0.0; solver.coef.len()];
    singles.for_each(|j| sizes[j] = solver.coef[j].abs() * blocks.coordinates[j].scale);
    for group in &blocks.groups {
        let size = group.size_in(&solver.coef) / (group.columns.len() as f64).sqrt();
        group.columns.iter().for_each(|&j| sizes[j] = size);
    }
    // Unlike the mean of the factors, this is steady from fold to fold, so their lambdas compare.
    let mean = sizes.iter().sum::<f64>() / count as f64;
    let adapt = |(&factor, size): (&f64, f64)| match (factor, size) {
        (0.0, _) => 0.0,
        (_, 0.0) => f64::INFINITY,
        _ => factor * mean / size,
    };
    Ok(penalty.factors.iter().zip(sizes).map(adapt).collect())
}
