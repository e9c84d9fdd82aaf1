//! Cox regression on one sorted risk-set index.
//!
//! Columns are known by position only. Equation numbers in comments refer to `docs/methods.md`.

pub mod data;
mod error;
pub mod fit;
pub mod likelihood;
pub mod linalg;
pub mod metrics;
pub mod path;
pub mod runtime;
pub mod select;

pub use error::{Error, Result};
