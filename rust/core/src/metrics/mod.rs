//! Measures of how well a score predicts.

mod brier;
mod calibration;
mod censoring;
mod concordance;
mod rank_totals;
mod roc;

pub use brier::brier;
pub use calibration::calibration_slope;
pub use censoring::{Censoring, TIME_ROUNDING};
pub(crate) use concordance::held_out_concordance;
pub use concordance::{Concordance, ConcordanceOptions, concordance};
pub use roc::Roc;
