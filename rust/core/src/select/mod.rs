//! Many related fits on one design.

mod candidates;
mod screen;
mod subsets;

pub use candidates::{Candidate, fit_candidates};
pub use screen::{Screened, Status, screen};
pub use subsets::{Subset, SubsetSearch, best_subsets};
