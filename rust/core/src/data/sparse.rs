//! A sparse design: compressed columns over the sorted rows, never centred in memory.

use std::ops::Range;
use std::sync::OnceLock;

use super::design::{Columns, LARGEST_VALUE, Summary};
use super::sketch::sparse::SparseSketch;
use super::{Sketch, Stratum, stratum_centres};
use crate::error::require;
use crate::linalg::{Column, axpy, zeros};
use crate::runtime::{self, TASK};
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
    /// A centre is zero unless its column is stored in full: no other can sit far from zero.
    summary: Summary,
    sketch: OnceLock<Option<SparseSketch>>,
}

impl Sparse {
    /// Copies `rows` of `input`, in that order.
    pub fn gather(input: &Compressed, rows: &[u32]) -> Result<Self> {
        let Compressed { row_starts, columns, n_cols, .. } = *input;
        let well_formed = row_starts.is_sorted()
            && row_starts.first() == Some(&0)
            && row_starts.last() == Some(&(columns.len() as i64))
            && columns.len() == input.values.len()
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
                (positions[*slot], values[*slot]) = (position, input.values[entry]);
                *slot += 1;
            }
        }
        let (centres, ranges) = (vec![0.0; n_cols], vec![0.0; n_cols]);
        let (summary, sketch) =
            (Summary { centres, ranges, ..Default::default() }, OnceLock::new());
        let mut x = Self { n_rows: rows.len(), starts, rows: positions, values, summary, sketch };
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
        (self.summary.centres[j], self.summary.ranges[j]) = (centre, bounds.1 - bounds.0);
    }

    /// A stratum with a zero in it is never moved, so the pattern stays as it is.
    fn centre_column(&mut self, j: usize, strata: &[Stratum]) -> Option<(usize, Vec<f64>)> {
        // The stratum that lies furthest out must be stored in full.
        let (row, _) =
            self.within(j, 0..self.n_rows).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let rows = &strata[strata.partition_point(|stratum| stratum.rows.end <= row)].rows;
        if self.within(j, rows.clone()).count() < rows.len() {
            return None;
        }
        let mut column = Vec::new();
        self.column(j, 0..self.n_rows, &mut column);
        let centres = stratum_centres::take_from(&mut column, self.summary.ranges[j], strata)?;
        self.stored(j).for_each(|entry| self.values[entry] = column[self.rows[entry] as usize]);
        self.summarise(j);
        Some((j, centres))
    }

    /// Where column `j` is stored.
    fn stored(&self, j: usize) -> Range<usize> {
        self.starts[j]..self.starts[j + 1]
    }

    /// The stored entries of column `j` within `rows`, as (row, value).
    #[inline]
    fn within(&self, j: usize, rows: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let stored = self.stored(j);
        let (positions, values) = (&self.rows[stored.clone()], &self.values[stored]);
        let find = |row: usize| positions.partition_point(|&i| (i as usize) < row);
        let within = find(rows.start)..find(rows.end);
        positions[within.clone()].iter().zip(&values[within]).map(|(&i, &x)| (i as usize, x))
    }

    fn dot(&self, j: usize, v: &[f64]) -> f64 {
        let stored = self.stored(j);
        let (rows, last_rows) = self.rows[stored.clone()].as_chunks::<4>();
        let (values, last_values) = self.values[stored].as_chunks::<4>();
        let (mut sums, centre) = ([0.0; 4], self.summary.centres[j]);
        for (rows, values) in rows.iter().zip(values) {
            (0..4).for_each(|k| sums[k] += (values[k] - centre) * v[rows[k] as usize]);
        }
        for (&i, x) in last_rows.iter().zip(last_values) {
            sums[0] += (x - centre) * v[i as usize];
        }
        sums.iter().sum()
    }
}

impl Columns for Sparse {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn centre_strata(&mut self, strata: &[Stratum]) {
        let found = (0..self.starts.len() - 1).filter_map(|j| self.centre_column(j, strata));
        self.summary.by_stratum.0 = found.collect();
    }

    fn work(&self, columns: &[usize], _: usize) -> usize {
        // A scattered entry costs about four dense ones, and starting a column about sixteen.
        columns.iter().map(|&j| 4 * self.stored(j).len() + 16).sum()
    }

    fn column<'a>(&'a self, j: usize, rows: Range<usize>, scratch: &'a mut Vec<f64>) -> Column<'a> {
        scratch.clear();
        scratch.resize(rows.len(), 0.0);
        self.within(j, rows.clone()).for_each(|(i, value)| scratch[i - rows.start] = value);
        Column { values: scratch, centre: self.summary.centres[j] }
    }

    fn entries(&self, j: usize) -> Option<(&[u32], &[f64])> {
        Some((&self.rows[self.stored(j)], &self.values[self.stored(j)]))
    }

    fn combine(&self, columns: &[usize], coef: &[f64], offset: Option<&[f64]>, out: &mut [f64]) {
        let (n, work) = (out.len(), self.work(columns, out.len()));
        // Finding a band of rows in every column costs more than adding up two partial sums.
        let width = columns.len().div_ceil((work / (16 * n)).clamp(1, 2)).max(1);
        let parts = runtime::map(work, columns.chunks(width).zip(coef.chunks(width)), |strip| {
            let mut part = vec![0.0; n];
            for (&j, coef) in strip.0.iter().zip(strip.1) {
                let (stored, centre) = (self.stored(j), self.summary.centres[j]);
                let entries = self.rows[stored.clone()].iter().zip(&self.values[stored]);
                entries.for_each(|(&i, x)| part[i as usize] += coef * (x - centre));
            }
            part
        });
        out.fill(0.0);
        offset
            .into_iter()
            .chain(parts.iter().map(|part| &part[..]))
            .for_each(|x| axpy(1.0, x, out));
    }

    fn cross_strip(&self, columns: &[usize], v: &[&[f64]], out: &mut [&mut [f64]]) {
        for (v, out) in v.iter().zip(out) {
            columns.iter().zip(&mut **out).for_each(|(&j, out)| *out = self.dot(j, v));
        }
    }

    fn sketch(&self, columns: &[usize], n: usize) -> Option<Sketch<'_>> {
        let Summary { centres, ranges, .. } = &self.summary;
        let centred = |j| self.within(j, 0..n).map(move |(i, value)| (i, value - centres[j]));
        let size = (n, self.values.len());
        let build = || SparseSketch::new((0..ranges.len()).map(centred), ranges, size);
        // The pass must outweigh the copying of a vector into tiles.
        let is_large = self.work(columns, n) > 4 * TASK + 8 * n;
        Some(is_large.then(|| self.sketch.get_or_init(build))?.as_ref()?)
    }
}
