//! Many related fits: stepwise candidates, best subsets and screening.

use pyo3::prelude::*;
use riskset_core::fit::NewtonOptions;
use riskset_core::select::{self, SubsetSearch};

use crate::convert::{Model, Record, Vector, input_columns, positions, record, vector};
use crate::data::Data;
use crate::run::run;

/// The fields of a candidate, in order.
type Fitted = (f64, usize, f64, Vec<f64>, bool, bool);

fn fields(fit: select::Candidate) -> Fitted {
    (fit.loglik, fit.rank, fit.df, fit.coef, fit.converged, fit.diverges)
}

#[pymethods]
impl Data {
    fn candidates(
        &self,
        py: Python,
        from: Model,
        models: Vec<Vec<usize>>,
        max_iter: usize,
        tol: f64,
    ) -> PyResult<Vec<Fitted>> {
        let work = models.iter().map(|columns| 4 * self.pass(columns.len())).sum();
        let (from, options) = ((&from.0[..], &from.1[..]), NewtonOptions { max_iter, tol });
        let fits = run(py, work, |monitor| {
            select::fit_candidates(self.problem(), from, &models, options, monitor)
        })?;
        Ok(fits.into_iter().map(fields).collect())
    }

    /// Each kept model's terms as bits, and its fit.
    #[allow(clippy::too_many_arguments)]
    fn best_subsets(
        &self,
        py: Python,
        fixed: Vec<usize>,
        terms: Vec<(Vec<usize>, u32)>,
        k: f64,
        per_size: Option<usize>,
        max_iter: usize,
        tol: f64,
    ) -> PyResult<Vec<(u32, Fitted)>> {
        let work = self.pass(terms.len()) << terms.len().min(20);
        let search =
            SubsetSearch { fixed, terms, k, per_size, options: NewtonOptions { max_iter, tol } };
        let kept = run(py, work, |monitor| select::best_subsets(self.problem(), &search, monitor))?;
        Ok(kept.into_iter().map(|kept| (kept.terms, fields(kept.fit))).collect())
    }

    fn screen<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Bound<PyAny>>,
        n_rows: usize,
        rows: Vector<u32>,
    ) -> Record<'py> {
        let (features, rows) = (input_columns(&blocks, n_rows)?, rows.as_slice()?);
        let work = 4 * self.pass(self.shared.x.n_cols()) * features.n_cols();
        let found =
            run(py, work, |monitor| select::screen(self.problem(), &features, rows, monitor))?;
        let each =
            |field: fn(&select::Screened) -> f64| vector(py, found.iter().map(field).collect());
        record!(py, {
            coef: each(|one| one.coef),
            se: each(|one| one.se),
            ratio: each(|one| one.ratio),
            wald: each(|one| one.wald),
            n: positions(py, found.iter().map(|one| one.n).collect()),
            status: positions(py, found.iter().map(|one| one.status as usize).collect()),
        })
    }
}
