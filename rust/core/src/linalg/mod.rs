//! Vector kernels and factorisations: the only user of faer and pulp.

mod cholesky;
mod coarse;
mod elementary;
mod kernels;
mod ldl;
mod mat;
mod products;
mod quadratic;

pub use cholesky::Cholesky;
pub use coarse::{coarse_combine, coarse_dots};
pub use elementary::{exp, ln};
pub use kernels::{
    Column, add_rows, axpy, combine, dot, largest_magnitude, prefetch_after, sum, vectorized,
};
pub use ldl::Ldl;
pub use mat::{Mat, zeros};
pub use products::{add_gram, add_outer, cross, multiply, solve_general, symmetric_eigen};
pub use quadratic::quadratic_form;
