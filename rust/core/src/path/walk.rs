//! The walk down a grid of lambdas, and where it ends.

use std::sync::Arc;

use super::grid::Plan;
use super::solution::{Path, Solution, StopReason, relative};
use super::solver::Solver;
use crate::Result;
use crate::runtime::Monitor;

/// Smaller lambdas only fit noise, at the greatest cost, once the deviance explained passes this.
pub const SATURATED: f64 = 0.99;
/// A lambda that only leads to the next needs little more than the right columns.
const INTERMEDIATE_TOL: f64 = 0.05;

/// Sees each solution and its linear predictor, and says whether more are wanted.
pub type Observer<'a> = &'a mut dyn FnMut(&Solution, &[f64]) -> bool;

/// A path under way, which can pause between lambdas.
pub(super) struct Walk<'a> {
    solver: Solver<'a>,
    plan: Plan,
    monitor: &'a Monitor,
    /// No stride reaches zero, so one from below this goes straight to its lambda.
    floor: f64,
    pub solutions: Vec<Solution>,
    end: Option<StopReason>,
}

impl<'a> Walk<'a> {
    pub fn new(solver: Solver<'a>, plan: Plan, monitor: &'a Monitor) -> Self {
        // This far down, every column has entered.
        let floor = 1e-5 * solver.lambda;
        Self { solver, plan, monitor, floor, solutions: Vec::new(), end: None }
    }

    /// Goes on until it has `count` solutions, the path ends, or `observe` wants no more.
    pub fn advance(&mut self, count: usize, observe: Observer) -> Result<()> {
        while self.end.is_none() && self.solutions.len() < count.min(self.plan.lambdas.len()) {
            match self.solve_next()? {
                Ok(solution) => {
                    let is_wanted = observe(&solution, &self.solver.loss.eta);
                    self.solutions.push(solution);
                    self.monitor.advance(1);
                    self.end =
                        if is_wanted { self.natural_end() } else { Some(StopReason::Completed) };
                }
                Err(reason) => self.end = Some(reason),
            }
        }
        Ok(())
    }

    /// The path so far.
    pub fn finish(self) -> Path {
        self.monitor.advance(self.plan.lambdas.len() - self.solutions.len());
        Path { solutions: self.solutions, stop_reason: self.end.unwrap_or(StopReason::Completed) }
    }

    pub fn complete(mut self, observe: Observer) -> Result<Path> {
        self.advance(usize::MAX, observe)?;
        Ok(self.finish())
    }

    /// The next solution, or why the path ends before it.
    fn solve_next(&mut self) -> Result<std::result::Result<Solution, StopReason>> {
        let (solver, plan, step) = (&mut self.solver, &self.plan, self.solutions.len());
        let (lambda, threshold) = (plan.lambdas[step], plan.thresholds[step]);
        while let Some(next) = solver.intermediate_lambda(lambda.max(self.floor)) {
            solver.solve(next, threshold.max(INTERMEDIATE_TOL * next))?;
        }
        let violation = solver.solve(lambda, threshold)?;
        let nonzero = solver.working().columns.iter().filter(|&&j| solver.coef[j] != 0.0);
        let columns: Arc<[u32]> = nonzero.map(|&j| j as u32).collect();
        let loglik = solver.loss.scan.loglik;
        let (dev_ratio, kkt) = (plan.dev_ratio(loglik), relative(violation, lambda));
        // Nothing holds a concave penalty's coefficients, so a saturated model has no finite ones.
        let has_run_off = plan.stops_early && solver.blocks.is_concave && dev_ratio > SATURATED;
        Ok(if has_run_off && step > 0 {
            Err(StopReason::Saturated)
        } else if violation > threshold {
            Err(StopReason::NotConverged)
        } else if columns.len() > plan.max_nonzero {
            Err(StopReason::MaxNonzero)
        } else {
            let coef = columns.iter().map(|&j| solver.coef[j as usize]).collect();
            Ok(Solution { lambda, columns, coef, loglik, dev_ratio, kkt })
        })
    }

    fn natural_end(&self) -> Option<StopReason> {
        let [.., earlier, _, _, _, latest] = &self.solutions[..] else { return None };
        let is_flat = latest.dev_ratio - earlier.dev_ratio < self.plan.flat * latest.dev_ratio;
        if !self.plan.stops_early || self.solutions.len() == self.plan.lambdas.len() {
            None
        } else if latest.dev_ratio > SATURATED {
            Some(StopReason::Saturated)
        } else {
            is_flat.then_some(StopReason::Flat)
        }
    }
}
