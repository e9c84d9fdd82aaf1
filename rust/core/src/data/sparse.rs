//! A sparse design: compressed columns over the sorted rows, never centred in memory.

use std::ops::Range;
use std::sync::OnceLock;

use super::Stratum;
use super::dense::LARGEST_VALUE;
use super::shifts::{self, Shifts};
use super::tiles::Tiles;
use crate::error::require;
use crate::linalg::zeros;
use crate::{Error, Result};

/// A borrowed matrix in compressed-row form, with no repeated entry.
pub struct Compressed<'a> {
    pub row_starts: &'a [i64],
    pub columns: &'a [i32],
    pub values: &'a [f64],
    pub n_cols: usize,
}

pub struct Sparse {
    n_rows: usize,
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    /// Zero, unless a column is stored in full: only such a column can sit far from zero.
    pub(super) centres: Vec<f64>,
    pub(super) ranges: Vec<f64>,
    pub(super) shifts: Shifts,
    tiles: OnceLock<Option<Tiles>>,
}

impl Sparse {
    /// Copies `rows` of `source`, in that order.
    pub fn gather(source: &Compressed, rows: &[u32]) -> Result<Self> {
        let Compressed { row_starts, columns, n_cols, .. } = *source;
        let well_formed = row_starts.is_sorted()
            && row_starts.first() == Some(&0)
            && row_starts.last() == Some(&(columns.len() as i64))
            && columns.len() == source.values.len()
            && columns.iter().all(|&j| (j as usize) < n_cols)
            && rows.iter().all(|&i| i as usize + 1 < row_starts.len());
        require(well_formed, "the sparse matrix is malformed")?;
        let entries = |i: u32| row_starts[i as usize] as usize..row_starts[i as usize + 1] as usize;

        let mut starts = vec![0; n_cols + 1];
        for &j in rows.iter().flat_map(|&i| &columns[entries(i)]) {
            starts[j as usize + 1] += 1;
        }
        for j in 0..n_cols {
            starts[j + 1] += starts[j];
        }
        let mut next = starts.clone();
        let (mut positions, mut values) = (zeros(starts[n_cols]), zeros(starts[n_cols]));
        for (&i, position) in rows.iter().zip(0..) {
            for entry in entries(i) {
                let slot = &mut next[columns[entry] as usize];
                (positions[*slot], values[*slot]) = (position, source.values[entry]);
                *slot += 1;
            }
        }
        let (centres, ranges) = (vec![0.0; n_cols], vec![0.0; n_cols]);
        let (n_rows, shifts, tiles) = (rows.len(), Shifts::default(), OnceLock::new());
        let mut x =
            Self { n_rows, starts, rows: positions, values, centres, ranges, shifts, tiles };
        for j in 0..n_cols {
            if !x.values[x.stored(j)].iter().all(|x| x.abs() <= LARGEST_VALUE) {
                return Err(Error::UnusableColumn(j));
            }
            x.summarise(j);
        }
        Ok(x)
    }

    fn summarise(&mut self, j: usize) {
        let stored = &self.values[self.stored(j)];
        let centre = if stored.len() == self.n_rows { stored[stored.len() / 2] } else { 0.0 };
        let bounds = stored.iter().fold((centre, centre), |b, &x| (x.min(b.0), x.max(b.1)));
        (self.centres[j], self.ranges[j]) = (centre, bounds.1 - bounds.0);
    }

    /// A stratum with a zero in it is never shifted, so the pattern stays as it is.
    pub(super) fn level(&mut self, j: usize, strata: &[Stratum]) -> Option<Vec<f64>> {
        // The stratum that lies furthest out must be stored in full.
        let (row, _) =
            self.entries(j, 0..self.n_rows).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let rows = &strata[strata.partition_point(|stratum| stratum.rows.end <= row)].rows;
        if self.entries(j, rows.clone()).count() < rows.len() {
            return None;
        }
        let mut column = vec![0.0; self.n_rows];
        self.entries(j, 0..self.n_rows).for_each(|(row, value)| column[row] = value);
        let shifts = shifts::level(&mut column, self.ranges[j], strata)?;
        self.stored(j).for_each(|entry| self.values[entry] = column[self.rows[entry] as usize]);
        self.summarise(j);
        Some(shifts)
    }

    /// Where column `j` is stored.
    fn stored(&self, j: usize) -> Range<usize> {
        self.starts[j]..self.starts[j + 1]
    }

    pub(super) fn tiles(&self) -> Option<&Tiles> {
        self.tiles.get_or_init(|| Tiles::new(self, self.n_rows)).as_ref()
    }

    pub fn n_stored(&self, j: usize) -> usize {
        self.starts[j + 1] - self.starts[j]
    }

    /// The stored entries of column `j` within `rows`, as (row, value).
    #[inline]
    pub fn entries(&self, j: usize, rows: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let stored = self.stored(j);
        let (positions, values) = (&self.rows[stored.clone()], &self.values[stored]);
        let find = |row: usize| positions.partition_point(|&i| (i as usize) < row);
        let within = find(rows.start)..find(rows.end);
        positions[within.clone()].iter().zip(&values[within]).map(|(&i, &x)| (i as usize, x))
    }

    pub fn add_column(&self, j: usize, factor: f64, out: &mut [f64]) {
        let (stored, centre) = (self.stored(j), self.centres[j]);
        for (&i, x) in self.rows[stored.clone()].iter().zip(&self.values[stored]) {
            out[i as usize] += factor * (x - centre);
        }
    }

    pub fn dot(&self, j: usize, v: &[f64]) -> f64 {
        let stored = self.stored(j);
        let (rows, last_rows) = self.rows[stored.clone()].as_chunks::<4>();
        let (values, last_values) = self.values[stored].as_chunks::<4>();
        let (mut sums, centre) = ([0.0; 4], self.centres[j]);
        for (rows, values) in rows.iter().zip(values) {
            (0..4).for_each(|k| sums[k] += (values[k] - centre) * v[rows[k] as usize]);
        }
        for (&i, x) in last_rows.iter().zip(last_values) {
            sums[0] += (x - centre) * v[i as usize];
        }
        sums.iter().sum()
    }
}
