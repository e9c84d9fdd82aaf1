//! One unpenalised fit, and all that follows from a model's coefficients.

use pyo3::prelude::*;
use riskset_core::Result;
use riskset_core::fit::{self, Baseline, ExpectedDesignEffect, Fit, NewtonOptions, Sandwich};
use riskset_core::likelihood::Scan;
use riskset_core::linalg::zeros;
use riskset_core::metrics::{ConcordanceOptions, calibration_slope, concordance};

use crate::convert::{Model, Record, Vector, matrix, optional, positions, record, vector};
use crate::data::Data;
use crate::follow_up::concordance_record;
use crate::run::run;

impl Data {
    fn with_scan<T: Send>(
        &self,
        py: Python,
        model: &Model,
        job: impl FnOnce(&Scan) -> Result<T> + Send,
    ) -> PyResult<T> {
        run(py, self.pass(model.0.len()), |_| job(&self.problem().scan_at(&model.0, &model.1)?))
    }

    fn baseline_of(&self, scan: &Scan, model: &Model) -> Baseline {
        Baseline::new(scan, &self.shared.x.stratum_centres().in_model(&model.0, &model.1))
    }
}

#[pymethods]
impl Data {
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
        let Model(columns, init) = &start;
        let work = 5 * self.pass(columns.len()) * (1 + columns.len() / 16);
        let options = NewtonOptions { max_iter, tol };
        let (covariance, robust, fit) = run(py, work, |monitor| {
            let fit = fit::fit(self.problem(), columns, init, options, monitor)?;
            let naive = fit.maximum.covariance(self.problem(), columns);
            let robust = Sandwich::new(self.problem(), columns, &fit.maximum, Some(&naive))?;
            Ok((naive, robust, fit))
        })?;
        let Fit { maximum, null_loglik, score_test } = fit;
        let robust = robust.map(|robust| matrix(py, robust.covariance).map(|v| (v, robust.df)));
        record!(py, {
            coef: vector(py, maximum.coef),
            covariance: matrix(py, covariance)?,
            robust: robust.transpose()?,
            loglik: maximum.loglik,
            null_loglik: null_loglik,
            score_test: score_test,
            iterations: maximum.iterations,
            converged: maximum.converged,
            aliased: maximum.aliased,
            diverging: maximum.diverging,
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

    /// By row; or with clusters, their weighted totals.
    fn score_residuals<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let x = &*self.shared.x;
        let residuals = self.with_scan(py, &model, |scan| match &scan.weights.clusters {
            Some(clusters) => fit::cluster_scores(scan, (x, &model.0), clusters, None),
            None => fit::score_residuals(scan, x, &model.0),
        })?;
        Ok(matrix(py, residuals)?.into_any())
    }

    /// The mean over some columns of the design effect that they would have with no effect.
    fn expected_design_effect(
        &self,
        py: Python,
        model: Model,
        columns: Vec<usize>,
    ) -> PyResult<f64> {
        self.with_scan(py, &model, |scan| {
            self.problem().check_columns(&columns)?;
            let Some(clusters) = &scan.weights.clusters else { return Ok(1.0) };
            let expected = ExpectedDesignEffect::new(scan, clusters);
            let total: f64 = columns.iter().map(|&j| expected.of(&*self.shared.x, j)).sum();
            Ok(total / columns.len() as f64)
        })
    }

    fn schoenfeld_residuals<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let (rows, residuals) = self.with_scan(py, &model, |scan| {
            fit::schoenfeld_residuals(scan, &*self.shared.x, &model.0)
        })?;
        record!(py, { rows: vector(py, rows), residuals: matrix(py, residuals)? })
    }

    fn baseline<'py>(&self, py: Python<'py>, model: Model) -> Record<'py> {
        let baseline = self.with_scan(py, &model, |scan| Ok(self.baseline_of(scan, &model)))?;
        record!(py, {
            level: self.problem().centring(&model.0, &model.1),
            ends: positions(py, baseline.ends),
            time: vector(py, baseline.time),
            last_time: vector(py, baseline.last_time),
            log_hazard: vector(py, baseline.log_hazard),
            log_step: vector(py, baseline.log_step),
            variance: vector(py, baseline.variance),
            step_variance: vector(py, baseline.step_variance),
        })
    }

    fn baseline_means<'py>(&self, py: Python<'py>, model: Model, by_step: bool) -> Record<'py> {
        let means = self.with_scan(py, &model, |scan| {
            self.baseline_of(scan, &model).means(scan, &*self.shared.x, &model.0, by_step)
        })?;
        Ok(matrix(py, means)?.into_any())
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

    fn scaled_times<'py>(&self, py: Python<'py>, as_rank: bool) -> Bound<'py, PyAny> {
        vector(py, py.detach(|| fit::scaled_times(&self.shared.index, as_rank))).into_any()
    }

    /// By span of the model's columns: the statistic and its degrees of freedom.
    fn test_proportionality(
        &self,
        py: Python,
        model: Model,
        g: Vector<f64>,
        spans: Vec<(usize, usize)>,
    ) -> PyResult<Vec<(f64, usize)>> {
        let (g, spans): (_, Vec<_>) =
            (g.as_slice()?, spans.iter().map(|span| span.0..span.1).collect());
        run(py, 4 * self.pass(model.0.len()), |_| {
            fit::test_proportionality(self.problem(), (&model.0, &model.1), g, &spans)
        })
    }
}
