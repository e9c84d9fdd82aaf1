//! Many related fits on one design.

mod candidates;

pub use candidates::{Candidate, fit_candidates};
