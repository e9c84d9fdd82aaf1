//! The sketch of a dense design: each column rounded to multiples of a unit.

use super::{LARGEST, RoughProducts, in_units, normalised};
use crate::linalg::{self, Column, Mat, largest_magnitude, vectorized, zeros};
use crate::runtime::{self, TASK};

/// Columns are padded to this many rows, which fill the widest vector of single precision.
const LINE: usize = 16;
/// Rows summed in single precision before the total moves to double.
const RUN: usize = 1024;
/// The relative error of such a sum: a lane adds at most `RUN / 4` terms, each rounding by 2^-24.
const SUM_ERROR: f64 = 2e-5;

pub struct DenseSketch {
    values: Vec<i16>,
    stride: usize,
    /// By column: the value of one unit, and the bound of equation (15).
    units: Vec<f64>,
    errors: Vec<f64>,
}

/// Rounds a column to multiples of a unit. Returns that unit and the bound of equation (15).
fn round(column: Column, out: &mut [i16]) -> (f64, f64) {
    // Adding 1.5 * 2^52 leaves the nearest integer in the low bits.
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
            // Each value is off by half a unit, and a little for the reciprocal.
            (unit, unit * (0.501 * (out.len() as f64).sqrt() + SUM_ERROR * (squares as f64).sqrt()))
        },
    )
}

impl DenseSketch {
    pub fn new(x: &Mat, centres: &[f64]) -> Self {
        let (stride, p) = (x.rows().next_multiple_of(LINE), x.cols());
        let (mut values, width) = (zeros(stride * p), 1 + TASK / stride);
        let strips = runtime::pieces(0..p, width).zip(values.chunks_mut(width * stride));
        let column = |j: usize| Column { values: x.col(j), centre: centres[j] };
        let rounded = runtime::map(x.rows() * p, strips, |(columns, out)| {
            let columns = columns.zip(out.chunks_mut(stride));
            columns.map(|(j, out)| round(column(j), out)).collect::<Vec<_>>()
        });
        let (units, errors) = rounded.into_iter().flatten().unzip();
        Self { values, stride, units, errors }
    }

    /// Four columns, the last repeated if there are fewer.
    #[inline(always)]
    fn quad(&self, columns: &[usize], rows: &std::ops::Range<usize>) -> [&[i16]; 4] {
        [0, 1, 2, 3]
            .map(|k| &self.values[columns[k.min(columns.len() - 1)] * self.stride..][rows.clone()])
    }
}

impl RoughProducts for DenseSketch {
    fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<f64> {
        let ((v, scale), mut out) = (normalised(v, self.stride), vec![0.0; columns.len()]);
        let width = (1 + 2 * TASK / self.stride).next_multiple_of(4);
        let strips = columns.chunks(width).zip(out.chunks_mut(width));
        runtime::for_each(columns.len() * self.stride / 4, strips, |(columns, out)| {
            for (columns, out) in columns.chunks(4).zip(out.chunks_mut(4)) {
                for rows in runtime::pieces(0..self.stride, RUN) {
                    let sums = linalg::int16_dots(self.quad(columns, &rows), &v[rows]);
                    for ((out, sum), &j) in out.iter_mut().zip(sums).zip(columns) {
                        *out += scale * self.units[j] * f64::from(sum);
                    }
                }
            }
        });
        out
    }

    fn error_bounds(&self) -> Option<&[f64]> {
        Some(&self.errors)
    }

    fn add_product(&self, columns: &[usize], coef: &[f64], out: &mut [f64]) {
        let (columns, coef) = in_units(columns, coef, &self.units);
        let (coef, scale) = normalised(&coef, coef.len().next_multiple_of(4));
        // Two threads get work if they can, and a band's sums stay in the first cache.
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

    #[test]
    fn products_stay_within_their_bounds() {
        let mut rng = fastrand::Rng::with_seed(5);
        for n in [1, 33, 1500] {
            let mut draw = |power| (rng.f64() - 0.5).powi(power);
            let v: Vec<f64> = (0..n).map(|_| draw(3)).collect();
            let data: Vec<Vec<f64>> =
                (0..9).map(|j| (0..n).map(|_| 1e3 + draw(j)).collect()).collect();
            let x = Mat::from_fn(n, 9, |i, j| data[j][i]);
            let centred = |i: usize, j: usize| data[j][i] - 1e3;
            let (sketch, columns) = (DenseSketch::new(&x, &[1e3; 9]), Vec::from_iter(0..9));
            for (j, found) in sketch.dots(&columns, &v).into_iter().enumerate() {
                let exact: f64 = (0..n).map(|i| centred(i, j) * v[i]).sum();
                let bound = sketch.errors[j] * linalg::dot(&v, &v).sqrt();
                assert!((found - exact).abs() <= bound && bound < 1e-5 * n as f64);
            }
            let mut found = vec![1.0; n];
            sketch.add_product(&columns, &[2.0; 9], &mut found);
            for (i, found) in found.into_iter().enumerate() {
                let exact: f64 = (0..9).map(|j| 2.0 * centred(i, j)).sum();
                assert!((found - 1.0 - exact).abs() < 1e-4);
            }
        }
    }
}
