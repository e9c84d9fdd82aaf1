//! A coarse copy of the design, with each value in 16 bits.
//!
//! A path's passes over the design are bound by memory. This copy gives each gradient within a
//! proven bound, equation (15), so that only columns near their threshold are read in full; and it
//! carries the steps that lead up to a solution, which is then checked on the real columns.

use super::Dense;
use super::tiles::Tiles;
use crate::linalg::{self, Column, largest_magnitude, vectorized, zeros};
use crate::runtime;

pub(super) const LARGEST: f64 = i16::MAX as f64;
/// Rows to a padded block.
const LINE: usize = 16;
/// Rows summed in single precision before the total moves to double.
const RUN: usize = 1024;
/// The relative error of such a sum: a lane adds at most `RUN / 4` terms, each rounding by 2^-24.
const SUM_ERROR: f64 = 2e-5;

/// Rough products, whatever the storage.
#[derive(Clone, Copy)]
pub enum Sketch<'a> {
    Dense(&'a Rounded),
    Sparse(&'a Tiles),
}

impl Sketch<'_> {
    /// `X[:, columns]' v`, roughly.
    pub fn dots(self, columns: &[usize], v: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(x) => x.dots(columns, v),
            Self::Sparse(x) => x.dots(columns, v),
        }
    }

    /// `out += X[:, columns] * coef`, roughly.
    pub fn add_product(self, columns: &[usize], coef: &[f64], out: &mut [f64]) {
        match self {
            Self::Dense(x) => x.add_product(columns, coef, out),
            Self::Sparse(x) => x.add_product(columns, coef, out),
        }
    }
}

/// A dense design, rounded.
pub struct Rounded {
    values: Vec<i16>,
    stride: usize,
    /// By column: the value of one unit, and the length of the rounded column.
    units: Vec<(f64, f64)>,
}

/// Rounds a column to multiples of a unit. Returns that unit and a bound on the result's length.
fn round(column: Column, out: &mut [i16]) -> (f64, f64) {
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    let unit = (largest_magnitude(column) / LARGEST).max(f64::MIN_POSITIVE);
    vectorized(
        #[inline(always)]
        || {
            let (per_unit, mut squares) = (unit.recip(), 0);
            for (out, value) in out.iter_mut().zip(column.values) {
                *out = ((value - column.centre) * per_unit + ROUNDER).to_bits() as i16;
                squares += i64::from(*out) * i64::from(*out);
            }
            (unit, unit * (squares as f64).sqrt())
        },
    )
}

/// Single-precision values no larger than one, and what they must be multiplied by.
pub(super) fn normalised(values: &[f64], len: usize) -> (Vec<f32>, f64) {
    let scale = largest_magnitude(values.into()).max(f64::MIN_POSITIVE);
    // Adding and taking away a small number flushes what would be slow subnormals.
    let mut out: Vec<f32> =
        values.iter().map(|value| (value * scale.recip()) as f32 + 1e-20 - 1e-20).collect();
    out.resize(len, 0.0);
    (out, scale)
}

impl Rounded {
    pub fn new(x: &Dense, n_rows: usize) -> Self {
        let (stride, p) = (n_rows.next_multiple_of(LINE), x.ranges.len());
        let mut values = zeros(stride * p);
        let width = 1 + 65_536 / stride;
        let strips = runtime::pieces(0..p, width).zip(values.chunks_mut(width * stride));
        let units = runtime::map(n_rows * p, strips, |(columns, out)| {
            let columns = columns.zip(out.chunks_mut(stride));
            columns.map(|(j, out)| round(x.column(j, 0..n_rows), out)).collect::<Vec<_>>()
        });
        Self { values, stride, units: units.concat() }
    }

    /// Four columns, the last repeated if there are fewer.
    #[inline(always)]
    fn quad(&self, columns: &[usize], rows: &std::ops::Range<usize>) -> [&[i16]; 4] {
        [0, 1, 2, 3]
            .map(|k| &self.values[columns[k.min(columns.len() - 1)] * self.stride..][rows.clone()])
    }

    /// `X[:, columns]' v`, roughly.
    pub fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<f64> {
        let ((v, scale), mut out) = (normalised(v, self.stride), vec![0.0; columns.len()]);
        let width = (1 + 131_072 / self.stride).next_multiple_of(4);
        let strips = columns.chunks(width).zip(out.chunks_mut(width));
        runtime::for_each(columns.len() * self.stride / 4, strips, |(columns, out)| {
            for (columns, out) in columns.chunks(4).zip(out.chunks_mut(4)) {
                for rows in runtime::pieces(0..self.stride, RUN) {
                    let sums = linalg::int16_dots(self.quad(columns, &rows), &v[rows]);
                    for ((out, sum), &j) in out.iter_mut().zip(sums).zip(columns) {
                        *out += scale * self.units[j].0 * f64::from(sum);
                    }
                }
            }
        });
        out
    }

    /// The most by which [`Self::dots`] can be wrong for column `j`, for a `v` of length one.
    pub fn error_bound(&self) -> impl Fn(usize) -> f64 {
        let half = 0.501 * (self.stride as f64).sqrt();
        move |j| half * self.units[j].0 + SUM_ERROR * self.units[j].1
    }

    /// `out += X[:, columns] * coef`, roughly.
    pub fn add_product(&self, columns: &[usize], coef: &[f64], out: &mut [f64]) {
        let used = columns.iter().zip(coef).filter(|(_, coef)| **coef != 0.0);
        let (columns, coef): (Vec<usize>, Vec<f64>) =
            used.map(|(&j, coef)| (j, coef * self.units[j].0)).unzip();
        let (coef, scale) = normalised(&coef, coef.len().next_multiple_of(4));
        let band = (self.stride / 2).next_multiple_of(LINE).clamp(512, 8192);
        let bands = runtime::pieces(0..self.stride, band).zip(out.chunks_mut(band));
        runtime::for_each(columns.len() * self.stride / 4, bands, |(rows, out)| {
            let mut sums = vec![0.0; rows.len()];
            for (columns, coef) in columns.chunks(4).zip(coef.as_chunks::<4>().0) {
                linalg::int16_combine(self.quad(columns, &rows), *coef, &mut sums);
            }
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out += scale * f64::from(sum));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::Mat;

    #[test]
    fn products_stay_within_their_bounds() {
        let mut rng = fastrand::Rng::with_seed(5);
        for n in [1, 33, 1500] {
            let mut draw = |power| (rng.f64() - 0.5).powi(power);
            let v: Vec<f64> = (0..n).map(|_| draw(3)).collect();
            let data: Vec<Vec<f64>> =
                (0..9).map(|j| (0..n).map(|_| 1e3 + draw(j)).collect()).collect();
            let x = Dense::new(Mat::from_fn(n, 9, |i, j| data[j][i])).unwrap();
            let centred = |i: usize, j: usize| data[j][i] - x.column(j, 0..n).centre;
            let (sketch, columns) = (Rounded::new(&x, n), (0..9).collect::<Vec<_>>());
            for (j, found) in sketch.dots(&columns, &v).into_iter().enumerate() {
                let exact: f64 = (0..n).map(|i| centred(i, j) * v[i]).sum();
                let bound = sketch.error_bound()(j) * linalg::dot(&v, &v).sqrt();
                assert!((found - exact).abs() <= bound && bound < 1e-5 * n as f64);
            }
            let mut found = vec![1.0; n];
            sketch.add_product(&columns, &[2.0; 9], &mut found);
            for (i, found) in found.into_iter().enumerate() {
                assert!(
                    (found - 1.0 - (0..9).map(|j| 2.0 * centred(i, j)).sum::<f64>()).abs() < 1e-4
                );
            }
        }
    }
}
