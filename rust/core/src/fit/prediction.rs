//! What the uncertainty of the coefficients means for a row.

use ndarray::ArrayView2;

use crate::data::InputColumns;
use crate::error::require;
use crate::linalg::{Mat, multiply};
use crate::{Result, runtime};

/// Rows worked on at a time: enough for a matrix product to run at full speed.
const BAND: usize = 256;

/// `(x - c)' V (x - c)` for each of `rows` of `x`, where `c` is the row of `centres` that `chosen`
/// gives. NaN where that is negative.
pub fn predictor_variances(
    (x, rows): (&InputColumns, &[u32]),
    (centres, chosen): (ArrayView2<f64>, &[i64]),
    covariance: &Mat,
) -> Result<Vec<f64>> {
    let p = x.n_cols();
    let fits = [centres.ncols(), covariance.rows(), covariance.cols()] == [p; 3]
        && chosen.len() == rows.len()
        && chosen.iter().all(|&row| row < centres.nrows() as i64)
        && rows.iter().all(|&row| (row as usize) < x.n_rows);
    require(fits, "the rows, their centres and the covariance do not match")?;
    let mut out: Vec<f64> =
        chosen.iter().map(|&row| if row < 0 { f64::NAN } else { 0.0 }).collect();
    let bands = rows.chunks(BAND).zip(chosen.chunks(BAND)).zip(out.chunks_mut(BAND));
    runtime::for_each(rows.len() * p * (1 + p / 8), bands, |((rows, chosen), out)| {
        let mut gaps = Mat::zeros(rows.len(), p);
        x.gather(rows, &mut gaps);
        for (gaps, centres) in gaps.columns_mut().zip(centres.columns()) {
            for (gap, &row) in gaps.iter_mut().zip(chosen) {
                *gap -= centres.get(row as usize).unwrap_or(&0.0);
            }
        }
        for (gaps, pulls) in gaps.columns().zip(multiply(&gaps, covariance).columns()) {
            out.iter_mut().zip(gaps.iter().zip(pulls)).for_each(|(out, (a, b))| *out += a * b);
        }
        out.iter_mut().filter(|value| **value < 0.0).for_each(|value| *value = 0.0);
    });
    Ok(out)
}
