//! Proximal Newton on a working set, from one lambda to the next.

use super::curvature::Curvature;
use super::loss::Loss;
use super::penalty::Coordinate;
use super::secants::Secants;
use crate::Result;
use crate::data::{Problem, Sketch};
use crate::linalg::dot;
use crate::runtime::Monitor;

const OUTSIDE: usize = usize::MAX;
/// A guard against a hang: diagonal steps on badly conditioned columns can take thousands.
const MOST_ITERATIONS: usize = 20_000;
/// Iterations in a row with no gain beyond rounding error, after which a lambda is given up.
const PATIENCE: usize = 30;
/// Ratios of one lambda to the last. Nearer gains too little, and at half the strong rule keeps all.
const SHORTEST_STRIDE: f64 = 0.95;
const LONGEST_STRIDE: f64 = 0.5;
/// The share of its first-order gain that a step must realise: Armijo's usual constant.
const SUFFICIENT_GAIN: f64 = 1e-4;

pub(super) struct Solver<'a> {
    pub problem: Problem<'a>,
    pub coordinates: &'a [Coordinate],
    /// By column: `l1`, or NaN if it cannot move. Every lambda reads this for every column.
    l1_weights: Vec<f64>,
    monitor: &'a Monitor,
    curvature: Curvature<'a>,
    secants: Secants,
    /// Between solves it is exact, and its gradient is current for every column.
    pub loss: Loss<'a>,
    pub coef: Vec<f64>,
    pub lambda: f64,
    /// The columns that may move, and each column's place among them.
    pub working: Vec<usize>,
    position: Vec<usize>,
    /// By column: whether the secants and the curvature may still involve it.
    is_moving: Vec<bool>,
}

/// The state of one iteration, by position in the working set.
struct Iterate {
    coef: Vec<f64>,
    slope: Vec<f64>,
    span: Vec<(f64, f64)>,
    free: Vec<bool>,
}

impl<'a> Solver<'a> {
    /// Starts at `coef`, which is taken to be the solution at `lambda`.
    pub fn new(
        problem: Problem<'a>,
        coordinates: &'a [Coordinate],
        (coef, lambda): (Vec<f64>, f64),
        monitor: &'a Monitor,
    ) -> Self {
        let l1_weight = |c: &Coordinate| if c.is_fixed() { f64::NAN } else { c.l1 };
        Self {
            problem,
            coordinates,
            l1_weights: coordinates.iter().map(l1_weight).collect(),
            monitor,
            curvature: Curvature::new(problem, coordinates, monitor),
            secants: Secants::default(),
            loss: Loss::new(problem, &coef),
            position: vec![OUTSIDE; coef.len()],
            is_moving: vec![false; coef.len()],
            coef,
            lambda,
            working: Vec::new(),
        }
    }

    /// Fits the unpenalised columns alone, which is the solution at an infinite lambda.
    pub fn solve_unpenalised(&mut self, threshold: f64) -> Result<()> {
        let unpenalised = |j: usize| self.coordinates[j].factor == 0.0;
        self.set_working(self.movable().filter(|&j| unpenalised(j)).collect());
        if !self.working.is_empty() {
            self.lambda = 0.0;
            self.converge(threshold)?;
            self.loss.update_gradient(&self.problem.all_columns());
        }
        Ok(())
    }

    /// Moves to `lambda`. Returns the largest violation over all columns, which is at most
    /// `threshold` unless the solver gave up.
    pub fn solve(&mut self, lambda: f64, threshold: f64) -> Result<f64> {
        // The strong rule: a gradient seldom changes faster than lambda does.
        let cutoff = (2.0 * lambda - self.lambda).min(lambda);
        let likely = |j: usize| {
            self.coef[j] != 0.0 || self.loss.gradient[j].abs() >= cutoff * self.l1_weights[j]
        };
        let (likely, unlikely): (Vec<usize>, Vec<usize>) = self.movable().partition(|&j| likely(j));
        // Near a full model the rule often fails, and then saves less than one more round costs.
        let is_crowded = 2 * unlikely.len() < likely.len();
        self.set_working(if is_crowded { self.movable().collect() } else { likely });
        self.lambda = lambda;
        loop {
            let inside = self.converge(threshold)?;
            let (outside, violators) = self.check_outside(threshold);
            if violators.is_empty() || inside > threshold {
                return Ok(inside.max(outside));
            }
            self.set_working([&self.working[..], &violators].concat());
        }
    }

    /// A lambda to pass through on the way to `lambda`, if that is too far for one stride. Warm
    /// starts need a nearby solution, and when columns enter by the hundred most must leave again.
    pub fn intermediate_lambda(&self, lambda: f64) -> Option<f64> {
        let (nearest, furthest) = (SHORTEST_STRIDE * self.lambda, LONGEST_STRIDE * self.lambda);
        if lambda >= nearest || !self.l1_weights.iter().any(|&l1| l1 > 0.0) {
            return None;
        }
        let waits = |&j: &usize| self.l1_weights[j] > 0.0 && self.coef[j] == 0.0;
        let entry = |j: usize| self.loss.gradient[j].abs() / self.l1_weights[j];
        let mut entries: Vec<f64> = (0..self.coef.len()).filter(waits).map(entry).collect();
        // Newcomers that are few beside the rows hardly compete, so most of them stay.
        let crowd = 8 + self.problem.n_rows() / 12;
        let crowded_at = match entries.len().checked_sub(crowd) {
            Some(k) => *entries.select_nth_unstable_by(k, f64::total_cmp).1,
            None => 0.0,
        };
        Some(crowded_at.max(furthest).min(nearest)).filter(|&next| next > lambda)
    }

    fn movable(&self) -> impl Iterator<Item = usize> {
        (0..self.coef.len()).filter(|&j| !self.l1_weights[j].is_nan())
    }

    fn set_working(&mut self, columns: Vec<usize>) {
        let old_position = |&j: &usize| Some(self.position[j]).filter(|&k| k != OUTSIDE);
        let old_positions: Vec<_> = columns.iter().map(old_position).collect();
        let old = std::mem::replace(&mut self.working, columns);
        old.iter().for_each(|&j| self.position[j] = OUTSIDE);
        self.working.iter().enumerate().for_each(|(k, &j)| self.position[j] = k);
        for (k, &j) in old.iter().enumerate() {
            if self.position[j] == OUTSIDE && self.is_moving[j] {
                self.freeze(k, j);
            }
        }
        self.secants.rearrange(&old_positions);
    }

    /// Takes column `j`, at position `k` of the secants, out of the Newton steps.
    fn freeze(&mut self, k: usize, j: usize) {
        // A diagonal has only the secants to correct it, so it puts up with worse ones.
        let share = if self.curvature.is_diagonal { 0.1 } else { 1e-3 };
        self.secants.freeze(k, self.curvature.diagonal(j, self.lambda), share);
        self.curvature.remove(j);
        self.is_moving[j] = false;
    }

    fn violation(&self, j: usize) -> f64 {
        self.coordinates[j].violation(self.coef[j], self.loss.gradient[j], self.lambda)
    }

    /// The largest violation outside the working set and, if it exceeds `threshold`, all violators.
    /// A gradient well inside its bound may be left approximate.
    fn check_outside(&mut self, threshold: f64) -> (f64, Vec<usize>) {
        let mut columns: Vec<usize> =
            self.movable().filter(|&j| self.position[j] == OUTSIDE).collect();
        let lambda = self.lambda;
        self.loss.screen_gradient(&columns, |j| lambda * self.l1_weights[j]);
        columns.retain(|&j| {
            self.loss.gradient[j].abs() > lambda * self.l1_weights[j] && self.violation(j) > 0.0
        });
        let worst = columns.iter().map(|&j| self.violation(j)).fold(0.0, f64::max);
        (worst, if worst > threshold { columns } else { Vec::new() })
    }

    fn working_values(&self, values: &[f64]) -> Vec<f64> {
        self.working.iter().map(|&j| values[j]).collect()
    }

    /// The objective at `coef`, which is the point last tried.
    fn objective(&self, coef: &[f64]) -> f64 {
        let costs =
            self.working.iter().zip(coef).map(|(&j, &b)| self.coordinates[j].cost(b, self.lambda));
        costs.sum::<f64>() + self.loss.value()
    }

    /// Moves to the point last tried, and remembers how the gradient changed on the way.
    fn accept(&mut self, coef: &[f64], step: Vec<f64>, sketch: Option<Sketch>) {
        let mut change = self.working_values(&self.loss.gradient);
        match sketch {
            Some(sketch) => self.loss.advance_gradient(sketch, &self.working),
            None => self.loss.update_gradient(&self.working),
        }
        for (k, &j) in self.working.iter().enumerate() {
            self.coef[j] = coef[k];
            self.is_moving[j] |= step[k] != 0.0;
            change[k] =
                self.loss.gradient[j] - change[k] + self.lambda * self.coordinates[j].l2 * step[k];
        }
        self.secants.push(step, change);
    }

    /// Evaluates the current point afresh.
    fn evaluate_exactly(&mut self) {
        self.loss.try_exactly(&self.working, &self.working_values(&self.coef));
        self.loss.update_gradient(&self.working);
    }

    /// Solves over the working set, and returns the largest violation left there.
    fn converge(&mut self, threshold: f64) -> Result<f64> {
        let (mut best, mut idle, mut iteration) = (f64::INFINITY, 0, 0);
        loop {
            self.monitor.check()?;
            let (iterate, worst) = self.iterate();
            if worst <= threshold || idle == PATIENCE || iteration == MOST_ITERATIONS {
                if self.loss.is_exact() {
                    return Ok(worst);
                }
                self.evaluate_exactly();
                continue;
            }
            // From a warm start, a fresh Hessian needs two steps.
            self.prepare_curvature(&iterate, iteration >= 2);
            let target = if self.curvature.is_diagonal {
                self.diagonal_target(&iterate)
            } else {
                self.newton_target(&iterate)?
            };
            // A step cuts the violation about this much. The last must be exact, or be repeated.
            let last_step = if self.curvature.is_diagonal { 2.5 } else { 6.0 } * threshold;
            let may_be_rough = idle == 0 && worst > last_step;
            let sketch = if may_be_rough { self.loss.sketch(&self.working) } else { None };
            let gained = self.line_search(&iterate, &target, sketch);
            idle = if gained || worst < 0.9 * best { 0 } else { idle + 1 };
            (best, iteration) = (best.min(worst), iteration + 1);
        }
    }

    /// The current state, and its largest violation.
    fn iterate(&self) -> (Iterate, f64) {
        let (coef, len, mut worst) = (self.working_values(&self.coef), self.working.len(), 0.0f64);
        let (mut slope, mut span, mut free) =
            (vec![0.0; len], vec![(0.0, 0.0); len], vec![false; len]);
        for (k, (&j, &b)) in self.working.iter().zip(&coef).enumerate() {
            let coordinate = &self.coordinates[j];
            slope[k] = coordinate.slope(b, self.loss.gradient[j], self.lambda);
            span[k] = coordinate.smooth_span(b, slope[k], self.lambda);
            free[k] = (slope[k] != 0.0) | ((span[k].0 < b) & (b < span[k].1));
            worst = worst.max(slope[k].abs() / coordinate.scale);
        }
        (Iterate { coef, slope, span, free }, worst)
    }

    fn prepare_curvature(&mut self, iterate: &Iterate, is_slow: bool) {
        let mut free = Vec::with_capacity(self.working.len());
        for (k, &is_free) in iterate.free.iter().enumerate() {
            if is_free {
                free.push(self.working[k]);
                self.is_moving[self.working[k]] = true;
            } else if self.is_moving[self.working[k]] {
                self.freeze(k, self.working[k]);
            }
        }
        if is_slow {
            self.curvature.note_waste(&free);
        }
        if self.curvature.cover(&free, &self.loss.eta, self.lambda) {
            self.secants.clear();
        }
    }

    /// Minimises the quadratic model by active sets: solve with the signs fixed, stop at the first
    /// coefficient to reach zero or a limit, hold it there, and solve again.
    fn newton_target(&mut self, iterate: &Iterate) -> Result<Vec<f64>> {
        let (mut target, mut slope) = (iterate.coef.clone(), iterate.slope.clone());
        loop {
            self.monitor.check()?;
            let descent =
                self.secants.solve(slope.clone(), |v| self.curvature.solve(v, &self.position));
            let bound =
                |k: usize| if descent[k] > 0.0 { iterate.span[k].0 } else { iterate.span[k].1 };
            let share_to_bound = |k: usize| {
                if descent[k] == 0.0 { f64::INFINITY } else { (target[k] - bound(k)) / descent[k] }
            };
            let shares: Vec<f64> = (0..target.len()).map(share_to_bound).collect();
            let share = shares.iter().copied().fold(1.0, f64::min).max(0.0);
            for k in 0..target.len() {
                target[k] -= share * descent[k];
                slope[k] *= 1.0 - share;
                if shares[k] <= share {
                    (target[k], slope[k]) = (bound(k), 0.0);
                    self.freeze(k, self.working[k]);
                }
            }
            if share == 1.0 {
                return Ok(target);
            }
        }
    }

    /// A quasi-Newton step for the line search to project. A coefficient that its own slope alone
    /// would take to zero or a limit goes straight there.
    fn diagonal_target(&mut self, iterate: &Iterate) -> Vec<f64> {
        let inverse = |(&j, &free): (&usize, &bool)| {
            if free { self.curvature.diagonal(j, self.lambda).recip() } else { 0.0 }
        };
        let mut inverse: Vec<f64> = self.working.iter().zip(&iterate.free).map(inverse).collect();
        if let Some((step, change)) = self.secants.latest() {
            let size: f64 = change.iter().zip(&inverse).map(|(y, inverse)| y * y * inverse).sum();
            // The latest secant sets the scale, within a cap for a direction that is flat.
            let scale = dot(step, change) / size;
            inverse.iter_mut().for_each(|inverse| *inverse *= scale.min(1e6));
        }
        let (mut target, mut slope) = (iterate.coef.clone(), iterate.slope.clone());
        for k in 0..target.len() {
            let alone = target[k] - inverse[k] * slope[k];
            let stopped = alone.clamp(iterate.span[k].0, iterate.span[k].1);
            if stopped != alone {
                (target[k], slope[k], inverse[k]) = (stopped, 0.0, 0.0);
                self.freeze(k, self.working[k]);
            }
        }
        let descent = self
            .secants
            .solve(slope, |v| v.iter_mut().zip(&inverse).for_each(|(v, inverse)| *v *= inverse));
        target.iter_mut().zip(descent).for_each(|(target, descent)| *target -= descent);
        target
    }

    /// Backtracks on the objective. Returns whether it fell by more than rounding error.
    fn line_search(&mut self, iterate: &Iterate, target: &[f64], sketch: Option<Sketch>) -> bool {
        let before = self.objective(&iterate.coef);
        let rounding = 1e-14 * (before.abs() + 1.0);
        let is_exact = self.loss.is_exact() && sketch.is_none();
        // From a rough point, the last and smallest step gains less than that point is off by.
        let slack = if is_exact || sketch.is_some() { rounding } else { 1e6 * rounding };
        if sketch.is_some() {
            self.loss.set_base();
        }
        let mut share = 1.0;
        // A rough step that must be cut short is cheaper to redo exactly.
        while share > if is_exact { 1e-12 } else { 0.05 } {
            let along = |k: usize| {
                let (from, (low, high)) = (iterate.coef[k], iterate.span[k]);
                if share == 1.0 { target[k] } else { from + share * (target[k] - from) }
                    .clamp(low, high)
            };
            let trial: Vec<f64> = (0..target.len()).map(along).collect();
            let step: Vec<f64> =
                trial.iter().zip(&iterate.coef).map(|(to, from)| to - from).collect();
            match sketch {
                Some(sketch) => self.loss.try_roughly(sketch, &self.working, &step),
                None => self.loss.try_exactly(&self.working, &trial),
            }
            let after = self.objective(&trial);
            if after <= before + SUFFICIENT_GAIN * dot(&iterate.slope, &step).min(0.0) + slack {
                self.accept(&trial, step, sketch);
                return after < before - rounding;
            }
            share *= if share > 0.1 { 0.4 } else { 0.1 };
            self.curvature.note_waste(&self.working);
        }
        self.evaluate_exactly();
        if is_exact {
            self.secants.clear();
            self.curvature.expire();
        }
        false
    }
}
