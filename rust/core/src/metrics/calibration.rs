//! The calibration slope.

use crate::Result;
use crate::data::{Dense, Problem};
use crate::fit::fit;
use crate::linalg::Mat;
use crate::runtime::Monitor;

/// The coefficient of a model's own `x'b` in a Cox model on `problem`. NaN if that is constant or
/// has no finite coefficient.
pub fn calibration_slope(
    problem: Problem,
    columns: &[usize],
    coef: &[f64],
    monitor: &Monitor,
) -> Result<f64> {
    problem.check_model(columns, coef)?;
    let mut predictor = Mat::zeros(problem.n_rows(), 1);
    problem.x.predict(columns, coef, None, predictor.col_mut(0));
    let x = Dense::new(predictor)?;
    let found =
        fit(Problem { x: &x, ..problem }, &[0], &[0.0], Default::default(), monitor)?.maximum;
    Ok(if found.aliased[0] || found.diverging[0] { f64::NAN } else { found.coef[0] })
}
