//! Many related fits: stepwise candidates, best subsets and screening.

use pyo3::prelude::*;
use riskset_core::fit::NewtonOptions;
use riskset_core::select::{self, SubsetSearch};

use crate::convert::{Model, Record, Vector, input_columns, optional, positions, record, vector};
use crate::data::Data;
use crate::run::run;

/// A log-likelihood, rank and coefficients; whether the fit converged, and whether it diverges.
type Fitted = (f64, usize, Vec<f64>, bool, bool);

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
        Ok(fits.into_iter().map(|f| (f.loglik, f.rank, f.coef, f.converged, f.diverges)).collect())
    }

    /// Each kept model's terms as bits, its log-likelihood and its rank.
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
    ) -> PyResult<Vec<(u32, f64, usize)>> {
        let work = self.pass(terms.len()) << terms.len().min(20);
        let search =
            SubsetSearch { fixed, terms, k, per_size, options: NewtonOptions { max_iter, tol } };
        let kept = run(py, work, |monitor| select::best_subsets(self.problem(), &search, monitor))?;
        Ok(kept.into_iter().map(|kept| (kept.terms, kept.fit.loglik, kept.fit.rank)).collect())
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
            (input_columns(&blocks, n_rows)?, rows.as_slice()?, optional(&clusters)?);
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
}
