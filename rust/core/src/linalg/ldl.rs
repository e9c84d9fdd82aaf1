//! LDL' in column order, skipping columns that the earlier ones already explain.

use faer::Par;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;

use super::products::add_lower;
use super::{Mat, axpy, dot};

/// Columns factored one by one, before a matrix product updates all the rest.
const PANEL: usize = 64;

pub struct Ldl {
    /// Unit lower triangle; a skipped column is zero below its diagonal.
    lower: Mat,
    /// Zero for a skipped column.
    pivots: Vec<f64>,
}

impl Ldl {
    /// Factors the lower triangle of `a`, skipping column `j` if its pivot is at most `floor[j]`.
    /// There is no pivoting, so the later of two collinear columns is the skipped one.
    pub fn new(mut a: Mat, floor: &[f64]) -> Self {
        let n = a.rows();
        let mut pivots = vec![0.0; n];
        for start in (0..n).step_by(PANEL) {
            let end = n.min(start + PANEL);
            let mut scaled = Mat::zeros(n, end - start);
            for j in start..end {
                for k in start..j {
                    axpy(-a[(j, k)], &scaled.col(k - start)[j..], &mut a.col_mut(j)[j..]);
                }
                let column = &mut a.col_mut(j)[j..];
                if column[0] > floor[j] {
                    pivots[j] = column[0];
                    scaled.col_mut(j - start)[j..].copy_from_slice(column);
                    column.iter_mut().for_each(|value| *value /= pivots[j]);
                } else {
                    column.fill(0.0);
                }
            }
            if end < n {
                let (done, rest) = a.view_mut().subrows_mut(end, n - end).split_at_col_mut(end);
                let right = scaled.view().subrows(end, n - end);
                add_lower(rest, -1.0, done.subcols(start, PANEL), right.transpose());
            }
        }
        Self { lower: a, pivots }
    }

    pub fn is_skipped(&self, j: usize) -> bool {
        self.pivots[j] == 0.0
    }

    pub fn rank(&self) -> usize {
        self.pivots.iter().filter(|&&pivot| pivot != 0.0).count()
    }

    /// The solution over the kept columns, with zeros for the skipped ones.
    pub fn solve(&self, rhs: &[f64]) -> Vec<f64> {
        let mut x = rhs.to_vec();
        for j in 0..x.len() {
            let (head, tail) = x.split_at_mut(j + 1);
            axpy(-head[j], &self.lower.col(j)[j + 1..], tail);
        }
        for j in (0..x.len()).rev() {
            let own = if self.is_skipped(j) { 0.0 } else { x[j] / self.pivots[j] };
            x[j] = own - dot(&self.lower.col(j)[j + 1..], &x[j + 1..]);
        }
        x
    }

    /// The inverse over the kept columns, with zeros for the skipped ones.
    pub fn inverse(&self) -> Mat {
        let n = self.pivots.len();
        let mut root = Mat::from_fn(n, n, |i, j| f64::from(i == j));
        solve_unit_lower_triangular_in_place(self.lower.view(), root.view_mut(), Par::Seq);
        let scale = |&pivot: &f64| if pivot == 0.0 { 0.0 } else { pivot.sqrt().recip() };
        let scales: Vec<f64> = self.pivots.iter().map(scale).collect();
        for column in root.columns_mut() {
            column.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
        }
        super::gram(&root)
    }
}
