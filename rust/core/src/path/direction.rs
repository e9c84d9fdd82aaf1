//! Where the next step aims: the minimum of a quadratic model, kept up from step to step.

use super::blocks::Blocks;
use super::curvature::Curvature;
use super::local_model::LocalModel;
use super::secants::Secants;
use super::working_set::{Members, WorkingSet};
use crate::Result;
use crate::data::Problem;
use crate::linalg::dot;
use crate::runtime::Monitor;

pub(super) struct Direction<'a> {
    blocks: &'a Blocks,
    monitor: &'a Monitor,
    pub curvature: Curvature<'a>,
    secants: Secants,
    pub working: WorkingSet,
    /// By column: whether the secants and the curvature may still involve it.
    is_moving: Vec<bool>,
}

impl<'a> Direction<'a> {
    pub fn new(problem: Problem<'a>, blocks: &'a Blocks, monitor: &'a Monitor) -> Self {
        let (p, curvature) = (blocks.coordinates.len(), Curvature::new(problem, blocks, monitor));
        let (secants, working) = (Secants::default(), WorkingSet::new(p));
        Self { blocks, monitor, curvature, secants, working, is_moving: vec![false; p] }
    }

    pub fn set_working(&mut self, members: Members, lambda: f64) {
        let (old, old_positions) = self.working.replace(members, self.blocks);
        for (k, &j) in old.iter().enumerate() {
            if !self.working.contains(j) && self.is_moving[j] {
                self.freeze(k, j, lambda);
            }
        }
        self.secants.rearrange(&old_positions);
    }

    /// Learns from a step that was taken, and the change in the loss's gradient over it.
    pub fn record(&mut self, step: Vec<f64>, mut change: Vec<f64>, lambda: f64) {
        for (k, &j) in self.working.columns.iter().enumerate() {
            self.is_moving[j] |= step[k] != 0.0;
            change[k] += lambda * self.blocks.coordinates[j].l2 * step[k];
        }
        self.secants.push(step, change);
    }

    /// Forgets what it has learnt, which led nowhere.
    pub fn start_afresh(&mut self) {
        self.secants.clear();
        self.curvature.expire();
    }

    /// The point to search towards. `eta` is the current linear predictor.
    pub fn target(
        &mut self,
        model: &LocalModel<'a>,
        eta: &[f64],
        is_slow: bool,
    ) -> Result<Vec<f64>> {
        let mut free = Vec::with_capacity(model.free.len());
        for (k, &is_free) in model.free.iter().enumerate() {
            let j = self.working.columns[k];
            if is_free {
                free.push(j);
                self.is_moving[j] = true;
            } else if self.is_moving[j] {
                self.freeze(k, j, model.lambda);
            }
        }
        if is_slow {
            self.curvature.note_waste(&free);
        }
        if self.curvature.cover(&free, eta, (model, &self.working.position)) {
            self.secants.clear();
        }
        if self.blocks.is_curved() {
            self.secants.set_penalty(|step, change| model.add_product(step, change));
        }
        if self.curvature.is_diagonal {
            Ok(self.diagonal_target(model))
        } else {
            self.newton_target(model)
        }
    }

    /// Each block's proximal point, which lies downhill even where a group's model misleads.
    pub fn proximal_target(&mut self, model: &LocalModel) -> Vec<f64> {
        self.secants.clear();
        self.diagonal_target(model)
    }

    /// Takes column `j`, at position `k` of the secants, out of the Newton steps.
    fn freeze(&mut self, k: usize, j: usize, lambda: f64) {
        // A diagonal has only the secants to correct it, so it puts up with worse ones.
        let share = if self.curvature.is_diagonal { 0.1 } else { 1e-3 };
        self.secants.freeze(k, self.curvature.diagonal(j, lambda), share);
        self.curvature.remove(j);
        self.is_moving[j] = false;
    }

    /// Minimises the quadratic model by active sets: solve with the signs fixed, stop at the first
    /// block to reach zero or a limit, hold it there, and solve again.
    fn newton_target(&mut self, model: &LocalModel) -> Result<Vec<f64>> {
        let (mut target, mut slope) = (model.origin(), model.slope.clone());
        loop {
            self.monitor.check()?;
            let base = |v: &mut [f64]| self.curvature.solve(v, &self.working.position);
            let descent = self.secants.solve(slope.clone(), base);
            let bound = |k: usize| if descent[k] > 0.0 { model.span[k].0 } else { model.span[k].1 };
            let share_to_bound = |k: usize| {
                if descent[k] == 0.0 { f64::INFINITY } else { (target[k] - bound(k)) / descent[k] }
            };
            let mut shares: Vec<f64> = (0..target.len()).map(share_to_bound).collect();
            for (place, group) in &model.groups {
                let share = group.share_to_zero(&target[place.clone()], &descent[place.clone()]);
                shares[place.clone()].fill(share);
            }
            let share = shares.iter().copied().fold(1.0, f64::min).max(0.0);
            let n_singles = self.working.singles().len();
            for k in 0..target.len() {
                target[k] -= share * descent[k];
                slope[k] *= 1.0 - share;
                if shares[k] <= share {
                    (target[k], slope[k]) = (if k < n_singles { bound(k) } else { 0.0 }, 0.0);
                    self.freeze(k, self.working.columns[k], model.lambda);
                }
            }
            if share == 1.0 {
                return Ok(target);
            }
        }
    }

    /// A quasi-Newton step for the line search to project. A block that its own slope alone would
    /// take to zero or a limit goes straight there.
    fn diagonal_target(&mut self, model: &LocalModel) -> Vec<f64> {
        let mut inverse = vec![0.0; model.coef.len()];
        for (k, &j) in self.working.singles().iter().enumerate().filter(|&(k, _)| model.free[k]) {
            inverse[k] = self.curvature.diagonal(j, model.lambda).recip();
        }
        let apply = |inverse: &[f64], scale: f64, v: &mut [f64]| {
            let solved = model.groups.iter().map(|(place, group)| group.solve(&v[place.clone()]));
            let solved: Vec<_> = solved.collect();
            v.iter_mut().zip(inverse).for_each(|(v, inverse)| *v *= scale * inverse);
            for ((place, _), solved) in model.groups.iter().zip(solved) {
                v[place.clone()].iter_mut().zip(solved).for_each(|(v, value)| *v = scale * value);
            }
        };
        // The latest secant sets the scale, within a cap for a direction that is flat.
        let scale = self.secants.latest().map_or(1.0, |(step, change)| {
            let mut solved = change.to_vec();
            apply(&inverse, 1.0, &mut solved);
            (dot(step, change) / dot(change, &solved)).min(1e6)
        });
        let (mut target, mut slope) = (model.origin(), model.slope.clone());
        for k in 0..target.len() {
            let alone = target[k] - scale * inverse[k] * slope[k];
            let stopped = alone.clamp(model.span[k].0, model.span[k].1);
            if stopped != alone {
                (target[k], slope[k], inverse[k]) = (stopped, 0.0, 0.0);
                self.freeze(k, self.working.columns[k], model.lambda);
            }
        }
        let mut descent = self.secants.solve(slope, |v| apply(&inverse, scale, v));
        for (place, group) in &model.groups {
            if group.share_to_zero(&target[place.clone()], &descent[place.clone()]) <= 1.0 {
                descent[place.clone()].copy_from_slice(&target[place.clone()]);
            }
        }
        target.iter_mut().zip(descent).for_each(|(target, descent)| *target -= descent);
        target
    }
}
