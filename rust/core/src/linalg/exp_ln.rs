//! Branch-free `exp` and `ln`, which the compiler vectorises inside [`super::vectorized`].

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

// ln 2 in two parts; the first has trailing zeros, so multiplying it by an exponent is exact.
const LN2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// 1.5 * 2^52: adding it rounds to an integer and leaves that integer in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// `e^x` to about two ulps, for `x <= 709`. Gives zero in place of subnormal results.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = (x - k * LN2_HIGH) - k * LN2_LOW;
    // The [6/6] Pade approximant (even + odd) / (even - odd), whose error is below 1e-18 here.
    let s = r * r;
    let even = 1.0 + s * (5.0 / 44.0 + s * (1.0 / 792.0 + s * (1.0 / 665_280.0)));
    let odd = r * (0.5 + s * (1.0 / 66.0 + s * (1.0 / 15_840.0)));
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    let value = (1.0 + 2.0 * odd / (even - odd)) * power;
    if x < -708.0 { 0.0 } else { value }
}

/// `ln x` to about two ulps, for positive normal `x`.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const MANTISSA: u64 = (1 << 52) - 1;
    let low = FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - low);
    let k = f64::from_bits(ROUNDER.to_bits() + (bits >> 52)) - (ROUNDER + 1023.0);
    let m = f64::from_bits((bits & MANTISSA) + low);
    // ln m = 2 atanh z, with |z| < 0.172.
    let z = (m - 1.0) / (m + 1.0);
    let (s, t) = (z * z, z * z * (z * z));
    let even = 1.0 / 3.0 + t * (1.0 / 7.0 + t * (1.0 / 11.0 + t * (1.0 / 15.0 + t * (1.0 / 19.0))));
    let odd = 1.0 / 5.0 + t * (1.0 / 9.0 + t * (1.0 / 13.0 + t * (1.0 / 17.0 + t * (1.0 / 21.0))));
    k * LN2_HIGH + (2.0 * z + (2.0 * z * s * (even + s * odd) + k * LN2_LOW))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let x = (rng.f64() - 0.5) * [1e-3, 2.0, 1400.0][rng.usize(..3)];
            let y = x.exp();
            assert!((exp(x) / y - 1.0).abs() < 5e-16, "exp({x})");
            assert!((ln(y) - y.ln()).abs() <= 5e-16 * y.ln().abs(), "ln({y})");
        }
        assert_eq!([exp(0.0), exp(-1e300), exp(f64::NEG_INFINITY), ln(1.0)], [1.0, 0.0, 0.0, 0.0]);
    }
}
