//! Newton's method with step halving: the one loop behind every unpenalised fit.

use super::separation;
use crate::data::{Design, Problem};
use crate::error::require;
use crate::likelihood::{Information, Scan};
use crate::linalg::{Ldl, Mat, axpy, dot, zeros};
use crate::runtime::Monitor;
use crate::{Error, Result};

/// More than this is a job for a penalised model, and their covariance takes gigabytes.
pub const MOST_COEFFICIENTS: usize = 10_000;
/// A diverging fit gains one digit in 2.3 steps, so it settles in about half as many.
pub const MAX_ITER: usize = 50;
/// R's default, so that both stop at about the same step.
pub const TOL: f64 = 1e-9;
/// A Newton decrement this small puts every coefficient within 1e-7 standard errors of its limit.
const EXACT: f64 = 1e-14;
/// A settled fit whose next step would still move some row's predictor this far may be diverging.
/// That step is about one for a diverging coefficient, and below 1e-4 for any other.
const DIVERGING: f64 = 0.02;
/// Whether a fit diverges does not depend on where the caller's options cut it short.
const THOROUGH: NewtonOptions = NewtonOptions { max_iter: 4 * MAX_ITER, tol: TOL };
/// Old curvature serves while each decrement is at most this share of the last: a digit a step.
const FAST_SHRINKAGE: f64 = 0.02;
/// After a longer move in the predictor, old curvature could hide a diverging step.
const LONG_MOVE: f64 = 4.0;
/// The rounding error of a log-likelihood, relative to its size and the total weight.
const ROUNDING: f64 = 1e-13;

#[derive(Clone, Copy, PartialEq)]
pub struct NewtonOptions {
    /// How often the curvature may be computed afresh.
    pub max_iter: usize,
    /// The relative gain in log-likelihood at which the fit has settled.
    pub tol: f64,
}

impl Default for NewtonOptions {
    fn default() -> Self {
        Self { max_iter: MAX_ITER, tol: TOL }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Curvature {
    /// Exact at every step, and so at the maximum, where it gives the covariance.
    Fresh,
    /// Perhaps approximate at the start, and kept for as long as the steps shrink fast.
    Reused,
}

/// Coefficients with the log-likelihood and its derivatives there.
#[derive(Clone)]
pub struct Point {
    pub coef: Vec<f64>,
    pub loglik: f64,
    pub score: Vec<f64>,
    pub information: Information,
}

impl Point {
    /// The point at `coef`, given the scan there.
    pub fn of(scan: &Scan, x: &Design, columns: &[usize], coef: Vec<f64>) -> Self {
        let information = Information::new(scan, x, columns);
        Self { coef, loglik: scan.loglik, score: x.dots(columns, &scan.residual), information }
    }
}

/// A point, and the factored information to set out with.
type Start = (Point, Ldl);

/// Where the iteration ended.
pub struct Maximum {
    /// Zero for an aliased column.
    pub coef: Vec<f64>,
    pub loglik: f64,
    /// The information that was used last.
    pub factor: Ldl,
    pub iterations: usize,
    pub converged: bool,
    pub aliased: Vec<bool>,
    pub diverging: Vec<bool>,
}

/// A solver whose buffers serve one fit after another.
pub struct Newton<'a> {
    problem: Problem<'a>,
    options: NewtonOptions,
    monitor: &'a Monitor,
    scan: Scan<'a>,
    eta: Vec<f64>,
    null_loglik: Option<f64>,
}

impl<'a> Newton<'a> {
    pub fn new(problem: Problem<'a>, options: NewtonOptions, monitor: &'a Monitor) -> Self {
        let scan = Scan::new(problem.index, problem.weights);
        Self { problem, options, monitor, scan, eta: zeros(problem.n_rows()), null_loglik: None }
    }

    /// Moves the scan to `coef`. This, the next two and `Point::of` stand for the likelihood.
    fn loglik(&mut self, columns: &[usize], coef: &[f64]) -> Result<f64> {
        self.monitor.check()?;
        self.problem.predict(columns, coef, &mut self.eta);
        Ok(self.scan.update(&self.eta))
    }

    fn score(&self, columns: &[usize]) -> Vec<f64> {
        self.problem.x.dots(columns, &self.scan.residual)
    }

    fn information(&self, columns: &[usize]) -> Information {
        Information::new(&self.scan, self.problem.x, columns)
    }

    pub fn point(&mut self, columns: &[usize], coef: &[f64]) -> Result<Point> {
        self.problem.check_model(columns, coef)?;
        let p = columns.len();
        require(p <= MOST_COEFFICIENTS, "an unpenalised model is limited to 10,000 columns")?;
        // The information, its factor, its inverse, and a copy of each in the making.
        Mat::check_room(6 * p, p).map_err(|_| Error::OutOfMemory(p, p))?;
        let loglik = self.loglik(columns, coef)?;
        require(loglik.is_finite(), "the starting coefficients are too large to evaluate")?;
        Ok(Point::of(&self.scan, self.problem.x, columns, coef.to_vec()))
    }

    /// The point at `coef` and its information, factored without the columns to `skip`.
    pub fn start(
        &mut self,
        columns: &[usize],
        coef: &[f64],
        skip: impl Fn(usize) -> bool,
    ) -> Result<Start> {
        let point = self.point(columns, coef)?;
        let factor = point.information.factor(skip);
        Ok((point, factor))
    }

    /// Iterates from a point and its factored information, which skips the `aliased` columns.
    pub fn maximise(
        &mut self,
        columns: &[usize],
        (mut point, mut factor): Start,
        aliased: Vec<bool>,
        curvature: Curvature,
    ) -> Result<Maximum> {
        let (ranges, unit) = (self.problem.x.ranges(), self.problem.weights.unit);
        let reach = |step: &[f64], j: usize| step[j].abs() * ranges[columns[j]];
        let is_within = |step: &[f64], most: f64| (0..step.len()).all(|j| reach(step, j) <= most);
        let mut step = factor.solve(&point.score);
        let (mut iterations, mut settled, mut is_fresh) = (0, false, curvature == Curvature::Fresh);
        let converged = loop {
            let decrement = dot(&step, &point.score);
            // With no covariance to give, a last short step can be left to the quadratic model.
            let may_stop_early = curvature == Curvature::Reused
                && decrement / 2.0 <= self.settled_gain(point.loglik)
                && is_within(&step, DIVERGING);
            if settled || may_stop_early || decrement <= EXACT * unit {
                break true;
            }
            if iterations == self.options.max_iter {
                break false;
            }
            let Some(share) = self.line_search(columns, &mut point, &step)? else { break false };
            let is_small = decrement / 2.0 <= self.settled_gain(point.loglik);
            let is_near = share == 1.0 && is_within(&step, LONG_MOVE);
            (settled, step) = (is_small && is_fresh, factor.solve(&point.score));
            let is_fast = is_near && dot(&step, &point.score) <= FAST_SHRINKAGE * decrement;
            is_fresh = curvature == Curvature::Fresh || is_small || !is_fast;
            if is_fresh {
                factor = self.information(columns).factor(|j| aliased[j]);
                (step, iterations) = (factor.solve(&point.score), iterations + 1);
            }
        };
        let is_lost = |j: usize| factor.is_skipped(j) && !aliased[j];
        let suspects: Vec<bool> =
            (0..step.len()).map(|j| is_lost(j) || reach(&step, j) > DIVERGING).collect();
        if converged && let Some(beyond) = self.pass_outlier(columns, &point, &suspects)? {
            let start = self.start(columns, &beyond, |j| aliased[j])?;
            let rest = self.maximise(columns, start, aliased, curvature)?;
            return Ok(Maximum { iterations: iterations + rest.iterations, ..rest });
        }
        let diverging = if suspects.contains(&true) && (converged || self.options.max_iter > 0) {
            self.diverging(columns, &point, &step, &aliased, converged)?
        } else {
            vec![false; columns.len()]
        };
        let Point { mut coef, mut loglik, score, .. } = point;
        if converged && !settled && self.options.max_iter > 0 {
            axpy(1.0, &step, &mut coef);
            loglik += dot(&step, &score) / 2.0;
        }
        Ok(Maximum { coef, loglik, factor, iterations, converged, aliased, diverging })
    }

    /// The coefficients that run off to infinity, given the last point and its next step.
    fn diverging(
        &mut self,
        columns: &[usize],
        at: &Point,
        step: &[f64],
        aliased: &[bool],
        converged: bool,
    ) -> Result<Vec<bool>> {
        if self.options != THOROUGH && (!converged || self.options.tol > TOL) {
            let mut newton = Newton::new(self.problem, THOROUGH, self.monitor);
            let start = newton.start(columns, &at.coef, |j| aliased[j])?;
            return Ok(newton
                .maximise(columns, start, aliased.to_vec(), Curvature::Fresh)?
                .diverging);
        }
        // A rare column settles early, and finite coefficients can be in the hundreds. So many
        // steps at once leave both behind, while the step's error still costs no likelihood.
        let (mut far, stride) = (at.clone(), Vec::from_iter(step.iter().map(|step| 1e4 * step)));
        self.line_search(columns, &mut far, &stride)?;
        separation::diverging(self.problem, (columns, &far.coef), aliased, self.monitor)
    }

    /// Moves along `step`, halving it until the likelihood does not fall. Returns the share taken.
    fn line_search(
        &mut self,
        columns: &[usize],
        at: &mut Point,
        step: &[f64],
    ) -> Result<Option<f64>> {
        let rounding = ROUNDING * (at.loglik.abs() + self.problem.weights.total);
        let mut share = 1.0;
        // A step that ten halvings do not mend had next to no curvature, and may be 1e70 long.
        for shrinkage in [0.5; 10].into_iter().chain([0.1; 70]) {
            let mut coef = at.coef.clone();
            axpy(share, step, &mut coef);
            let loglik = self.loglik(columns, &coef)?;
            if loglik >= at.loglik - rounding {
                (at.coef, at.loglik, at.score) = (coef, loglik, self.score(columns));
                return Ok(Some(share));
            }
            share *= shrinkage;
        }
        Ok(None)
    }

    /// The gain below which the likelihood has settled. The cap keeps a large data set from
    /// stopping while a rare column is still on its way.
    fn settled_gain(&self, loglik: f64) -> f64 {
        let unit = self.problem.weights.unit;
        self.options.tol * loglik.abs().clamp(unit, 1e3 * unit)
    }

    /// An outlier that fails first looks like divergence for as long as its row sets the curvature.
    /// A long jump tells them apart: if the likelihood still has much to gain, this is the point.
    fn pass_outlier(
        &mut self,
        columns: &[usize],
        at: &Point,
        suspects: &[bool],
    ) -> Result<Option<Vec<f64>>> {
        // Ten times what divergence or rounding could still give.
        let enough = 10.0 * (self.settled_gain(at.loglik) + ROUNDING * self.problem.weights.total);
        // Each try costs a scan, and many suspects mean separation.
        for j in (0..columns.len()).filter(|&j| suspects[j]).take(8) {
            let mut coef = at.coef.clone();
            // Far enough for the outlier's rivals to underflow.
            coef[j] += 1e3 * coef[j].signum() / self.problem.x.ranges()[columns[j]];
            if at.coef[j].abs() < coef[j].abs() / 2.0
                && self.loglik(columns, &coef)? > at.loglik + enough
            {
                return Ok(Some(coef));
            }
        }
        Ok(None)
    }

    /// Fits `columns`, which are at `positions` of a nearby model's point, reusing its curvature.
    pub fn refit(
        &mut self,
        near: &Point,
        columns: &[usize],
        positions: &[usize],
    ) -> Result<Maximum> {
        let start = match self.warm_start(near, columns, positions)? {
            Some(start) => start,
            None => self.start(columns, &vec![0.0; columns.len()], |_| false)?,
        };
        let aliased = (0..columns.len()).map(|j| start.1.is_skipped(j)).collect();
        self.maximise(columns, start, aliased, Curvature::Reused)
    }

    /// None if zero is the better start.
    fn warm_start(
        &mut self,
        near: &Point,
        columns: &[usize],
        positions: &[usize],
    ) -> Result<Option<Start>> {
        let information = near.information.select(positions);
        let (ranges, unit) = (self.problem.x.ranges(), self.problem.weights.unit);
        // Far out along a diverging direction, a column can look aliased, be left stranded or be
        // flung out of sight. It has less information there than a ten-thousandth of one event.
        let factor = information.factor_above(|k| 1e-4 * unit * ranges[columns[k]].powi(2));
        if factor.rank() < columns.len() {
            return Ok(None);
        }
        let pick = |values: &[f64]| positions.iter().map(|&k| values[k]).collect::<Vec<_>>();
        let (mut coef, mut loglik, mut score) = (pick(&near.coef), near.loglik, pick(&near.score));
        let mut dropped = near.coef.clone();
        positions.iter().for_each(|&k| dropped[k] = 0.0);
        if dropped.iter().any(|&b| b != 0.0) {
            // The kept columns take up what they can of the dropped ones' effect.
            let pull = |&k: &usize| near.score[k] + dot(near.information.matrix.col(k), &dropped);
            axpy(1.0, &factor.solve(&positions.iter().map(pull).collect::<Vec<_>>()), &mut coef);
            let null_loglik = self.null_loglik.map_or_else(|| self.loglik(&[], &[]), Ok)?;
            (self.null_loglik, loglik) = (Some(null_loglik), self.loglik(columns, &coef)?);
            if loglik.is_nan() || loglik < null_loglik {
                return Ok(None);
            }
            score = self.score(columns);
        }
        Ok(Some((Point { coef, loglik, score, information }, factor)))
    }
}
