//! The objective near the current point, block by block over the working set.

use std::ops::Range;

use super::blocks::Blocks;
use super::group::GroupModel;
use super::working_set::WorkingSet;
use crate::linalg::Mat;

/// Vectors are laid out as the working set.
pub(super) struct LocalModel<'a> {
    pub lambda: f64,
    pub coef: Vec<f64>,
    pub slope: Vec<f64>,
    /// The interval on which a coefficient's own penalty is smooth.
    pub span: Vec<(f64, f64)>,
    /// Whether it takes part in the Newton step.
    pub free: Vec<bool>,
    /// The largest violation.
    pub worst: f64,
    /// For each single column, what the taper takes from its curvature. Empty for the lasso.
    concavity: Vec<f64>,
    /// The groups that are free, and the places of those that go to zero or stay there.
    pub groups: Vec<(Range<usize>, GroupModel<'a>)>,
    zeroed: Vec<Range<usize>>,
}

impl<'a> LocalModel<'a> {
    /// `gradient` is the loss's, for all columns.
    pub fn new(
        blocks: &'a Blocks,
        working: &WorkingSet,
        coef: Vec<f64>,
        gradient: &[f64],
        lambda: f64,
    ) -> Self {
        let (len, mut worst) = (coef.len(), 0.0f64);
        let (mut slope, mut free) = (vec![0.0; len], vec![false; len]);
        let mut span = vec![(f64::NEG_INFINITY, f64::INFINITY); len];
        for (k, (&j, &b)) in working.singles().iter().zip(&coef).enumerate() {
            let coordinate = &blocks.coordinates[j];
            slope[k] = coordinate.slope(b, gradient[j], lambda);
            span[k] = coordinate.smooth_span(b, slope[k], lambda);
            free[k] = (slope[k] != 0.0) | ((span[k].0 < b) & (b < span[k].1));
            worst = worst.max(slope[k].abs() / coordinate.scale);
        }
        let concavity = |(&j, b): (&usize, &f64)| {
            let coordinate = &blocks.coordinates[j];
            coordinate.taper.concavity(lambda * coordinate.l1, b.abs())
        };
        let tapered = if blocks.is_concave { working.singles() } else { &[] };
        let concavity = tapered.iter().zip(&coef).map(concavity).collect();
        let model = |(g, place): &(usize, Range<usize>)| {
            let (violation, model) =
                blocks.groups[*g].model(&coef[place.clone()], gradient, lambda);
            (place.clone(), coef[place.clone()].iter().any(|&b| b != 0.0), violation, model)
        };
        let models: Vec<_> = working.groups.iter().map(model).collect();
        // Most groups that want to enter no longer do once those inside have moved, so they wait.
        let inside = models.iter().filter(|found| found.1).map(|found| found.2).fold(0.0, f64::max);
        let (mut groups, mut zeroed) = (Vec::new(), Vec::new());
        for (place, is_inside, violation, model) in models {
            worst = worst.max(violation);
            if let Some(model) = model.filter(|_| is_inside || violation >= inside) {
                slope[place.clone()].copy_from_slice(&model.slope);
                free[place.clone()].fill(true);
                groups.push((place, model));
            } else {
                zeroed.push(place);
            }
        }
        Self { lambda, coef, slope, span, free, worst, concavity, groups, zeroed }
    }

    /// The point that a Newton step over the free coefficients starts from.
    pub fn origin(&self) -> Vec<f64> {
        let mut origin = self.coef.clone();
        self.zeroed.iter().for_each(|place| origin[place.clone()].fill(0.0));
        origin
    }

    /// Adds `weight` times the penalty's curvature, but for the ridge on single columns, to the
    /// lower triangle of `out`. Its columns are at `places`, which hold groups whole and in order.
    pub fn add_curvature(
        &self,
        places: impl Iterator<Item = usize>,
        weight: f64,
        with_concavity: bool,
        out: &mut Mat,
    ) {
        for (at, k) in places.enumerate() {
            if let Ok(g) = self.groups.binary_search_by_key(&k, |(place, _)| place.start) {
                self.groups[g].1.add_curvature(weight, with_concavity, out, at);
            } else if with_concavity && let Some(concavity) = self.concavity.get(k) {
                out[(at, at)] -= weight * concavity;
            }
        }
    }

    /// Adds that curvature times `step` to `out`.
    pub fn add_product(&self, step: &[f64], out: &mut [f64]) {
        for ((out, step), concavity) in out.iter_mut().zip(step).zip(&self.concavity) {
            *out -= concavity * step;
        }
        for (place, model) in &self.groups {
            model.add_product(&step[place.clone()], &mut out[place.clone()]);
        }
    }
}
