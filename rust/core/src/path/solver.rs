//! Proximal Newton on a working set, from one lambda to the next.

use super::curvature::Curvature;
use super::memory::Memory;
use super::penalty::Coordinate;
use crate::Result;
use crate::data::Problem;
use crate::likelihood::Scan;
use crate::linalg::zeros;
use crate::runtime::Monitor;

const OUTSIDE: usize = usize::MAX;
const MOST_ITERATIONS: usize = 20_000;
/// Iterations in a row with no gain beyond rounding error, after which a lambda is given up.
const PATIENCE: usize = 30;

pub(super) struct Solver<'a> {
    problem: Problem<'a>,
    coordinates: &'a [Coordinate],
    /// By column: `l1`, or NaN if it cannot move. Every lambda reads this for every column.
    kinks: Vec<f64>,
    monitor: &'a Monitor,
    curvature: Curvature<'a>,
    memory: Memory,
    pub scan: Scan<'a>,
    pub eta: Vec<f64>,
    /// By column. Between solves, `gradient` (of the loss) is current for every column.
    pub coef: Vec<f64>,
    pub gradient: Vec<f64>,
    pub lambda: f64,
    /// The columns that may move, and each column's place among them.
    pub working: Vec<usize>,
    position: Vec<usize>,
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
        let mut solver = Self {
            problem,
            coordinates,
            kinks: coordinates.iter().map(|c| if c.is_fixed() { f64::NAN } else { c.l1 }).collect(),
            monitor,
            curvature: Curvature::new(problem, coordinates),
            memory: Memory::default(),
            scan: Scan::new(problem.index, problem.weights),
            eta: zeros(problem.n_rows()),
            gradient: vec![0.0; coef.len()],
            position: vec![OUTSIDE; coef.len()],
            coef,
            lambda,
            working: Vec::new(),
        };
        problem.predict(&problem.all_columns(), &solver.coef, &mut solver.eta);
        solver.scan.update(&solver.eta);
        solver.update_gradient(&problem.all_columns());
        solver
    }

    /// Fits the unpenalised columns alone, which is the solution at an infinite lambda.
    pub fn solve_unpenalised(&mut self, threshold: f64) -> Result<()> {
        let unpenalised = |j: usize| self.coordinates[j].factor == 0.0;
        self.set_working(self.movable().filter(|&j| unpenalised(j)).collect());
        if !self.working.is_empty() {
            self.lambda = 0.0;
            self.converge(threshold)?;
            self.update_gradient(&self.problem.all_columns());
        }
        Ok(())
    }

    /// Moves to `lambda`. Returns the largest violation over all columns, which is at most
    /// `threshold` unless the solver gave up.
    pub fn solve(&mut self, lambda: f64, threshold: f64) -> Result<f64> {
        // The strong rule: a gradient seldom changes faster than lambda does.
        let bar = (2.0 * lambda - self.lambda).min(lambda);
        let likely =
            |j: usize| self.coef[j] != 0.0 || self.gradient[j].abs() >= bar * self.kinks[j];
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

    pub fn has_kinks(&self) -> bool {
        self.kinks.iter().any(|&kink| kink > 0.0)
    }

    fn movable(&self) -> impl Iterator<Item = usize> {
        (0..self.coef.len()).filter(|&j| !self.kinks[j].is_nan())
    }

    fn set_working(&mut self, columns: Vec<usize>) {
        let old_position = |&j: &usize| Some(self.position[j]).filter(|&k| k != OUTSIDE);
        let old_positions: Vec<_> = columns.iter().map(old_position).collect();
        let old = std::mem::replace(&mut self.working, columns);
        old.iter().for_each(|&j| self.position[j] = OUTSIDE);
        self.working.iter().enumerate().for_each(|(k, &j)| self.position[j] = k);
        for (k, &j) in old.iter().enumerate() {
            if self.position[j] == OUTSIDE {
                self.freeze(k, j);
            }
        }
        self.memory.rearrange(&old_positions);
    }

    /// Takes column `j`, at position `k` of the memory, out of the Newton steps.
    fn freeze(&mut self, k: usize, j: usize) {
        let share = if self.curvature.is_diagonal { 0.1 } else { 1e-3 };
        self.memory.freeze(k, self.curvature.diagonal(j, self.lambda), share);
        self.curvature.remove(j);
    }

    fn update_gradient(&mut self, columns: &[usize]) {
        let scale = -self.problem.weights.total.recip();
        for (&j, score) in columns.iter().zip(self.problem.x.dots(columns, &self.scan.residual)) {
            self.gradient[j] = scale * score;
        }
    }

    fn violation(&self, j: usize) -> f64 {
        let coordinate = &self.coordinates[j];
        coordinate.slope(self.coef[j], self.gradient[j], self.lambda).abs() / coordinate.scale
    }

    /// The largest violation outside the working set and, if it exceeds `threshold`, all violators.
    /// A gradient well inside its bound may be left approximate.
    fn check_outside(&mut self, threshold: f64) -> (f64, Vec<usize>) {
        let mut columns: Vec<usize> =
            self.movable().filter(|&j| self.position[j] == OUTSIDE).collect();
        let (total, lambda) = (self.problem.weights.total, self.lambda);
        let scores = self
            .problem
            .x
            .screened_dots(&columns, &self.scan.residual, |j| total * lambda * self.kinks[j]);
        columns
            .iter()
            .zip(scores)
            .for_each(|(&j, score)| self.gradient[j] = score * -total.recip());
        columns.retain(|&j| {
            self.gradient[j].abs() > lambda * self.kinks[j] && self.violation(j) > 0.0
        });
        let worst = columns.iter().map(|&j| self.violation(j)).fold(0.0, f64::max);
        (worst, if worst > threshold { columns } else { Vec::new() })
    }

    fn working_values(&self, values: &[f64]) -> Vec<f64> {
        self.working.iter().map(|&j| values[j]).collect()
    }

    /// The objective at `coef`, given the scan there.
    fn objective(&self, coef: &[f64]) -> f64 {
        let costs =
            self.working.iter().zip(coef).map(|(&j, &b)| self.coordinates[j].cost(b, self.lambda));
        costs.sum::<f64>() - self.scan.loglik / self.problem.weights.total
    }

    fn try_point(&mut self, coef: &[f64]) -> f64 {
        self.problem.predict(&self.working, coef, &mut self.eta);
        self.scan.update(&self.eta);
        self.objective(coef)
    }

    /// Moves to the point last tried, and remembers how the gradient changed on the way.
    fn accept(&mut self, coef: &[f64]) {
        let (old_coef, old_gradient) =
            (self.working_values(&self.coef), self.working_values(&self.gradient));
        self.update_gradient(&self.working.clone());
        let step: Vec<f64> = coef.iter().zip(old_coef).map(|(new, old)| new - old).collect();
        let change = self.working.iter().enumerate().map(|(k, &j)| {
            self.coef[j] = coef[k];
            self.gradient[j] - old_gradient[k] + self.lambda * self.coordinates[j].l2 * step[k]
        });
        let change = change.collect();
        self.memory.push(step, change);
    }

    /// Solves over the working set, and returns the largest violation left there.
    fn converge(&mut self, threshold: f64) -> Result<f64> {
        let (mut best, mut idle, mut worst) = (f64::INFINITY, 0, f64::INFINITY);
        for iteration in 0..MOST_ITERATIONS {
            self.monitor.check()?;
            worst = self.working.iter().map(|&j| self.violation(j)).fold(0.0, f64::max);
            if worst <= threshold || idle == PATIENCE {
                break;
            }
            let iterate = self.iterate();
            self.prepare_curvature(&iterate, iteration >= 2);
            let target = if self.curvature.is_diagonal {
                self.diagonal_target(&iterate)
            } else {
                self.newton_target(&iterate)
            };
            let gained = self.line_search(&iterate, &target);
            idle = if gained || worst < 0.9 * best { 0 } else { idle + 1 };
            best = best.min(worst);
        }
        Ok(worst)
    }

    fn iterate(&self) -> Iterate {
        let coef = self.working_values(&self.coef);
        let (mut slope, mut span, mut free) = (Vec::new(), Vec::new(), Vec::new());
        for (&j, &b) in self.working.iter().zip(&coef) {
            let own = self.coordinates[j].slope(b, self.gradient[j], self.lambda);
            let (low, high) = self.coordinates[j].smooth_span(b, own, self.lambda);
            slope.push(own);
            span.push((low, high));
            free.push(own != 0.0 || (low < b && b < high));
        }
        Iterate { coef, slope, span, free }
    }

    fn prepare_curvature(&mut self, iterate: &Iterate, is_slow: bool) {
        let mut free = Vec::with_capacity(self.working.len());
        for (k, &is_free) in iterate.free.iter().enumerate() {
            if is_free {
                free.push(self.working[k]);
            } else {
                self.freeze(k, self.working[k]);
            }
        }
        if is_slow {
            self.curvature.note_waste(&free);
        }
        if self.curvature.cover(&free, &self.eta, self.lambda) {
            self.memory.clear();
        }
    }

    /// Minimises the quadratic model by active sets: solve with the signs fixed, stop at the first
    /// coefficient to reach zero or a limit, hold it there, and solve again.
    fn newton_target(&mut self, iterate: &Iterate) -> Vec<f64> {
        let (mut target, mut slope) = (iterate.coef.clone(), iterate.slope.clone());
        loop {
            let fall =
                self.memory.solve(slope.clone(), |v| self.curvature.solve(v, &self.position));
            let wall = |k: usize| if fall[k] > 0.0 { iterate.span[k].0 } else { iterate.span[k].1 };
            let room = |k: usize| {
                if fall[k] == 0.0 { f64::INFINITY } else { (target[k] - wall(k)) / fall[k] }
            };
            let rooms: Vec<f64> = (0..target.len()).map(room).collect();
            let share = rooms.iter().copied().fold(1.0, f64::min).max(0.0);
            for k in 0..target.len() {
                target[k] -= share * fall[k];
                slope[k] *= 1.0 - share;
                if rooms[k] <= share {
                    (target[k], slope[k]) = (wall(k), 0.0);
                    self.freeze(k, self.working[k]);
                }
            }
            if share == 1.0 {
                return target;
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
        if let Some((step, change)) = self.memory.latest() {
            let size: f64 = change.iter().zip(&inverse).map(|(y, inverse)| y * y * inverse).sum();
            let scale = crate::linalg::dot(step, change) / size;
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
        let fall = self
            .memory
            .solve(slope, |v| v.iter_mut().zip(&inverse).for_each(|(v, inverse)| *v *= inverse));
        target.iter_mut().zip(fall).for_each(|(target, fall)| *target -= fall);
        target
    }

    /// Backtracks on the true objective. Returns whether it fell by more than rounding error.
    fn line_search(&mut self, iterate: &Iterate, target: &[f64]) -> bool {
        let before = self.objective(&iterate.coef);
        let rounding = 1e-14 * (before.abs() + 1.0);
        let mut share = 1.0;
        while share > 1e-12 {
            let mut expected = 0.0;
            let trial = target.iter().enumerate().map(|(k, &target)| {
                let (from, (low, high)) = (iterate.coef[k], iterate.span[k]);
                let to = if share == 1.0 { target } else { from + share * (target - from) }
                    .clamp(low, high);
                expected += iterate.slope[k] * (to - from);
                to
            });
            let trial: Vec<f64> = trial.collect();
            let after = self.try_point(&trial);
            if after <= before + 1e-4 * expected.min(0.0) + rounding {
                self.accept(&trial);
                return after < before - rounding;
            }
            share *= if share > 0.1 { 0.4 } else { 0.1 };
            self.curvature.note_waste(&self.working);
        }
        self.try_point(&iterate.coef);
        self.memory.clear();
        self.curvature.expire();
        false
    }
}
