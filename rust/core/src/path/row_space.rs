//! The inverse Hessian when there are more free columns than rows: equation (19).
//!
//! With `D` the penalty's curvature and `W` the curvature in `eta`, the inverse of `D + X'WX`
//! needs only the n x n matrix `S = (I + W X D^-1 X')^-1 W`, which a column changes by a
//! rank-one update.

use super::coordinate::Coordinate;
use super::group::{GroupModel, Held};
use crate::data::Problem;
use crate::likelihood::Scan;
use crate::linalg::{Column, Mat, add_outer, axpy, combine, dot, solve_general};

pub(super) struct RowSpace<'a> {
    problem: Problem<'a>,
    coordinates: &'a [Coordinate],
    lambda: f64,
    core: Mat,
}

/// The lower triangle of `Z Z'`, from one column of `Z` at a time.
struct Kernel {
    sum: Mat,
    pending: Mat,
    n_pending: usize,
}

impl Kernel {
    fn new(n: usize) -> Self {
        // Enough columns at a time for a matrix product to run at full speed.
        Self { sum: Mat::zeros(n, n), pending: Mat::zeros(n, 128), n_pending: 0 }
    }

    /// For the caller to fill.
    fn next_column(&mut self) -> &mut [f64] {
        if self.n_pending == self.pending.cols() {
            add_outer(&mut self.sum, &self.pending, std::mem::take(&mut self.n_pending));
        }
        self.n_pending += 1;
        self.pending.col_mut(self.n_pending - 1)
    }

    fn finish(mut self) -> Mat {
        add_outer(&mut self.sum, &self.pending, self.n_pending);
        self.sum
    }
}

/// The lower triangle of `Z Z'`, where `Z` is the columns centred and scaled to equal ridges.
pub(super) fn ridge_kernel(problem: Problem, coordinates: &[Coordinate], columns: &[usize]) -> Mat {
    let mut kernel = Kernel::new(problem.n_rows());
    for &j in columns {
        let Coordinate { moments, l2, .. } = coordinates[j];
        standardise(problem, j, moments.mean, l2.sqrt(), kernel.next_column());
    }
    kernel.finish()
}

/// The blocks of `columns`, which hold groups whole: each one's place, and a group's model.
fn blocks<'b, 'a>(
    columns: &'b [usize],
    held: &'b Held<'a>,
) -> impl Iterator<Item = (usize, Option<&'b GroupModel<'a>>)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (k, model) = (next, held.get(columns.get(next)?));
        next += model.map_or(1, |model| model.group.columns.len());
        Some((k, model))
    })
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
        (columns, held): (&[usize], &Held),
        lambda: f64,
    ) -> Self {
        let (n, per_weight) = (problem.n_rows(), problem.weights.total.recip());
        let mut space = Self { problem, coordinates, lambda, core: Mat::zeros(n, n) };
        let mut kernel = Kernel::new(n);
        for (k, model) in blocks(columns, held) {
            match model.map(|model| space.scaled_group(model)) {
                Some(z) => z.columns().for_each(|z| kernel.next_column().copy_from_slice(z)),
                None => space.scale_single(columns[k], kernel.next_column()),
            }
        }
        let mut kernel = kernel.finish();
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

    fn scale_single(&self, j: usize, out: &mut [f64]) {
        standardise(self.problem, j, self.coordinates[j].moments.mean, self.ridge(j).sqrt(), out);
    }

    fn scaled_group(&self, model: &GroupModel) -> Mat {
        let mut z = Mat::zeros(self.problem.n_rows(), model.group.columns.len());
        for (&j, out) in model.group.columns.iter().zip(z.columns_mut()) {
            standardise(self.problem, j, self.coordinates[j].moments.mean, 1.0, out);
        }
        model.scale_columns(&mut z);
        z
    }

    /// Takes `columns` in, with `sign` one, or out, with minus one.
    pub fn update(&mut self, columns: &[usize], held: &Held, sign: f64) {
        let mut single = vec![0.0; self.problem.n_rows()];
        for (k, model) in blocks(columns, held) {
            if let Some(model) = model {
                self.scaled_group(model).columns().for_each(|z| self.update_by(z, sign));
            } else {
                self.scale_single(columns[k], &mut single);
                self.update_by(&single, sign);
            }
        }
    }

    fn update_by(&mut self, z: &[f64], sign: f64) {
        let pulled = self.core_times(z);
        // Taking a column out can cancel to nothing; the floor keeps the update finite.
        let factor = -sign / (1.0 + sign * dot(z, &pulled)).max(1e-8);
        for (column, value) in self.core.columns_mut().zip(&pulled) {
            axpy(factor * value, &pulled, column);
        }
    }

    /// Applies the inverse to `v`, which is laid out as `columns`.
    pub fn solve(&self, columns: &[usize], held: &Held, v: &mut [f64]) {
        let (x, mut eta) = (self.problem.x, vec![0.0; self.problem.n_rows()]);
        let inverse: Vec<f64> = columns.iter().map(|&j| self.ridge(j).recip()).collect();
        let divide = |v: &mut [f64]| {
            for (k, model) in blocks(columns, held) {
                if let Some(model) = model {
                    let own = &mut v[k..k + model.group.columns.len()];
                    own.copy_from_slice(&model.solve_alone(own));
                } else {
                    v[k] *= inverse[k];
                }
            }
        };
        divide(v);
        x.predict(columns, v, None, &mut eta);
        let mut pulls = x.dots(columns, &self.core_times(&eta));
        divide(&mut pulls);
        axpy(-1.0, &pulls, v);
    }
}
