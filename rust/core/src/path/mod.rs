//! The elastic-net path and its cross-validation.

mod cross_validation;
mod curvature;
mod grid;
mod loss;
mod penalty;
mod row_space;
mod secants;
mod solver;
mod whole_path;
mod wide_ridge;

pub use cross_validation::{FoldScores, Measure, Validated, cross_validate};
pub use grid::{Grid, Observer, Path, PathOptions, Solution, StopReason};
pub use penalty::Penalty;
pub use whole_path::solve_path;
