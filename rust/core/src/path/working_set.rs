//! The blocks that may move. The solver's vectors are laid out as their columns.

use std::ops::Range;

use super::blocks::Blocks;

const OUTSIDE: usize = usize::MAX;

/// Columns on their own, and groups by their number.
#[derive(Default)]
pub(super) struct Members {
    pub singles: Vec<usize>,
    pub groups: Vec<usize>,
}

pub(super) struct WorkingSet {
    /// The singles, then each group's columns.
    pub columns: Vec<usize>,
    n_singles: usize,
    /// Each group's number, and its place among the columns.
    pub groups: Vec<(usize, Range<usize>)>,
    /// By column of the design: its place, if it has one.
    pub position: Vec<usize>,
}

impl WorkingSet {
    pub fn new(n_cols: usize) -> Self {
        let position = vec![OUTSIDE; n_cols];
        Self { columns: Vec::new(), n_singles: 0, groups: Vec::new(), position }
    }

    pub fn singles(&self) -> &[usize] {
        &self.columns[..self.n_singles]
    }

    pub fn contains(&self, j: usize) -> bool {
        self.position[j] != OUTSIDE
    }

    pub fn gather(&self, by_column: &[f64]) -> Vec<f64> {
        self.columns.iter().map(|&j| by_column[j]).collect()
    }

    /// These members and some more.
    pub fn with(&self, more: Members) -> Members {
        let groups = self.groups.iter().map(|(g, _)| *g).chain(more.groups).collect();
        Members { singles: [self.singles(), &more.singles].concat(), groups }
    }

    /// Returns the old columns, and each new column's place among them.
    pub fn replace(
        &mut self,
        members: Members,
        blocks: &Blocks,
    ) -> (Vec<usize>, Vec<Option<usize>>) {
        let mut columns = members.singles;
        self.n_singles = columns.len();
        let place = |g: usize| {
            let start = columns.len();
            columns.extend(&blocks.groups[g].columns);
            (g, start..columns.len())
        };
        self.groups = members.groups.into_iter().map(place).collect();
        let old_position = |&j: &usize| self.contains(j).then_some(self.position[j]);
        let old_positions = columns.iter().map(old_position).collect();
        let old = std::mem::replace(&mut self.columns, columns);
        old.iter().for_each(|&j| self.position[j] = OUTSIDE);
        self.columns.iter().enumerate().for_each(|(k, &j)| self.position[j] = k);
        (old, old_positions)
    }
}
