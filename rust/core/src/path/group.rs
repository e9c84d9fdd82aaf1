//! Columns that enter together: the penalty of equation (23), and its local model.
//!
//! With `L L'` the columns' covariance, the penalty sees only the length of `L' b`. Vectors called
//! `theta` and `pull` are coefficients and gradients in those orthonormal coordinates.

use std::collections::BTreeMap;

use super::taper::Taper;
use crate::linalg::{Column, Mat, Root, axpy, combine};

/// The row space needs an invertible penalty. This share of the loss's curvature hardly shows.
const LEAST_CURVATURE: f64 = 1e-6;

/// `lambda * (l1 t + l2 t^2 / 2)` but for its taper, where `t` is the group's size.
/// Vectors are laid out as `columns`.
pub(super) struct Group {
    /// They are linearly independent, if the penalty is standardised.
    pub columns: Vec<usize>,
    pub root: Root,
    pub l1: f64,
    pub l2: f64,
    pub taper: Taper,
    /// The penalty factor times the root of the rank.
    pub factor: f64,
    /// The loss's curvature in orthonormal coordinates, roughly.
    pub stiffness: f64,
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    // Most groups are shorter than one vector register.
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn length(v: &[f64]) -> f64 {
    inner(v, v).sqrt()
}

impl Group {
    fn size(&self, coef: &[f64]) -> f64 {
        length(&self.root.transpose_times(coef))
    }

    /// Its size, from the coefficients of all columns.
    pub fn size_in(&self, coef: &[f64]) -> f64 {
        self.size(&Vec::from_iter(self.columns.iter().map(|&j| coef[j])))
    }

    pub fn cost(&self, coef: &[f64], lambda: f64) -> f64 {
        let size = self.size(coef);
        self.taper.cost(lambda * self.l1, size) + 0.5 * lambda * self.l2 * size * size
    }

    /// The length of the loss's gradient, which is given for all columns.
    pub fn pull(&self, gradient: &[f64]) -> f64 {
        length(&self.root.solve(self.columns.iter().map(|&j| gradient[j]).collect()))
    }

    /// The violation of equation (24), and the group's part in the next step, if it is not to be zero.
    ///
    /// A length has no curvature at zero and a wild one near it. So the model is taken at the
    /// proximal point, where the group would go if the loss had the curvature `stiffness` alone.
    pub fn model(
        &self,
        coef: &[f64],
        gradient: &[f64],
        lambda: f64,
    ) -> (f64, Option<GroupModel<'_>>) {
        let theta = self.root.transpose_times(coef);
        let mut pull = self.root.solve(self.columns.iter().map(|&j| gradient[j]).collect());
        let (size, ridge) = (length(&theta), lambda * self.l2);
        let kink = self.taper.slope(lambda * self.l1, size);
        let concavity = self.taper.concavity(lambda * self.l1, size);
        let violation = if size == 0.0 {
            (length(&pull) - kink).max(0.0)
        } else {
            let slopes = pull.iter().zip(&theta).map(|(g, b)| g + (ridge + kink / size) * b);
            slopes.map(|slope| slope * slope).sum::<f64>().sqrt()
        };
        let mut axis: Vec<f64> =
            theta.iter().zip(&pull).map(|(b, g)| self.stiffness * b - g).collect();
        let reach = length(&axis);
        if reach <= kink {
            return (violation, None);
        }
        axis.iter_mut().for_each(|value| *value /= reach);
        let turning = kink * (self.stiffness + ridge) / (reach - kink);
        let radial = inner(&axis, &theta);
        for ((slope, b), u) in pull.iter_mut().zip(&theta).zip(&axis) {
            *slope += ridge * b + kink * u + turning * (b - radial * u);
        }
        let (slope, normal) = (self.root.times(&pull), self.root.times(&axis));
        let (along, across, has_kink) = (ridge, ridge + turning, kink > 0.0);
        (
            violation,
            Some(GroupModel {
                group: self,
                slope,
                axis,
                normal,
                along,
                across,
                concavity,
                has_kink,
            }),
        )
    }
}

/// A quadratic in place of one group's penalty, with one curvature along an axis and one across it.
#[derive(Clone)]
pub(super) struct GroupModel<'a> {
    pub group: &'a Group,
    /// Of the loss and the model together.
    pub slope: Vec<f64>,
    /// Of length one, in orthonormal coordinates.
    axis: Vec<f64>,
    /// Its product with coefficients is their part along the axis.
    normal: Vec<f64>,
    along: f64,
    across: f64,
    /// What the taper takes from `along`.
    concavity: f64,
    has_kink: bool,
}

/// Groups' models as they were when a factor took them in, by their first column.
pub(super) type Held<'a> = BTreeMap<usize, GroupModel<'a>>;

impl GroupModel<'_> {
    /// The share of `-descent` that takes `coef` to zero along the axis, where the model ends.
    pub fn share_to_zero(&self, coef: &[f64], descent: &[f64]) -> f64 {
        let speed = inner(&self.normal, descent);
        if self.has_kink && speed > 0.0 { inner(&self.normal, coef) / speed } else { f64::INFINITY }
    }

    /// Adds `weight` times the curvature to the lower triangle of `out`, from row and column `at`.
    pub fn add_curvature(&self, weight: f64, with_concavity: bool, out: &mut Mat, at: usize) {
        let along = self.along - if with_concavity { self.concavity } else { 0.0 };
        for (a, first) in self.normal.iter().enumerate() {
            for (b, second) in self.normal[..=a].iter().enumerate() {
                let radial = (along - self.across) * first * second;
                out[(at + a, at + b)] +=
                    weight * (self.across * self.group.root.square(a, b) + radial);
            }
        }
    }

    /// Adds the curvature times `step` to `out`.
    pub fn add_product(&self, step: &[f64], out: &mut [f64]) {
        let theta = self.group.root.transpose_times(step);
        let theta = self.stretch(theta, self.along - self.concavity, self.across);
        out.iter_mut().zip(self.group.root.times(&theta)).for_each(|(out, value)| *out += value);
    }

    /// Whether a factor that holds the curvature of `old` would now mislead.
    pub fn has_left(&self, old: &Self) -> bool {
        // Beside many other columns, about a tenth of the loss's curvature is a group's own.
        let own = 0.1 * self.group.stiffness;
        let ratio = (own + self.across) / (own + old.across);
        let turned = 1.0 - inner(&self.axis, &old.axis).powi(2);
        // Past a factor of two, a Newton step no longer shrinks the error.
        !(0.5..2.0).contains(&ratio) || turned * old.across > own
    }

    /// Applies the inverse of the convex part, with `stiffness` for the loss's curvature.
    pub fn solve(&self, v: &[f64]) -> Vec<f64> {
        self.solve_beside(self.group.stiffness, v)
    }

    /// The same with next to nothing for the loss's.
    pub fn solve_alone(&self, v: &[f64]) -> Vec<f64> {
        self.solve_beside(LEAST_CURVATURE * self.group.stiffness, v)
    }

    /// Multiplies the group's columns `x` by a root of the inverse that [`Self::solve_alone`] applies.
    pub fn scale_columns(&self, x: &mut Mat) {
        let least = LEAST_CURVATURE * self.group.stiffness;
        let [along, across] = [self.along, self.across].map(|own| (least + own).sqrt().recip());
        self.group.root.orthonormalise(x);
        let mut radial = vec![0.0; x.rows()];
        combine(&Vec::from_iter(x.columns().map(Column::from)), &self.axis, &mut radial);
        for (column, u) in x.columns_mut().zip(&self.axis) {
            column.iter_mut().for_each(|value| *value *= across);
            axpy((along - across) * u, &radial, column);
        }
    }

    fn solve_beside(&self, stiffness: f64, v: &[f64]) -> Vec<f64> {
        let root = &self.group.root;
        let (along, across) = ((stiffness + self.along).recip(), (stiffness + self.across).recip());
        root.transpose_solve(self.stretch(root.solve(v.to_vec()), along, across))
    }

    fn stretch(&self, mut theta: Vec<f64>, along: f64, across: f64) -> Vec<f64> {
        let radial = inner(&self.axis, &theta);
        for (value, u) in theta.iter_mut().zip(&self.axis) {
            *value = across * (*value - radial * u) + along * radial * u;
        }
        theta
    }
}
