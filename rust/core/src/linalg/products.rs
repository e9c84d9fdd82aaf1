//! Matrix products and the symmetric eigenproblem.

use std::ops::Range;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Solve;
use faer::{Accum, MatMut, MatRef, Par, Side};
use pulp::{Arch, Simd};

use super::{Column, Mat};
use crate::{Error, Result};

/// faer repacks its operands, which pays only when they have more columns than this.
const NARROW: usize = 256;
/// Rows of which a tile's eight columns fit the first cache.
const BAND: usize = 512;

/// Adds `sign * A'A` to the lower triangle of `out`, where `A` is the given rows of `a`.
/// Entries just above the diagonal are overwritten.
pub fn add_gram(out: &mut Mat, sign: f64, a: &Mat, rows: Range<usize>) {
    if a.cols() <= NARROW {
        return narrow_gram(out, sign, a, rows);
    }
    let a = a.view().subrows(rows.start, rows.len());
    add_lower(out.view_mut(), sign, a.transpose(), a);
}

#[pulp::with_simd(narrow_gram = Arch::new())]
#[inline(always)]
fn narrow_gram_with<'a, S: Simd>(
    simd: S,
    out: &'a mut Mat,
    sign: f64,
    a: &'a Mat,
    rows: Range<usize>,
) {
    let right: Vec<&[f64]> = a.columns().collect();
    let left: Vec<Column> = a.columns().map(Column::from).collect();
    add_products::<S, true>(
        simd,
        sign,
        (&left, &right),
        rows,
        &mut Vec::from_iter(out.columns_mut()),
    );
}

/// Adds `A A'` to the lower triangle of `out`, where `A` is the first `cols` columns of `a`.
pub fn add_outer(out: &mut Mat, a: &Mat, cols: usize) {
    let a = a.view().subcols(0, cols);
    add_lower(out.view_mut(), 1.0, a, a.transpose());
}

/// Adds `sign * a b` to the lower triangle of `out`.
pub(super) fn add_lower(out: MatMut<f64>, sign: f64, a: MatRef<f64>, b: MatRef<f64>) {
    let (full, lower) = (BlockStructure::Rectangular, BlockStructure::TriangularLower);
    triangular::matmul(out, lower, Accum::Add, a, full, b, full, sign, Par::Seq);
}

/// `A'A`.
pub fn gram(a: &Mat) -> Mat {
    let mut out = Mat::zeros(a.cols(), a.cols());
    add_gram(&mut out, 1.0, a, 0..a.rows());
    out.mirror_lower();
    out
}

pub fn multiply(a: &Mat, b: &Mat) -> Mat {
    let mut out = Mat::zeros(a.rows(), b.cols());
    faer::linalg::matmul::matmul(out.view_mut(), Accum::Replace, a.view(), b.view(), 1.0, Par::Seq);
    out
}

/// Overwrites `rhs` with `a^-1 rhs`.
pub fn solve_general(a: &Mat, rhs: &mut Mat) {
    a.view().partial_piv_lu().solve_in_place(rhs.view_mut());
}

/// Eigenvalues, ascending, and eigenvectors of the matrix with the given lower triangle.
pub fn symmetric_eigen(lower: &Mat) -> Result<(Vec<f64>, Mat)> {
    let eigen = lower.view().self_adjoint_eigen(Side::Lower);
    let eigen = eigen.map_err(|_| Error::Invalid("the eigenvalues did not converge".into()))?;
    let values = eigen.S().column_vector().iter().copied().collect();
    Ok((values, Mat::from_fn(lower.rows(), lower.rows(), |i, j| eigen.U()[(i, j)])))
}

/// Adds `left[j]' right[k]` to `out[k][j]`. Unlike faer it takes scattered columns in place,
/// and the working set of a path is scattered over the design.
#[pulp::with_simd(cross = Arch::new())]
#[inline(always)]
#[allow(clippy::needless_lifetimes, reason = "the macro needs them named")]
pub fn cross_with<'a, 'b, S: Simd>(
    simd: S,
    left: &'a [Column<'a>],
    right: &'a [&'a [f64]],
    out: &'a mut [&'b mut [f64]],
) {
    let rows = right.first().map_or(0, |column| column.len());
    add_products::<S, false>(simd, 1.0, (left, right), 0..rows, out);
}

/// Adds `sign * left[j]' right[k]` to `out[k][j]`; for a `GRAM` matrix, only the lower triangle.
#[inline(always)]
fn add_products<S: Simd, const GRAM: bool>(
    simd: S,
    sign: f64,
    (left, right): (&[Column], &[&[f64]]),
    rows: Range<usize>,
    out: &mut [&mut [f64]],
) {
    // Only several right-hand columns can reuse a band of the left ones.
    let band = if GRAM || right.len() > 1 { BAND } else { rows.len().max(1) };
    let up_to = |end: usize| if GRAM { &right[..end] } else { right };
    for rows in crate::runtime::pieces(rows, band) {
        let (quads, rest) = left.as_chunks::<4>();
        for (j, quad) in quads.iter().enumerate() {
            strip::<S, 4, GRAM>(simd, quad, (4 * j, sign), up_to(4 * j + 4), &rows, out);
        }
        for (j, &column) in (4 * quads.len()..).zip(rest) {
            strip::<S, 1, GRAM>(simd, &[column], (j, sign), up_to(j + 1), &rows, out);
        }
    }
}

/// Adds `sign * left[j]' right[k]` to `out[k][at + j]`.
#[inline(always)]
fn strip<S: Simd, const J: usize, const GRAM: bool>(
    simd: S,
    left: &[Column; J],
    (at, sign): (usize, f64),
    right: &[&[f64]],
    rows: &Range<usize>,
    out: &mut [&mut [f64]],
) {
    let mut k = 0;
    while k < right.len() {
        let mut add = |sums: &[[f64; J]]| {
            for (out, sums) in out[k..].iter_mut().zip(sums) {
                out[at..at + J].iter_mut().zip(sums).for_each(|(out, sum)| *out += sign * sum);
            }
            sums.len()
        };
        k += match right.len() - k {
            4.. if S::REGISTER_COUNT >= 32 => {
                add(&tile::<S, J, 4, GRAM>(simd, left, &right[k..], rows))
            }
            2.. => add(&tile::<S, J, 2, GRAM>(simd, left, &right[k..], rows)),
            _ => add(&tile::<S, J, 1, GRAM>(simd, left, &right[k..], rows)),
        };
    }
}

/// One block of sums, held in registers. A Gram matrix's columns have no centre.
#[inline(always)]
fn tile<S: Simd, const J: usize, const K: usize, const GRAM: bool>(
    simd: S,
    left: &[Column; J],
    right: &[&[f64]],
    rows: &Range<usize>,
) -> [[f64; J]; K] {
    let steps = rows.len() / S::F64_LANES;
    let zero = simd.splat_f64s(0.0);
    let mut a: [&[S::f64s]; J] = [&[]; J];
    let mut b: [&[S::f64s]; K] = [&[]; K];
    let (mut centre, mut sums) = ([zero; J], [[zero; J]; K]);
    for k in 0..K {
        b[k] = &S::as_simd_f64s(&right[k][rows.clone()]).0[..steps];
    }
    for j in 0..J {
        a[j] = &S::as_simd_f64s(&left[j].values[rows.clone()]).0[..steps];
        centre[j] = simd.splat_f64s(left[j].centre);
    }
    for i in 0..steps {
        for j in 0..J {
            let x = if GRAM { a[j][i] } else { simd.sub_f64s(a[j][i], centre[j]) };
            for k in 0..K {
                sums[k][j] = simd.mul_add_e_f64s(x, b[k][i], sums[k][j]);
            }
        }
    }
    let mut totals = [[0.0; J]; K];
    for k in 0..K {
        for j in 0..J {
            totals[k][j] = simd.reduce_sum_f64s(sums[k][j]);
        }
    }
    for i in rows.start + steps * S::F64_LANES..rows.end {
        let x: [f64; J] = std::array::from_fn(|j| left[j].values[i] - left[j].centre);
        for (totals, right) in totals.iter_mut().zip(right) {
            totals.iter_mut().zip(x).for_each(|(total, x)| *total += x * right[i]);
        }
    }
    totals
}

/// Adds the sum of `weight * column` over `rows` to each column's total. Call it inside
/// [`super::vectorized`]: short runs are summed across the columns, and long ones down each.
#[inline(always)]
pub fn add_rows<const K: usize>(
    weight: &[f64],
    columns: &[Column; K],
    rows: Range<usize>,
    totals: &mut [f64; K],
) {
    if rows.len() >= 16 + 2 * K {
        let mut sums = [0.0; K];
        let columns =
            columns.map(|column| Column { values: &column.values[rows.clone()], ..column });
        cross(&columns, &[&weight[rows]], &mut [&mut sums]);
        *totals = std::array::from_fn(|k| totals[k] + sums[k]);
        return;
    }
    for row in rows {
        for k in 0..K {
            totals[k] += weight[row] * (columns[k].values[row] - columns[k].centre);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::int16::int16_dots_with;
    use super::super::kernels::{centred_dot, combine_with, sum_with};
    use super::*;

    fn assert_close(found: f64, expected: f64) {
        assert!((found - expected).abs() < 1e-11, "{found} is not {expected}");
    }

    fn kernels_match_plain_loops<S: Simd>(simd: S) {
        let whole: Vec<i16> = (-20..28).collect();
        assert_eq!(int16_dots_with(simd, [&whole; 4], &[0.5; 48]), [84.0; 4]);
        let mut rng = fastrand::Rng::with_seed(2);
        for n in (0..70).chain([127, 128, 129, 700, 1500]) {
            let data: Vec<Vec<f64>> = (0..7).map(|_| (0..n).map(|_| rng.f64()).collect()).collect();
            let x: Vec<_> = data.iter().map(|values| Column { values, centre: 0.25 }).collect();
            let plain = |j: usize, k: usize, rows: usize| -> f64 {
                (0..rows).map(|i| (data[j][i] - 0.25) * data[k][i]).sum()
            };
            assert_close(centred_dot(simd, &data[0], 0.25, &data[1]), plain(0, 1, n));
            assert_close(sum_with(simd, &data[0]), data[0].iter().sum());

            let mut out = vec![1.0; n];
            combine_with(simd, &x, &[2.0; 7], &mut out);
            for (i, &found) in out.iter().enumerate() {
                assert_close(found, 1.0 + data.iter().map(|x| 2.0 * (x[i] - 0.25)).sum::<f64>());
            }

            let right: Vec<&[f64]> = data.iter().map(Vec::as_slice).collect();
            let mut product = Mat::zeros(7, 7);
            cross_with(simd, &x, &right, &mut product.columns_mut().collect::<Vec<_>>());
            for (j, k) in (0..49).map(|entry| (entry / 7, entry % 7)) {
                assert_close(product[(j, k)], plain(j, k, n));
            }

            let mut totals = [3.0; 2];
            add_rows(&data[2], &[x[0], x[1]], 0..n, &mut totals);
            assert_close(totals[1], 3.0 + plain(1, 2, n));
        }
    }

    #[test]
    fn every_instruction_set_gives_the_same_sums() {
        kernels_match_plain_loops(pulp::Scalar::new());
        #[cfg(target_arch = "x86_64")]
        {
            pulp::x86::V3::try_new().into_iter().for_each(kernels_match_plain_loops);
            pulp::x86::V4::try_new().into_iter().for_each(kernels_match_plain_loops);
        }
    }
}
