//! What a path returns.

use std::sync::Arc;

use super::adaptive::bind;
use super::penalty::{Penalty, Shape};
use crate::Result;
use crate::data::Problem;
use crate::fit::{MOST_COEFFICIENTS, Newton};
use crate::runtime::Monitor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Completed,
    Saturated,
    Flat,
    MaxNonzero,
    NotConverged,
    PastBest,
}

impl StopReason {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Completed => "completed: every lambda was solved",
            Self::Saturated => "saturated: the model explains over 99% of the deviance",
            Self::Flat => "flat: smaller lambdas no longer add to the deviance explained",
            Self::MaxNonzero => {
                "max_nonzero: the next lambda has more non-zero coefficients than that"
            }
            Self::NotConverged => "not converged: the next lambda could not be solved to tol",
            Self::PastBest => "early stop: the cross-validated score is clearly past its best",
        }
    }
}

pub struct Solution {
    pub lambda: f64,
    /// The non-zero coefficients, on the data's scale.
    pub columns: Arc<[u32]>,
    pub coef: Vec<f64>,
    pub loglik: f64,
    pub dev_ratio: f64,
    /// The largest violation over all columns, divided by lambda unless that is zero.
    pub kkt: f64,
}

impl Solution {
    /// A coefficient for every column.
    pub(super) fn dense(&self, n_cols: usize) -> Vec<f64> {
        let mut coef = vec![0.0; n_cols];
        self.columns.iter().zip(&self.coef).for_each(|(&j, &b)| coef[j as usize] = b);
        coef
    }
}

pub struct Path {
    pub solutions: Vec<Solution>,
    pub stop_reason: StopReason,
}

impl Path {
    /// The columns that no penalty or limit holds at the last lambda and that run off to infinity.
    pub fn diverging(
        &self,
        problem: Problem,
        penalty: &Penalty,
        monitor: &Monitor,
    ) -> Result<Vec<usize>> {
        let Some(last) = self.solutions.last() else { return Ok(Vec::new()) };
        let mut is_beyond_reach = vec![false; problem.x.n_cols()];
        if penalty.shape != Shape::Lasso && penalty.alpha == 1.0 {
            let blocks = bind(problem, penalty, monitor)?;
            let coef = last.dense(is_beyond_reach.len());
            blocks.beyond_reach(&coef, last.lambda).for_each(|j| is_beyond_reach[j] = true);
        }
        let is_loose = |&(j, b): &(usize, f64)| {
            let limit = if b > 0.0 { penalty.upper[j] } else { penalty.lower[j] };
            (is_beyond_reach[j] || last.lambda * penalty.factors[j] == 0.0) && limit.is_infinite()
        };
        let model = last.columns.iter().zip(&last.coef).map(|(&j, &b)| (j as usize, b));
        let (loose, coef): (Vec<_>, Vec<_>) = model.clone().filter(is_loose).unzip();
        if loose.is_empty() || loose.len() > MOST_COEFFICIENTS {
            return Ok(Vec::new());
        }
        let (held, held_coef): (Vec<_>, Vec<_>) = model.filter(|term| !is_loose(term)).unzip();
        let mut offset = vec![0.0; problem.n_rows()];
        problem.predict(&held, &held_coef, &mut offset);
        let problem = Problem { offset: Some(&offset), ..problem };
        let mut newton = Newton::new(problem, Default::default(), monitor);
        let near = newton.point(&loose, &coef)?;
        let found = newton.refit(&near, &loose, &Vec::from_iter(0..loose.len()))?;
        Ok(loose.into_iter().zip(found.diverging).filter(|pair| pair.1).map(|(j, _)| j).collect())
    }
}

pub(super) fn relative(violation: f64, lambda: f64) -> f64 {
    if lambda > 0.0 { violation / lambda } else { violation }
}
