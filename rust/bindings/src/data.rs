//! A sorted data set. The models fitted to it add their methods in other files.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use riskset_core::Result;
use riskset_core::data::{self, Compressed, Dense, Design, Problem, Sparse, Weights};
use riskset_core::fit::LifeTable;

use crate::convert::{Outcome, Record, Vector, input_columns, matrix, optional, ties, vector};
use crate::follow_up::life_table_record;
use crate::run::{raise, run};

#[derive(FromPyObject)]
enum Storage<'py> {
    Dense(Vec<Bound<'py, PyAny>>, usize),
    /// Compressed rows: their starts, columns and values, and the number of columns.
    Sparse(Vector<'py, i64>, Vector<'py, i32>, Vector<'py, f64>, usize),
}

#[pyclass(frozen, module = "riskset._core")]
pub struct Data {
    pub shared: Arc<data::Data>,
    /// In place of the shared ones: a resample's, or those with clusters.
    weights: Option<Weights>,
}

impl Data {
    pub fn problem(&self) -> Problem<'_> {
        let problem = self.shared.problem();
        Problem { weights: self.weights.as_ref().unwrap_or(problem.weights), ..problem }
    }

    /// The work of one pass over some columns and one scan.
    pub fn pass(&self, n_columns: usize) -> usize {
        self.shared.index.n_rows() * (n_columns + 10)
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
        columns: Storage,
        rows: Option<Vector<u32>>,
    ) -> PyResult<Self> {
        let (response, weights) = (outcome.response()?, outcome.weights()?);
        let (offset, rows) = (optional(&offset)?, optional(&rows)?);
        let build = |size: usize, gather: &(dyn Fn(&[u32]) -> Result<Box<Design>> + Sync)| {
            let design = |order: &[u32]| match rows {
                Some(rows) => gather(&order.iter().map(|&i| rows[i as usize]).collect::<Vec<_>>()),
                None => gather(order),
            };
            let work = size + 20 * response.stop.len();
            run(py, work, |_| data::Data::new(response, weights, offset, ties(efron), design))
                .map(|data| Self { shared: Arc::new(data), weights: None })
        };
        match &columns {
            Storage::Dense(blocks, n_rows) => {
                let input = input_columns(blocks, *n_rows)?;
                build(n_rows * input.n_cols(), &|rows| Ok(Box::new(Dense::gather(&input, rows)?)))
            }
            Storage::Sparse(starts, columns, values, n_cols) => {
                let (row_starts, columns, values) =
                    (starts.as_slice()?, columns.as_slice()?, values.as_slice()?);
                let input = Compressed { row_starts, columns, values, n_cols: *n_cols };
                build(values.len(), &|rows| Ok(Box::new(Sparse::gather(&input, rows)?)))
            }
        }
    }

    /// The data set that holds each of the caller's rows so many times. Nothing is copied.
    fn resampled(&self, copies: Vector<u32>) -> PyResult<Self> {
        let index = &self.shared.index;
        let copies = index.try_sorted(copies.as_slice()?).map_err(raise)?;
        let weights = Some(self.problem().weights.resampled(index, |row| copies[row]));
        Ok(Self { shared: self.shared.clone(), weights })
    }

    /// The data set whose variances, tests and criteria are robust to these clusters.
    fn clustered(&self, codes: Vector<u32>) -> PyResult<Self> {
        let weights = self.problem().weights.clustered(&self.shared.index, codes.as_slice()?);
        Ok(Self { shared: self.shared.clone(), weights: Some(weights.map_err(raise)?) })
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

    fn has_columns(
        &self,
        py: Python,
        columns: Vec<usize>,
        other: &Self,
        wanted: Vec<usize>,
    ) -> PyResult<bool> {
        run(py, 0, |_| self.problem().has_columns(&columns, other.problem(), &wanted))
    }

    fn strata_means<'py>(&self, py: Python<'py>, columns: Vec<usize>) -> Record<'py> {
        Ok(matrix(py, run(py, 0, |_| self.problem().strata_means(&columns))?)?.into_any())
    }

    fn life_table<'py>(&self, py: Python<'py>) -> Record<'py> {
        let (index, weights) = (&self.shared.index, self.problem().weights);
        life_table_record(py, py.detach(|| LifeTable::new(index, weights)))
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
}
