//! A dense design: one sorted, column-major copy of the caller's values.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::Axis;

use super::shifts::{self, Shifts};
use super::sketch::Rounded;
use super::{Source, Stratum};
use crate::error::require;
use crate::linalg::{Column, Mat, vectorized};
use crate::{Error, Result, runtime};

/// Sums of squares of larger values overflow.
pub const LARGEST_VALUE: f64 = 1e140;

pub struct Dense {
    values: Mat,
    centres: Vec<f64>,
    pub(super) ranges: Vec<f64>,
    pub(super) shifts: Shifts,
    sketch: OnceLock<Rounded>,
}

impl Dense {
    /// Copies `rows` of `source`, in that order.
    pub fn gather(source: &Source, rows: &[u32]) -> Result<Self> {
        require(rows.iter().all(|&row| (row as usize) < source.n_rows), "a row is out of range")?;
        let (n, p) = (rows.len(), source.n_cols());
        let mut values = Mat::try_zeros(n, p)?;
        let mut tiles = Vec::new();
        let mut rest = values.array_mut();
        for block in &source.blocks {
            let (height, width) =
                if block.is_row_major() { (16_384, 64) } else { (n, 1 + 16_384 / n.max(1)) };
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
        let strips = runtime::pieces(0..p, 1 + 16_384 / n.max(1));
        let summaries = runtime::map(n * p, strips, |columns| {
            let summary = |j| Ok((centre(values.col(j)), range(values.col(j)).ok_or(j)?));
            columns.map(summary).collect::<Vec<std::result::Result<_, usize>>>()
        });
        let summaries: std::result::Result<_, _> = summaries.into_iter().flatten().collect();
        let (centres, ranges) = summaries.map_err(Error::UnusableColumn)?;
        Ok(Self { values, centres, ranges, shifts: Shifts::default(), sketch: OnceLock::new() })
    }

    /// Overwrites column `j`, up to a constant in each stratum. Returns false, leaving it
    /// unusable, if a value is not finite.
    pub fn set_column(&mut self, j: usize, values: &[f64], strata: &[Stratum]) -> bool {
        self.values.col_mut(j).copy_from_slice(values);
        let is_usable = self.summarise(j);
        if is_usable {
            self.level(j, strata);
        }
        is_usable
    }

    pub(super) fn level(&mut self, j: usize, strata: &[Stratum]) -> Option<Vec<f64>> {
        let shifts = shifts::level(self.values.col_mut(j), self.ranges[j], strata)?;
        self.summarise(j);
        Some(shifts)
    }

    fn summarise(&mut self, j: usize) -> bool {
        (self.centres[j], self.sketch) = (centre(self.values.col(j)), OnceLock::new());
        range(self.values.col(j)).map(|range| self.ranges[j] = range).is_some()
    }

    pub(super) fn sketch(&self) -> &Rounded {
        // Built outside the lock: a worker that waits on it could be the one the build needs.
        self.sketch.get().unwrap_or_else(|| {
            let sketch = Rounded::new(self, self.values.rows());
            self.sketch.get_or_init(|| sketch)
        })
    }

    #[inline]
    pub fn column(&self, j: usize, rows: Range<usize>) -> Column<'_> {
        Column { values: &self.values.col(j)[rows], centre: self.centres[j] }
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
    const LANES: usize = 16;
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
