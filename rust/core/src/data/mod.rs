//! A data set in the engine's order: the risk-set index, weights and the design.

mod decode;
mod dense;
mod design;
mod problem;
mod risk_sets;
mod shifts;
mod sketch;
pub(crate) mod sort;
mod source;
mod sparse;
mod tiles;
mod weights;

pub use decode::{Decoded, decode};
pub use dense::{Dense, LARGEST_VALUE};
pub use design::{Design, Moments};
pub use problem::{Data, Problem};
pub use risk_sets::{Response, RiskSets, Stratum};
pub use shifts::Shifts;
pub use sketch::Sketch;
pub use source::{Block, Source};
pub use sparse::{Compressed, Sparse};
pub use weights::{Ties, Weights};
