//! A path from top to bottom, by the walk or by the shortcut for a wide ridge.

use super::grid::{Observer, Path, PathOptions, begin, walk};
use super::{solver::Solver, wide_ridge};
use crate::{Result, data::Problem, runtime::Monitor};

pub fn solve_path(
    problem: Problem,
    options: &PathOptions,
    monitor: &Monitor,
    observe: Observer,
) -> Result<Path> {
    let coordinates = options.penalty.bind(problem)?;
    let (mut solver, plan) = begin(problem, &coordinates, options, monitor)?;
    if let Some(path) = wide_ridge::solve(problem, &coordinates, &plan, monitor, observe)? {
        return Ok(path);
    }
    if let Some((coef, lambda)) = &options.start {
        problem.check_model(&problem.all_columns(), coef)?;
        solver = Solver::new(problem, &coordinates, (coef.clone(), *lambda), monitor);
    }
    // The sketch costs a few passes over the design, which a short path on tall data never repays.
    solver.loss.may_sketch = plan.lambdas.len() > 4 || 10 * coordinates.len() > problem.n_rows();
    walk(solver, &plan, monitor, observe)
}
