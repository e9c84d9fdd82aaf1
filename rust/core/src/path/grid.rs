//! The walk down a grid of lambdas, and where it ends.

use std::sync::Arc;

use super::penalty::{Coordinate, Penalty};
use super::solver::Solver;
use crate::Result;
use crate::data::Problem;
use crate::error::require;
use crate::fit::{MOST_COEFFICIENTS, Newton};
use crate::linalg::Mat;
use crate::runtime::Monitor;

/// A ridge path has no lambda at which all is zero; it starts where this alpha's would.
const SMALLEST_ALPHA: f64 = 1e-3;
/// Smaller lambdas only fit noise, at the greatest cost, once the deviance explained passes this...
const SATURATED: f64 = 0.99;
/// ...or has grown by less than this share of itself over the last four lambdas.
const FLAT: f64 = 1e-3;
/// A lambda that only leads to the next needs little more than the right columns.
const INTERMEDIATE_TOL: f64 = 0.05;
/// With no penalty `tol * lambda` is zero; this share of the gradient's scale stands in for it.
const UNPENALISED_TOL: f64 = 1e-10;

#[derive(Clone)]
pub enum Grid {
    /// Falling.
    Given(Vec<f64>),
    /// Geometric, from the smallest lambda that keeps every penalised coefficient at zero.
    Default { count: usize, min_ratio: f64 },
}

impl Grid {
    pub fn count(&self) -> usize {
        match self {
            Self::Given(lambdas) => lambdas.len(),
            Self::Default { count, .. } => *count,
        }
    }
}

#[derive(Clone)]
pub struct PathOptions {
    pub penalty: Penalty,
    pub grid: Grid,
    pub tol: f64,
    pub max_nonzero: usize,
    /// A known solution and its lambda, to start a given grid from.
    pub start: Option<(Vec<f64>, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Completed,
    Saturated,
    Flat,
    MaxNonzero,
    NotConverged,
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

pub struct Path {
    pub solutions: Vec<Solution>,
    pub stop_reason: StopReason,
}

impl Path {
    /// The columns that no penalty or limit holds at the last lambda and that run off to infinity.
    pub fn diverging(&self, problem: Problem, penalty: &Penalty) -> Result<Vec<usize>> {
        let Some(last) = self.solutions.last() else { return Ok(Vec::new()) };
        let is_loose = |&(j, b): &(usize, f64)| {
            let limit = if b > 0.0 { penalty.upper[j] } else { penalty.lower[j] };
            last.lambda * penalty.factors[j] == 0.0 && limit.is_infinite()
        };
        let model = last.columns.iter().zip(&last.coef).map(|(&j, &b)| (j as usize, b));
        let (loose, coef): (Vec<_>, Vec<_>) = model.clone().filter(is_loose).unzip();
        if loose.is_empty() || loose.len() > MOST_COEFFICIENTS {
            return Ok(Vec::new());
        }
        let (held, held_coef): (Vec<_>, Vec<_>) = model.filter(|term| !is_loose(term)).unzip();
        let (mut offset, monitor) = (vec![0.0; problem.n_rows()], Monitor::default());
        problem.predict(&held, &held_coef, &mut offset);
        let problem = Problem { offset: Some(&offset), ..problem };
        let mut newton = Newton::new(problem, Default::default(), &monitor);
        let near = newton.point(&loose, &coef)?;
        let found = newton.refit(&near, &loose, &Vec::from_iter(0..loose.len()))?;
        Ok(loose.into_iter().zip(found.diverging).filter(|pair| pair.1).map(|(j, _)| j).collect())
    }
}

/// A grid made concrete for one training set.
#[derive(Clone)]
pub(super) struct Plan {
    pub lambdas: Vec<f64>,
    /// The violation allowed at each lambda.
    pub thresholds: Vec<f64>,
    stops_early: bool,
    /// The relative gain at which the path is flat.
    flat: f64,
    pub max_nonzero: usize,
    null_loglik: f64,
    saturated_loglik: f64,
}

/// Sees each solution's linear predictor and log-likelihood, and says whether more are wanted.
pub type Observer<'a> = &'a mut dyn FnMut(&[f64], f64) -> bool;

/// The solver at the top of the path, and the way down.
pub(super) fn begin<'a>(
    problem: Problem<'a>,
    coordinates: &'a [Coordinate],
    options: &PathOptions,
    monitor: &'a Monitor,
) -> Result<(Solver<'a>, Plan)> {
    require(options.tol > 0.0, "tol must be positive")?;
    // The sketch, the factor and the solver's vectors.
    let n = problem.n_rows();
    Mat::check_room(n, problem.x.work(&problem.all_columns(), n) / n / 3 + 20)?;
    let mut solver =
        Solver::new(problem, coordinates, (vec![0.0; coordinates.len()], 0.0), monitor);
    let null_loglik = solver.loss.scan.loglik;
    let largest = |of: &dyn Fn(usize, &Coordinate) -> f64| {
        let values = coordinates.iter().enumerate().map(|(j, coordinate)| of(j, coordinate));
        values.filter(|value| value.is_finite()).fold(0.0, f64::max)
    };
    let spreads =
        coordinates.iter().filter(|c| !c.is_fixed()).map(|c| c.moments.variance.sqrt() / c.scale);
    let (narrowest, widest) =
        spreads.fold((f64::INFINITY, 0.0), |(low, high), s| (s.min(low), s.max(high)));
    // Rounding error in the widest column bounds what can be asked.
    let tightest = (UNPENALISED_TOL * narrowest).max(1e-14 * widest);
    solver.solve_unpenalised(tightest)?;

    let Penalty { alpha, ref lower, ref upper, .. } = options.penalty;
    let entry = largest(&|j, c| solver.loss.gradient[j].abs() / c.factor);
    let steepest = largest(&|j, c| solver.loss.gradient[j].abs() / c.scale);
    let lambdas = lambdas(&options.grid, entry / alpha.max(SMALLEST_ALPHA), tightest)?;
    // A heavy ridge penalty dwarfs every gradient, and `tol * lambda` alone would ask for nothing.
    let threshold = |&lambda: &f64| match lambda {
        0.0 => tightest,
        _ => (options.tol * lambda).min((options.tol * steepest).max(tightest)),
    };
    let plan = Plan {
        thresholds: lambdas.iter().map(threshold).collect(),
        lambdas,
        stops_early: matches!(options.grid, Grid::Default { .. }),
        // A path can rest for a while when a sign constraint keeps the best column out.
        flat: if lower.contains(&0.0) || upper.contains(&0.0) { f64::NEG_INFINITY } else { FLAT },
        max_nonzero: options.max_nonzero,
        null_loglik,
        saturated_loglik: problem.weights.saturated_loglik(),
    };
    solver.lambda = if alpha > 0.0 { entry / alpha } else { 0.0 };
    Ok((solver, plan))
}

fn lambdas(grid: &Grid, first: f64, noise: f64) -> Result<Vec<f64>> {
    match *grid {
        Grid::Given(ref lambdas) => {
            let valid = lambdas.iter().all(|lambda| lambda.is_finite() && *lambda >= 0.0);
            let falls = lambdas.is_sorted_by(|a, b| a >= b);
            require(valid && falls, "lambdas must be finite, falling and not negative")?;
            Ok(lambdas.clone())
        }
        Grid::Default { count, min_ratio } => {
            let is_ratio = min_ratio > 0.0 && min_ratio < 1.0;
            require(is_ratio, "lambda_min_ratio must be between 0 and 1")?;
            let cause = "no penalised column varies within the risk sets, so there is no path";
            require(first > noise, cause)?;
            let last = count.saturating_sub(1).max(1) as f64;
            Ok((0..count).map(|k| first * min_ratio.powf(k as f64 / last)).collect())
        }
    }
}

pub(super) fn walk(
    mut solver: Solver,
    plan: &Plan,
    monitor: &Monitor,
    observe: Observer,
) -> Result<Path> {
    let mut solutions: Vec<Solution> = Vec::new();
    // No stride reaches zero, and this far down every column has entered.
    let floor = 1e-5 * solver.lambda;
    let mut stop_reason = StopReason::Completed;
    for (&lambda, &threshold) in plan.lambdas.iter().zip(&plan.thresholds) {
        while let Some(next) = solver.intermediate_lambda(lambda.max(floor)) {
            solver.solve(next, threshold.max(INTERMEDIATE_TOL * next))?;
        }
        let violation = solver.solve(lambda, threshold)?;
        let nonzero = solver.working.iter().filter(|&&j| solver.coef[j] != 0.0);
        let columns: Arc<[u32]> = nonzero.map(|&j| j as u32).collect();
        if violation > threshold || columns.len() > plan.max_nonzero {
            stop_reason = if violation > threshold {
                StopReason::NotConverged
            } else {
                StopReason::MaxNonzero
            };
            break;
        }
        let loglik = solver.loss.scan.loglik;
        let explainable = (plan.saturated_loglik - plan.null_loglik).max(f64::MIN_POSITIVE);
        solutions.push(Solution {
            lambda,
            coef: columns.iter().map(|&j| solver.coef[j as usize]).collect(),
            columns,
            loglik,
            dev_ratio: (loglik - plan.null_loglik) / explainable,
            kkt: relative(violation, lambda),
        });
        monitor.advance(1);
        if !observe(&solver.loss.eta, loglik) {
            break;
        }
        if let Some(reason) = natural_end(&solutions, plan.flat)
            .filter(|_| plan.stops_early && solutions.len() < plan.lambdas.len())
        {
            stop_reason = reason;
            break;
        }
    }
    monitor.advance(plan.lambdas.len() - solutions.len());
    Ok(Path { solutions, stop_reason })
}

pub(super) fn relative(violation: f64, lambda: f64) -> f64 {
    if lambda > 0.0 { violation / lambda } else { violation }
}

fn natural_end(solutions: &[Solution], flat: f64) -> Option<StopReason> {
    let [.., earlier, _, _, _, latest] = solutions else { return None };
    if latest.dev_ratio > SATURATED {
        Some(StopReason::Saturated)
    } else {
        (latest.dev_ratio - earlier.dev_ratio < flat * latest.dev_ratio).then_some(StopReason::Flat)
    }
}
