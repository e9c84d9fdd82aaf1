//! A data set in the engine's order: the risk-set index, weights and the design.

mod decode;
mod dense;
mod design;
mod problem;
mod risk_sets;
mod sketch;
pub(crate) mod sort;
mod source;
mod sparse;
mod stratum_centres;
mod weights;

pub use decode::{Decoded, decode};
pub use dense::Dense;
pub use design::{Columns, Design, LARGEST_VALUE, Moments};
pub use problem::{Data, Problem};
pub use risk_sets::{Response, RiskSets, Stratum};
pub use sketch::Sketch;
pub use source::{Block, Source};
pub use sparse::{Compressed, Sparse};
pub use stratum_centres::StratumCentres;
pub use weights::{Ties, Weights};
