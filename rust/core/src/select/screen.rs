//! One adjusted model for each of many features, on one index.

use crate::Result;
use crate::data::{Dense, InputColumns, Problem};
use crate::error::require;
use crate::fit::{
    Curvature, ExpectedDesignEffect, Maximum, Newton, NewtonOptions, Point, cluster_scores, fit,
};
use crate::likelihood::Scan;
use crate::linalg::{Mat, dot};
use crate::runtime::{self, Monitor};

/// The name of each [`Status`], in order.
pub const SCREEN_STATUSES: [&str; 7] =
    ["ok", "constant", "aliased", "diverging", "not converged", "no events", "not finite"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    Constant,
    Aliased,
    Diverging,
    NotConverged,
    NoEvents,
    NotFinite,
}

#[derive(Clone, Copy)]
pub struct Screened {
    pub coef: f64,
    pub se: f64,
    /// The likelihood-ratio statistic against the covariates alone, on the same rows, and Wald's
    /// from the same information. With clusters, both are divided by the design effect.
    pub ratio: f64,
    pub wald: f64,
    pub n: usize,
    pub status: Status,
}

impl Screened {
    fn failed(n: usize, status: Status) -> Self {
        Self { coef: f64::NAN, se: f64::NAN, ratio: f64::NAN, wald: f64::NAN, n, status }
    }
}

/// The covariates-only model on some rows, which every feature on those rows starts from.
struct Base<'a> {
    fit: Maximum,
    scan: Scan<'a>,
}

struct Screener<'a> {
    problem: Problem<'a>,
    covariates: Vec<usize>,
    monitor: &'a Monitor,
}

/// Adds each feature in turn to all of the problem's columns. `rows` gives the features' row for
/// each of the caller's, and a NaN leaves that row out for that feature.
pub fn screen(
    problem: Problem,
    features: &InputColumns,
    rows: &[u32],
    monitor: &Monitor,
) -> Result<Vec<Screened>> {
    let (n, rows) = (problem.n_rows(), problem.index.try_sorted(rows)?);
    require(rows.iter().all(|&row| (row as usize) < features.n_rows), "a row is out of range")?;
    let screener = Screener { problem, covariates: problem.all_columns(), monitor };
    let last = screener.covariates.len();
    let base = screener.base(problem, &vec![0.0; last])?;

    monitor.plan(features.n_cols());
    // A strip stays within 4 MB, and there are enough of them to share out and show progress.
    let width = ((1 << 19) / n).min(features.n_cols().div_ceil(8)).clamp(1, 64);
    let strips = runtime::map_jobs(40 * n * features.n_cols(), features.strips(width), |input| {
        let mut strip = Mat::zeros(n, input.n_cols());
        input.gather(&rows, &mut strip);
        let mut values = Mat::try_zeros(n, last + 1)?;
        for (j, out) in values.columns_mut().take(last).enumerate() {
            out.copy_from_slice(problem.x.column(j, 0..n, &mut Vec::new()).values);
        }
        let mut x = Dense::new(values)?;
        let results: Result<Vec<_>> =
            strip.columns_mut().map(|feature| screener.one(&base, &mut x, feature)).collect();
        monitor.advance(strip.cols());
        results
    })?;
    Ok(strips.concat())
}

impl Screener<'_> {
    fn base<'b>(&self, problem: Problem<'b>, init: &[f64]) -> Result<Base<'b>> {
        let fit = fit(problem, &self.covariates, init, Default::default(), self.monitor)?.maximum;
        Ok(Base { scan: problem.scan_at(&self.covariates, &fit.coef)?, fit })
    }

    fn one(&self, base: &Base, x: &mut Dense, feature: &mut [f64]) -> Result<Screened> {
        let n = feature.iter().filter(|value| !value.is_nan()).count();
        let mut weights = None;
        if n < feature.len() {
            let copies = |row: usize| u32::from(!feature[row].is_nan());
            weights = Some(self.problem.weights.resampled(self.problem.index, copies));
            // Any value that the feature has will do for rows that weigh nothing.
            let filler = feature.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
            feature.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = filler);
        }
        let last = self.covariates.len();
        if !x.set_column(last, feature, &self.problem.index.strata) {
            return Ok(Screened::failed(n, Status::NotFinite));
        }
        let own = weights.as_ref().unwrap_or(self.problem.weights);
        let problem = Problem { x, weights: own, ..self.problem };
        if !problem.weights.has_events() {
            Ok(Screened::failed(n, Status::NoEvents))
        } else if problem.x.ranges()[last] == 0.0 {
            Ok(Screened::failed(n, Status::Constant))
        } else if weights.is_some() {
            self.extend(problem, &self.base(problem, &base.fit.coef)?, n)
        } else {
            self.extend(problem, base, n)
        }
    }

    /// Fits the covariates and the feature, which is the last column.
    fn extend(&self, problem: Problem, base: &Base, n: usize) -> Result<Screened> {
        let (columns, last, options) =
            (problem.all_columns(), self.covariates.len(), NewtonOptions::default());
        let found = if base.fit.diverging.contains(&true) {
            fit(problem, &columns, &vec![0.0; last + 1], options, self.monitor)?.maximum
        } else {
            let start =
                Point::of(&base.scan, problem.x, &columns, [&base.fit.coef[..], &[0.0]].concat());
            let factor = start.information.factor(|j| j < last && base.fit.aliased[j]);
            let aliased = columns.iter().map(|&j| factor.is_skipped(j)).collect();
            let mut newton = Newton::new(problem, options, self.monitor);
            newton.maximise(&columns, (start, factor), aliased, Curvature::Fresh)?
        };
        let status = match (found.aliased[last], found.diverging[last], found.converged) {
            (true, ..) => return Ok(Screened::failed(n, Status::Aliased)),
            (_, true, _) => Status::Diverging,
            (.., false) => Status::NotConverged,
            _ => Status::Ok,
        };
        let covariance = found.covariance(problem, &columns);
        let naive = covariance[(last, last)];
        let (mut variance, mut design_effect) = (naive, 1.0);
        if let Some(clusters) = &problem.weights.clusters {
            design_effect = ExpectedDesignEffect::new(&base.scan, clusters).of(problem.x, last);
            if status != Status::Diverging {
                // A row's influence on this one coefficient is its score for a single mixed column.
                let mut mixed = Mat::zeros(problem.n_rows(), 1);
                problem.x.predict(&columns, covariance.col(last), None, mixed.col_mut(0));
                let Ok(mixed) = Dense::new(mixed) else {
                    return Ok(Screened::failed(n, Status::NotFinite));
                };
                let scan = problem.scan_at(&columns, &found.coef)?;
                let influence = cluster_scores(&scan, (&mixed, &[0]), clusters, None)?;
                variance = dot(influence.col(0), influence.col(0));
                design_effect = design_effect.max(variance / naive / clusters.mean_weight);
            }
        }
        let (coef, scale) = (found.coef[last], design_effect * problem.weights.scale());
        let ratio = (2.0 * (found.loglik - base.fit.loglik)).max(0.0) / scale;
        let wald = coef * coef / naive / scale;
        Ok(Screened { coef, se: variance.sqrt(), ratio, wald, n, status })
    }
}
