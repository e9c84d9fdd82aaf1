//! Limited-memory BFGS: recent steps correct a curvature that is stale or only diagonal.

use std::collections::VecDeque;

use crate::linalg::{axpy, dot};

/// Each costs four passes over the working set in every solve, and older ones describe it badly.
const CAPACITY: usize = 8;

/// A step and the change in gradient over it, by position in the working set.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
    /// `change` without a penalty whose curvature varies. Empty if there is none.
    lasting: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Secants {
    recent: VecDeque<Secant>,
}

impl Secants {
    pub fn clear(&mut self) {
        self.recent.clear();
    }

    pub fn push(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let product = dot(&step, &change);
        if product > 0.0 {
            if self.recent.len() == CAPACITY {
                self.recent.pop_front();
            }
            self.recent.push_back(Secant { step, change, product, lasting: Vec::new() });
        }
    }

    /// Follows a new working set, given each member's position in the old one.
    pub fn rearrange(&mut self, old_positions: &[Option<usize>]) {
        let pick =
            |values: &[f64]| old_positions.iter().map(|k| k.map_or(0.0, |k| values[k])).collect();
        for secant in &mut self.recent {
            (secant.step, secant.change) = (pick(&secant.step), pick(&secant.change));
            if !secant.lasting.is_empty() {
                secant.lasting = pick(&secant.lasting);
            }
        }
    }

    /// Counts in the penalty's present curvature, which `add_product` multiplies by a step.
    pub fn set_penalty(&mut self, add_product: impl Fn(&[f64], &mut [f64])) {
        self.recent.retain_mut(|secant| {
            if secant.lasting.is_empty() {
                secant.lasting.clone_from(&secant.change);
            }
            secant.change.clone_from(&secant.lasting);
            add_product(&secant.step, &mut secant.change);
            secant.product = dot(&secant.step, &secant.change);
            secant.product > 0.0
        });
    }

    /// Stops moving coordinate `k`. A secant that owes more than `share` of its curvature to that
    /// coordinate says too little about the others, and is dropped.
    pub fn freeze(&mut self, k: usize, curvature: f64, share: f64) {
        self.recent.retain_mut(|secant| {
            let moved = std::mem::take(&mut secant.step[k]);
            let keep = curvature * moved * moved <= share * secant.product;
            secant.product -= moved * secant.change[k];
            keep && secant.product > 0.0
        });
    }

    /// The latest secant, as (step, change).
    pub fn latest(&self) -> Option<(&[f64], &[f64])> {
        self.recent.back().map(|secant| (&secant.step[..], &secant.change[..]))
    }

    /// Applies the inverse Hessian to `v`. `base` applies the uncorrected inverse, and must zero
    /// the frozen coordinates.
    pub fn solve(&self, mut v: Vec<f64>, base: impl FnOnce(&mut [f64])) -> Vec<f64> {
        let mut shares = Vec::with_capacity(self.recent.len());
        for secant in self.recent.iter().rev() {
            let share = dot(&secant.step, &v) / secant.product;
            axpy(-share, &secant.change, &mut v);
            shares.push(share);
        }
        base(&mut v);
        for (secant, share) in self.recent.iter().zip(shares.into_iter().rev()) {
            axpy(share - dot(&secant.change, &v) / secant.product, &secant.step, &mut v);
        }
        v
    }
}
