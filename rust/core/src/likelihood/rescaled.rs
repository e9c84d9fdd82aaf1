//! Risk-set sums for when running totals would underflow or cancel.
//!
//! Each row is charged to the nodes that cover its range of groups, and each node passes its sum
//! on to its children. Nothing is subtracted, and every node is scaled by the largest linear
//! predictor that reaches it. The nodes form a chain while no row leaves the risk set, and a
//! segment tree otherwise.

use crate::data::{RiskSets, Weights};
use crate::linalg::{Column, exp};

pub(super) struct Rescaled<'a> {
    index: &'a RiskSets,
    weights: &'a Weights,
    eta: Vec<f64>,
    /// Group `g` is node `first_leaf + g`.
    first_leaf: usize,
    shifts: Vec<f64>,
    /// By node: its parent's scale relative to its own; zero without a parent.
    inherited: Vec<f64>,
}

impl<'a> Rescaled<'a> {
    pub fn new(index: &'a RiskSets, weights: &'a Weights, eta: &[f64]) -> Self {
        let first_leaf = if index.exits.is_some() { index.n_groups() } else { 0 };
        let mut shifts = vec![f64::MIN; first_leaf + index.n_groups()];
        let mut inherited = vec![1.0; shifts.len()];
        let (eta, unset) = (eta.to_vec(), Vec::new());
        let nodes =
            Self { index, weights, eta, first_leaf, shifts: unset.clone(), inherited: unset };
        nodes.for_each_charge(|row, node| shifts[node] = shifts[node].max(nodes.eta[row]));
        for stratum in index.strata.iter().filter(|stratum| !stratum.groups.is_empty()) {
            inherited[if first_leaf == 0 { stratum.groups.start } else { 0 }] = 0.0;
        }
        for node in 1..shifts.len() {
            if inherited[node] != 0.0 {
                let above = shifts[nodes.parent(node)];
                shifts[node] = shifts[node].max(above);
                inherited[node] = exp(above - shifts[node]);
            }
        }
        Self { shifts, inherited, ..nodes }
    }

    fn parent(&self, node: usize) -> usize {
        if self.first_leaf == 0 { node - 1 } else { node / 2 }
    }

    fn for_each_charge(&self, mut visit: impl FnMut(usize, usize)) {
        for stratum in &self.index.strata {
            for row in stratum.rows.clone().filter(|&row| self.weights.row[row] > 0.0) {
                let groups = self.index.at_risk(row, stratum);
                let (mut low, mut high) =
                    (groups.start + self.first_leaf, groups.end + self.first_leaf);
                while low < high {
                    if self.first_leaf == 0 {
                        visit(row, low);
                        break;
                    }
                    if low % 2 == 1 {
                        visit(row, low);
                    }
                    if high % 2 == 1 {
                        visit(row, high - 1);
                    }
                    (low, high) = (low.div_ceil(2), high / 2);
                }
            }
        }
    }

    fn risk(&self, row: usize, node: usize) -> f64 {
        self.weights.row[row] * exp((self.eta[row] - self.shifts[node]).min(0.0))
    }

    pub fn shift(&self, group: usize) -> f64 {
        self.shifts[self.first_leaf + group]
    }

    /// By group: the sums of risk times `value` over the survivors and over the whole risk set.
    pub fn sums(&self, value: Option<Column>, out: &mut [[f64; 2]]) {
        let value = |row: usize| value.map_or(1.0, |x| x.values[row] - x.centre);
        let mut totals = vec![0.0; self.shifts.len()];
        self.for_each_charge(|row, node| totals[node] += self.risk(row, node) * value(row));
        for node in 1..totals.len() {
            totals[node] += self.inherited[node] * totals[self.parent(node)];
        }
        for (group, out) in out.iter_mut().enumerate() {
            let leaf = self.first_leaf + group;
            let events: f64 = self.index.events(group).map(|i| self.risk(i, leaf) * value(i)).sum();
            *out = [totals[leaf] - events, totals[leaf]];
        }
    }

    /// The transpose of [`Self::sums`]; see `Scan::spread`.
    pub fn spread(&self, amounts: &[[f64; 2]], out: &mut [f64]) {
        let mut totals = vec![0.0; self.shifts.len()];
        out.fill(0.0);
        for (group, &[everyone, discount]) in amounts[..self.index.n_groups()].iter().enumerate() {
            let leaf = self.first_leaf + group;
            totals[leaf] = everyone;
            self.index.events(group).for_each(|row| out[row] = -discount * self.risk(row, leaf));
        }
        for node in (1..totals.len()).rev() {
            totals[self.parent(node)] += self.inherited[node] * totals[node];
        }
        self.for_each_charge(|row, node| out[row] += self.risk(row, node) * totals[node]);
    }
}
