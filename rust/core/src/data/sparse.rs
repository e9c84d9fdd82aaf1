//! A sparse design: compressed columns over the sorted rows, never centred in memory.

use std::ops::Range;
use std::sync::OnceLock;

use super::Stratum;
use super::dense::LARGEST_VALUE;
use super::shifts::{self, Shifts};
use super::sketch::round_share;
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
    rounded: OnceLock<Vec<i16>>,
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
        let (n_rows, shifts, rounded) = (rows.len(), Shifts::default(), OnceLock::new());
        let mut x =
            Self { n_rows, starts, rows: positions, values, centres, ranges, shifts, rounded };
        for j in 0..n_cols {
            if !x.values[x.pattern(j).0].iter().all(|x| x.abs() <= LARGEST_VALUE) {
                return Err(Error::UnusableColumn(j));
            }
            x.summarise(j);
        }
        Ok(x)
    }

    fn summarise(&mut self, j: usize) {
        let stored = &self.values[self.pattern(j).0];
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
        self.pattern(j).0.for_each(|entry| self.values[entry] = column[self.rows[entry] as usize]);
        self.summarise(j);
        Some(shifts)
    }

    /// Where column `j` is stored, and its rows.
    fn pattern(&self, j: usize) -> (Range<usize>, &[u32]) {
        let stored = self.starts[j]..self.starts[j + 1];
        (stored.clone(), &self.rows[stored])
    }

    pub(super) fn rounded(&self) -> &[i16] {
        self.rounded.get_or_init(|| {
            let column = |j: usize| {
                self.values[self.pattern(j).0]
                    .iter()
                    .map(move |x| round_share(x - self.centres[j], self.ranges[j]))
            };
            (0..self.ranges.len()).flat_map(column).collect()
        })
    }

    /// Column `j` of the `rounded` values, times `v`. This loop and the next are most of a sparse
    /// path, so they check bounds once for each column.
    pub(super) fn coarse_dot(&self, j: usize, rounded: &[i16], v: &[f32]) -> f32 {
        let (stored, rows) = self.pattern(j);
        assert!(rows.last().is_none_or(|&last| (last as usize) < v.len()));
        // SAFETY: a column's rows ascend, and the last is in range.
        let term = |row: u32, value: f32| value * unsafe { v.get_unchecked(row as usize) };
        let (rows, values) = (rows.as_chunks::<8>(), rounded[stored].as_chunks::<8>());
        let mut sums = [0.0; 8];
        for (rows, values) in rows.0.iter().zip(values.0) {
            let values = values.map(f32::from);
            (0..8).for_each(|k| sums[k] += term(rows[k], values[k]));
        }
        rows.1.iter().zip(values.1).map(|(&row, &value)| term(row, value.into())).chain(sums).sum()
    }

    pub(super) fn coarse_add(&self, j: usize, rounded: &[i16], factor: f32, out: &mut [f32]) {
        let (stored, rows) = self.pattern(j);
        assert!(rows.last().is_none_or(|&last| (last as usize) < out.len()));
        // SAFETY: a column's rows ascend, and the last is in range.
        let mut add = |row: u32, term: f32| *unsafe { out.get_unchecked_mut(row as usize) } += term;
        let (rows, values) = (rows.as_chunks::<8>(), rounded[stored].as_chunks::<8>());
        for (rows, values) in rows.0.iter().zip(values.0) {
            let terms = values.map(|value| factor * f32::from(value));
            (0..8).for_each(|k| add(rows[k], terms[k]));
        }
        rows.1.iter().zip(values.1).for_each(|(&row, &value)| add(row, factor * f32::from(value)));
    }

    pub fn n_stored(&self, j: usize) -> usize {
        self.starts[j + 1] - self.starts[j]
    }

    /// The stored entries of column `j` within `rows`, as (row, value).
    #[inline]
    pub fn entries(&self, j: usize, rows: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let stored = self.starts[j]..self.starts[j + 1];
        let (positions, values) = (&self.rows[stored.clone()], &self.values[stored]);
        let find = |row: usize| positions.partition_point(|&i| (i as usize) < row);
        let within = find(rows.start)..find(rows.end);
        positions[within.clone()].iter().zip(&values[within]).map(|(&i, &x)| (i as usize, x))
    }

    pub fn add_column(&self, j: usize, factor: f64, out: &mut [f64]) {
        let (stored, centre) = (self.starts[j]..self.starts[j + 1], self.centres[j]);
        for (&i, x) in self.rows[stored.clone()].iter().zip(&self.values[stored]) {
            out[i as usize] += factor * (x - centre);
        }
    }

    pub fn dot(&self, j: usize, v: &[f64]) -> f64 {
        let stored = self.starts[j]..self.starts[j + 1];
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
