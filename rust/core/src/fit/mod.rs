//! The unpenalised fit and what follows from it.

mod baseline;
mod kaplan_meier;
mod newton;
mod proportionality;
mod residuals;

pub use baseline::Baseline;
pub use kaplan_meier::{LifeTable, LogRank};
pub use newton::{Fit, MOST_COLUMNS, Newton, NewtonOptions, Point, fit};
pub use proportionality::TimeInteraction;
pub use residuals::{cluster_scores, expected_events, schoenfeld_residuals, score_residuals};
