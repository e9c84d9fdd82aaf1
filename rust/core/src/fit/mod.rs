//! The unpenalised fit and what follows from it.

mod baseline;
mod kaplan_meier;
mod log_rank;
mod model;
mod newton;
mod prediction;
mod proportionality;
mod residuals;
mod sandwich;
mod separation;

pub use baseline::Baseline;
pub use kaplan_meier::LifeTable;
pub use log_rank::LogRank;
pub use model::{Fit, fit};
pub use newton::{
    Curvature, MAX_ITER, MOST_COEFFICIENTS, Maximum, Newton, NewtonOptions, Point, TOL,
};
pub use prediction::predictor_variances;
pub use proportionality::{scaled_times, test_proportionality};
pub use residuals::{cluster_scores, expected_events, schoenfeld_residuals, score_residuals};
pub use sandwich::{ExpectedDesignEffect, Sandwich};
