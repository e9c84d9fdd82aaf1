//! A dense design: one sorted, column-major copy of the caller's values.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::Axis;

use super::design::{Columns, LANES, LARGEST_VALUE, Summary};
use super::sketch::dense::DenseSketch;
use super::{InputColumns, Sketch, Stratum, stratum_centres};
use crate::error::require;
use crate::linalg::{self, Column, Mat, vectorized};
use crate::runtime::{self, SHORT_TASK, TASK};
use crate::{Error, Result};

pub struct Dense {
    values: Mat,
    summary: Summary,
    sketch: OnceLock<DenseSketch>,
}

impl Dense {
    /// Copies `rows` of `input`, in that order.
    pub fn gather(input: &InputColumns, rows: &[u32]) -> Result<Self> {
        require(rows.iter().all(|&row| (row as usize) < input.n_rows), "a row is out of range")?;
        let (n, p) = (rows.len(), input.n_cols());
        let mut values = Mat::try_zeros(n, p)?;
        let mut tiles = Vec::new();
        let mut rest = values.array_mut();
        for block in &input.blocks {
            // A row-major task takes several cache lines of each row that it visits.
            let (height, width) = if block.is_row_major() {
                (SHORT_TASK, 64)
            } else {
                (n, 1 + SHORT_TASK / n.max(1))
            };
            for columns in runtime::pieces(0..block.n_cols(), width) {
                let mut strip;
                (strip, rest) = rest.split_at(Axis(1), columns.len());
                for rows in rows.chunks(height.max(1)) {
                    let tile;
                    (tile, strip) = strip.split_at(Axis(0), rows.len());
                    tiles.push((block, rows, columns.clone(), tile));
                }
            }
        }
        runtime::for_each(n * p, tiles, |(block, rows, columns, tile)| {
            block.gather(rows, columns, tile);
        });
        Self::new(values)
    }

    pub fn new(values: Mat) -> Result<Self> {
        let (n, p) = (values.rows(), values.cols());
        let strips = runtime::pieces(0..p, 1 + SHORT_TASK / n.max(1));
        let summaries = runtime::map(n * p, strips, |columns| {
            let summary = |j| Ok((centre(values.col(j)), range(values.col(j)).ok_or(j)?));
            columns.map(summary).collect::<Vec<std::result::Result<_, usize>>>()
        });
        let summaries: std::result::Result<_, _> = summaries.into_iter().flatten().collect();
        let (centres, ranges) = summaries.map_err(Error::UnusableColumn)?;
        let summary = Summary { centres, ranges, ..Summary::default() };
        Ok(Self { values, summary, sketch: OnceLock::new() })
    }

    /// Overwrites column `j`, up to a constant in each stratum. Returns false, leaving it
    /// unusable, if a value is not finite.
    pub fn set_column(&mut self, j: usize, values: &[f64], strata: &[Stratum]) -> bool {
        self.values.col_mut(j).copy_from_slice(values);
        let is_usable = self.summarise(j);
        if is_usable {
            self.centre_column(j, strata);
        }
        is_usable
    }

    fn centre_column(&mut self, j: usize, strata: &[Stratum]) -> Option<(usize, Vec<f64>)> {
        let (column, range) = (self.values.col_mut(j), self.summary.ranges[j]);
        let centres = stratum_centres::take_from(column, range, strata)?;
        self.summarise(j);
        Some((j, centres))
    }

    fn summarise(&mut self, j: usize) -> bool {
        (self.summary.centres[j], self.sketch) = (centre(self.values.col(j)), OnceLock::new());
        range(self.values.col(j)).map(|range| self.summary.ranges[j] = range).is_some()
    }

    fn band(&self, columns: &[usize], rows: Range<usize>) -> Vec<Column<'_>> {
        let (x, centres) = (&self.values, &self.summary.centres);
        let column = |&j: &usize| Column { values: &x.col(j)[rows.clone()], centre: centres[j] };
        columns.iter().map(column).collect()
    }
}

impl Columns for Dense {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn centre_strata(&mut self, strata: &[Stratum]) {
        let found = (0..self.values.cols()).filter_map(|j| self.centre_column(j, strata));
        self.summary.by_stratum.0 = found.collect();
    }

    fn work(&self, columns: &[usize], n_rows: usize) -> usize {
        columns.len() * n_rows
    }

    fn column<'a>(&'a self, j: usize, rows: Range<usize>, _: &'a mut Vec<f64>) -> Column<'a> {
        Column { values: &self.values.col(j)[rows], centre: self.summary.centres[j] }
    }

    fn entries(&self, _: usize) -> Option<(&[u32], &[f64])> {
        None
    }

    fn combine(&self, columns: &[usize], coef: &[f64], offset: Option<&[f64]>, out: &mut [f64]) {
        // Two threads get work if they can, and a band of `out` stays in the first cache.
        let (n, height) = (out.len(), out.len().div_ceil(2).next_multiple_of(8).clamp(512, 4096));
        let bands = runtime::pieces(0..n, height).zip(out.chunks_mut(height));
        runtime::for_each(n * columns.len(), bands, |(rows, out)| {
            match offset {
                Some(offset) => out.copy_from_slice(&offset[rows.clone()]),
                None => out.fill(0.0),
            }
            linalg::combine(&self.band(columns, rows), coef, out);
        });
    }

    fn cross_strip(&self, columns: &[usize], v: &[&[f64]], out: &mut [&mut [f64]]) {
        linalg::cross(&self.band(columns, 0..self.values.rows()), v, out);
    }

    fn sketch(&self, columns: &[usize], n: usize) -> Option<Sketch<'_>> {
        // A small, nearly square design needs that memory for the Cholesky factor.
        let is_square = 5 * n.min(self.values.cols()).min(2048).pow(2) > 2 * n * self.values.cols();
        // One task's columns stay in cache as they are, and very short ones are mostly padding.
        if n * columns.len() <= TASK || n <= 48 || is_square {
            return None;
        }
        // Built outside the lock: a worker that waits on it could be the one the build needs.
        Some(self.sketch.get().unwrap_or_else(|| {
            let sketch = DenseSketch::new(&self.values, &self.summary.centres);
            self.sketch.get_or_init(|| sketch)
        }))
    }
}

/// The median of a few rows. Any typical value prevents cancellation; unlike the mean, this one
/// ignores an outlier and makes a constant column exactly zero.
fn centre(column: &[f64]) -> f64 {
    if column.is_empty() {
        return 0.0;
    }
    let mut sample: [f64; 7] = std::array::from_fn(|k| column[(2 * k + 1) * column.len() / 14]);
    sample.sort_unstable_by(f64::total_cmp);
    sample[3]
}

/// The largest value less the smallest, if all are usable.
fn range(column: &[f64]) -> Option<f64> {
    vectorized(
        #[inline(always)]
        || {
            let (mut low, mut high) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
            let mut take = |k: usize, x: f64| {
                let x = if x.abs() <= LARGEST_VALUE { x } else { f64::INFINITY };
                low[k] = if x < low[k] { x } else { low[k] };
                high[k] = if x > high[k] { x } else { high[k] };
            };
            let (body, tail) = column.as_chunks::<LANES>();
            for chunk in body {
                (0..LANES).for_each(|k| take(k, chunk[k]));
            }
            tail.iter().enumerate().for_each(|(k, &x)| take(k, x));
            let high = high.into_iter().fold(f64::NEG_INFINITY, f64::max);
            (high <= LARGEST_VALUE).then(|| high - low.into_iter().fold(high, f64::min))
        },
    )
}
