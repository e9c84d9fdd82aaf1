//! A coarse copy of the design, with each value in 16 bits.
//!
//! A path's passes over the design are bound by memory. This copy gives each gradient within a
//! proven bound, equation (15), so that only columns near their threshold are read in full; and it
//! carries the steps that lead up to a solution, which is then checked on the real columns.

pub(super) mod dense;
pub(super) mod sparse;

use crate::linalg::largest_magnitude;

const LARGEST: f64 = i16::MAX as f64;

pub type Sketch<'a> = &'a dyn RoughProducts;

pub trait RoughProducts: Sync {
    /// `X[:, columns]' v`, roughly.
    fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<f64>;

    /// `out += X[:, columns] * coef`, roughly.
    fn add_product(&self, columns: &[usize], coef: &[f64], out: &mut [f64]);

    /// The most by which [`Self::dots`] can be wrong for a `v` of length one, if that is known.
    fn error_bounds(&self) -> Option<&[f64]> {
        None
    }
}

/// Single-precision values no larger than one, padded to `len`, and their multiplier.
fn normalised(values: &[f64], len: usize) -> (Vec<f32>, f64) {
    let scale = largest_magnitude(values.into()).max(f64::MIN_POSITIVE);
    // Adding and taking away a small number flushes what would be slow subnormals.
    let mut out: Vec<f32> =
        values.iter().map(|value| (value * scale.recip()) as f32 + 1e-20 - 1e-20).collect();
    out.resize(len, 0.0);
    (out, scale)
}

/// The columns with a coefficient, and those coefficients for values that count `units`.
fn in_units(columns: &[usize], coef: &[f64], units: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let used = columns.iter().zip(coef).filter(|(_, coef)| **coef != 0.0);
    used.map(|(&j, coef)| (j, coef * units[j])).unzip()
}
