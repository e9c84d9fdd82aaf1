//! How MCP and SCAD ease off as a block grows: equation (25). The lasso never does.

use super::penalty::Shape;

/// The penalty's slope starts at `kink`. Past a size of `delay * kink` it falls at `rate`, to zero.
#[derive(Clone, Copy)]
pub(super) struct Taper {
    delay: f64,
    rate: f64,
}

impl Taper {
    pub const NONE: Self = Self { delay: 0.0, rate: 0.0 };

    /// `curvature` is the loss's, by convention, on the scale on which the size is measured.
    pub fn new(shape: Shape, curvature: f64) -> Self {
        match shape {
            Shape::Lasso => Self::NONE,
            Shape::Mcp(concavity) => Self { delay: 0.0, rate: curvature / concavity },
            Shape::Scad(concavity) => {
                Self { delay: curvature.recip(), rate: curvature / (concavity - 1.0) }
            }
        }
    }

    #[inline]
    pub fn slope(self, kink: f64, size: f64) -> f64 {
        if self.rate == 0.0 {
            return kink;
        }
        (kink - self.rate * (size - self.delay * kink).max(0.0)).max(0.0)
    }

    #[inline]
    pub fn cost(self, kink: f64, size: f64) -> f64 {
        if self.rate == 0.0 {
            return kink * size;
        }
        let straight = size.min(self.delay * kink);
        let bent = (size - straight).min(kink / self.rate);
        kink * (straight + bent) - 0.5 * self.rate * bent * bent
    }

    /// Minus the second derivative.
    pub fn concavity(self, kink: f64, size: f64) -> f64 {
        if size >= self.delay * kink && self.slope(kink, size) > 0.0 { self.rate } else { 0.0 }
    }
}
