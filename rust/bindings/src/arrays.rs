//! Loops over the caller's own arrays, which need no sorted data set.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use riskset_core::linalg::{self, Mat};
use riskset_core::{data, fit};

use crate::convert::{Record, Vector, input_columns, optional, record, vector};
use crate::run::{raise, run};

fn copied(values: &PyReadonlyArray2<f64>) -> Mat {
    let values = values.as_array();
    Mat::from_fn(values.nrows(), values.ncols(), |i, j| values[(i, j)])
}

#[pyfunction]
pub fn decode<'py>(
    py: Python<'py>,
    start: Option<Vector<f64>>,
    stop: Vector<f64>,
    status: Vector<f64>,
    code: Option<u8>,
) -> Record<'py> {
    let found = data::read_events(optional(&start)?, stop.as_slice()?, status.as_slice()?, code)
        .map_err(raise)?;
    record!(py, {
        stop: vector(py, found.stop),
        event: vector(py, found.event),
        code: found.code,
        is_binary: found.is_binary,
        is_sound: found.is_sound,
    })
}

/// Flags the rows that hold a NaN, if any does.
#[pyfunction]
pub fn incomplete_rows<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<PyAny>>,
    n_rows: usize,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let input = input_columns(&blocks, n_rows)?;
    let missing = run(py, n_rows * input.n_cols() / 8, |_| Ok(input.incomplete_rows()))?;
    Ok(missing.contains(&true).then(|| vector(py, missing).into_any()))
}

#[pyfunction]
pub fn checksum(py: Python, blocks: Vec<Bound<PyAny>>, n_rows: usize) -> PyResult<u64> {
    let input = input_columns(&blocks, n_rows)?;
    run(py, n_rows * input.n_cols() / 4, |_| Ok(input.checksum()))
}

#[pyfunction]
pub fn multiply<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<PyAny>>,
    n_rows: usize,
    coef: Vector<f64>,
) -> Record<'py> {
    let (input, coef) = (input_columns(&blocks, n_rows)?, coef.as_slice()?);
    Ok(vector(py, run(py, n_rows * coef.len(), |_| input.times(coef))?).into_any())
}

/// `rows` picks from the blocks, and `chosen` from the centres; without it all take the first.
#[pyfunction]
pub fn predictor_variances<'py>(
    py: Python<'py>,
    blocks: Vec<Bound<PyAny>>,
    n_rows: usize,
    rows: Option<Vector<u32>>,
    centres: PyReadonlyArray2<f64>,
    chosen: Option<Vector<i64>>,
    covariance: PyReadonlyArray2<f64>,
) -> Record<'py> {
    let (x, centres, covariance) =
        (input_columns(&blocks, n_rows)?, centres.as_array(), copied(&covariance));
    let rows = optional(&rows)?.map_or_else(|| (0..n_rows as u32).collect(), <[_]>::to_vec);
    let chosen = optional(&chosen)?.map_or_else(|| vec![0; rows.len()], <[_]>::to_vec);
    let found = run(py, rows.len() * x.n_cols() * (1 + x.n_cols() / 8), |_| {
        fit::predictor_variances((&x, &rows), (centres, &chosen), &covariance)
    })?;
    Ok(vector(py, found).into_any())
}

/// `v' V^- v` and the rank of `V`.
#[pyfunction]
pub fn quadratic_form(
    py: Python,
    v: Vec<f64>,
    variance: PyReadonlyArray2<f64>,
) -> PyResult<(f64, usize)> {
    let variance = copied(&variance);
    py.detach(|| linalg::quadratic_form(&v, &variance, 0..v.len())).map_err(raise)
}
