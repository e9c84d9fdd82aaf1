//! The penalty that the caller asks for.

use crate::Result;
use crate::error::require;

#[derive(Clone)]
pub struct Penalty {
    pub alpha: f64,
    pub standardize: bool,
    /// Already rescaled. Zero leaves a column unpenalised; infinity excludes it.
    pub factors: Vec<f64>,
    /// On the data's scale, with zero between them.
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// By column: a label. Columns that share one enter together.
    pub groups: Option<Vec<u32>>,
}

impl Penalty {
    pub fn uniform(alpha: f64, n_cols: usize) -> Self {
        let (lower, upper) = (vec![f64::NEG_INFINITY; n_cols], vec![f64::INFINITY; n_cols]);
        Self { alpha, standardize: true, factors: vec![1.0; n_cols], lower, upper, groups: None }
    }

    pub(super) fn check(&self, p: usize) -> Result<()> {
        require(
            [&self.factors, &self.lower, &self.upper].iter().all(|v| v.len() == p),
            "each column needs one factor and two limits",
        )?;
        require(self.groups.iter().all(|labels| labels.len() == p), "each column needs one group")?;
        require((0.0..=1.0).contains(&self.alpha), "alpha must be between 0 and 1")?;
        let valid =
            |j: usize| self.factors[j] >= 0.0 && self.lower[j] <= 0.0 && self.upper[j] >= 0.0;
        require((0..p).all(valid), "factors must not be negative, and limits must include zero")
    }
}
