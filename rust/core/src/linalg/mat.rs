//! Owned column-major storage.

use std::ops::{Index, IndexMut};

use faer::{MatMut, MatRef};
use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

use crate::{Error, Result};

/// Doubles in a cache line. Columns start on one, so that no vector load straddles two.
const LINE: usize = 8;

/// A zeroed vector, on huge pages if it is large.
pub fn zeros<T: Copy + Default>(len: usize) -> Vec<T> {
    let values = vec![T::default(); len];
    prefer_huge_pages(&values);
    values
}

/// Faulting in a large buffer 4 kB at a time costs more than filling it.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(values: &[T]) {
    const PAGE: usize = 4096;
    let bytes = size_of_val(values);
    // Two huge pages long, a buffer holds at least one whole.
    if bytes >= 4 << 20 {
        let start = (values.as_ptr() as usize).next_multiple_of(PAGE);
        // SAFETY: the range lies inside `values`, and the advice leaves its contents alone.
        unsafe { libc::madvise(start as *mut _, bytes - PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &[T]) {}

#[derive(Debug)]
pub struct Mat {
    buffer: Vec<f64>,
    start: usize,
    stride: usize,
    rows: usize,
    cols: usize,
}

impl Mat {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::over(zeros(Self::stride(rows) * cols.max(1) + LINE), rows, cols)
    }

    /// For sizes that the user chooses: failing to allocate is an error, not an abort.
    pub fn try_zeros(rows: usize, cols: usize) -> Result<Self> {
        let too_large = || Error::OutOfMemory(rows, cols);
        let len = Self::stride(rows).checked_mul(cols.max(1)).ok_or_else(too_large)? + LINE;
        let buffer = bytemuck::try_zeroed_vec(len).map_err(|()| too_large())?;
        prefer_huge_pages(&buffer);
        Ok(Self::over(buffer, rows, cols))
    }

    /// Fails if so much memory cannot be had now. It stands before work whose many smaller
    /// allocations could only abort. Under 8 MB, asking costs more than the work.
    pub fn check_room(rows: usize, cols: usize) -> Result<()> {
        if rows.saturating_mul(cols) > 1 << 20 {
            std::hint::black_box(Self::try_zeros(rows, cols)?);
        }
        Ok(())
    }

    pub fn from_fn(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut mat = Self::zeros(rows, cols);
        for (j, column) in mat.columns_mut().enumerate() {
            for (i, value) in column.iter_mut().enumerate() {
                *value = entry(i, j);
            }
        }
        mat
    }

    /// An odd number of lines, so that neighbouring columns use different cache sets.
    fn stride(rows: usize) -> usize {
        (rows.div_ceil(LINE) | 1) * LINE
    }

    fn over(buffer: Vec<f64>, rows: usize, cols: usize) -> Self {
        let start = buffer.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
        Self { buffer, start, stride: Self::stride(rows), rows, cols }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    #[inline]
    pub fn col(&self, j: usize) -> &[f64] {
        &self.buffer[self.start + j * self.stride..][..self.rows]
    }

    #[inline]
    pub fn col_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.buffer[self.start + j * self.stride..][..self.rows]
    }

    pub fn columns(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.cols).map(|j| self.col(j))
    }

    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let rows = self.rows;
        let columns = self.buffer[self.start..].chunks_mut(self.stride).take(self.cols);
        columns.map(move |column| &mut column[..rows])
    }

    /// The columns as arrays, if there are `N` rows and no padding.
    #[inline(always)]
    pub(super) fn fixed_columns<const N: usize>(&self) -> &[[f64; N]] {
        assert_eq!(self.stride, N);
        self.buffer[self.start..].as_chunks().0
    }

    #[inline(always)]
    pub(super) fn fixed_columns_mut<const N: usize>(&mut self) -> &mut [[f64; N]] {
        assert_eq!(self.stride, N);
        self.buffer[self.start..].as_chunks_mut().0
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Mat) {
        for (mine, theirs) in self.columns_mut().zip(other.columns()) {
            super::axpy(factor, theirs, mine);
        }
    }

    pub fn mirror_lower(&mut self) {
        for j in 0..self.cols {
            for i in 0..j {
                self[(i, j)] = self[(j, i)];
            }
        }
    }

    pub fn array(&self) -> ArrayView2<'_, f64> {
        let shape = (self.rows, self.cols).strides((1, self.stride));
        ArrayView2::from_shape(shape, &self.buffer[self.start..]).expect("the buffer fits")
    }

    pub fn array_mut(&mut self) -> ArrayViewMut2<'_, f64> {
        let shape = (self.rows, self.cols).strides((1, self.stride));
        ArrayViewMut2::from_shape(shape, &mut self.buffer[self.start..]).expect("the buffer fits")
    }

    pub(super) fn view(&self) -> MatRef<'_, f64> {
        let values = &self.buffer[self.start..];
        MatRef::from_column_major_slice_with_stride(values, self.rows, self.cols, self.stride)
    }

    pub(super) fn view_mut(&mut self) -> MatMut<'_, f64> {
        let values = &mut self.buffer[self.start..][..self.stride * self.cols];
        MatMut::from_column_major_slice_mut(values, self.stride, self.cols)
            .subrows_mut(0, self.rows)
    }
}

impl Clone for Mat {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.rows, self.cols);
        copy.columns_mut().zip(self.columns()).for_each(|(to, from)| to.copy_from_slice(from));
        copy
    }
}

impl Index<(usize, usize)> for Mat {
    type Output = f64;

    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.col(j)[i]
    }
}

impl IndexMut<(usize, usize)> for Mat {
    #[inline]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.col_mut(j)[i]
    }
}
