//! The models one move away from a fitted one, warm-started and in parallel.

use std::sync::{Mutex, PoisonError};

use crate::Result;
use crate::data::Problem;
use crate::fit::{Newton, NewtonOptions, Point};
use crate::linalg::{axpy, dot};
use crate::runtime::{self, Monitor};

pub struct Candidate {
    pub loglik: f64,
    pub rank: usize,
    pub coef: Vec<f64>,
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
        let candidate = refit(&mut newton, &shared, columns, &positions(columns));
        lock().push(newton);
        monitor.advance(1);
        candidate
    })
}

/// Fits `columns`, which are at `positions` of the point `from`.
pub(super) fn refit(
    newton: &mut Newton,
    from: &Point,
    columns: &[usize],
    positions: &[usize],
) -> Result<Candidate> {
    let mut start = from.select(positions);
    let factor = start.information.factor(|_| false);
    let is_faint = |k: usize| {
        factor.is_skipped(k) || start.information.magnitude[k] < newton.faint(columns[k])
    };
    if (0..columns.len()).any(is_faint) {
        // Far out along a diverging coefficient, a column can look aliased or be left stranded.
        start = newton.point(columns, &vec![0.0; columns.len()])?;
    } else {
        let mut dropped = from.coef.clone();
        positions.iter().for_each(|&k| dropped[k] = 0.0);
        if dropped.iter().any(|&b| b != 0.0) {
            // The kept columns take up what they can of the dropped ones' effect.
            let pull = |&k: &usize| from.score[k] + dot(from.information.matrix.col(k), &dropped);
            axpy(
                1.0,
                &factor.solve(&positions.iter().map(pull).collect::<Vec<_>>()),
                &mut start.coef,
            );
            newton.relocate(columns, &mut start)?;
        }
    }
    let factor = start.information.factor(|_| false);
    let point = newton.maximise(columns, start, &factor)?;
    Ok(Candidate { loglik: point.loglik, rank: factor.rank(), coef: point.coef })
}
