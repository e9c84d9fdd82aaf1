//! Arrays in, results out, errors mapped. The statistics live in `riskset-core`.

mod convert;
mod data;
mod follow_up;
mod run;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use crate::data::{Data, incomplete_rows, multiply};
    #[pymodule_export]
    use crate::follow_up::FollowUp;
    #[pymodule_export]
    use crate::run::swap_settings;
}
