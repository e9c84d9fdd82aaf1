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
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use crate::arrays::{decode, incomplete_rows, multiply, predictor_variances, quadratic_form};
    #[pymodule_export]
    use crate::data::Data;
    #[pymodule_export]
    use crate::follow_up::FollowUp;
    #[pymodule_export]
    use crate::run::swap_settings;
}
