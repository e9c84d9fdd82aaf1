//! The penalty that the caller asks for.

use crate::Result;
use crate::error::require;

/// How the cost grows with a block's size. MCP and SCAD hold their concavity.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Lasso,
    Mcp(f64),
    Scad(f64),
}

#[derive(Clone)]
pub struct Penalty {
    pub shape: Shape,
    pub alpha: f64,
    pub standardize: bool,
    /// Already rescaled. Zero leaves a column unpenalised; infinity excludes it.
    pub factors: Vec<f64>,
    /// On the data's scale, with zero between them.
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    /// By column: a label. Columns that share one enter together.
    pub groups: Option<Vec<u32>>,
    /// Whether a first ridge fit adapts the factors.
    pub adaptive: bool,
}

impl Penalty {
    pub fn uniform(alpha: f64, n_cols: usize) -> Self {
        let (lower, upper) = (vec![f64::NEG_INFINITY; n_cols], vec![f64::INFINITY; n_cols]);
        let (shape, factors) = (Shape::Lasso, vec![1.0; n_cols]);
        Self {
            shape,
            alpha,
            standardize: true,
            factors,
            lower,
            upper,
            groups: None,
            adaptive: false,
        }
    }

    pub(super) fn check(&self, p: usize) -> Result<()> {
        require(
            [&self.factors, &self.lower, &self.upper].iter().all(|v| v.len() == p),
            "each column needs one factor and two limits",
        )?;
        require(self.groups.iter().all(|labels| labels.len() == p), "each column needs one group")?;
        require((0.0..=1.0).contains(&self.alpha), "alpha must be between 0 and 1")?;
        let is_in_range = match self.shape {
            Shape::Lasso => true,
            Shape::Mcp(concavity) => concavity > 1.0 && concavity.is_finite(),
            Shape::Scad(concavity) => concavity > 2.0 && concavity.is_finite(),
        };
        require(is_in_range, "the concavity must be finite, over 1 for MCP and over 2 for SCAD")?;
        let valid =
            |j: usize| self.factors[j] >= 0.0 && self.lower[j] <= 0.0 && self.upper[j] >= 0.0;
        require((0..p).all(valid), "factors must not be negative, and limits must include zero")
    }
}
