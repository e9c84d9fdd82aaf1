//! Limited-memory BFGS: recent steps correct a curvature that is stale or only diagonal.

use std::collections::VecDeque;

use crate::linalg::{axpy, dot};

const CAPACITY: usize = 8;

/// A step and the change in gradient over it, by position in the working set.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
}

#[derive(Default)]
pub(super) struct Memory {
    secants: VecDeque<Secant>,
}

impl Memory {
    pub fn clear(&mut self) {
        self.secants.clear();
    }

    pub fn push(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let product = dot(&step, &change);
        if product > 0.0 {
            if self.secants.len() == CAPACITY {
                self.secants.pop_front();
            }
            self.secants.push_back(Secant { step, change, product });
        }
    }

    /// Follows a new working set, given each member's position in the old one.
    pub fn rearrange(&mut self, old_positions: &[Option<usize>]) {
        let pick =
            |values: &[f64]| old_positions.iter().map(|k| k.map_or(0.0, |k| values[k])).collect();
        for secant in &mut self.secants {
            (secant.step, secant.change) = (pick(&secant.step), pick(&secant.change));
        }
    }

    /// Stops moving coordinate `k`. A secant that owes more than `share` of its curvature to that
    /// coordinate says too little about the others, and is dropped.
    pub fn freeze(&mut self, k: usize, curvature: f64, share: f64) {
        self.secants.retain_mut(|secant| {
            let moved = std::mem::take(&mut secant.step[k]);
            let keep = curvature * moved * moved <= share * secant.product;
            secant.product -= moved * secant.change[k];
            keep && secant.product > 0.0
        });
    }

    /// The latest secant, as (step, change).
    pub fn latest(&self) -> Option<(&[f64], &[f64])> {
        self.secants.back().map(|secant| (&secant.step[..], &secant.change[..]))
    }

    /// Applies the inverse Hessian to `v`. `base` applies the uncorrected inverse, and must zero
    /// the frozen coordinates.
    pub fn solve(&self, mut v: Vec<f64>, base: impl FnOnce(&mut [f64])) -> Vec<f64> {
        let mut shares = Vec::with_capacity(self.secants.len());
        for secant in self.secants.iter().rev() {
            let share = dot(&secant.step, &v) / secant.product;
            axpy(-share, &secant.change, &mut v);
            shares.push(share);
        }
        base(&mut v);
        for (secant, share) in self.secants.iter().zip(shares.into_iter().rev()) {
            axpy(share - dot(&secant.change, &v) / secant.product, &secant.step, &mut v);
        }
        v
    }
}
