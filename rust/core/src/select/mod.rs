//! Many related fits on one design.

mod candidates;
mod screen;
mod subsets;

pub use candidates::{Candidate, fit_candidates};
pub use screen::{SCREEN_STATUSES, Screened, Status, screen};
pub use subsets::{MOST_FREE_TERMS, Subset, SubsetSearch, best_subsets};
