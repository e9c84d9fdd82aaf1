//! The data that models are fitted to, and views of it.

use std::iter::zip;

use super::{Design, Response, RiskSets, Ties, Weights};
use crate::error::require;
use crate::linalg::{Mat, axpy, dot, sum, zeros};
use crate::{Error, Result, runtime};

/// Everything a model is fitted to, sorted once.
pub struct Data {
    pub index: RiskSets,
    pub weights: Weights,
    pub offset: Option<Vec<f64>>,
    pub x: Box<Design>,
}

impl Data {
    /// `design` receives the sorted order of the rows and gathers them.
    pub fn new(
        response: Response,
        weights: Option<&[f64]>,
        offset: Option<&[f64]>,
        ties: Ties,
        design: impl FnOnce(&[u32]) -> Result<Box<Design>> + Send,
    ) -> Result<Self> {
        let index = RiskSets::new(response)?;
        let usable = |offset: &[f64]| {
            offset.len() == index.n_rows() && offset.iter().all(|value| value.is_finite())
        };
        require(offset.is_none_or(usable), "each row needs one finite offset")?;
        let offset = offset.map(|offset| index.sorted(offset));
        let weigh = || Weights::new(&index, weights, ties);
        let (weights, x) = runtime::join(index.n_rows(), weigh, || design(&index.order));
        let (weights, mut x) = (weights?, x?);
        if index.strata.len() > 1 {
            x.centre_strata(&index.strata);
        }
        Ok(Self { weights, offset, x, index })
    }

    pub fn problem(&self) -> Problem<'_> {
        let offset = self.offset.as_deref();
        Problem { index: &self.index, weights: &self.weights, offset, x: &*self.x }
    }
}

/// A view of the data. A fold or a resample is the same view with other weights.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub index: &'a RiskSets,
    pub weights: &'a Weights,
    pub offset: Option<&'a [f64]>,
    pub x: &'a Design,
}

impl<'a> Problem<'a> {
    pub fn n_rows(&self) -> usize {
        self.index.n_rows()
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.x.n_cols()).collect()
    }

    pub fn check_columns(&self, columns: &[usize]) -> Result<()> {
        require(columns.iter().all(|&j| j < self.x.n_cols()), "a column is out of range")
    }

    pub fn check_model(&self, columns: &[usize], coef: &[f64]) -> Result<()> {
        self.check_columns(columns)?;
        require(coef.len() == columns.len(), "each column needs one coefficient")?;
        require(coef.iter().all(|value| value.is_finite()), "coefficients must be finite")
    }

    /// The linear predictor, up to a constant in each stratum, in sorted order.
    pub fn predict(&self, columns: &[usize], coef: &[f64], eta: &mut [f64]) {
        self.x.predict(columns, coef, self.offset, eta);
    }

    /// The constant that [`Self::predict`] leaves out of every row, beside the strata's centres.
    pub fn centring(&self, columns: &[usize], coef: &[f64]) -> f64 {
        columns.iter().zip(coef).map(|(&j, coef)| self.x.centre(j) * coef).sum()
    }

    /// `x'b` plus the offset, in sorted order.
    pub fn linear_predictor(&self, columns: &[usize], coef: &[f64]) -> Result<Vec<f64>> {
        self.check_model(columns, coef)?;
        let (mut eta, centring) = (zeros(self.n_rows()), self.centring(columns, coef));
        self.predict(columns, coef, &mut eta);
        eta.iter_mut().for_each(|eta| *eta += centring);
        for (centres, coef) in self.x.stratum_centres().in_model(columns, coef) {
            axpy(coef, centres, &mut eta);
        }
        Ok(eta)
    }

    /// The values of some columns, in the caller's row order.
    pub fn values(&self, columns: &[usize]) -> Result<Mat> {
        self.check_columns(columns)?;
        let n = self.n_rows();
        let mut values = Mat::try_zeros(n, columns.len())?;
        let outputs = columns.iter().zip(values.columns_mut());
        runtime::for_each(n * columns.len(), outputs, |(&j, out)| {
            self.index.unsort_into(self.x.original(j, n, &mut Vec::new()), out);
        });
        Ok(values)
    }

    /// The non-zeros of some columns in compressed form: values, the caller's rows, column starts.
    pub fn nonzeros(&self, columns: &[usize]) -> Result<(Vec<f64>, Vec<u32>, Vec<i64>)> {
        self.check_columns(columns)?;
        let (mut values, mut rows, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        for &j in columns {
            let stored =
                self.x.entries(j).ok_or_else(|| Error::Invalid("the design is dense".into()))?;
            let centres = self.x.stratum_centres().of(j);
            for (&row, value) in stored.0.iter().zip(stored.1) {
                values.push(value + centres.map_or(0.0, |by_row| by_row[row as usize]));
                rows.push(self.index.order[row as usize]);
            }
            starts.push(values.len() as i64);
        }
        Ok((values, rows, starts))
    }

    /// By stratum and column: the weighted mean.
    pub fn strata_means(&self, columns: &[usize]) -> Result<Mat> {
        self.check_columns(columns)?;
        let (mut means, mut scratch) =
            (Mat::try_zeros(self.index.strata.len(), columns.len())?, Vec::new());
        for (&j, means) in columns.iter().zip(means.columns_mut()) {
            let column = self.x.original(j, self.n_rows(), &mut scratch);
            for (mean, stratum) in means.iter_mut().zip(&self.index.strata) {
                let weights = &self.weights.row[stratum.rows.clone()];
                *mean = dot(&column[stratum.rows.clone()], weights) / sum(weights);
            }
        }
        Ok(means)
    }

    /// By column: the mean, and whether it holds only -1, 0 and 1.
    pub fn summaries(&self, columns: &[usize], weighted: bool) -> Result<(Vec<f64>, Vec<bool>)> {
        self.check_columns(columns)?;
        let weights = if weighted { self.weights.row.clone() } else { vec![1.0; self.n_rows()] };
        let (sums, total, mut scratch) =
            (self.x.dots(columns, &weights), sum(&weights), Vec::new());
        let summary = |(&j, sum): (&usize, f64)| {
            let column = self.x.original(j, self.n_rows(), &mut scratch);
            let centres =
                self.x.stratum_centres().of(j).map_or(0.0, |centres| dot(centres, &weights));
            let is_code = column.iter().all(|&x| (x == 0.0) | (x.abs() == 1.0));
            (self.x.centre(j) + (sum + centres) / total, is_code)
        };
        Ok(columns.iter().zip(sums).map(summary).unzip())
    }

    /// Whether each of `wanted`, which are columns of `other`, is also one of `columns`, with the
    /// rows in the same order.
    pub fn has_columns(&self, columns: &[usize], other: Problem, wanted: &[usize]) -> Result<bool> {
        self.check_columns(columns)?;
        other.check_columns(wanted)?;
        let (n, mut own, mut theirs) = (self.n_rows(), Vec::new(), Vec::new());
        let has = |&k: &usize| {
            let target = other.x.original(k, n, &mut theirs);
            // Within a chunk nothing branches, and a mismatch still ends the search early.
            let same =
                |(a, b): (&[f64], &[f64])| zip(a, b).fold(true, |all, (a, b)| all & (a == b));
            let is_same = |own: &[f64]| own.chunks(256).zip(target.chunks(256)).all(same);
            columns.iter().any(|&j| is_same(self.x.original(j, n, &mut own)))
        };
        Ok(self.index.order == other.index.order && wanted.iter().all(has))
    }
}
