//! The models one move away from a fitted one, warm-started and in parallel.

use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::data::Problem;
use crate::fit::{Maximum, Newton, NewtonOptions};
use crate::runtime::{self, Monitor};

/// What is kept of a maximum when there are many.
#[derive(Clone)]
pub struct Candidate {
    pub loglik: f64,
    pub rank: usize,
    pub coef: Vec<f64>,
    pub converged: bool,
    pub diverges: bool,
}

impl From<Maximum> for Candidate {
    fn from(Maximum { loglik, coef, converged, aliased, diverging, .. }: Maximum) -> Self {
        let rank = aliased.iter().filter(|&&aliased| !aliased).count();
        Self { loglik, rank, coef, converged, diverges: diverging.contains(&true) }
    }
}

/// Fits each candidate, a list of columns, starting from the model `(columns, coef)`. One
/// information matrix, over all their columns, gives every candidate its first steps.
pub fn fit_candidates(
    problem: Problem,
    (columns, coef): (&[usize], &[f64]),
    candidates: &[Vec<usize>],
    options: NewtonOptions,
    monitor: &Monitor,
) -> Result<Vec<Candidate>> {
    problem.check_model(columns, coef)?;
    let mut all: Vec<usize> = candidates.iter().flatten().chain(columns).copied().collect();
    all.sort_unstable();
    all.dedup();
    let positions = |columns: &[usize]| -> Vec<usize> {
        columns.iter().map(|j| all.binary_search(j).expect("all columns are listed")).collect()
    };
    let mut padded = vec![0.0; all.len()];
    positions(columns).into_iter().zip(coef).for_each(|(k, &b)| padded[k] = b);
    let mut newton = Newton::new(problem, options, monitor);
    let shared = newton.point(&all, &padded)?;

    let idle = Mutex::new(vec![newton]);
    let lock = || idle.lock().unwrap_or_else(PoisonError::into_inner);
    let work = candidates.iter().map(|columns| 6 * problem.n_rows() * (columns.len() + 12)).sum();
    monitor.plan(candidates.len());
    runtime::map_jobs(work, candidates, |columns| {
        let spare = lock().pop();
        let mut newton = spare.unwrap_or_else(|| Newton::new(problem, options, monitor));
        let candidate = newton.refit(&shared, columns, &positions(columns)).map(Candidate::from);
        lock().push(newton);
        monitor.advance(1);
        candidate
    })
}
