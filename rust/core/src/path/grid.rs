//! The grid of lambdas, and how closely each is solved.

use super::blocks::Blocks;
use super::penalty::Penalty;
use super::solver::Solver;
use crate::Result;
use crate::data::Problem;
use crate::error::require;
use crate::linalg::Mat;
use crate::runtime::Monitor;

/// A ridge path has no lambda at which all is zero; it starts where this alpha's would.
const SMALLEST_ALPHA: f64 = 1e-3;
/// A path is flat once four lambdas add less than this share to the deviance explained.
const FLAT: f64 = 1e-3;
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

/// A grid made concrete for one training set.
#[derive(Clone)]
pub(super) struct Plan {
    pub lambdas: Vec<f64>,
    /// The violation allowed at each lambda.
    pub thresholds: Vec<f64>,
    pub stops_early: bool,
    /// The relative gain at which the path is flat.
    pub flat: f64,
    pub max_nonzero: usize,
    null_loglik: f64,
    saturated_loglik: f64,
}

impl Plan {
    /// The share of the null deviance that a log-likelihood explains.
    pub fn dev_ratio(&self, loglik: f64) -> f64 {
        let explainable = self.saturated_loglik - self.null_loglik;
        (loglik - self.null_loglik) / explainable.max(f64::MIN_POSITIVE)
    }
}

/// The solver at the top of the path, and the way down.
pub(super) fn begin<'a>(
    problem: Problem<'a>,
    blocks: &'a Blocks,
    options: &PathOptions,
    monitor: &'a Monitor,
) -> Result<(Solver<'a>, Plan)> {
    require(options.tol > 0.0, "tol must be positive")?;
    // The sketch, the factor and the solver's vectors.
    let (n, coordinates) = (problem.n_rows(), &blocks.coordinates);
    Mat::check_room(n, problem.x.work(&problem.all_columns(), n) / n / 3 + 20)?;
    let mut solver = Solver::new(problem, blocks, (vec![0.0; coordinates.len()], 0.0), monitor);
    let null_loglik = solver.loss.scan.loglik;
    let spreads =
        coordinates.iter().filter(|c| !c.is_fixed()).map(|c| c.moments.variance.sqrt() / c.scale);
    let (narrowest, widest) =
        spreads.fold((f64::INFINITY, 0.0), |(low, high), s| (s.min(low), s.max(high)));
    // Rounding error in the widest column bounds what can be asked.
    let tightest = (UNPENALISED_TOL * narrowest).max(1e-14 * widest);
    solver.solve_unpenalised(tightest)?;

    let Penalty { alpha, adaptive, ref lower, ref upper, .. } = options.penalty;
    let gradient = &solver.loss.gradient;
    let alone = blocks.singles.iter().map(|&j| gradient[j].abs() / coordinates[j].factor);
    let together = blocks.groups.iter().map(|group| group.pull(gradient) / group.factor);
    let entry = alone.chain(together).filter(|entry| entry.is_finite()).fold(0.0, f64::max);
    let slopes = gradient.iter().zip(coordinates).map(|(gradient, c)| gradient.abs() / c.scale);
    let steepest = slopes.filter(|slope| slope.is_finite()).fold(0.0, f64::max);
    let lambdas = lambdas(&options.grid, entry / alpha.max(SMALLEST_ALPHA), tightest)?;
    // A heavy ridge penalty dwarfs every gradient, and `tol * lambda` alone would ask for nothing.
    let threshold = |&lambda: &f64| match lambda {
        0.0 => tightest,
        _ => (options.tol * lambda).min((options.tol * steepest).max(tightest)),
    };
    // A path rests while a sign constraint keeps the best column out, or while all that have
    // entered are hardly penalised.
    let can_rest = lower.contains(&0.0) || upper.contains(&0.0) || blocks.is_concave || adaptive;
    let plan = Plan {
        thresholds: lambdas.iter().map(threshold).collect(),
        lambdas,
        stops_early: matches!(options.grid, Grid::Default { .. }),
        flat: if can_rest { f64::NEG_INFINITY } else { FLAT },
        max_nonzero: options.max_nonzero,
        null_loglik,
        saturated_loglik: problem.weights.saturated_loglik(),
    };
    solver.lambda = if alpha > 0.0 { entry / alpha } else { 0.0 };
    if let Some((coef, lambda)) = &options.start {
        problem.check_model(&problem.all_columns(), coef)?;
        solver = Solver::new(problem, blocks, (coef.clone(), *lambda), monitor);
    }
    // The sketch costs a few passes over the design, which a short path on tall data never repays.
    solver.loss.may_sketch = plan.lambdas.len() > 4 || 10 * coordinates.len() > n;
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
