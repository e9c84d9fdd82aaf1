//! Measures of how well a score predicts.

mod brier;
mod calibration;
mod censoring;
mod concordance;
mod roc;
mod tally;

pub use brier::brier;
pub use calibration::calibration_slope;
pub use censoring::TIME_ROUNDING;
pub(crate) use concordance::held_out_concordance;
pub use concordance::{Concordance, ConcordanceOptions, concordance};
pub use roc::Roc;

fn cluster_totals(codes: &[u32], values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut totals = vec![0.0; codes.iter().max().map_or(0, |&last| last as usize + 1)];
    codes.iter().zip(values).for_each(|(&code, value)| totals[code as usize] += value);
    totals
}
