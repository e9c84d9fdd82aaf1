//! The penalty of equation (10), and its optimality conditions, column by column.

use crate::Result;
use crate::data::{Moments, Problem};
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
}

impl Penalty {
    pub fn uniform(alpha: f64, n_cols: usize) -> Self {
        let (lower, upper) = (vec![f64::NEG_INFINITY; n_cols], vec![f64::INFINITY; n_cols]);
        Self { alpha, standardize: true, factors: vec![1.0; n_cols], lower, upper }
    }

    /// The penalty as it falls on each column of one training set.
    pub(super) fn bind(&self, problem: Problem) -> Result<Vec<Coordinate>> {
        let p = problem.x.n_cols();
        require(problem.weights.has_events(), "there are no events")?;
        require(
            [&self.factors, &self.lower, &self.upper].iter().all(|v| v.len() == p),
            "each column needs one factor and two limits",
        )?;
        require((0.0..=1.0).contains(&self.alpha), "alpha must be between 0 and 1")?;
        let valid =
            |j: usize| self.factors[j] >= 0.0 && self.lower[j] <= 0.0 && self.upper[j] >= 0.0;
        require((0..p).all(valid), "factors must not be negative, and limits must include zero")?;
        let bind = |(j, moments): (usize, Moments)| {
            if self.factors[j].is_infinite() || moments.variance == 0.0 {
                return Coordinate { scale: 1.0, ..Coordinate::default() };
            }
            let variance = problem.x.original_variance(j, moments, &problem.weights.row);
            let scale = if self.standardize { variance.sqrt() } else { 1.0 };
            let factor = self.factors[j] * scale;
            let (l1, l2) = (self.alpha * factor, (1.0 - self.alpha) * factor * scale);
            let (lower, upper) = (self.lower[j], self.upper[j]);
            Coordinate { l1, l2, factor, scale, lower, upper, moments }
        };
        Ok(problem.x.moments(&problem.weights.row).into_iter().enumerate().map(bind).collect())
    }
}

/// One coefficient's penalty, `lambda * (l1 |b| + l2 b^2 / 2)`, on the data's scale.
/// A constant or excluded column has both limits at zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Coordinate {
    pub l1: f64,
    pub l2: f64,
    /// The penalty factor times `scale`.
    pub factor: f64,
    /// Divides a gradient to put it on the scale that is penalised.
    pub scale: f64,
    pub lower: f64,
    pub upper: f64,
    pub moments: Moments,
}

impl Coordinate {
    pub fn is_fixed(&self) -> bool {
        self.lower == self.upper
    }

    #[inline]
    pub fn cost(&self, coef: f64, lambda: f64) -> f64 {
        lambda * (self.l1 * coef.abs() + 0.5 * self.l2 * coef * coef)
    }

    /// The objective's steepest feasible slope, given the gradient of the loss. It is zero exactly
    /// when the coefficient is optimal.
    #[inline]
    pub fn slope(&self, coef: f64, gradient: f64, lambda: f64) -> f64 {
        let (smooth, kink) = (gradient + lambda * self.l2 * coef, lambda * self.l1);
        let rising = smooth + if coef >= 0.0 { kink } else { -kink };
        let falling = smooth + if coef > 0.0 { kink } else { -kink };
        let up = if coef < self.upper { rising.min(0.0) } else { 0.0 };
        let down = if coef > self.lower { falling.max(0.0) } else { 0.0 };
        up + down
    }

    /// Equation (11).
    #[inline]
    pub fn violation(&self, coef: f64, gradient: f64, lambda: f64) -> f64 {
        self.slope(coef, gradient, lambda).abs() / self.scale
    }

    /// The interval around `coef` on which the objective is smooth; from zero, its downhill side.
    #[inline]
    pub fn smooth_span(&self, coef: f64, slope: f64, lambda: f64) -> (f64, f64) {
        if lambda * self.l1 == 0.0 {
            (self.lower, self.upper)
        } else if coef > 0.0 || (coef == 0.0 && slope < 0.0) {
            (0.0, self.upper)
        } else {
            (self.lower, 0.0)
        }
    }
}
