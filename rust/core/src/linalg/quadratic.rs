//! The quadratic form of a test statistic.

use super::{Ldl, Mat, dot, symmetric_eigen};
use crate::Result;

/// An eigenvalue of a correlation matrix below this is rounding error.
const SINGULAR: f64 = 1e-11;
/// With every pivot above this, the matrix is plainly of full rank and needs no eigenvalues.
const REGULAR: f64 = 1e-6;

/// `v' V^- v` over the entries `among`, and the rank of that part of `V`, whatever their units.
pub fn quadratic_form(
    vector: &[f64],
    variance: &Mat,
    among: impl Iterator<Item = usize>,
) -> Result<(f64, usize)> {
    let scales = among.map(|j| (j, variance[(j, j)].sqrt()));
    let kept: Vec<(usize, f64)> = scales.filter(|(_, s)| s.is_finite() && *s > 0.0).collect();
    let scaled: Vec<f64> = kept.iter().map(|&(j, scale)| vector[j] / scale).collect();
    if kept.len() <= 1 {
        return Ok((dot(&scaled, &scaled), kept.len()));
    }
    let correlation = || {
        let entry = |(i, a): (usize, f64), (j, b): (usize, f64)| variance[(i, j)] / a / b;
        Mat::from_fn(kept.len(), kept.len(), |i, j| entry(kept[i], kept[j]))
    };
    let factor = Ldl::new(correlation(), &vec![REGULAR; kept.len()]);
    if factor.rank() == kept.len() {
        return Ok((dot(&factor.solve(&scaled), &scaled), kept.len()));
    }
    let (values, vectors) = symmetric_eigen(&correlation())?;
    let parts = values.iter().zip(vectors.columns()).filter(|(value, _)| **value > SINGULAR);
    let parts: Vec<f64> = parts.map(|(value, axis)| dot(axis, &scaled).powi(2) / value).collect();
    Ok((parts.iter().sum(), parts.len()))
}
