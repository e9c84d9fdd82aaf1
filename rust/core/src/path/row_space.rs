//! The inverse Hessian of an elastic net with more free columns than rows: equation (19).
//!
//! With `D` the ridge term and `W` the curvature in `eta`, the inverse of `D + X'WX` needs only
//! the n x n matrix `S = (I + W X D^-1 X')^-1 W`, which a column changes by a rank-one update.

use super::coordinate::Coordinate;
use crate::data::Problem;
use crate::likelihood::Scan;
use crate::linalg::{Column, Mat, add_outer, axpy, combine, dot, solve_general};

pub(super) struct RowSpace<'a> {
    problem: Problem<'a>,
    coordinates: &'a [Coordinate],
    lambda: f64,
    core: Mat,
}

/// The lower triangle of `Z Z'`, where column `j` of `Z` is centred and divided by `scale(j)`.
pub(super) fn kernel(
    problem: Problem,
    coordinates: &[Coordinate],
    columns: &[usize],
    scale: impl Fn(usize) -> f64,
) -> Mat {
    let n = problem.n_rows();
    // Enough columns at a time for a matrix product to run at full speed.
    let (mut sum, mut block) = (Mat::zeros(n, n), Mat::zeros(n, 128));
    for columns in columns.chunks(block.cols()) {
        for (&j, out) in columns.iter().zip(block.columns_mut()) {
            standardise(problem, j, coordinates[j].moments.mean, scale(j), out);
        }
        add_outer(&mut sum, &block, columns.len());
    }
    sum
}

fn standardise(problem: Problem, j: usize, mean: f64, scale: f64, out: &mut [f64]) {
    let mut scratch = Vec::new();
    let (column, factor) = (problem.x.column(j, 0..out.len(), &mut scratch), scale.recip());
    out.iter_mut()
        .zip(column.values)
        .for_each(|(out, x)| *out = (x - column.centre - mean) * factor);
}

impl<'a> RowSpace<'a> {
    pub fn new(
        problem: Problem<'a>,
        coordinates: &'a [Coordinate],
        scan: &Scan,
        columns: &[usize],
        lambda: f64,
    ) -> Self {
        let (n, per_weight) = (problem.n_rows(), problem.weights.total.recip());
        let mut space = Self { problem, coordinates, lambda, core: Mat::zeros(n, n) };
        let mut kernel = kernel(problem, coordinates, columns, |j| space.ridge(j).sqrt());
        kernel.mirror_lower();
        let (mut system, mut unit) = (Mat::zeros(n, n), vec![0.0; n]);
        for i in 0..n {
            kernel.col_mut(i).iter_mut().for_each(|value| *value *= per_weight);
            scan.curvature_times(kernel.col(i).into(), system.col_mut(i));
            system[(i, i)] += 1.0;
            unit[i] = per_weight;
            scan.curvature_times(unit[..].into(), space.core.col_mut(i));
            unit[i] = 0.0;
        }
        drop(kernel);
        solve_general(&system, &mut space.core);
        space
    }

    /// `D` must have an inverse, so every column gets some ridge; the secants make up the difference.
    fn ridge(&self, j: usize) -> f64 {
        let coordinate = &self.coordinates[j];
        let least = if coordinate.l2 > 0.0 { 1e-7 } else { 1e-3 };
        (self.lambda * coordinate.l2).max(least * coordinate.moments.variance)
    }

    fn core_times(&self, v: &[f64]) -> Vec<f64> {
        let (columns, mut out): (Vec<Column>, _) =
            (self.core.columns().map(Column::from).collect(), vec![0.0; v.len()]);
        combine(&columns, v, &mut out);
        out
    }

    /// Takes column `j` in, with `sign` one, or out, with minus one.
    pub fn update(&mut self, j: usize, sign: f64) {
        let (mut z, mean) = (vec![0.0; self.problem.n_rows()], self.coordinates[j].moments.mean);
        standardise(self.problem, j, mean, self.ridge(j).sqrt(), &mut z);
        let pulled = self.core_times(&z);
        // Taking a column out can cancel to nothing; the floor keeps the update finite.
        let factor = -sign / (1.0 + sign * dot(&z, &pulled)).max(1e-8);
        for (column, value) in self.core.columns_mut().zip(&pulled) {
            axpy(factor * value, &pulled, column);
        }
    }

    /// Applies the inverse to `v`, which is laid out as `columns`.
    pub fn solve(&self, columns: &[usize], v: &mut [f64]) {
        let (x, n) = (self.problem.x, self.problem.n_rows());
        let inverse: Vec<f64> = columns.iter().map(|&j| self.ridge(j).recip()).collect();
        v.iter_mut().zip(&inverse).for_each(|(v, inverse)| *v *= inverse);
        let mut eta = vec![0.0; n];
        x.predict(columns, v, None, &mut eta);
        for ((v, pull), inverse) in
            v.iter_mut().zip(x.dots(columns, &self.core_times(&eta))).zip(inverse)
        {
            *v -= inverse * pull;
        }
    }
}
