//! The partial likelihood as a function of the linear predictor, and its derivatives.

mod information;
mod rescaled;
mod scan;
mod ties;

pub use information::{ALIASED, Information};
pub use scan::Scan;
pub use ties::GroupTerms;
