//! Running totals by rank: a prefix-sum tree with one cache line to a node.
//!
//! A million ranks take seven levels where a Fenwick tree takes twenty, and nothing branches.

use crate::linalg::zeros;

/// Doubles in a cache line.
const WIDTH: usize = 8;

/// `AFTER[k][i]` is one where `i > k`.
const AFTER: [[f64; WIDTH]; WIDTH] = {
    let mut masks = [[0.0; WIDTH]; WIDTH];
    let mut entry = 0;
    while entry < WIDTH * WIDTH {
        if entry % WIDTH > entry / WIDTH {
            masks[entry / WIDTH][entry % WIDTH] = 1.0;
        }
        entry += 1;
    }
    masks
};

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node([f64; WIDTH]);

#[derive(Default)]
pub(super) struct RankTotals {
    /// Each entry totals the children before it.
    nodes: Vec<Node>,
    level_starts: Vec<usize>,
    at_rank: Vec<f64>,
    total: f64,
}

impl RankTotals {
    /// Empties the totals and sizes them for ranks below `n_ranks`.
    pub fn reset(&mut self, n_ranks: usize) {
        self.level_starts.clear();
        let (mut entries, mut size) = (n_ranks, 0);
        while entries > 1 {
            self.level_starts.push(size);
            entries = entries.div_ceil(WIDTH);
            size += entries;
        }
        (self.nodes, self.at_rank, self.total) = (zeros(size), zeros(n_ranks), 0.0);
    }

    #[inline(always)]
    pub fn add(&mut self, rank: u32, weight: f64) {
        let mut entry = rank as usize;
        self.at_rank[entry] += weight;
        self.total += weight;
        for start in &self.level_starts {
            let (node, mask) = (&mut self.nodes[start + entry / WIDTH].0, &AFTER[entry % WIDTH]);
            *node = std::array::from_fn(|i| node[i] + weight * mask[i]);
            entry /= WIDTH;
        }
    }

    #[inline(always)]
    pub fn at(&self, rank: u32) -> f64 {
        self.at_rank[rank as usize]
    }

    /// The weight below, at and above `rank`.
    #[inline(always)]
    pub fn split(&self, rank: u32) -> [f64; 3] {
        let (mut entry, mut below) = (rank as usize, 0.0);
        let at = self.at_rank[entry];
        for start in &self.level_starts {
            below += self.nodes[start + entry / WIDTH].0[entry % WIDTH];
            entry /= WIDTH;
        }
        [below, at, self.total - below - at]
    }
}
