//! Vector kernels and factorisations: the only user of faer and pulp.

mod cholesky;
mod exp_ln;
mod int16;
mod kernels;
mod ldl;
mod mat;
mod products;
mod quadratic;
mod root;

pub use cholesky::Cholesky;
pub use exp_ln::{exp, ln};
pub use int16::{int16_combine, int16_dots};
pub use kernels::{Column, axpy, combine, dot, largest_magnitude, prefetch_after, sum, vectorized};
pub use ldl::Ldl;
pub use mat::{Mat, zeros};
pub use products::{
    add_gram, add_outer, add_rows, cross, gram, multiply, solve_general, symmetric_eigen,
};
pub use quadratic::quadratic_form;
pub use root::Root;
