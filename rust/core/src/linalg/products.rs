//! Matrix products and the symmetric eigenproblem.

use std::ops::Range;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Solve;
use faer::{Accum, MatRef, Par, Side};
use pulp::{Arch, Simd};

use super::{Column, Mat};
use crate::{Error, Result};

const NARROW: usize = 256;

/// Adds `sign * A'A` to the lower triangle of `out`, where `A` is the given rows of `a`.
/// Entries just above the diagonal are overwritten.
pub fn add_gram(out: &mut Mat, sign: f64, a: &Mat, rows: Range<usize>) {
    // faer repacks its operands, which pays only when they are wide.
    if a.cols() <= NARROW {
        return narrow_gram(out, sign, a, rows);
    }
    add_symmetric(out, sign, a.view().subrows(rows.start, rows.len()));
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
    let mut out: Vec<_> = out.columns_mut().collect();
    for band in crate::runtime::pieces(rows, 512) {
        let right: Vec<&[f64]> = a.columns().collect();
        let left: Vec<Column> = a.columns().map(Column::from).collect();
        let (quads, rest) = left.as_chunks::<4>();
        for (j, quad) in quads.iter().enumerate() {
            strip::<S, 4, false>(simd, quad, (4 * j, sign), &right[..4 * j + 4], &band, &mut out);
        }
        for (j, &column) in (4 * quads.len()..).zip(rest) {
            strip::<S, 1, false>(simd, &[column], (j, sign), &right[..=j], &band, &mut out);
        }
    }
}

/// Adds `A A'` to the lower triangle of `out`, where `A` is the first `cols` columns of `a`.
pub fn add_outer(out: &mut Mat, a: &Mat, cols: usize) {
    add_symmetric(out, 1.0, a.view().subcols(0, cols).transpose());
}

fn add_symmetric(out: &mut Mat, sign: f64, a: MatRef<f64>) {
    let full = BlockStructure::Rectangular;
    let lower = BlockStructure::TriangularLower;
    triangular::matmul(
        out.view_mut(),
        lower,
        Accum::Add,
        a.transpose(),
        full,
        a,
        full,
        sign,
        Par::Seq,
    );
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
    // With several right-hand columns, a band of the left ones is reused from the first cache.
    let band = if right.len() > 1 { 512 } else { rows.max(1) };
    for from in (0..rows).step_by(band) {
        let rows = from..rows.min(from + band);
        let (quads, rest) = left.as_chunks::<4>();
        for (j, quad) in quads.iter().enumerate() {
            strip::<S, 4, true>(simd, quad, (4 * j, 1.0), right, &rows, out);
        }
        for (j, &column) in (4 * quads.len()..).zip(rest) {
            strip::<S, 1, true>(simd, &[column], (j, 1.0), right, &rows, out);
        }
    }
}

/// Adds `sign * left[j]' right[k]` to `out[k][at + j]`.
#[inline(always)]
fn strip<S: Simd, const J: usize, const CENTRED: bool>(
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
                add(&tile::<S, J, 4, CENTRED>(simd, left, &right[k..], rows))
            }
            2.. => add(&tile::<S, J, 2, CENTRED>(simd, left, &right[k..], rows)),
            _ => add(&tile::<S, J, 1, CENTRED>(simd, left, &right[k..], rows)),
        };
    }
}

/// One block of sums, held in registers.
#[inline(always)]
fn tile<S: Simd, const J: usize, const K: usize, const CENTRED: bool>(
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
            let x = if CENTRED { simd.sub_f64s(a[j][i], centre[j]) } else { a[j][i] };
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
