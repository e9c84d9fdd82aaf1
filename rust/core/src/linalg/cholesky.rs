//! A Cholesky factor that follows a changing set of columns.
//!
//! It is stored in bands of rows, each ending at the diagonal. That takes half the memory of a
//! square, and growing moves nothing.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltRegularization, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Par};
use pulp::{Arch, Simd};

use super::kernels::centred_dot;
use super::{Mat, add_gram, vectorized};

/// Rows in a band: an odd number of cache lines, which a `Mat` does not pad.
const BAND: usize = 56;

#[derive(Default)]
pub struct Cholesky {
    /// Zero past `len`, and to rounding above the diagonal. Each has a spare column for [`Self::remove`].
    bands: Vec<Mat>,
    len: usize,
}

impl Cholesky {
    /// Each band in use, with its first row and its number of rows.
    fn spans(&self) -> impl DoubleEndedIterator<Item = (&Mat, usize, usize)> {
        let bands = self.bands[..self.len.div_ceil(BAND)].iter().enumerate();
        bands.map(|(b, band)| (band, b * BAND, BAND.min(self.len - b * BAND)))
    }

    /// Empties the factor, but keeps its memory.
    pub fn clear(&mut self) {
        let used = &mut self.bands[..self.len.div_ceil(BAND)];
        used.iter_mut().flat_map(Mat::columns_mut).for_each(|column| column.fill(0.0));
        self.len = 0;
    }

    /// Grows the matrix by a border: `between` (old x new) and the lower triangle of `corner`.
    /// Returns false, leaving the factor as it was, if the result is not positive definite.
    pub fn append(&mut self, mut between: Mat, mut corner: Mat) -> bool {
        let (old, new) = (self.len, corner.rows());
        for (band, first, height) in self.spans() {
            let (left, diagonal) = band.view().subrows(0, height).split_at_col(first);
            let (solved, rest) = between.view_mut().split_at_row_mut(first);
            let mut own = rest.subrows_mut(0, height);
            matmul(own.as_mut(), Accum::Add, left, solved, -1.0, Par::Seq);
            solve_lower_triangular_in_place(diagonal.subcols(0, height), own, Par::Seq);
        }
        add_gram(&mut corner, -1.0, &between, 0..old);
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(new, Par::Seq, Default::default()));
        let (exact, stack) = (LltRegularization::default(), MemStack::new(&mut scratch));
        if cholesky_in_place(corner.view_mut(), exact, Par::Seq, stack, Default::default()).is_err()
        {
            return false;
        }
        self.len += new;
        while self.bands.len() * BAND < self.len {
            self.bands.push(Mat::zeros(BAND, (self.bands.len() + 1) * BAND + 1));
        }
        for (k, row) in (old..self.len).enumerate() {
            let values = between.col(k).iter().copied().chain((0..=k).map(|j| corner[(k, j)]));
            for (column, value) in self.bands[row / BAND].columns_mut().zip(values) {
                column[row % BAND] = value;
            }
        }
        true
    }

    /// Removes row and column `k` of the matrix.
    pub fn remove(&mut self, k: usize) {
        let bands = &mut self.bands[..self.len.div_ceil(BAND)];
        self.len -= 1;
        let (len, mut rotations) = (self.len, Vec::with_capacity(self.len - k));
        vectorized(
            #[inline(always)]
            || {
                for b in k / BAND..bands.len() {
                    let (band, later) = bands[b..].split_first_mut().expect("the band exists");
                    let (first, end) = (b * BAND, len.min((b + 1) * BAND));
                    let band = &mut band.fixed_columns_mut()[..=end];
                    shift_up(band, k.saturating_sub(first), later.first());
                    // Each later row now pokes one entry past the diagonal: rotate it away.
                    let mut left = band[k];
                    for j in k..end {
                        let right = band[j + 1];
                        if let Some(row) = j.checked_sub(first) {
                            let radius = (left[row].powi(2) + right[row].powi(2)).sqrt();
                            rotations.push((left[row] / radius, right[row] / radius));
                        }
                        let (cos, sin) = rotations[j - k];
                        for i in 0..BAND {
                            band[j][i] = cos * left[i] + sin * right[i];
                            left[i] = cos * right[i] - sin * left[i];
                        }
                    }
                    band[end] = [0.0; BAND];
                }
            },
        );
    }

    pub fn solve(&self, x: &mut [f64]) {
        substitute(self, x);
    }
}

/// Closes the gap at a row, and takes the last row from the `next` band.
#[inline(always)]
fn shift_up(band: &mut [[f64; BAND]], gap: usize, next: Option<&Mat>) {
    if gap == 0 {
        band.as_flattened_mut().copy_within(1.., 0);
    } else {
        band.iter_mut().for_each(|column| column.copy_within(gap + 1.., gap));
    }
    let next = next.map_or(&[][..], Mat::fixed_columns::<BAND>);
    for (j, column) in band.iter_mut().enumerate() {
        column[BAND - 1] = next.get(j).map_or(0.0, |column| column[0]);
    }
}

#[pulp::with_simd(substitute = Arch::new())]
#[inline(always)]
fn substitute_with<'a, S: Simd>(simd: S, factor: &'a Cholesky, x: &'a mut [f64]) {
    for (band, first, height) in factor.spans() {
        let (band, mut known) = (band.fixed_columns::<BAND>(), [0.0; BAND]);
        for (column, x) in band.iter().zip(&x[..first]) {
            known.iter_mut().zip(column).for_each(|(known, entry)| *known += entry * x);
        }
        for row in 0..height {
            let column = &band[first + row];
            let value = (x[first + row] - known[row]) * column[row].recip();
            known.iter_mut().zip(column).for_each(|(known, entry)| *known += entry * value);
            x[first + row] = value;
        }
    }
    for (band, first, height) in factor.spans().rev() {
        let (band, mut own) = (band.fixed_columns::<BAND>(), [0.0; BAND]);
        // Eight rows at a time, so that no long sum waits for the value just stored.
        for start in (0..height).step_by(8).rev() {
            let rows = start..height.min(start + 8);
            for row in rows.clone() {
                x[first + row] -= centred_dot(simd, &band[first + row], 0.0, &own);
            }
            for row in rows.clone().rev() {
                let column = &band[first + row];
                let near: f64 = (row + 1..rows.end).rev().map(|i| column[i] * own[i]).sum();
                own[row] = (x[first + row] - near) * column[row].recip();
            }
        }
        x[first..first + height].copy_from_slice(&own[..height]);
        for (x, column) in x[..first].iter_mut().zip(band) {
            *x -= centred_dot(simd, column, 0.0, &own);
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
        for next in (0..270).step_by(3) {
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
