//! The triangular root `L` of a small covariance matrix, over columns that span the rest.

use super::{Column, Mat, axpy, combine, dot};

/// A column with less than this share of its variance unexplained is aliased, as in a fit.
const ALIASED: f64 = 2e-12;

pub struct Root {
    /// By row, up to the diagonal.
    lower: Vec<f64>,
    /// `L L'`, likewise.
    square: Vec<f64>,
}

/// Where a row starts in a packed lower triangle.
fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// Below this length, choosing an instruction set costs more than it saves.
const SHORT: usize = 16;

#[inline]
fn inner(a: &[f64], b: &[f64]) -> f64 {
    if a.len() < SHORT { a.iter().zip(b).map(|(a, b)| a * b).sum() } else { dot(a, b) }
}

#[inline]
fn add_scaled(factor: f64, x: &[f64], out: &mut [f64]) {
    if x.len() < SHORT {
        out.iter_mut().zip(x).for_each(|(out, x)| *out += factor * x);
    } else {
        axpy(factor, x, out);
    }
}

impl Root {
    pub fn identity(order: usize) -> Self {
        let rows = (0..order).flat_map(|i| (0..=i).map(move |j| f64::from(i == j)));
        Self { lower: rows.clone().collect(), square: rows.collect() }
    }

    /// The columns kept, in the root's order, and the root. Pivoting makes the rank reliable.
    pub fn pivoted(covariance: &Mat) -> (Vec<usize>, Self) {
        let (mut kept, mut factors) = (Vec::new(), Vec::<Vec<f64>>::new());
        let mut unexplained = vec![1.0; covariance.cols()];
        loop {
            // The first column that is nearly as good as the best, so that rounding does not choose.
            let most = unexplained.iter().copied().fold(0.0, f64::max);
            let is_pivot = |&share: &f64| share > ALIASED.max(0.3 * most);
            let Some(j) = unexplained.iter().position(is_pivot) else { break };
            let mut column = covariance.col(j).to_vec();
            factors.iter().for_each(|factor| axpy(-factor[j], factor, &mut column));
            let pivot = (unexplained[j] * covariance[(j, j)]).sqrt();
            for (i, (value, share)) in column.iter_mut().zip(&mut unexplained).enumerate() {
                *value /= pivot;
                *share -= *value * *value / covariance[(i, i)];
            }
            (column[j], unexplained[j]) = (pivot, 0.0);
            factors.push(column);
            kept.push(j);
        }
        let entries = (0..kept.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
        let lower = entries.clone().map(|(a, b)| factors[b][kept[a]]).collect();
        let square = entries.map(|(a, b)| covariance[(kept[a], kept[b])]).collect();
        (kept, Self { lower, square })
    }

    fn row(&self, i: usize) -> &[f64] {
        &self.lower[start(i)..=start(i) + i]
    }

    /// An entry of `L L'`, with `j <= i`.
    pub fn square(&self, i: usize, j: usize) -> f64 {
        self.square[start(i) + j]
    }

    pub fn times(&self, v: &[f64]) -> Vec<f64> {
        (0..v.len()).map(|i| inner(self.row(i), &v[..=i])).collect()
    }

    pub fn transpose_times(&self, v: &[f64]) -> Vec<f64> {
        let mut out = v.to_vec();
        for i in 0..v.len() {
            out[i] = 0.0;
            add_scaled(v[i], self.row(i), &mut out[..=i]);
        }
        out
    }

    pub fn solve(&self, mut v: Vec<f64>) -> Vec<f64> {
        for i in 0..v.len() {
            v[i] = (v[i] - inner(&self.row(i)[..i], &v[..i])) / self.row(i)[i];
        }
        v
    }

    pub fn transpose_solve(&self, mut v: Vec<f64>) -> Vec<f64> {
        for i in (0..v.len()).rev() {
            v[i] /= self.row(i)[i];
            add_scaled(-v[i], &self.row(i)[..i], &mut v[..i]);
        }
        v
    }

    /// Overwrites `x` with `x L'^-1`, whose columns are uncorrelated and of variance one.
    pub fn orthonormalise(&self, x: &mut Mat) {
        let mut done: Vec<Column> = Vec::new();
        for (i, column) in x.columns_mut().enumerate() {
            let (earlier, pivot) = (&self.row(i)[..i], self.row(i)[i]);
            combine(&done, &Vec::from_iter(earlier.iter().map(|l| -l)), column);
            column.iter_mut().for_each(|value| *value *= pivot.recip());
            done.push(Column::from(&*column));
        }
    }
}
