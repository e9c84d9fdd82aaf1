//! Between NumPy arrays and the engine's views.

use numpy::{Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use riskset_core::data::{Block, InputColumns, Response, Ties};
use riskset_core::linalg::Mat;

use crate::run::raise;

pub type Vector<'py, T> = PyReadonlyArray1<'py, T>;
pub type Record<'py> = PyResult<Bound<'py, PyAny>>;

/// Columns and their coefficients.
#[derive(FromPyObject)]
pub struct Model(pub Vec<usize>, #[pyo3(from_py_with = numbers)] pub Vec<f64>);

/// A list, or an array, which is slow to read as one.
fn numbers(values: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    match values.cast::<PyArray1<f64>>() {
        Ok(array) => Ok(array.readonly().as_array().to_vec()),
        Err(_) => values.extract(),
    }
}

/// Builds a dict from `name: value` pairs.
macro_rules! record {
    ($py:expr, { $($name:ident: $value:expr),* $(,)? }) => {{
        let record = pyo3::types::PyDict::new($py);
        $(record.set_item(pyo3::intern!($py, stringify!($name)), $value)?;)*
        Ok::<_, PyErr>(record.into_any())
    }};
}
pub(crate) use record;

pub fn optional<'a, T: Element>(vector: &'a Option<Vector<T>>) -> PyResult<Option<&'a [T]>> {
    Ok(vector.as_ref().map(|vector| vector.as_slice()).transpose()?)
}

pub fn slices<'a, T: Element>(vectors: &'a [Vector<T>]) -> PyResult<Vec<&'a [T]>> {
    vectors.iter().map(|vector| Ok(vector.as_slice()?)).collect()
}

pub fn vector<T: Element>(py: Python<'_>, values: Vec<T>) -> Bound<'_, PyArray1<T>> {
    PyArray1::from_vec(py, values)
}

/// Signed, as NumPy's own indices are.
pub fn positions(py: Python<'_>, values: Vec<usize>) -> Bound<'_, PyArray1<i64>> {
    vector(py, values.into_iter().map(|value| value as i64).collect())
}

/// Keeps a matrix alive for the NumPy array that views it.
#[pyclass(frozen)]
struct Owner(Mat);

pub fn matrix(py: Python<'_>, values: Mat) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let owner = Bound::new(py, Owner(values))?;
    // SAFETY: the owner is frozen, so the matrix stays where it is for as long as the array lives.
    Ok(unsafe { PyArray2::borrow_from_array(&owner.get().0.array(), owner.clone().into_any()) })
}

/// Start times, stop times, events, stratum codes and weights.
#[derive(FromPyObject)]
pub struct Outcome<'py>(
    Option<Vector<'py, f64>>,
    Vector<'py, f64>,
    Vector<'py, bool>,
    Option<Vector<'py, u32>>,
    Option<Vector<'py, f64>>,
);

impl Outcome<'_> {
    pub fn response(&self) -> PyResult<Response<'_>> {
        let (stop, event) = (self.1.as_slice()?, self.2.as_slice()?);
        Ok(Response { start: optional(&self.0)?, stop, event, strata: optional(&self.3)? })
    }

    pub fn weights(&self) -> PyResult<Option<&[f64]>> {
        optional(&self.4)
    }
}

pub fn ties(efron: bool) -> Ties {
    if efron { Ties::Efron } else { Ties::Breslow }
}

/// Views of aligned two-dimensional arrays.
pub fn input_columns<'a>(arrays: &'a [Bound<PyAny>], n_rows: usize) -> PyResult<InputColumns<'a>> {
    // SAFETY: the engine only reads, and no Rust code writes to a caller's array. NumPy's own
    // borrow tracking is skipped because it is quadratic in the views of one buffer.
    let view = |array: &'a Bound<PyAny>| unsafe {
        Ok(if let Ok(array) = array.cast::<PyArray2<f64>>() {
            Block::F64(array.as_array())
        } else if let Ok(array) = array.cast::<PyArray2<u8>>() {
            Block::U8(array.as_array())
        } else if let Ok(array) = array.cast::<PyArray2<f32>>() {
            Block::F32(array.as_array())
        } else if let Ok(array) = array.cast::<PyArray2<i64>>() {
            Block::I64(array.as_array())
        } else {
            Block::I8(array.cast::<PyArray2<i8>>()?.as_array())
        })
    };
    InputColumns::new(arrays.iter().map(view).collect::<PyResult<_>>()?, n_rows).map_err(raise)
}
