//! The unpenalised fits of a path's columns, each started from the one before.

use super::blocks::Blocks;
use super::grid::Plan;
use super::solution::Solution;
use super::solver::Solver;
use super::walk::SATURATED;
use crate::data::Problem;
use crate::runtime::Monitor;

pub(super) struct Refits<'a> {
    /// Gone once a fit has failed: those with more columns would fail too, and slowly.
    solver: Option<Solver<'a>>,
    plan: Plan,
    step: usize,
}

impl<'a> Refits<'a> {
    pub fn new(
        problem: Problem<'a>,
        blocks: &'a Blocks,
        plan: &Plan,
        monitor: &'a Monitor,
    ) -> Self {
        let solver =
            Solver::new(problem, blocks, (vec![0.0; blocks.coordinates.len()], 0.0), monitor);
        Self { solver: Some(solver), plan: plan.clone(), step: 0 }
    }

    /// The linear predictor of the next solution's refit, unless that has no finite coefficients.
    pub fn next(&mut self, solution: &Solution) -> Option<&[f64]> {
        let mut solver = self.solver.take()?;
        let threshold = self.plan.thresholds[self.step];
        self.step += 1;
        if solution.columns.len() >= solver.problem.n_rows() {
            return None;
        }
        let columns: Vec<usize> = solution.columns.iter().map(|&j| j as usize).collect();
        let last: Vec<f64> = columns.iter().map(|&j| solver.coef[j]).collect();
        solver.restrict(columns.clone(), &last);
        // Without a column that it leant on, the last refit can be far worse than the solution.
        if solver.loss.scan.loglik < solution.loglik {
            solver.restrict(columns, &solution.coef);
        }
        // The only error is an interruption, which the path itself is about to report.
        let is_optimal = solver.converge(threshold).is_ok_and(|violation| violation <= threshold);
        let is_finite = self.plan.dev_ratio(solver.loss.scan.loglik) <= SATURATED;
        (is_optimal && is_finite).then(|| &self.solver.insert(solver).loss.eta[..])
    }
}
