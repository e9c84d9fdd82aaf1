//! Penalised paths and their cross-validation.

use std::sync::Arc;

use numpy::PyArrayMethods;
use pyo3::prelude::*;
use riskset_core::path::{self, CrossValidation, Grid, Measure, Path, PathOptions, Penalty, Shape};

use crate::convert::{Model, Record, Vector, record, slices, vector};
use crate::data::Data;
use crate::run::run;

/// By lambda: the mean score and its standard error.
type Curve = (Vec<f64>, Vec<f64>);

#[derive(FromPyObject)]
struct PathRequest<'py> {
    penalty: String,
    concavity: f64,
    alpha: f64,
    standardize: bool,
    adaptive: bool,
    factors: Vector<'py, f64>,
    lower: Vector<'py, f64>,
    upper: Vector<'py, f64>,
    groups: Option<Vector<'py, u32>>,
    lambdas: Option<Vec<f64>>,
    n_lambda: usize,
    lambda_min_ratio: f64,
    tol: f64,
    max_nonzero: usize,
    start: Option<(Vector<'py, f64>, f64)>,
}

impl PathRequest<'_> {
    fn options(self) -> PyResult<PathOptions> {
        let Self { alpha, standardize, adaptive, tol, max_nonzero, .. } = self;
        let (factors, lower, upper) =
            (self.factors.to_vec()?, self.lower.to_vec()?, self.upper.to_vec()?);
        let default = Grid::Default { count: self.n_lambda, min_ratio: self.lambda_min_ratio };
        let groups = self.groups.map(|labels| labels.to_vec()).transpose()?;
        let shape = match &self.penalty[..] {
            "mcp" => Shape::Mcp(self.concavity),
            "scad" => Shape::Scad(self.concavity),
            _ => Shape::Lasso,
        };
        let penalty =
            Penalty { shape, alpha, standardize, factors, lower, upper, groups, adaptive };
        let grid = self.lambdas.map_or(default, Grid::Given);
        let start = self.start.map(|(coef, lambda)| coef.to_vec().map(|coef| (coef, lambda)));
        Ok(PathOptions { penalty, grid, start: start.transpose()?, tol, max_nonzero })
    }
}

impl Data {
    fn path_record<'py>(&self, py: Python<'py>, path: Path, penalty: &Penalty) -> Record<'py> {
        let is_loose = |&&factor: &&f64| factor == 0.0 || penalty.shape != Shape::Lasso;
        let work = self.pass(penalty.factors.iter().filter(is_loose).count());
        let diverging = run(py, work, |monitor| path.diverging(self.problem(), penalty, monitor))?;
        let each = |field: fn(&path::Solution) -> f64| {
            vector(py, path.solutions.iter().map(field).collect())
        };
        let (lambdas, loglik, dev_ratio, kkt) =
            (each(|s| s.lambda), each(|s| s.loglik), each(|s| s.dev_ratio), each(|s| s.kkt));
        // Lambdas that have the same columns, as all of a ridge path's do, share one array of them.
        let (mut coefs, mut shared) = (Vec::new(), (Arc::default(), vector(py, Vec::new())));
        for solution in path.solutions {
            if shared.0 != solution.columns {
                let columns = solution.columns.to_vec();
                shared = (solution.columns, vector(py, columns));
            }
            coefs.push((shared.1.clone(), vector(py, solution.coef)));
        }
        record!(py, {
            lambdas: lambdas,
            loglik: loglik,
            dev_ratio: dev_ratio,
            kkt: kkt,
            diverging: diverging,
            coefs: coefs,
            stop_reason: path.stop_reason.sentence(),
        })
    }
}

#[pymethods]
impl Data {
    fn path<'py>(&self, py: Python<'py>, request: PathRequest) -> Record<'py> {
        let options = request.options()?;
        let work = (options.grid.count() / 2).max(50) * self.pass(self.shared.x.n_cols());
        let path = run(py, work, |monitor| {
            monitor.plan(options.grid.count());
            path::solve_path(self.problem(), &options, monitor, &mut |_, _| true)
        })?;
        self.path_record(py, path, &options.penalty)
    }

    fn adaptive_factors<'py>(&self, py: Python<'py>, request: PathRequest) -> Record<'py> {
        let (penalty, work) = (request.options()?.penalty, 50 * self.pass(self.shared.x.n_cols()));
        let factors =
            run(py, work, |monitor| path::adaptive_factors(self.problem(), &penalty, monitor))?;
        Ok(vector(py, factors).into_any())
    }

    fn loglik(&self, py: Python, model: Model) -> PyResult<f64> {
        run(py, self.pass(model.0.len()), |_| {
            Ok(self.problem().scan_at(&model.0, &model.1)?.loglik)
        })
    }

    /// By request: its path on all rows, and a curve for it and for each gamma.
    fn cross_validate<'py>(
        &self,
        py: Python<'py>,
        requests: Vec<PathRequest>,
        splits: Vec<Vector<u32>>,
        by_concordance: bool,
        early_stop: bool,
        gammas: Vec<f64>,
    ) -> PyResult<Vec<(Bound<'py, PyAny>, Vec<Curve>)>> {
        let options =
            requests.into_iter().map(PathRequest::options).collect::<PyResult<Vec<_>>>()?;
        let splits = slices(&splits)?;
        let measure = if by_concordance { Measure::Concordance } else { Measure::Deviance };
        let scheme = CrossValidation { splits: &splits, measure, early_stop, gammas: &gammas };
        let found = run(py, usize::MAX, |monitor| {
            path::cross_validate(self.problem(), &options, scheme, monitor)
        })?;
        let convert = |(found, options): (path::Validated, &PathOptions)| {
            let curves = found.curves.into_iter().map(|curve| (curve.mean, curve.se)).collect();
            Ok((self.path_record(py, found.path, &options.penalty)?, curves))
        };
        found.into_iter().zip(&options).map(convert).collect()
    }
}
