//! Single-precision kernels over 16-bit columns whose length is a multiple of 16.

use pulp::{Arch, Simd};

use super::vectorized;

/// Sixteen integers as floats, in as many registers as that takes.
#[inline(always)]
fn widen(values: &[i16; 16]) -> [f32; 16] {
    let mut out = [0.0; 16];
    for k in 0..16 {
        out[k] = f32::from(values[k]);
    }
    out
}

/// Each column's dot product with `v`.
#[pulp::with_simd(int16_dots = Arch::new())]
#[inline(always)]
pub fn int16_dots_with<'a, S: Simd>(simd: S, columns: [&'a [i16]; 4], v: &'a [f32]) -> [f32; 4] {
    let v = v.as_chunks::<16>().0;
    let mut x: [&[[i16; 16]]; 4] = [&[]; 4];
    for k in 0..4 {
        x[k] = &columns[k].as_chunks().0[..v.len()];
    }
    // Without vectors there is one lane, so four sums keep each one's rounding error short.
    let mut sums = [[simd.splat_f32s(0.0); 4]; 4];
    for (i, v) in v.iter().enumerate() {
        let v: &[S::f32s] = S::as_simd_f32s(v).0;
        for k in 0..4 {
            let x = widen(&x[k][i]);
            for (part, (&x, &v)) in S::as_simd_f32s(&x).0.iter().zip(v).enumerate() {
                sums[k][part % 4] = simd.mul_add_e_f32s(x, v, sums[k][part % 4]);
            }
        }
    }
    let mut totals = [0.0; 4];
    for (total, [a, b, c, d]) in totals.iter_mut().zip(sums) {
        *total = simd.reduce_sum_f32s(simd.add_f32s(simd.add_f32s(a, b), simd.add_f32s(c, d)));
    }
    totals
}

/// `out += columns * factors`.
pub fn int16_combine([a, b, c, d]: [&[i16]; 4], factors: [f32; 4], out: &mut [f32]) {
    vectorized(
        #[inline(always)]
        || {
            for ((out, (&a, &b)), (&c, &d)) in
                out.iter_mut().zip(a.iter().zip(b)).zip(c.iter().zip(d))
            {
                let first = factors[0] * f32::from(a) + factors[1] * f32::from(b);
                *out += first + (factors[2] * f32::from(c) + factors[3] * f32::from(d));
            }
        },
    );
}
