//! A Cholesky factor that follows a changing set of columns.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltRegularization, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use pulp::{Arch, Simd};

use super::kernels::{add_columns, centred_dot};
use super::{Mat, add_gram, vectorized};

pub struct Cholesky {
    /// The factor is the lower triangle of the leading `len` rows and columns.
    lower: Mat,
    len: usize,
}

impl Default for Cholesky {
    fn default() -> Self {
        Self { lower: Mat::zeros(0, 0), len: 0 }
    }
}

impl Cholesky {
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Grows the matrix by a border: `between` (old x new) and the lower triangle of `corner`.
    /// Returns false, leaving the factor as it was, if the result is not positive definite.
    pub fn append(&mut self, mut between: Mat, mut corner: Mat) -> bool {
        let (old, new) = (self.len, corner.rows());
        if old > 0 {
            let lower = self.lower.view().submatrix(0, 0, old, old);
            solve_lower_triangular_in_place(lower, between.view_mut(), Par::Seq);
            add_gram(&mut corner, -1.0, &between, 0..old);
        }
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(new, Par::Seq, Default::default()));
        let (exact, stack) = (LltRegularization::default(), MemStack::new(&mut scratch));
        if cholesky_in_place(corner.view_mut(), exact, Par::Seq, stack, Default::default()).is_err()
        {
            return false;
        }
        self.reserve(old + new);
        let mut border = self.lower.view_mut().submatrix_mut(old, 0, new, old + new);
        border.as_mut().subcols_mut(0, old).copy_from(between.view().transpose());
        border.subcols_mut(old, new).copy_from_triangular_lower(corner.view());
        self.len += new;
        true
    }

    fn reserve(&mut self, len: usize) {
        if len > self.lower.rows() {
            let capacity = len + len / 4 + 16;
            let old = std::mem::replace(&mut self.lower, Mat::zeros(capacity, capacity));
            for j in 0..self.len {
                self.lower.col_mut(j)[j..self.len].copy_from_slice(&old.col(j)[j..self.len]);
            }
        }
    }

    /// Removes row and column `k` of the matrix.
    pub fn remove(&mut self, k: usize) {
        let len = self.len;
        for j in 0..len {
            let from = j.max(k + 1);
            self.lower.col_mut(j).copy_within(from..len, from - 1);
        }
        self.len -= 1;
        // Each later column now pokes one entry above the diagonal: rotate it away.
        vectorized(
            #[inline(always)]
            || {
                for j in k..len - 1 {
                    let (left, right) = self.lower.neighbours_mut(j);
                    let radius = (left[j] * left[j] + right[j] * right[j]).sqrt();
                    let (cos, sin) = (left[j] / radius, right[j] / radius);
                    for (a, b) in left[j..len - 1].iter_mut().zip(&mut right[j..len - 1]) {
                        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
                    }
                }
            },
        );
    }

    pub fn solve(&self, x: &mut [f64]) {
        substitute(&self.lower, &mut x[..self.len]);
    }
}

#[pulp::with_simd(substitute = Arch::new())]
#[inline(always)]
fn substitute_with<'a, S: Simd>(simd: S, lower: &'a Mat, x: &'a mut [f64]) {
    let n = x.len();
    // Four columns at a time: one pass over the rest of `x` instead of four.
    for start in (0..n).step_by(4) {
        let end = n.min(start + 4);
        for j in start..end {
            x[j] /= lower[(j, j)];
            for i in j + 1..end {
                x[i] -= lower[(i, j)] * x[j];
            }
        }
        if end < n {
            let columns = [0, 1, 2, 3].map(|k| lower.col(start + k)[end..n].into());
            let factors = [0, 1, 2, 3].map(|k| -x[start + k]);
            add_columns(simd, &columns, &factors, &mut x[end..]);
        }
    }
    for end in (1..=n).rev().step_by(4) {
        let start = end.saturating_sub(4);
        let mut known = [0.0; 4];
        for j in start..end {
            known[j - start] = centred_dot(simd, &lower.col(j)[end..n], 0.0, &x[end..]);
        }
        for j in (start..end).rev() {
            let near: f64 = (j + 1..end).map(|i| lower[(i, j)] * x[i]).sum();
            x[j] = (x[j] - known[j - start] - near) / lower[(j, j)];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Ldl;
    use super::*;

    fn entry(i: usize, j: usize) -> f64 {
        0.7f64.powi(i.abs_diff(j) as i32) * (1.0 + i as f64) * (1.0 + j as f64)
    }

    fn assert_solves(members: &[usize], x: &[f64]) {
        for &i in members {
            let found: f64 = members.iter().zip(x).map(|(&j, x)| entry(i, j) * x).sum();
            assert!((found - 1.0).abs() < 1e-9, "row {i} gives {found}");
        }
    }

    #[test]
    fn factor_follows_appends_and_removals() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut factor, mut members) = (Cholesky::default(), Vec::new());
        for next in (0..90).step_by(3) {
            let between = Mat::from_fn(members.len(), 3, |i, j| entry(members[i], next + j));
            assert!(factor.append(between, Mat::from_fn(3, 3, |i, j| entry(next + i, next + j))));
            members.extend(next..next + 3);
            let k = rng.usize(..members.len());
            factor.remove(k);
            members.remove(k);
            let mut x = vec![1.0; members.len()];
            factor.solve(&mut x);
            assert_solves(&members, &x);
        }
    }

    #[test]
    fn ldl_skips_the_later_of_two_equal_columns() {
        let members: Vec<usize> = (0..100).chain([7]).chain(100..150).collect();
        let a = Mat::from_fn(151, 151, |i, j| entry(members[i], members[j]));
        let factor = Ldl::new(a, &[1e-9; 151]);
        assert!(factor.is_skipped(100) && factor.rank() == 150);
        assert_solves(&members, &factor.solve(&[1.0; 151]));
        let sums: Vec<f64> = factor.inverse().columns().map(|c| c.iter().sum()).collect();
        assert_solves(&members, &sums);
    }
}
