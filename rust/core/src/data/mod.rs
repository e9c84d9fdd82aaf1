//! A data set in the engine's order: the risk-set index, weights and the design.

mod codes;
mod dense;
mod design;
mod input_columns;
mod problem;
mod risk_sets;
mod sketch;
pub(crate) mod sort;
mod sparse;
mod status;
mod stratum_centres;
mod weights;

pub(crate) use codes::{n_codes, totals_by_code};
pub use dense::Dense;
pub use design::{Columns, Design, LANES, LARGEST_VALUE, Moments};
pub use input_columns::{Block, InputColumns};
pub use problem::{Data, Problem};
pub use risk_sets::{Response, RiskSets, Stratum};
pub use sketch::Sketch;
pub use sparse::{Compressed, Sparse};
pub use status::{Events, read_events};
pub use stratum_centres::StratumCentres;
pub use weights::{Clusters, Ties, Weights};
