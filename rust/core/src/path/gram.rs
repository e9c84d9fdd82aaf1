//! The loss's Hessian itself, for a penalty whose curvature changes too fast to live in the factor.

use crate::linalg::Mat;

/// By row, up to the diagonal.
#[derive(Default)]
pub(super) struct Gram(Vec<Vec<f64>>);

impl Gram {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Grows by a border: `between` (old x new) and the lower triangle of `corner`.
    pub fn append(&mut self, between: &Mat, corner: &Mat) {
        for (k, column) in between.columns().enumerate() {
            self.0.push(column.iter().copied().chain((0..=k).map(|j| corner[(k, j)])).collect());
        }
    }

    pub fn remove(&mut self, k: usize) {
        self.0.remove(k);
        self.0[k..].iter_mut().for_each(|row| _ = row.remove(k));
    }

    /// All but the first `old` rows, as such a border.
    pub fn border(&self, old: usize) -> (Mat, Mat) {
        let rows = &self.0[old..];
        let corner = |i: usize, j: usize| if j <= i { rows[i][old + j] } else { 0.0 };
        (
            Mat::from_fn(old, rows.len(), |i, k| rows[k][i]),
            Mat::from_fn(rows.len(), rows.len(), corner),
        )
    }
}
