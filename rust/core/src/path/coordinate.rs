//! A block of one column: the penalty of equation (10), and its optimality conditions.

use super::taper::Taper;
use crate::data::Moments;

/// One coefficient's penalty, `lambda * (l1 |b| + l2 b^2 / 2)` but for its taper, on the data's scale.
#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    pub l1: f64,
    pub l2: f64,
    pub taper: Taper,
    /// The penalty factor times `scale`.
    pub factor: f64,
    /// Divides a gradient to put it on the scale that is penalised.
    pub scale: f64,
    pub lower: f64,
    pub upper: f64,
    pub moments: Moments,
}

impl Coordinate {
    /// A constant, excluded or aliased column has both limits at zero.
    pub const FIXED: Self = {
        let (taper, moments) = (Taper::NONE, Moments { mean: 0.0, variance: 0.0 });
        Self { l1: 0.0, l2: 0.0, taper, factor: 0.0, scale: 1.0, lower: 0.0, upper: 0.0, moments }
    };

    pub fn is_fixed(&self) -> bool {
        self.lower == self.upper
    }

    #[inline]
    pub fn cost(&self, coef: f64, lambda: f64) -> f64 {
        self.taper.cost(lambda * self.l1, coef.abs()) + 0.5 * lambda * self.l2 * coef * coef
    }

    /// The objective's steepest feasible slope, given the gradient of the loss. It is zero exactly
    /// when the coefficient is optimal.
    #[inline]
    pub fn slope(&self, coef: f64, gradient: f64, lambda: f64) -> f64 {
        let smooth = gradient + lambda * self.l2 * coef;
        let kink = self.taper.slope(lambda * self.l1, coef.abs());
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
