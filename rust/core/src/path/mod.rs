//! The elastic-net path and its cross-validation.

mod cross_validation;
mod curvature;
mod curve;
mod fold;
mod grid;
mod loss;
mod penalty;
mod row_space;
mod secants;
mod solution;
mod solver;
mod walk;
mod whole_path;
mod wide_ridge;

pub use cross_validation::{CrossValidation, Validated, cross_validate};
pub use curve::{Curve, Measure};
pub use grid::{Grid, PathOptions};
pub use penalty::Penalty;
pub use solution::{Path, Solution, StopReason};
pub use walk::Observer;
pub use whole_path::solve_path;
