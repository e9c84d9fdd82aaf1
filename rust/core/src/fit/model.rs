//! One model in full: its maximum, its covariance, and the tests against no model at all.

use super::newton::{Curvature, Maximum, Newton, NewtonOptions};
use crate::Result;
use crate::data::Problem;
use crate::linalg::{Mat, dot};
use crate::runtime::Monitor;

pub struct Fit {
    pub maximum: Maximum,
    /// The log-likelihood and the score test with every coefficient zero.
    pub null_loglik: f64,
    pub score_test: f64,
}

/// Fits `columns` from `init`.
pub fn fit(
    problem: Problem,
    columns: &[usize],
    init: &[f64],
    options: NewtonOptions,
    monitor: &Monitor,
) -> Result<Fit> {
    problem.check_model(columns, init)?;
    let mut newton = Newton::new(problem, options, monitor);
    // Aliasing is judged at zero: far out, a column can lose its information without being aliased.
    let mut start = newton.start(columns, &vec![0.0; columns.len()], |_| false)?;
    let (null, factor) = &start;
    let (null_loglik, score_test) = (null.loglik, dot(&factor.solve(&null.score), &null.score));
    let aliased: Vec<bool> = (0..columns.len()).map(|j| factor.is_skipped(j)).collect();
    if init.iter().any(|&b| b != 0.0) {
        let mut init = init.to_vec();
        if aliased.iter().zip(&init).any(|(&aliased, &b)| aliased && b != 0.0) {
            // An aliased column is reported as zero, so its part moves onto the others.
            let pull = null.information.matrix.columns().map(|column| dot(column, &init));
            init = factor.solve(&pull.collect::<Vec<_>>());
        }
        let given = newton.start(columns, &init, |j| aliased[j])?;
        if given.1.rank() == factor.rank() || options.max_iter == 0 {
            start = given;
        }
    }
    let maximum = newton.maximise(columns, start, aliased, Curvature::Fresh)?;
    Ok(Fit { maximum, null_loglik, score_test })
}

impl Maximum {
    /// The inverse information, given fresh curvature; zero for aliased coefficients.
    pub fn covariance(&self, problem: Problem, columns: &[usize]) -> Mat {
        let (mut covariance, ranges) = (self.factor.inverse(), problem.x.ranges());
        for j in (0..columns.len()).filter(|&j| self.factor.is_skipped(j) && !self.aliased[j]) {
            // Its information is lost in rounding: finite, so that the other columns stay usable.
            covariance[(j, j)] = 1e16 / (problem.weights.unit * ranges[columns[j]].powi(2));
        }
        covariance
    }
}
