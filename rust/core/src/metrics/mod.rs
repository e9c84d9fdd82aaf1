//! Measures of how well a score predicts.

mod concordance;
mod tally;

pub(crate) use concordance::held_out_concordance;
pub use concordance::{Concordance, ConcordanceOptions, concordance};
