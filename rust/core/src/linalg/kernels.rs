//! Vector loops, compiled for each instruction set and chosen at run time.

use pulp::{Arch, Simd};

/// A column whose `centre` is subtracted as it is read, so the stored values stay exact.
#[derive(Clone, Copy, Default)]
pub struct Column<'a> {
    pub values: &'a [f64],
    pub centre: f64,
}

impl<'a> From<&'a [f64]> for Column<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self { values, centre: 0.0 }
    }
}

/// Compiles an element-wise loop for the widest vectors at hand. Mark it `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(body)
}

/// Asks for the memory 2 kB past `item`, for a loop too uneven for the processor to run ahead.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch_after<T>(item: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, whatever the address, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(item).cast::<i8>().wrapping_add(2048));
    }
}

/// The dot product of `a - centre` with `b`.
#[inline(always)]
pub(super) fn centred_dot<S: Simd>(simd: S, a: &[f64], centre: f64, b: &[f64]) -> f64 {
    let (a, a_tail) = S::as_simd_f64s(a);
    let (b, b_tail) = S::as_simd_f64s(b);
    let tail: f64 = a_tail.iter().zip(b_tail).map(|(a, b)| (a - centre) * b).sum();
    let centre = simd.splat_f64s(centre);
    let mut sums = [simd.splat_f64s(0.0); 4];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    for (a, b) in a.iter().zip(b) {
        for k in 0..4 {
            sums[k] = simd.mul_add_e_f64s(simd.sub_f64s(a[k], centre), b[k], sums[k]);
        }
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sums[0] = simd.mul_add_e_f64s(simd.sub_f64s(a, centre), b, sums[0]);
    }
    let halves = (simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
    simd.reduce_sum_f64s(simd.add_f64s(halves.0, halves.1)) + tail
}

#[pulp::with_simd(dot = Arch::new())]
#[inline(always)]
pub fn dot_with<'a, S: Simd>(simd: S, a: &'a [f64], b: &'a [f64]) -> f64 {
    centred_dot(simd, a, 0.0, b)
}

#[pulp::with_simd(sum = Arch::new())]
#[inline(always)]
#[allow(clippy::needless_lifetimes, reason = "the macro needs them named")]
pub fn sum_with<'a, S: Simd>(simd: S, values: &'a [f64]) -> f64 {
    let (body, tail) = S::as_simd_f64s(values);
    let mut total = simd.splat_f64s(0.0);
    for &value in body {
        total = simd.add_f64s(total, value);
    }
    simd.reduce_sum_f64s(total) + tail.iter().sum::<f64>()
}

/// The largest distance of a column from its centre.
#[pulp::with_simd(largest_magnitude = Arch::new())]
#[inline(always)]
pub fn largest_magnitude_with<'a, S: Simd>(simd: S, column: Column<'a>) -> f64 {
    let (body, tail) = S::as_simd_f64s(column.values);
    let (centre, mut largest) = (simd.splat_f64s(column.centre), simd.splat_f64s(0.0));
    for &value in body {
        largest = simd.max_f64s(largest, simd.abs_f64s(simd.sub_f64s(value, centre)));
    }
    tail.iter()
        .fold(simd.reduce_max_f64s(largest), |largest, x| largest.max((x - column.centre).abs()))
}

/// `out += factor * x`.
#[pulp::with_simd(axpy = Arch::new())]
#[inline(always)]
pub fn axpy_with<'a, S: Simd>(simd: S, factor: f64, x: &'a [f64], out: &'a mut [f64]) {
    add_columns(simd, &[x.into()], &[factor], out);
}

#[inline(always)]
fn add_columns<S: Simd, const K: usize>(
    simd: S,
    columns: &[Column; K],
    factors: &[f64; K],
    out: &mut [f64],
) {
    let rows = out.len();
    let (out, out_tail) = S::as_mut_simd_f64s(out);
    let mut x: [&[S::f64s]; K] = [&[]; K];
    let mut centre = [simd.splat_f64s(0.0); K];
    let mut factor = centre;
    for k in 0..K {
        x[k] = &S::as_simd_f64s(&columns[k].values[..rows]).0[..out.len()];
        centre[k] = simd.splat_f64s(columns[k].centre);
        factor[k] = simd.splat_f64s(factors[k]);
    }
    for (i, out) in out.iter_mut().enumerate() {
        let mut total = *out;
        for k in 0..K {
            total = simd.mul_add_e_f64s(simd.sub_f64s(x[k][i], centre[k]), factor[k], total);
        }
        *out = total;
    }
    // The last rows take the same vector operations, so that equal rows round alike and tie.
    for (i, out) in (rows - out_tail.len()..).zip(out_tail) {
        let mut total = simd.splat_f64s(*out);
        for k in 0..K {
            let x = simd.splat_f64s(columns[k].values[i] - columns[k].centre);
            total = simd.mul_add_e_f64s(x, factor[k], total);
        }
        *out = bytemuck::cast_slice(std::slice::from_ref(&total))[0];
    }
}

/// `out += columns * factors`.
#[pulp::with_simd(combine = Arch::new())]
#[inline(always)]
pub fn combine_with<'a, S: Simd>(
    simd: S,
    columns: &'a [Column<'a>],
    factors: &'a [f64],
    out: &'a mut [f64],
) {
    let (columns, last_columns) = columns.as_chunks::<4>();
    let (factors, last_factors) = factors.as_chunks::<4>();
    for (columns, factors) in columns.iter().zip(factors) {
        add_columns(simd, columns, factors, out);
    }
    for (&column, &factor) in last_columns.iter().zip(last_factors) {
        add_columns(simd, &[column], &[factor], out);
    }
}
