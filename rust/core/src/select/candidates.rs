//! The models one move away from a fitted one, warm-started and in parallel.

use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::data::Problem;
use crate::fit::{Maximum, Newton, NewtonOptions, Sandwich};
use crate::runtime::{self, Monitor};

/// What is kept of a maximum when there are many.
#[derive(Clone)]
pub struct Candidate {
    pub loglik: f64,
    pub rank: usize,
    /// What a criterion counts: the rank, or with clusters the sum of the design effects.
    pub df: f64,
    pub coef: Vec<f64>,
    pub converged: bool,
    pub diverges: bool,
}

impl Candidate {
    pub(super) fn new(problem: Problem, columns: &[usize], at: Maximum) -> Result<Self> {
        let rank = at.aliased.iter().filter(|&&aliased| !aliased).count();
        let df =
            Sandwich::new(problem, columns, &at, None)?.map_or(rank as f64, |robust| robust.df);
        let Maximum { loglik, coef, converged, diverging, .. } = at;
        Ok(Self { loglik, rank, df, coef, converged, diverges: diverging.contains(&true) })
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
        let maximum = newton.refit(&shared, columns, &positions(columns));
        lock().push(newton);
        monitor.advance(1);
        Candidate::new(problem, columns, maximum?)
    })
}
