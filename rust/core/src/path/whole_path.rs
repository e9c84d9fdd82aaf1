//! A path from top to bottom, by the walk or by the shortcut for a wide ridge.

use super::adaptive::bind;
use super::grid::{PathOptions, Plan, begin};
use super::walk::{Observer, Walk};
use super::{solution::Path, solver::Solver, wide_ridge};
use crate::{Result, data::Problem, runtime::Monitor};

pub fn solve_path(
    problem: Problem,
    options: &PathOptions,
    monitor: &Monitor,
    observe: Observer,
) -> Result<Path> {
    let blocks = bind(problem, &options.penalty, monitor)?;
    descend(begin(problem, &blocks, options, monitor)?, monitor, observe)
}

pub(super) fn descend(
    (solver, plan): (Solver, Plan),
    monitor: &Monitor,
    observe: Observer,
) -> Result<Path> {
    match wide_ridge::solve(solver.problem, solver.blocks, &plan, monitor, observe)? {
        Some(path) => Ok(path),
        None => Walk::new(solver, plan, monitor).complete(observe),
    }
}
