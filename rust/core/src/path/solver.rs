//! Proximal Newton on a working set, from one lambda to the next.

use super::blocks::Blocks;
use super::direction::Direction;
use super::local_model::LocalModel;
use super::loss::Loss;
use super::working_set::{Members, WorkingSet};
use crate::Result;
use crate::data::{Problem, Sketch};
use crate::linalg::dot;
use crate::runtime::Monitor;

/// A guard against a hang: diagonal steps on badly conditioned columns can take thousands.
const MOST_ITERATIONS: usize = 20_000;
/// Iterations in a row with no gain beyond rounding error, after which a lambda is given up.
const PATIENCE: usize = 30;
/// Ratios of one lambda to the last. Nearer gains too little, and at half the strong rule keeps all.
const SHORTEST_STRIDE: f64 = 0.95;
const LONGEST_STRIDE: f64 = 0.5;
/// Under a concave penalty the solution jumps, and gradients this far below lambda often reach it.
const CONCAVE_CUTOFF: f64 = 0.8;
/// The share of its first-order gain that a step must realise: Armijo's usual constant.
const SUFFICIENT_GAIN: f64 = 1e-4;

pub(super) struct Solver<'a> {
    pub problem: Problem<'a>,
    pub blocks: &'a Blocks,
    /// By column: `l1`, packed because every lambda reads it for every column.
    l1_weights: Vec<f64>,
    monitor: &'a Monitor,
    direction: Direction<'a>,
    /// Between solves it is exact, and its gradient is current for every column.
    pub loss: Loss<'a>,
    pub coef: Vec<f64>,
    pub lambda: f64,
}

impl<'a> Solver<'a> {
    /// Starts at `coef`, which is taken to be the solution at `lambda`.
    pub fn new(
        problem: Problem<'a>,
        blocks: &'a Blocks,
        (coef, lambda): (Vec<f64>, f64),
        monitor: &'a Monitor,
    ) -> Self {
        let l1_weights = blocks.coordinates.iter().map(|coordinate| coordinate.l1).collect();
        let (direction, loss) =
            (Direction::new(problem, blocks, monitor), Loss::new(problem, &coef));
        Self { problem, blocks, l1_weights, monitor, direction, loss, coef, lambda }
    }

    pub fn working(&self) -> &WorkingSet {
        &self.direction.working
    }

    /// Fits the unpenalised columns alone, which is the solution at an infinite lambda.
    pub fn solve_unpenalised(&mut self, threshold: f64) -> Result<()> {
        let is_unpenalised = |&j: &usize| self.blocks.coordinates[j].factor == 0.0;
        let singles: Vec<_> = self.blocks.singles.iter().copied().filter(is_unpenalised).collect();
        if !singles.is_empty() {
            let zeros = vec![0.0; singles.len()];
            self.restrict(singles, &zeros);
            self.converge(threshold)?;
            self.loss.update_gradient(&self.problem.all_columns());
        }
        Ok(())
    }

    /// Moves to `coef` on `columns`, which from now on are the only ones and have no penalty.
    pub fn restrict(&mut self, columns: Vec<usize>, coef: &[f64]) {
        self.direction.working.columns.iter().for_each(|&j| self.coef[j] = 0.0);
        columns.iter().zip(coef).for_each(|(&j, &b)| self.coef[j] = b);
        self.lambda = 0.0;
        self.direction.set_working(Members { singles: columns, groups: Vec::new() }, 0.0);
        self.evaluate_exactly();
    }

    /// Moves to `lambda`. Returns the largest violation over all blocks, which is at most
    /// `threshold` unless the solver gave up.
    pub fn solve(&mut self, lambda: f64, threshold: f64) -> Result<f64> {
        self.direction.set_working(self.likely_members(lambda), self.lambda);
        self.lambda = lambda;
        loop {
            let inside = self.converge(threshold)?;
            let (outside, violators) = self.check_outside();
            if outside <= threshold || inside > threshold {
                return Ok(inside.max(outside));
            }
            self.direction.set_working(self.working().with(violators), lambda);
        }
    }

    /// By the strong rule: a gradient seldom changes faster than lambda does.
    fn likely_members(&self, lambda: f64) -> Members {
        let (Blocks { singles, groups, .. }, gradient) = (self.blocks, &self.loss.gradient);
        let highest = if self.blocks.is_concave { CONCAVE_CUTOFF * lambda } else { lambda };
        let cutoff = (2.0 * lambda - self.lambda).min(highest);
        let is_likely =
            |&j: &usize| self.coef[j] != 0.0 || gradient[j].abs() >= cutoff * self.l1_weights[j];
        let is_likely_group =
            |&g: &usize| !self.is_zero(g) || groups[g].pull(gradient) >= cutoff * groups[g].l1;
        let likely = Members {
            singles: singles.iter().copied().filter(is_likely).collect(),
            groups: (0..groups.len()).filter(is_likely_group).collect(),
        };
        // Near a full model the rule often fails, and then saves less than one more round costs.
        if 3 * (likely.singles.len() + likely.groups.len()) > 2 * (singles.len() + groups.len()) {
            return Members { singles: singles.clone(), groups: (0..groups.len()).collect() };
        }
        likely
    }

    fn is_zero(&self, group: usize) -> bool {
        self.blocks.groups[group].columns.iter().all(|&j| self.coef[j] == 0.0)
    }

    /// A lambda to pass through on the way to `lambda`, if that is too far for one stride. Warm
    /// starts need a nearby solution, and when columns enter by the hundred most must leave again.
    pub fn intermediate_lambda(&self, lambda: f64) -> Option<f64> {
        let (nearest, furthest) = (SHORTEST_STRIDE * self.lambda, LONGEST_STRIDE * self.lambda);
        let (Blocks { singles, groups, .. }, gradient) = (self.blocks, &self.loss.gradient);
        let has_kinks = || {
            singles.iter().any(|&j| self.l1_weights[j] > 0.0)
                || groups.iter().any(|group| group.l1 > 0.0)
        };
        if lambda >= nearest || !has_kinks() {
            return None;
        }
        let waits = |&&j: &&usize| self.l1_weights[j] > 0.0 && self.coef[j] == 0.0;
        let entry = |&j: &usize| gradient[j].abs() / self.l1_weights[j];
        let mut entries: Vec<f64> = singles.iter().filter(waits).map(entry).collect();
        for (_, group) in groups.iter().enumerate().filter(|&(g, _)| self.is_zero(g)) {
            entries
                .extend(std::iter::repeat_n(group.pull(gradient) / group.l1, group.columns.len()));
        }
        // Newcomers that are few beside the rows hardly compete, so most of them stay.
        let crowd = 8 + self.problem.n_rows() / 12;
        let crowded_at = match entries.len().checked_sub(crowd) {
            Some(k) => *entries.select_nth_unstable_by(k, f64::total_cmp).1,
            None => 0.0,
        };
        Some(crowded_at.max(furthest).min(nearest)).filter(|&next| next > lambda)
    }

    /// The largest violation outside the working set, and the blocks that have any.
    /// A single column's gradient may be left approximate, if it is well inside its bound.
    fn check_outside(&mut self) -> (f64, Members) {
        let (Blocks { coordinates, singles, groups, .. }, lambda) = (self.blocks, self.lambda);
        let is_outside = |&j: &usize| !self.direction.working.contains(j);
        let mut singles: Vec<usize> = singles.iter().copied().filter(is_outside).collect();
        let mut outside: Vec<usize> =
            (0..groups.len()).filter(|&g| is_outside(&groups[g].columns[0])).collect();
        self.loss.screen_gradient(&singles, |j| lambda * self.l1_weights[j]);
        self.loss.update_gradient(&Vec::from_iter(
            outside.iter().flat_map(|&g| &groups[g].columns).copied(),
        ));
        let (gradient, mut worst) = (&self.loss.gradient, 0.0f64);
        let mut counts = |violation: f64| {
            worst = worst.max(violation);
            violation > 0.0
        };
        singles.retain(|&j| {
            gradient[j].abs() > lambda * self.l1_weights[j]
                && counts(coordinates[j].violation(self.coef[j], gradient[j], lambda))
        });
        outside.retain(|&g| counts(groups[g].pull(gradient) - lambda * groups[g].l1));
        (worst, Members { singles, groups: outside })
    }

    /// The objective at `coef`, which is the point last tried.
    fn objective(&self, coef: &[f64]) -> f64 {
        let (Blocks { coordinates, groups, .. }, working) = (self.blocks, self.working());
        let alone =
            working.singles().iter().zip(coef).map(|(&j, &b)| coordinates[j].cost(b, self.lambda));
        let together = working
            .groups
            .iter()
            .map(|(g, place)| groups[*g].cost(&coef[place.clone()], self.lambda));
        alone.chain(together).sum::<f64>() + self.loss.value()
    }

    /// Moves to the point last tried, and remembers how the gradient changed on the way.
    fn accept(&mut self, coef: &[f64], step: Vec<f64>, sketch: Option<Sketch>) {
        let working = &self.direction.working;
        let mut change = working.gather(&self.loss.gradient);
        match sketch {
            Some(sketch) => self.loss.advance_gradient(sketch, &working.columns),
            None => self.loss.update_gradient(&working.columns),
        }
        for (k, &j) in working.columns.iter().enumerate() {
            self.coef[j] = coef[k];
            change[k] = self.loss.gradient[j] - change[k];
        }
        self.direction.record(step, change, self.lambda);
    }

    /// Evaluates the current point afresh.
    fn evaluate_exactly(&mut self) {
        let working = &self.direction.working;
        self.loss.try_exactly(&working.columns, &working.gather(&self.coef));
        self.loss.update_gradient(&working.columns);
    }

    /// Solves over the working set, and returns the largest violation left there.
    pub fn converge(&mut self, threshold: f64) -> Result<f64> {
        let (mut best, mut idle, mut iteration) = (f64::INFINITY, 0, 0);
        loop {
            self.monitor.check()?;
            let (working, gradient) = (self.working(), &self.loss.gradient);
            let model = LocalModel::new(
                self.blocks,
                working,
                working.gather(&self.coef),
                gradient,
                self.lambda,
            );
            let worst = model.worst;
            if worst <= threshold || idle == PATIENCE || iteration == MOST_ITERATIONS {
                if self.loss.is_exact() {
                    return Ok(worst);
                }
                self.evaluate_exactly();
                continue;
            }
            let target = if idle % 4 == 2 && self.blocks.is_curved() {
                // A rough and an exact step have both failed. Newton's comes back for a fresh try.
                self.direction.proximal_target(&model)
            } else {
                // From a warm start, a fresh Hessian needs two steps.
                self.direction.target(&model, &self.loss.eta, iteration >= 2)?
            };
            // A step cuts the violation about this much. The last must be exact, or be repeated.
            let last_step =
                if self.direction.curvature.is_diagonal { 2.5 } else { 6.0 } * threshold;
            let may_be_rough = idle == 0 && worst > last_step;
            let sketch =
                if may_be_rough { self.loss.sketch(&self.working().columns) } else { None };
            let gained = self.line_search(&model, &target, sketch);
            idle = if gained || worst < 0.9 * best { 0 } else { idle + 1 };
            (best, iteration) = (best.min(worst), iteration + 1);
        }
    }

    /// Backtracks on the objective. Returns whether it fell by more than rounding error.
    fn line_search(&mut self, model: &LocalModel, target: &[f64], sketch: Option<Sketch>) -> bool {
        let before = self.objective(&model.coef);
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
                let (from, (low, high)) = (model.coef[k], model.span[k]);
                if share == 1.0 { target[k] } else { from + share * (target[k] - from) }
                    .clamp(low, high)
            };
            let trial: Vec<f64> = (0..target.len()).map(along).collect();
            let step: Vec<f64> =
                trial.iter().zip(&model.coef).map(|(to, from)| to - from).collect();
            match sketch {
                Some(sketch) => {
                    self.loss.try_roughly(sketch, &self.direction.working.columns, &step)
                }
                None => self.loss.try_exactly(&self.direction.working.columns, &trial),
            }
            let after = self.objective(&trial);
            if after <= before + SUFFICIENT_GAIN * dot(&model.slope, &step).min(0.0) + slack {
                self.accept(&trial, step, sketch);
                return after < before - rounding;
            }
            share *= if share > 0.1 { 0.4 } else { 0.1 };
            self.direction.curvature.note_waste(&self.direction.working.columns);
        }
        self.evaluate_exactly();
        if is_exact {
            self.direction.start_afresh();
        }
        false
    }
}
