//! Penalised paths and their cross-validation.

mod adaptive;
mod blocks;
mod coordinate;
mod cross_validation;
mod curvature;
mod curve;
mod direction;
mod fold;
mod gram;
mod grid;
mod group;
mod local_model;
mod loss;
mod penalty;
mod relaxed;
mod row_space;
mod secants;
mod solution;
mod solver;
mod taper;
mod walk;
mod whole_path;
mod wide_ridge;
mod working_set;

pub use adaptive::adaptive_factors;
pub use cross_validation::{CrossValidation, Validated, cross_validate};
pub use curve::{Curve, Measure};
pub use grid::{Grid, PathOptions};
pub use penalty::{Penalty, Shape};
pub use solution::{Path, Solution, StopReason};
pub use walk::{Observer, SATURATED};
pub use whole_path::solve_path;
