//! Newton's method with step halving.

use crate::data::{Design, Problem};
use crate::error::require;
use crate::likelihood::{Information, Scan};
use crate::linalg::{Ldl, Mat, axpy, dot, zeros};
use crate::runtime::Monitor;
use crate::{Error, Result};

/// More columns than this is a job for a penalised model, and their covariance takes gigabytes.
pub const MOST_COLUMNS: usize = 10_000;
/// A Newton decrement this small puts every coefficient within 1e-7 standard errors of its limit.
const EXACT: f64 = 1e-14;
/// A settled fit whose next step would still move some row's predictor this far is diverging.
/// That step is about one for a diverging coefficient, and below 1e-4 for any other.
const DIVERGING: f64 = 0.02;

#[derive(Clone, Copy)]
pub struct NewtonOptions {
    pub max_iter: usize,
    /// The relative gain in log-likelihood at which the fit has settled.
    pub tol: f64,
}

impl Default for NewtonOptions {
    fn default() -> Self {
        Self { max_iter: 50, tol: 1e-9 }
    }
}

pub struct Fit {
    /// Zero for an aliased column.
    pub coef: Vec<f64>,
    /// The inverse information; zero in the rows and columns of aliased coefficients.
    pub covariance: Mat,
    pub loglik: f64,
    /// The log-likelihood and the score test with every coefficient zero.
    pub null_loglik: f64,
    pub score_test: f64,
    pub iterations: usize,
    pub converged: bool,
    pub aliased: Vec<bool>,
    pub diverging: Vec<bool>,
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
        let (score, information) =
            (x.dots(columns, &scan.residual), Information::new(scan, x, columns));
        Self { coef, loglik: scan.loglik, score, information }
    }

    /// The same point for a model that has only some of the columns; the rest must be zero.
    pub fn select(&self, positions: &[usize]) -> Self {
        let pick = |values: &[f64]| positions.iter().map(|&k| values[k]).collect();
        let information = self.information.select(positions);
        Self { coef: pick(&self.coef), loglik: self.loglik, score: pick(&self.score), information }
    }
}

/// Fits `columns` from `init`.
pub fn fit(
    problem: Problem,
    columns: &[usize],
    init: &[f64],
    options: NewtonOptions,
    monitor: &Monitor,
) -> Result<Fit> {
    problem.check_model(columns, init)?;
    let mut newton = Newton::new(problem, options, monitor);
    // Aliasing is judged at zero: far out, a column can lose its information without being aliased.
    let null = newton.point(columns, &vec![0.0; columns.len()])?;
    let factor = null.information.factor(|_| false);
    let (null_loglik, score_test) = (null.loglik, dot(&factor.solve(&null.score), &null.score));
    let aliased: Vec<bool> = (0..columns.len()).map(|j| factor.is_skipped(j)).collect();
    let mut start = (null, factor);
    if init.iter().any(|&b| b != 0.0) {
        let mut init = init.to_vec();
        if aliased.iter().zip(&init).any(|(&aliased, &b)| aliased && b != 0.0) {
            // An aliased column is reported as zero, so its part moves onto the others.
            let pull: Vec<f64> =
                start.0.information.matrix.columns().map(|column| dot(column, &init)).collect();
            init = start.1.solve(&pull);
        }
        let point = newton.point(columns, &init)?;
        let factor = point.information.factor(|j| aliased[j]);
        if factor.rank() == start.1.rank() || options.max_iter == 0 {
            start = (point, factor);
        }
    }
    Ok(Fit { null_loglik, score_test, ..newton.fit_from(columns, start, aliased)? })
}

/// Whether a coefficient of a fitted model is on its way to infinity.
pub fn diverges(
    problem: Problem,
    columns: &[usize],
    coef: &[f64],
    monitor: &Monitor,
) -> Result<bool> {
    problem.check_model(columns, coef)?;
    // The likelihood settles only once such a column spans a hazard ratio of many thousands.
    let is_far = |(&j, b): (&usize, &f64)| b.abs() * problem.x.ranges()[j] > 8.0;
    Ok(columns.iter().zip(coef).any(is_far)
        && fit(problem, columns, coef, NewtonOptions::default(), monitor)?
            .diverging
            .contains(&true))
}

/// A solver whose buffers serve one fit after another.
pub struct Newton<'a> {
    pub problem: Problem<'a>,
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

    pub fn point(&mut self, columns: &[usize], coef: &[f64]) -> Result<Point> {
        self.problem.check_model(columns, coef)?;
        require(
            columns.len() <= MOST_COLUMNS,
            "an unpenalised model is limited to 10,000 columns",
        )?;
        let p = columns.len();
        Mat::check_room(6 * p, p).map_err(|_| Error::OutOfMemory(p, p))?;
        let loglik = self.evaluate(columns, coef)?;
        require(loglik.is_finite(), "the starting coefficients are too large to evaluate")?;
        Ok(Point::of(&self.scan, self.problem.x, columns, coef.to_vec()))
    }

    fn evaluate(&mut self, columns: &[usize], coef: &[f64]) -> Result<f64> {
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

    /// Moves along `step`, halving it until the likelihood does not fall. Returns the share taken.
    fn climb(&mut self, columns: &[usize], point: &mut Point, step: &[f64]) -> Result<Option<f64>> {
        let rounding = 1e-13 * (point.loglik.abs() + self.problem.weights.total);
        let mut share = 1.0;
        for halvings in 0..80 {
            let mut coef = point.coef.clone();
            axpy(share, step, &mut coef);
            let loglik = self.evaluate(columns, &coef)?;
            if loglik >= point.loglik - rounding {
                (point.coef, point.loglik, point.score) = (coef, loglik, self.score(columns));
                return Ok(Some(share));
            }
            share *= if halvings < 10 { 0.5 } else { 0.1 };
        }
        Ok(None)
    }

    /// The gain below which the likelihood has settled. The cap keeps a large data set from
    /// stopping while a rare column is still on its way.
    fn settled_gain(&self, loglik: f64) -> f64 {
        let unit = self.problem.weights.unit;
        self.options.tol * loglik.abs().clamp(unit, 1e3 * unit)
    }

    /// The full fit, from a point and its exact, factored information. The null model's
    /// statistics are left for the caller.
    pub fn fit_from(
        &mut self,
        columns: &[usize],
        (mut point, mut factor): (Point, Ldl),
        aliased: Vec<bool>,
    ) -> Result<Fit> {
        let mut step = factor.solve(&point.score);
        let (mut iterations, mut settled) = (0, false);
        let converged = loop {
            let decrement = dot(&step, &point.score);
            if settled || decrement <= EXACT * self.problem.weights.unit {
                break true;
            }
            if iterations == self.options.max_iter
                || self.climb(columns, &mut point, &step)?.is_none()
            {
                break false;
            }
            iterations += 1;
            settled = decrement / 2.0 <= self.settled_gain(point.loglik);
            point.information = self.information(columns);
            factor = point.information.factor(|j| aliased[j]);
            step = factor.solve(&point.score);
        };
        // A column can lose its pivot on the way only by running off to infinity.
        let exhausted: Vec<bool> =
            (0..columns.len()).map(|j| factor.is_skipped(j) && !aliased[j]).collect();
        let ranges = self.problem.x.ranges();
        let moving = |j: usize| converged && step[j].abs() * ranges[columns[j]] > DIVERGING;
        let diverging: Vec<bool> =
            (0..columns.len()).map(|j| iterations > 0 && exhausted[j] || moving(j)).collect();
        if converged && let Some(beyond) = self.leap(columns, &point, &diverging)? {
            let factor = beyond.information.factor(|j| aliased[j]);
            let rest = self.fit_from(columns, (beyond, factor), aliased)?;
            return Ok(Fit { iterations: iterations + rest.iterations, ..rest });
        }
        let mut covariance = factor.inverse();
        for j in (0..columns.len()).filter(|&j| exhausted[j]) {
            // Its information is lost in rounding: finite, so that the other columns stay usable.
            covariance[(j, j)] = 1e16 / (self.problem.weights.unit * ranges[columns[j]].powi(2));
        }
        let Point { mut coef, loglik, .. } = point;
        if converged && !settled && self.options.max_iter > 0 {
            // Too small a step to change the likelihood or its curvature, so it comes for free.
            axpy(1.0, &step, &mut coef);
        }
        let (null_loglik, score_test) = (f64::NAN, f64::NAN);
        Ok(Fit {
            coef,
            covariance,
            loglik,
            null_loglik,
            score_test,
            iterations,
            converged,
            aliased,
            diverging,
        })
    }

    /// An outlier that fails first looks like divergence for as long as its row sets the curvature.
    /// A long leap tells them apart: if the likelihood still has much to gain, this is the point.
    fn leap(
        &mut self,
        columns: &[usize],
        point: &Point,
        suspects: &[bool],
    ) -> Result<Option<Point>> {
        for j in (0..columns.len()).filter(|&j| suspects[j]).take(8) {
            let mut coef = point.coef.clone();
            coef[j] += 1e3 * coef[j].signum() / self.problem.x.ranges()[columns[j]];
            let enough =
                10.0 * self.settled_gain(point.loglik) + 1e-12 * self.problem.weights.total;
            if point.coef[j].abs() < coef[j].abs() / 2.0
                && self.evaluate(columns, &coef)? > point.loglik + enough
            {
                return self.point(columns, &coef).map(Some);
            }
        }
        Ok(None)
    }

    /// Updates a point whose coefficients were changed, keeping its information as a guide.
    /// If they turn out worse than no model at all, it starts again from zero.
    pub fn relocate(&mut self, columns: &[usize], point: &mut Point) -> Result<()> {
        let null_loglik = match self.null_loglik {
            Some(loglik) => loglik,
            None => self.evaluate(&[], &[])?,
        };
        self.null_loglik = Some(null_loglik);
        point.loglik = self.evaluate(columns, &point.coef)?;
        if point.loglik >= null_loglik {
            point.score = self.score(columns);
        } else {
            *point = self.point(columns, &vec![0.0; columns.len()])?;
        }
        Ok(())
    }

    /// The information below which a column has all but stopped affecting the likelihood.
    pub fn faint(&self, column: usize) -> f64 {
        1e-4 * self.problem.weights.unit * self.problem.x.ranges()[column].powi(2)
    }

    /// Only the maximum of the likelihood, from a point whose factored information may be
    /// approximate. That curvature is kept for as long as it makes the steps shrink fast.
    pub fn maximise(&mut self, columns: &[usize], mut point: Point, first: &Ldl) -> Result<Point> {
        let (mut refreshed, mut last_decrement) = (None, f64::INFINITY);
        for _ in 0..2 * self.options.max_iter {
            let mut step = refreshed.as_ref().unwrap_or(first).solve(&point.score);
            if dot(&step, &point.score) > 0.02 * last_decrement {
                let factor = self.information(columns).factor(|j| first.is_skipped(j));
                step = refreshed.insert(factor).solve(&point.score);
            }
            let decrement = dot(&step, &point.score);
            if decrement / 2.0 <= self.settled_gain(point.loglik) {
                // The quadratic model is exact to more digits than this last step is worth.
                axpy(1.0, &step, &mut point.coef);
                point.loglik += decrement / 2.0;
                break;
            }
            let Some(share) = self.climb(columns, &mut point, &step)? else { break };
            last_decrement = if share < 1.0 { 0.0 } else { decrement };
        }
        Ok(point)
    }
}
