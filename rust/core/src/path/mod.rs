//! The elastic-net path and its cross-validation.

mod cross_validation;
mod curvature;
mod grid;
mod loss;
mod memory;
mod penalty;
mod ridge;
mod row_space;
mod solver;

pub use cross_validation::{FoldScores, Measure, Validated, cross_validate};
pub use grid::{Grid, Observer, Path, PathOptions, Solution, StopReason, solve_path};
pub use penalty::Penalty;
