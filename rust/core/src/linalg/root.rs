//! The triangular root `L` of a small covariance matrix, over columns that span the rest.

use super::{Mat, axpy};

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
        (0..v.len()).map(|i| self.row(i).iter().zip(v).map(|(l, v)| l * v).sum()).collect()
    }

    pub fn transpose_times(&self, v: &[f64]) -> Vec<f64> {
        let mut out = v.to_vec();
        for i in 0..v.len() {
            out[i] = 0.0;
            out.iter_mut().zip(self.row(i)).for_each(|(out, l)| *out += l * v[i]);
        }
        out
    }

    pub fn solve(&self, mut v: Vec<f64>) -> Vec<f64> {
        for i in 0..v.len() {
            let known: f64 = self.row(i).iter().zip(&v[..i]).map(|(l, v)| l * v).sum();
            v[i] = (v[i] - known) / self.row(i)[i];
        }
        v
    }

    pub fn transpose_solve(&self, mut v: Vec<f64>) -> Vec<f64> {
        for i in (0..v.len()).rev() {
            v[i] /= self.row(i)[i];
            let value = v[i];
            v[..i].iter_mut().zip(self.row(i)).for_each(|(v, l)| *v -= l * value);
        }
        v
    }
}
