//! A coarse copy of a dense design, in a quarter of the bytes.
//!
//! A path must check the gradient of every column at every lambda, and that pass is bound by
//! memory. Rounded integers give each gradient with a proven error bound, equation (15), so only
//! the few columns near their threshold need to be read in full.

use super::Dense;
use crate::linalg::{Column, largest_magnitude, vectorized, zeros};
use crate::runtime;

/// Products of two such integers can be summed `RUN` at a time in 32 bits.
const LARGEST: f64 = 2047.0;
const RUN: usize = 512;
const LINE: usize = 32;

pub struct Sketch {
    values: Vec<i16>,
    stride: usize,
    /// By column: the value of one unit, and the length of the rounded column.
    units: Vec<(f64, f64)>,
}

/// Rounds a column to multiples of a unit. Returns that unit and the rounded column's length.
fn round(column: Column, out: &mut [i16]) -> (f64, f64) {
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    let unit = (largest_magnitude(column) / LARGEST).max(f64::MIN_POSITIVE);
    vectorized(
        #[inline(always)]
        || {
            let per_unit = unit.recip();
            for (out, value) in out.iter_mut().zip(column.values) {
                *out = ((value - column.centre) * per_unit + ROUNDER).to_bits() as i16;
            }
            (unit, unit * integer_dot(out, out).sqrt())
        },
    )
}

#[inline(always)]
fn integer_dot(a: &[i16], b: &[i16]) -> f64 {
    let mut total = 0;
    for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
        let mut run = 0;
        for (&a, &b) in a.iter().zip(b) {
            run += i32::from(a) * i32::from(b);
        }
        total += i64::from(run);
    }
    total as f64
}

impl Sketch {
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

    /// `X[:, columns]' v`, each with a bound on its error.
    pub fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<(f64, f64)> {
        let mut rounded = vec![0; self.stride];
        let (v_unit, _) = round(v.into(), &mut rounded);
        // No entry is off by more than half a unit; the rest allows for floating-point error.
        let half = 0.501 * (v.len() as f64).sqrt();
        let v_length = crate::linalg::dot(v, v).sqrt();
        let mut out = vec![(0.0, 0.0); columns.len()];
        let width = 1 + 131_072 / self.stride;
        let strips = columns.chunks(width).zip(out.chunks_mut(width));
        runtime::for_each(columns.len() * self.stride / 4, strips, |(columns, out)| {
            vectorized(
                #[inline(always)]
                || {
                    for (&j, out) in columns.iter().zip(out) {
                        let (unit, length) = self.units[j];
                        let sum =
                            integer_dot(&self.values[j * self.stride..][..self.stride], &rounded);
                        *out = (unit * v_unit * sum, half * (unit * v_length + v_unit * length));
                    }
                },
            );
        });
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::Mat;

    #[test]
    fn the_error_stays_within_its_bound() {
        let mut rng = fastrand::Rng::with_seed(5);
        for n in [1, 33, 1500] {
            let mut draw = |power| (rng.f64() - 0.5).powi(power);
            let v: Vec<f64> = (0..n).map(|_| draw(3)).collect();
            let data: Vec<Vec<f64>> =
                (0..9).map(|j| (0..n).map(|_| 1e3 + draw(j)).collect()).collect();
            let x = Dense::new(Mat::from_fn(n, 9, |i, j| data[j][i])).unwrap();
            let columns: Vec<usize> = (0..9).collect();
            for (j, (found, bound)) in Sketch::new(&x, n).dots(&columns, &v).into_iter().enumerate()
            {
                let centre = x.column(j, 0..n).centre;
                let exact: f64 = data[j].iter().zip(&v).map(|(x, v)| (x - centre) * v).sum();
                assert!((found - exact).abs() <= bound && bound < 1e-4 * n as f64);
            }
        }
    }
}
