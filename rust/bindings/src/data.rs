//! A sorted data set, and the models fitted to it.

use std::sync::Arc;

use numpy::PyArrayMethods;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use riskset_core::Result;
use riskset_core::data::{self, Compressed, Dense, Design, Problem, Sparse, Weights};
use riskset_core::fit::{self, Baseline, LifeTable, NewtonOptions, TimeInteraction};
use riskset_core::likelihood::Scan;
use riskset_core::linalg::{Mat, zeros};
use riskset_core::metrics::{ConcordanceOptions, calibration_slope, concordance};
use riskset_core::path::{self, Grid, Measure, PathOptions, Penalty};
use riskset_core::select::{self, SubsetSearch};

use crate::convert::{
    Outcome, Vector, matrix, optional, positions, record, slices, source, ties, vector,
};
use crate::follow_up::{concordance_record, life_table_record};
use crate::run::{raise, run};

type Record<'py> = PyResult<Bound<'py, PyAny>>;
/// Columns and their coefficients.
type Model = (Vec<usize>, Vec<f64>);

#[derive(FromPyObject)]
enum Columns<'py> {
    /// Compressed rows: their starts, columns and values, and the number of columns.
    Sparse(Vector<'py, i64>, Vector<'py, i32>, Vector<'py, f64>, usize),
    Dense(Vec<Bound<'py, PyAny>>, usize),
}

#[derive(FromPyObject)]
struct PathRequest<'py> {
    alpha: f64,
    standardize: bool,
    factors: Vector<'py, f64>,
    lower: Vector<'py, f64>,
    upper: Vector<'py, f64>,
    lambdas: Option<Vec<f64>>,
    n_lambda: usize,
    lambda_min_ratio: f64,
    tol: f64,
    max_nonzero: usize,
    start: Option<(Vector<'py, f64>, f64)>,
}

impl PathRequest<'_> {
    fn options(self) -> PyResult<PathOptions> {
        let Self { alpha, standardize, tol, max_nonzero, .. } = self;
        let (factors, lower, upper) =
            (self.factors.to_vec()?, self.lower.to_vec()?, self.upper.to_vec()?);
        let default = Grid::Default { count: self.n_lambda, min_ratio: self.lambda_min_ratio };
        Ok(PathOptions {
            penalty: Penalty { alpha, standardize, factors, lower, upper },
            grid: self.lambdas.map_or(default, Grid::Given),
            start: self
                .start
                .map(|(coef, lambda)| coef.to_vec().map(|coef| (coef, lambda)))
                .transpose()?,
            tol,
            max_nonzero,
        })
    }
}

#[pyfunction]
pub fn incomplete_rows<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<PyAny>>,
    n_rows: usize,
) -> Record<'py> {
    let source = source(&blocks, n_rows)?;
    let missing = run(py, n_rows * source.n_cols() / 8, |_| Ok(source.incomplete_rows()))?;
    Ok(vector(py, missing).into_any())
}

#[pyfunction]
pub fn multiply<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<PyAny>>,
    n_rows: usize,
    coef: Vector<f64>,
) -> Record<'py> {
    let (source, coef) = (source(&blocks, n_rows)?, coef.as_slice()?);
    Ok(vector(py, run(py, n_rows * coef.len(), |_| source.times(coef))?).into_any())
}

#[pyclass(frozen, module = "riskset._core")]
pub struct Data {
    shared: Arc<data::Data>,
    /// A bootstrap sample's weights, which replace the shared ones.
    resample: Option<Weights>,
}

impl Data {
    fn problem(&self) -> Problem<'_> {
        let problem = self.shared.problem();
        Problem { weights: self.resample.as_ref().unwrap_or(problem.weights), ..problem }
    }

    /// The work of one pass over some columns and one scan.
    fn pass(&self, n_columns: usize) -> usize {
        self.shared.index.n_rows() * (n_columns + 10)
    }

    fn with_scan<T: Send>(
        &self,
        py: Python,
        model: &Model,
        job: impl FnOnce(&Scan) -> Result<T> + Send,
    ) -> PyResult<T> {
        run(py, self.pass(model.0.len()), |_| job(&self.problem().scan_at(&model.0, &model.1)?))
    }
}

#[pymethods]
impl Data {
    /// `rows` picks the outcome's rows out of `columns`, if those have more.
    #[new]
    fn new(
        py: Python,
        outcome: Outcome,
        offset: Option<Vector<f64>>,
        efron: bool,
        columns: Columns,
        rows: Option<Vector<u32>>,
    ) -> PyResult<Self> {
        let (response, weights) = (outcome.response()?, outcome.weights()?);
        let (offset, rows) = (optional(&offset)?, optional(&rows)?);
        let build = |size: usize, gather: &(dyn Fn(&[u32]) -> Result<Design> + Sync)| {
            let design = |order: &[u32]| match rows {
                Some(rows) => gather(&order.iter().map(|&i| rows[i as usize]).collect::<Vec<_>>()),
                None => gather(order),
            };
            let work = size + 20 * response.stop.len();
            run(py, work, |_| data::Data::new(response, weights, offset, ties(efron), design))
                .map(|data| Self { shared: Arc::new(data), resample: None })
        };
        match &columns {
            Columns::Dense(blocks, n_rows) => {
                let source = source(blocks, *n_rows)?;
                build(n_rows * source.n_cols(), &|rows| {
                    Dense::gather(&source, rows).map(Design::Dense)
                })
            }
            Columns::Sparse(starts, columns, values, n_cols) => {
                let (row_starts, columns, values) =
                    (starts.as_slice()?, columns.as_slice()?, values.as_slice()?);
                let source = Compressed { row_starts, columns, values, n_cols: *n_cols };
                build(values.len(), &|rows| Sparse::gather(&source, rows).map(Design::Sparse))
            }
        }
    }

    /// The data set that holds each of the caller's rows so many times. Nothing is copied.
    fn resampled(&self, copies: Vector<u32>) -> PyResult<Self> {
        let index = &self.shared.index;
        let copies = index.try_sorted(copies.as_slice()?).map_err(raise)?;
        let resample = Some(self.shared.weights.resampled(index, |row| copies[row]));
        Ok(Self { shared: self.shared.clone(), resample })
    }

    /// The values of some columns, in the caller's row order.
    fn values<'py>(&self, py: Python<'py>, columns: Vec<usize>) -> Record<'py> {
        let values = run(py, self.pass(columns.len()), |_| self.problem().values(&columns))?;
        Ok(matrix(py, values)?.into_any())
    }

    fn sparse_values<'py>(&self, py: Python<'py>, columns: Vec<usize>) -> Record<'py> {
        let (values, rows, starts) = run(py, 0, |_| self.problem().nonzeros(&columns))?;
        (vector(py, values), vector(py, rows), vector(py, starts), self.shared.index.n_rows())
            .into_bound_py_any(py)
    }

    fn strata_means<'py>(&self, py: Python<'py>, columns: Vec<usize>) -> Record<'py> {
        Ok(matrix(py, run(py, 0, |_| self.problem().strata_means(&columns))?)?.into_any())
    }

    fn life_table<'py>(&self, py: Python<'py>) -> Record<'py> {
        life_table_record(
            py,
            run(py, 0, |_| Ok(LifeTable::new(&self.shared.index, self.problem().weights)))?,
        )
    }

    /// By column: the mean, and whether it holds only -1, 0 and 1.
    fn summaries(
        &self,
        py: Python,
        columns: Vec<usize>,
        weighted: bool,
    ) -> PyResult<(Vec<f64>, Vec<bool>)> {
        run(py, self.pass(columns.len()), |_| self.problem().summaries(&columns, weighted))
    }

    /// `x'b` plus the offset, in the caller's row order.
    fn predict<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let eta = run(py, self.pass(model.0.len()), |_| {
            let (problem, mut out) = (self.problem(), zeros(self.shared.index.n_rows()));
            problem.index.unsort_into(&problem.linear_predictor(&model.0, &model.1)?, &mut out);
            Ok(out)
        })?;
        Ok(vector(py, eta).into_any())
    }

    fn fit<'py>(&self, py: Python<'py>, start: Model, max_iter: usize, tol: f64) -> Record<'py> {
        let (columns, init) = &start;
        let work = 5 * self.pass(columns.len()) * (1 + columns.len() / 16);
        let options = NewtonOptions { max_iter, tol };
        let fit =
            run(py, work, |monitor| fit::fit(self.problem(), columns, init, options, monitor))?;
        record!(py, {
            coef: vector(py, fit.coef),
            covariance: matrix(py, fit.covariance)?,
            loglik: fit.loglik,
            null_loglik: fit.null_loglik,
            score_test: fit.score_test,
            iterations: fit.iterations,
            converged: fit.converged,
            aliased: fit.aliased,
            diverging: fit.diverging,
        })
    }

    /// Each candidate's log-likelihood, rank and coefficients.
    fn candidates(
        &self,
        py: Python,
        from: Model,
        candidates: Vec<Vec<usize>>,
    ) -> PyResult<Vec<(f64, usize, Vec<f64>)>> {
        let work = candidates.iter().map(|columns| 4 * self.pass(columns.len())).sum();
        let fits = run(py, work, |monitor| {
            let options = NewtonOptions::default();
            select::fit_candidates(
                self.problem(),
                (&from.0, &from.1),
                &candidates,
                options,
                monitor,
            )
        })?;
        Ok(fits.into_iter().map(|fit| (fit.loglik, fit.rank, fit.coef)).collect())
    }

    /// Each kept model's terms as bits, its log-likelihood and its rank.
    fn best_subsets(
        &self,
        py: Python,
        fixed: Vec<usize>,
        terms: Vec<(Vec<usize>, u32)>,
        k: f64,
        per_size: Option<usize>,
    ) -> PyResult<Vec<(u32, f64, usize)>> {
        let work = self.pass(terms.len()) << terms.len().min(20);
        let search = SubsetSearch { fixed, terms, k, per_size };
        let kept = run(py, work, |monitor| select::best_subsets(self.problem(), &search, monitor))?;
        Ok(kept.into_iter().map(|subset| (subset.terms, subset.loglik, subset.rank)).collect())
    }

    fn screen<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Bound<PyAny>>,
        n_rows: usize,
        rows: Vector<u32>,
        clusters: Option<Vector<u32>>,
    ) -> Record<'py> {
        let (features, rows, clusters) =
            (source(&blocks, n_rows)?, rows.as_slice()?, optional(&clusters)?);
        let work = 4 * self.pass(self.shared.x.n_cols()) * features.n_cols();
        let found = run(py, work, |monitor| {
            select::screen(self.problem(), &features, rows, clusters, monitor)
        })?;
        let each =
            |field: fn(&select::Screened) -> f64| vector(py, found.iter().map(field).collect());
        record!(py, {
            coef: each(|one| one.coef),
            se: each(|one| one.se),
            chisq: each(|one| one.chisq),
            n: positions(py, found.iter().map(|one| one.n).collect()),
            status: positions(py, found.iter().map(|one| one.status as usize).collect()),
        })
    }

    fn calibration_slope(&self, py: Python, model: Model) -> PyResult<f64> {
        run(py, self.pass(model.0.len() + 50), |monitor| {
            calibration_slope(self.problem(), &model.0, &model.1, monitor)
        })
    }

    fn expected_events<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        Ok(vector(py, self.with_scan(py, &model, |scan| Ok(fit::expected_events(scan)))?)
            .into_any())
    }

    fn score_residuals<'py>(
        &self,
        py: Python<'py>,
        model: Model,
        clusters: Option<Vector<u32>>,
    ) -> Record<'py> {
        let clusters = optional(&clusters)?;
        let residuals = self.with_scan(py, &model, |scan| {
            fit::score_residuals(scan, &self.shared.x, &model.0, clusters)
        })?;
        Ok(matrix(py, residuals)?.into_any())
    }

    fn schoenfeld_residuals<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let (rows, residuals) = self.with_scan(py, &model, |scan| {
            fit::schoenfeld_residuals(scan, &self.shared.x, &model.0)
        })?;
        record!(py, { rows: vector(py, rows), residuals: matrix(py, residuals)? })
    }

    fn baseline<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let baseline = self.with_scan(py, &model, |scan| Ok(Baseline::new(scan)))?;
        record!(py, {
            level: self.problem().level(&model.0, &model.1),
            ends: positions(py, baseline.ends),
            time: vector(py, baseline.time),
            log_hazard: vector(py, baseline.log_hazard),
            log_step: vector(py, baseline.log_step),
            variance: vector(py, baseline.variance),
        })
    }

    fn baseline_means<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let means = self.with_scan(py, &model, |scan| {
            Baseline::new(scan).means(scan, &self.shared.x, &model.0)
        })?;
        Ok(matrix(py, means)?.into_any())
    }

    fn time_interaction<'py>(&self, py: Python<'py>, model: Model, g: Vector<f64>) -> Record<'py> {
        let (g, work) = (g.as_slice()?, 4 * self.pass(model.0.len()));
        let test = run(py, work, |_| TimeInteraction::new(self.problem(), &model.0, &model.1, g))?;
        let [plain, linear, square]: [Mat; 3] = test.information;
        record!(py, {
            score: vector(py, test.score),
            plain: matrix(py, plain)?,
            linear: matrix(py, linear)?,
            square: matrix(py, square)?,
        })
    }

    fn concordance<'py>(
        &self,
        py: Python<'py>,
        model: Model,
        uno: bool,
        tau: Option<f64>,
        clusters: Option<Vector<u32>>,
    ) -> Record<'py> {
        let options = ConcordanceOptions { uno, tau, clusters: optional(&clusters)? };
        let counts = run(py, self.pass(model.0.len() + 30), |_| {
            let risk = self.problem().linear_predictor(&model.0, &model.1)?;
            concordance(&self.shared.index, &self.problem().weights.row, &risk, options)
        })?;
        concordance_record(py, counts)
    }

    fn path<'py>(&self, py: Python<'py>, request: PathRequest) -> Record<'py> {
        let options = request.options()?;
        let (path, diverging) = run(py, 100 * self.pass(self.shared.x.n_cols()), |monitor| {
            monitor.plan(options.grid.count());
            let path = path::solve_path(self.problem(), &options, monitor, &mut |_, _| ())?;
            let diverging = path.diverging(self.problem(), &options.penalty)?;
            Ok((path, diverging))
        })?;
        let each = |field: fn(&path::Solution) -> f64| {
            vector(py, path.solutions.iter().map(field).collect())
        };
        let (lambdas, dev_ratio, kkt) =
            (each(|s| s.lambda), each(|s| s.dev_ratio), each(|s| s.kkt));
        // Lambdas that share their columns, as all of a ridge path's do, share one array of them.
        let (mut coefs, mut shared) = (Vec::new(), (Arc::default(), positions(py, Vec::new())));
        for solution in path.solutions {
            if shared.0 != solution.columns {
                shared = (solution.columns.clone(), positions(py, solution.columns.to_vec()));
            }
            coefs.push((shared.1.clone(), vector(py, solution.coef)));
        }
        record!(py, {
            lambdas: lambdas,
            dev_ratio: dev_ratio,
            kkt: kkt,
            diverging: diverging,
            coefs: coefs,
            stop_reason: format!("{:?}", path.stop_reason),
        })
    }

    /// By split and fold: the held-out weight and the scores.
    #[allow(clippy::type_complexity)]
    fn cross_validate(
        &self,
        py: Python,
        request: PathRequest,
        splits: Vec<Vector<u32>>,
        by_concordance: bool,
    ) -> PyResult<Vec<Vec<(f64, Vec<f64>)>>> {
        let options = request.options()?;
        let splits = slices(&splits)?;
        let measure = if by_concordance { Measure::Concordance } else { Measure::Deviance };
        let scores = run(py, usize::MAX, |monitor| {
            path::cross_validate(self.problem(), &options, &splits, measure, monitor)
        })?;
        Ok(scores
            .into_iter()
            .map(|split| split.into_iter().map(|fold| (fold.weight, fold.scores)).collect())
            .collect())
    }
}
