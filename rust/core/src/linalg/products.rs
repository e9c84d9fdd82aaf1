//! Matrix products and the symmetric eigenproblem.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatRef, Par, Side};
use pulp::{Arch, Simd};

use super::{Column, Mat};
use crate::{Error, Result};

/// Adds `sign * A'A` to the lower triangle of `out`, where `A` is the given rows of `a`.
pub fn add_gram(out: &mut Mat, sign: f64, a: &Mat, rows: std::ops::Range<usize>) {
    add_symmetric(out, sign, a.view().subrows(rows.start, rows.len()));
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
            cross_strip(simd, quad, 4 * j, right, &rows, out);
        }
        for (j, &column) in rest.iter().enumerate() {
            cross_strip(simd, &[column], 4 * quads.len() + j, right, &rows, out);
        }
    }
}

#[inline(always)]
fn cross_strip<S: Simd, const J: usize>(
    simd: S,
    left: &[Column; J],
    at: usize,
    right: &[&[f64]],
    rows: &std::ops::Range<usize>,
    out: &mut [&mut [f64]],
) {
    let mut k = 0;
    while k < right.len() {
        let (right, out) = (&right[k..], &mut out[k..]);
        k += match right.len() {
            4.. if S::REGISTER_COUNT >= 32 => tile::<S, J, 4>(simd, left, at, right, rows, out),
            2.. => tile::<S, J, 2>(simd, left, at, right, rows, out),
            _ => tile::<S, J, 1>(simd, left, at, right, rows, out),
        };
    }
}

/// One block of `J x K` sums, held in registers. Returns `K`.
#[inline(always)]
fn tile<S: Simd, const J: usize, const K: usize>(
    simd: S,
    left: &[Column; J],
    at: usize,
    right: &[&[f64]],
    rows: &std::ops::Range<usize>,
    out: &mut [&mut [f64]],
) -> usize {
    let steps = rows.len() / S::F64_LANES;
    let zero = simd.splat_f64s(0.0);
    let (mut a, mut b): ([&[S::f64s]; J], [&[S::f64s]; K]) = ([&[]; J], [&[]; K]);
    let (mut centre, mut b_tail, mut sums) = ([zero; J], [zero; K], [[zero; K]; J]);
    for k in 0..K {
        let (body, tail) = S::as_simd_f64s(&right[k][rows.clone()]);
        (b[k], b_tail[k]) = (&body[..steps], simd.partial_load_f64s(tail));
    }
    for j in 0..J {
        let (body, tail) = S::as_simd_f64s(&left[j].values[rows.clone()]);
        (a[j], centre[j]) = (&body[..steps], simd.splat_f64s(left[j].centre));
        let tail = simd.sub_f64s(simd.partial_load_f64s(tail), centre[j]);
        for k in 0..K {
            sums[j][k] = simd.mul_f64s(tail, b_tail[k]);
        }
    }
    for i in 0..steps {
        for j in 0..J {
            let x = simd.sub_f64s(a[j][i], centre[j]);
            for k in 0..K {
                sums[j][k] = simd.mul_add_e_f64s(x, b[k][i], sums[j][k]);
            }
        }
    }
    for k in 0..K {
        for j in 0..J {
            out[k][at + j] += simd.reduce_sum_f64s(sums[j][k]);
        }
    }
    K
}
