//! What the solvers may ask of a design, whatever its storage.
//!
//! Each column is seen less a constant, its centre, to which the partial likelihood is blind.

use std::ops::Range;

use super::{Dense, Shifts, Sketch, Sparse, Stratum};
use crate::linalg::{self, Column, Mat, vectorized};
use crate::runtime;

/// Entries in one parallel task of a pass over the design.
const TASK: usize = 65_536;

pub enum Design {
    Dense(Dense),
    Sparse(Sparse),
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
        match self {
            Self::Dense(x) => &x.ranges,
            Self::Sparse(x) => &x.ranges,
        }
    }

    pub fn centre(&self, j: usize) -> f64 {
        match self {
            Self::Dense(x) => x.column(j, 0..0).centre,
            Self::Sparse(x) => x.centres[j],
        }
    }

    pub fn shifts(&self) -> &Shifts {
        match self {
            Self::Dense(x) => &x.shifts,
            Self::Sparse(x) => &x.shifts,
        }
    }

    /// Takes a constant out of each stratum, in the columns that need it.
    pub(super) fn level(&mut self, strata: &[Stratum]) {
        for j in 0..self.n_cols() {
            let (found, shifts) = match self {
                Self::Dense(x) => (x.level(j, strata), &mut x.shifts),
                Self::Sparse(x) => (x.level(j, strata), &mut x.shifts),
            };
            shifts.0.extend(found.map(|found| (j, found)));
        }
    }

    /// A whole column, exactly as the caller gave it.
    pub fn original<'a>(&'a self, j: usize, n_rows: usize, scratch: &'a mut Vec<f64>) -> &'a [f64] {
        let Some(shifts) = self.shifts().of(j) else {
            return self.column(j, 0..n_rows, scratch).values;
        };
        let stored = self.column(j, 0..n_rows, scratch).values;
        *scratch = stored.iter().zip(shifts).map(|(value, shift)| value + shift).collect();
        scratch
    }

    /// The variance of a column as the caller gave it, given the moments of the stored one.
    pub fn original_variance(&self, j: usize, stored: Moments, weights: &[f64]) -> f64 {
        if self.shifts().of(j).is_none() {
            return stored.variance;
        }
        let (mut scratch, total) = (Vec::new(), linalg::sum(weights));
        let values = self.original(j, weights.len(), &mut scratch);
        dense_moments(Column { values, centre: linalg::dot(values, weights) / total }, weights).1
            / total
    }

    /// The cost of a pass over `columns`, in dense entries.
    pub fn work(&self, columns: &[usize], n_rows: usize) -> usize {
        match self {
            Self::Dense(_) => columns.len() * n_rows,
            Self::Sparse(x) => columns.iter().map(|&j| 4 * x.n_stored(j) + 16).sum(),
        }
    }

    /// Some rows of one column. Only a sparse design needs `scratch`.
    #[inline]
    pub fn column<'a>(
        &'a self,
        j: usize,
        rows: Range<usize>,
        scratch: &'a mut Vec<f64>,
    ) -> Column<'a> {
        match self {
            Self::Dense(x) => x.column(j, rows),
            Self::Sparse(x) => {
                scratch.clear();
                scratch.resize(rows.len(), 0.0);
                x.entries(j, rows.clone()).for_each(|(i, value)| scratch[i - rows.start] = value);
                Column { values: scratch, centre: x.centres[j] }
            }
        }
    }

    /// `out = offset + X[:, columns] * coef`.
    pub fn predict(
        &self,
        columns: &[usize],
        coef: &[f64],
        offset: Option<&[f64]>,
        out: &mut [f64],
    ) {
        let used = columns.iter().zip(coef).filter(|(_, coef)| **coef != 0.0);
        let (columns, coef): (Vec<usize>, Vec<f64>) = used.map(|(&j, &coef)| (j, coef)).unzip();
        let n = out.len();
        let reset = |rows: Range<usize>, out: &mut [f64]| match offset {
            Some(offset) => out.copy_from_slice(&offset[rows]),
            None => out.fill(0.0),
        };
        let work = self.work(&columns, n);
        match self {
            Self::Dense(x) => {
                let band = n.div_ceil(2).next_multiple_of(8).clamp(512, 4096);
                runtime::for_each(
                    work,
                    runtime::pieces(0..n, band).zip(out.chunks_mut(band)),
                    |(rows, out)| {
                        reset(rows.clone(), out);
                        let band: Vec<_> =
                            columns.iter().map(|&j| x.column(j, rows.clone())).collect();
                        linalg::combine(&band, &coef, out);
                    },
                );
            }
            Self::Sparse(x) => {
                // Finding a band of rows in every column costs more than adding up partial sums.
                let width = columns.len().div_ceil((work / (16 * n)).clamp(1, 2)).max(1);
                let parts = runtime::map(
                    work,
                    columns.chunks(width).zip(coef.chunks(width)),
                    |(columns, coef)| {
                        let mut part = vec![0.0; n];
                        columns
                            .iter()
                            .zip(coef)
                            .for_each(|(&j, &coef)| x.add_column(j, coef, &mut part));
                        part
                    },
                );
                reset(0..n, out);
                parts.iter().for_each(|part| linalg::axpy(1.0, part, out));
            }
        }
    }

    /// The coarse copy, if a pass over these columns is large enough to gain from it.
    pub fn sketch(&self, columns: &[usize], n_rows: usize) -> Option<Sketch<'_>> {
        let work = self.work(columns, n_rows);
        // A small, nearly square design needs that memory for the Cholesky factor.
        let is_square = 5 * n_rows.min(self.n_cols()).min(2048).pow(2) > 2 * n_rows * self.n_cols();
        match self {
            Self::Dense(x) if work > TASK && n_rows > 48 && !is_square => {
                Some(Sketch::Dense(x.sketch()))
            }
            Self::Sparse(x) if work > 4 * TASK + 8 * n_rows => x.tiles().map(Sketch::Sparse),
            _ => None,
        }
    }

    /// As [`Self::dots`], but exact only where the size of column `j`'s result may reach `bar(j)`.
    pub fn screened_dots(
        &self,
        sketch: Option<Sketch>,
        columns: &[usize],
        v: &[f64],
        bar: impl Fn(usize) -> f64,
    ) -> Vec<f64> {
        let Some(Sketch::Dense(sketch)) = sketch else {
            return self.dots(columns, v);
        };
        let (mut out, error, length) =
            (sketch.dots(columns, v), sketch.error_bound(), linalg::dot(v, v).sqrt());
        let is_near = |&k: &usize| out[k].abs() + length * error(columns[k]) >= bar(columns[k]);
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
        let n = v.first().map_or(0, |v| v.len());
        let work = self.work(columns, n);
        let width =
            (TASK * columns.len() / work.max(1)).max(v.len().min(8)).max(1).next_multiple_of(4);
        let mut out: Vec<_> = out.into_iter().map(|out| out.chunks_mut(width)).collect();
        let strips = columns.chunks(width).map(|columns| {
            (columns, out.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>())
        });
        runtime::for_each(work * v.len().div_ceil(4), strips, |(columns, mut out)| match self {
            Self::Dense(x) => {
                let strip: Vec<_> = columns.iter().map(|&j| x.column(j, 0..n)).collect();
                linalg::cross(&strip, v, &mut out);
            }
            Self::Sparse(x) => {
                for (v, out) in v.iter().zip(out) {
                    columns.iter().zip(out).for_each(|(&j, out)| *out = x.dot(j, v));
                }
            }
        });
    }

    /// The moments of every column under the given row weights.
    pub fn moments(&self, weights: &[f64]) -> Vec<Moments> {
        let (n, total) = (weights.len(), linalg::sum(weights));
        let all: Vec<usize> = (0..self.n_cols()).collect();
        let moments = |j: usize| {
            let (mean, squares) = match self {
                Self::Dense(x) => dense_moments(x.column(j, 0..n), weights),
                Self::Sparse(x) => x.entries(j, 0..n).fold((0.0, 0.0), |sums, (i, value)| {
                    let value = value - x.centres[j];
                    (sums.0 + weights[i] * value, sums.1 + weights[i] * value * value)
                }),
            };
            let (mean, squares) = (mean / total, squares / total);
            // The centre is a typical value, so only a constant column cancels this far.
            let variance = squares - mean * mean;
            Moments { mean, variance: if variance > 1e-12 * squares { variance } else { 0.0 } }
        };
        let strips = all.chunks(1 + TASK / n);
        let strip = |columns: &[usize]| columns.iter().map(|&j| moments(j)).collect::<Vec<_>>();
        runtime::map(self.work(&all, n), strips, strip).concat()
    }
}

/// The weighted sum and sum of squares.
fn dense_moments(column: Column, weights: &[f64]) -> (f64, f64) {
    const LANES: usize = 16;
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
