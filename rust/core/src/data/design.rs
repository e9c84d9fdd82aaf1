//! What the solvers may ask of a design, whatever its storage.
//!
//! Each column is seen less a constant, its centre, to which the partial likelihood is blind.

use std::ops::Range;

use super::{Sketch, Stratum, StratumCentres};
use crate::linalg::{self, Column, Mat, vectorized};
use crate::runtime::{self, TASK};

/// Sums of squares of larger values overflow.
pub const LARGEST_VALUE: f64 = 1e140;
/// Running values in a reduction: two of the widest vectors, which hides their latency.
pub const LANES: usize = 16;

pub type Design = dyn Columns;

/// What every storage records about its columns.
#[derive(Default)]
pub struct Summary {
    pub(super) centres: Vec<f64>,
    pub(super) ranges: Vec<f64>,
    pub(super) by_stratum: StratumCentres,
}

/// A way to store a design.
pub trait Columns: Send + Sync {
    fn summary(&self) -> &Summary;

    /// Takes a constant out of each stratum, in the columns that need it.
    fn centre_strata(&mut self, strata: &[Stratum]);

    /// The cost of a pass over `columns`, in dense entries.
    fn work(&self, columns: &[usize], n_rows: usize) -> usize;

    /// Some rows of one column, in `scratch` if they are not stored in full.
    fn column<'a>(&'a self, j: usize, rows: Range<usize>, scratch: &'a mut Vec<f64>) -> Column<'a>;

    /// The rows and values that are stored, if the rest are zero.
    fn entries(&self, j: usize) -> Option<(&[u32], &[f64])>;

    /// `out = offset + X[:, columns] * coef`.
    fn combine(&self, columns: &[usize], coef: &[f64], offset: Option<&[f64]>, out: &mut [f64]);

    /// `out[k] = X[:, columns]' v[k]`, on this thread.
    fn cross_strip(&self, columns: &[usize], v: &[&[f64]], out: &mut [&mut [f64]]);

    /// The coarse copy, if a pass over these columns is large enough to gain from it.
    fn sketch(&self, columns: &[usize], n_rows: usize) -> Option<Sketch<'_>>;
}

/// Weighted moments of a centred column.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub mean: f64,
    /// With the total weight as divisor; exactly zero for a constant column.
    pub variance: f64,
}

impl Design {
    pub fn n_cols(&self) -> usize {
        self.ranges().len()
    }

    /// By column: its largest value less its smallest.
    pub fn ranges(&self) -> &[f64] {
        &self.summary().ranges
    }

    pub fn centre(&self, j: usize) -> f64 {
        self.summary().centres[j]
    }

    pub fn stratum_centres(&self) -> &StratumCentres {
        &self.summary().by_stratum
    }

    /// A whole column, exactly as the caller gave it.
    pub fn original<'a>(&'a self, j: usize, n_rows: usize, scratch: &'a mut Vec<f64>) -> &'a [f64] {
        let Some(centres) = self.stratum_centres().of(j) else {
            return self.column(j, 0..n_rows, scratch).values;
        };
        let stored = self.column(j, 0..n_rows, scratch).values;
        *scratch = stored.iter().zip(centres).map(|(value, centre)| value + centre).collect();
        scratch
    }

    /// The variance of a column as the caller gave it, given the moments of the stored one.
    pub fn original_variance(&self, j: usize, stored: Moments, weights: &[f64]) -> f64 {
        if self.stratum_centres().of(j).is_none() {
            return stored.variance;
        }
        let (mut scratch, total) = (Vec::new(), linalg::sum(weights));
        let values = self.original(j, weights.len(), &mut scratch);
        let centre = linalg::dot(values, weights) / total;
        dense_moments(Column { values, centre }, weights).1 / total
    }

    /// As [`Columns::combine`], without reading the columns whose coefficient is zero.
    pub fn predict(
        &self,
        columns: &[usize],
        coef: &[f64],
        offset: Option<&[f64]>,
        out: &mut [f64],
    ) {
        let used = columns.iter().zip(coef).filter(|(_, coef)| **coef != 0.0);
        let (columns, coef): (Vec<usize>, Vec<f64>) = used.map(|(&j, &coef)| (j, coef)).unzip();
        self.combine(&columns, &coef, offset, out);
    }

    /// As [`Self::dots`], but exact only where the size of column `j`'s result may reach `bar(j)`.
    pub fn screened_dots(
        &self,
        sketch: Option<Sketch>,
        columns: &[usize],
        v: &[f64],
        bar: impl Fn(usize) -> f64,
    ) -> Vec<f64> {
        let Some((sketch, errors)) = sketch.zip(sketch.and_then(|x| x.error_bounds())) else {
            return self.dots(columns, v);
        };
        let (mut out, length) = (sketch.dots(columns, v), linalg::dot(v, v).sqrt());
        let is_near = |&k: &usize| out[k].abs() + length * errors[columns[k]] >= bar(columns[k]);
        let near: Vec<usize> = (0..columns.len()).filter(is_near).collect();
        let exact = self.dots(&near.iter().map(|&k| columns[k]).collect::<Vec<_>>(), v);
        near.into_iter().zip(exact).for_each(|(k, value)| out[k] = value);
        out
    }

    /// `X[:, columns]' v`.
    pub fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; columns.len()];
        self.cross_into(columns, &[v], vec![&mut out]);
        out
    }

    /// `X[:, columns]' V`.
    pub fn cross(&self, columns: &[usize], v: &Mat) -> Mat {
        let mut out = Mat::zeros(columns.len(), v.cols());
        self.cross_into(columns, &v.columns().collect::<Vec<_>>(), out.columns_mut().collect());
        out
    }

    fn cross_into(&self, columns: &[usize], v: &[&[f64]], out: Vec<&mut [f64]>) {
        let work = self.work(columns, v.first().map_or(0, |v| v.len()));
        // The kernel takes four columns at a time, and eight repay its loads of several vectors.
        let width =
            (TASK * columns.len() / work.max(1)).max(v.len().clamp(1, 8)).next_multiple_of(4);
        let mut out: Vec<_> = out.into_iter().map(|out| out.chunks_mut(width)).collect();
        let strips = columns.chunks(width).map(|columns| {
            (columns, out.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>())
        });
        runtime::for_each(work * v.len().div_ceil(4), strips, |(columns, mut out)| {
            self.cross_strip(columns, v, &mut out);
        });
    }

    /// The moments of every column under the given row weights.
    pub fn moments(&self, weights: &[f64]) -> Vec<Moments> {
        let (n, total) = (weights.len(), linalg::sum(weights));
        let all: Vec<usize> = (0..self.n_cols()).collect();
        let moments = |&j: &usize| {
            let centre = self.centre(j);
            let (mean, squares) = match self.entries(j) {
                None => dense_moments(self.column(j, 0..n, &mut Vec::new()), weights),
                Some((rows, values)) => {
                    rows.iter().zip(values).fold((0.0, 0.0), |sums, (&i, x)| {
                        let term = weights[i as usize] * (x - centre);
                        (sums.0 + term, sums.1 + term * (x - centre))
                    })
                }
            };
            let (mean, squares) = (mean / total, squares / total);
            // The centre is a typical value, so only a constant column cancels this far.
            let variance = squares - mean * mean;
            Moments { mean, variance: if variance > 1e-12 * squares { variance } else { 0.0 } }
        };
        let strip = |columns: &[usize]| columns.iter().map(moments).collect::<Vec<_>>();
        runtime::map(self.work(&all, n), all.chunks(1 + TASK / n), strip).concat()
    }
}

/// The weighted sum and sum of squares.
fn dense_moments(column: Column, weights: &[f64]) -> (f64, f64) {
    vectorized(
        #[inline(always)]
        || {
            let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
            let mut take = |k: usize, x: f64, w: f64| {
                sums[k] += w * (x - column.centre);
                squares[k] += w * (x - column.centre) * (x - column.centre);
            };
            let (x, w) = (column.values.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
            for (x, w) in x.0.iter().zip(w.0) {
                (0..LANES).for_each(|k| take(k, x[k], w[k]));
            }
            x.1.iter().zip(w.1).enumerate().for_each(|(k, (&x, &w))| take(k, x, w));
            (sums.iter().sum(), squares.iter().sum())
        },
    )
}
