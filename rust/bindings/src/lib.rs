//! Arrays in, results out, errors mapped. The statistics live in `riskset-core`.

mod arrays;
mod convert;
mod data;
mod follow_up;
mod model;
mod path;
mod run;
mod selection;

#[pyo3::pymodule]
mod _core {
    use riskset_core::{data, fit, metrics, select};

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const LARGEST_VALUE: f64 = data::LARGEST_VALUE;
    #[pymodule_export]
    const MAX_ITER: usize = fit::MAX_ITER;
    #[pymodule_export]
    const MOST_COEFFICIENTS: usize = fit::MOST_COEFFICIENTS;
    #[pymodule_export]
    const MOST_FREE_TERMS: usize = select::MOST_FREE_TERMS;
    #[pymodule_export]
    const SATURATED: f64 = riskset_core::path::SATURATED;
    #[pymodule_export]
    const SCREEN_STATUSES: [&str; 7] = select::SCREEN_STATUSES;
    #[pymodule_export]
    const TIME_ROUNDING: f64 = metrics::TIME_ROUNDING;
    #[pymodule_export]
    const TOL: f64 = fit::TOL;
    #[pymodule_export]
    use crate::arrays::{
        checksum, decode, incomplete_rows, multiply, predictor_variances, quadratic_form,
    };
    #[pymodule_export]
    use crate::data::Data;
    #[pymodule_export]
    use crate::follow_up::FollowUp;
    #[pymodule_export]
    use crate::run::swap_settings;
}
