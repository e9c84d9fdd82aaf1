//! The caller's columns, borrowed in whatever type and layout they have.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, Zip, s};
use num_traits::AsPrimitive;

use crate::Result;
use crate::error::require;
use crate::linalg::Mat;
use crate::runtime;

/// Rows in one parallel task: with a handful of columns, enough to repay a thread.
const BAND: usize = 8192;

/// Adjacent columns of the design.
#[derive(Clone, Copy)]
pub enum Block<'a> {
    F64(ArrayView2<'a, f64>),
    F32(ArrayView2<'a, f32>),
    I64(ArrayView2<'a, i64>),
    I8(ArrayView2<'a, i8>),
    U8(ArrayView2<'a, u8>),
}

macro_rules! with_view {
    ($block:expr, $view:ident => $body:expr) => {
        match $block {
            Block::F64($view) => $body,
            Block::F32($view) => $body,
            Block::I64($view) => $body,
            Block::I8($view) => $body,
            Block::U8($view) => $body,
        }
    };
}

impl Block<'_> {
    pub fn n_rows(&self) -> usize {
        with_view!(self, view => view.nrows())
    }

    pub fn n_cols(&self) -> usize {
        with_view!(self, view => view.ncols())
    }

    pub fn is_row_major(&self) -> bool {
        with_view!(self, view => is_row_major(view))
    }

    fn part(mut self, columns: Range<usize>) -> Self {
        with_view!(&mut self, view => view.slice_collapse(s![.., columns]));
        self
    }

    /// Copies the given rows of the given columns into `out`, whose columns are contiguous.
    pub fn gather(&self, rows: &[u32], columns: Range<usize>, out: ArrayViewMut2<f64>) {
        with_view!(self, view => gather(view.slice(s![.., columns]), rows, out));
    }
}

fn is_row_major<T>(view: &ArrayView2<T>) -> bool {
    view.ncols() > 1 && view.strides()[1].abs() < view.strides()[0].abs()
}

fn gather<T: AsPrimitive<f64>>(input: ArrayView2<T>, rows: &[u32], mut out: ArrayViewMut2<f64>) {
    // Scattered rows are fetched in bands that stay in the first cache for every column.
    let band = if is_row_major(&input) { 128 } else { rows.len().max(1) };
    for (rows, mut out) in rows.chunks(band).zip(out.axis_chunks_iter_mut(Axis(0), band)) {
        for (input, out) in input.columns().into_iter().zip(out.columns_mut()) {
            let out = out.into_slice().expect("columns are contiguous");
            for (out, &row) in out.iter_mut().zip(rows) {
                *out = input[row as usize].as_();
            }
        }
    }
}

fn flag_missing<T: AsPrimitive<f64>>(view: ArrayView2<T>, missing: &mut [bool]) {
    let is_nan = |&value: &T| value.as_().is_nan();
    let any_nan = |values: &[T]| values.iter().fold(false, |any, value| any | is_nan(value));
    if view.as_slice_memory_order().is_some_and(|values| !any_nan(values)) {
        return;
    }
    if is_row_major(&view) {
        for (row, missing) in view.rows().into_iter().zip(missing) {
            *missing |= row.fold(false, |any, value| any | is_nan(value));
        }
        return;
    }
    for column in view.columns() {
        if column.as_slice().is_none_or(any_nan) {
            missing.iter_mut().zip(column).for_each(|(missing, value)| *missing |= is_nan(value));
        }
    }
}

/// Every row is summed in the same order, so equal rows tie exactly, which BLAS does not promise.
fn add_product<T: AsPrimitive<f64>>(view: ArrayView2<T>, coef: &[f64], out: &mut [f64]) {
    let used = || coef.iter().enumerate().filter(|(_, coef)| **coef != 0.0);
    // The band of a row-major block stays in cache from one column to the next.
    for (view, out) in view.axis_chunks_iter(Axis(0), 512).zip(out.chunks_mut(512)) {
        for (j, coef) in used() {
            Zip::from(&mut *out).and(view.column(j)).for_each(|out, x| *out += coef * x.as_());
        }
    }
}

/// Blocks side by side.
pub struct InputColumns<'a> {
    pub blocks: Vec<Block<'a>>,
    pub n_rows: usize,
}

impl<'a> InputColumns<'a> {
    pub fn new(blocks: Vec<Block<'a>>, n_rows: usize) -> Result<Self> {
        require(blocks.iter().all(|block| block.n_rows() == n_rows), "columns differ in length")?;
        Ok(Self { blocks, n_rows })
    }

    pub fn n_cols(&self) -> usize {
        self.blocks.iter().map(Block::n_cols).sum()
    }

    /// The columns in strips of at most `width`.
    pub fn strips(&self, width: usize) -> Vec<Self> {
        let (mut strips, mut room) = (Vec::<Self>::new(), 0);
        for block in &self.blocks {
            for columns in runtime::pieces(0..block.n_cols(), width) {
                if columns.len() > room {
                    strips.push(Self { blocks: Vec::new(), n_rows: self.n_rows });
                    room = width;
                }
                room -= columns.len();
                strips.last_mut().expect("one was pushed").blocks.push(block.part(columns));
            }
        }
        strips
    }

    /// Copies the given rows of every column into `out`.
    pub fn gather(&self, rows: &[u32], out: &mut Mat) {
        let mut rest = out.array_mut();
        for block in &self.blocks {
            let own;
            (own, rest) = rest.split_at(Axis(1), block.n_cols());
            block.gather(rows, 0..block.n_cols(), own);
        }
    }

    /// `X * coef`. A column whose coefficient is zero is not read.
    pub fn times(&self, coef: &[f64]) -> Result<Vec<f64>> {
        require(coef.len() == self.n_cols(), "each column needs one coefficient")?;
        let mut out = vec![0.0; self.n_rows];
        let bands = runtime::pieces(0..self.n_rows, BAND).zip(out.chunks_mut(BAND));
        runtime::for_each(self.n_rows * coef.len(), bands, |(rows, out)| {
            let mut rest = coef;
            for block in &self.blocks {
                let own;
                (own, rest) = rest.split_at(block.n_cols());
                with_view!(block, view => add_product(view.slice(s![rows.clone(), ..]), own, out));
            }
        });
        Ok(out)
    }

    /// A number that changes when any value does, whatever the layout.
    pub fn checksum(&self) -> u64 {
        // Squared, so that changes of sign or scale to many values cannot cancel.
        let add = |total: u64, value: f64| {
            let folded = u64::from((value.to_bits() ^ value.to_bits() >> 32) as u32);
            total.wrapping_add(folded * folded)
        };
        let bands = runtime::pieces(0..self.n_rows, BAND);
        let totals = runtime::map(self.n_rows * self.n_cols(), bands, |rows| {
            self.blocks.iter().fold(0, |total, block| {
                with_view!(block, view => {
                    view.slice(s![rows.clone(), ..]).fold(total, |total, x| add(total, x.as_()))
                })
            })
        });
        totals.into_iter().fold(0, u64::wrapping_add)
    }

    /// Flags the rows that hold a NaN.
    pub fn incomplete_rows(&self) -> Vec<bool> {
        let mut missing = vec![false; self.n_rows];
        let bands = runtime::pieces(0..self.n_rows, BAND).zip(missing.chunks_mut(BAND));
        runtime::for_each(self.n_rows * self.n_cols(), bands, |(rows, missing)| {
            for block in &self.blocks {
                with_view!(block, view => flag_missing(view.slice(s![rows.clone(), ..]), missing));
            }
        });
        missing
    }
}
