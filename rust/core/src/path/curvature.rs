//! The Hessian that Newton steps use, kept for as long as keeping it is cheaper than rebuilding.
//!
//! It is the exact Hessian of an earlier iterate over the free columns, as a Cholesky factor that
//! follows them in and out, or in the space of the rows if those are fewer. Where that would cost
//! too much time or memory, only a diagonal is used. Costs are counted, in dense entries streamed,
//! and never timed, so runs repeat exactly.

use super::blocks::{Blocks, event_share};
use super::gram::Gram;
use super::group::Held;
use super::local_model::LocalModel;
use super::row_space::RowSpace;
use crate::data::Problem;
use crate::likelihood::Scan;
use crate::linalg::{Cholesky, Mat};
use crate::runtime::{self, Monitor};

/// Added to the diagonal, relatively. Duplicate columns and a full active set make the Hessian
/// singular; with this, the step runs along the flat direction until a coefficient reaches zero.
const JITTER: f64 = 1e-10;
/// A square of this order takes 32 MB, which any design is allowed.
const SMALL_ORDER: usize = 2048;
/// What a factor saves over the diagonal at one lambda, in iterations.
const ITERATIONS_SAVED: f64 = 8.0;

/// The objective at the current point, and each column's place in its vectors.
type Here<'b, 'a> = (&'b LocalModel<'a>, &'b [usize]);

pub(super) struct Curvature<'a> {
    problem: Problem<'a>,
    blocks: &'a Blocks,
    monitor: &'a Monitor,
    /// The iterate and the lambda at which the factor is exact.
    anchor: Scan<'a>,
    lambda: f64,
    factor: Cholesky,
    /// Beside it, if the penalty is curved: then the factor is redone without reading the design.
    gram: Option<Gram>,
    /// The cost of the iterations since that was last done.
    since_factoring: f64,
    /// In place of `factor`.
    row_space: Option<RowSpace<'a>>,
    held: Held<'a>,
    /// The factor's columns, in its order.
    pub members: Vec<usize>,
    is_member: Vec<bool>,
    pub is_diagonal: bool,
    /// Whether the diagonal has already been tried and found slow.
    needs_factor: bool,
    most_members: usize,
    /// Columns appended in one pass over the members. Each takes a vector as long as the rows.
    batch: usize,
    event_share: f64,
    /// The cost of the iterations that a fresh factor would have saved.
    wasted: f64,
}

impl<'a> Curvature<'a> {
    pub fn new(problem: Problem<'a>, blocks: &'a Blocks, monitor: &'a Monitor) -> Self {
        let (n, weights) = (problem.n_rows(), problem.weights);
        let size = problem.x.work(&problem.all_columns(), n);
        let gram = blocks.is_curved().then(Gram::default);
        // The factor stays under a fifth of a large design, and so does all that a `Gram` takes.
        let affordable = (2 * size / if gram.is_some() { 20 } else { 5 }).isqrt().max(SMALL_ORDER);
        Self {
            problem,
            monitor,
            anchor: Scan::new(problem.index, weights),
            lambda: 0.0,
            factor: Cholesky::default(),
            gram,
            since_factoring: 0.0,
            row_space: None,
            held: Held::new(),
            blocks,
            members: Vec::new(),
            is_member: vec![false; blocks.coordinates.len()],
            is_diagonal: true,
            needs_factor: false,
            // Far past the number of rows, one solve costs more than many diagonal steps.
            most_members: affordable.min(4 * n + 128),
            // A thirty-second of the design's memory, in whole tiles that fit the cache.
            batch: (size / 32).max(32_768).div_ceil(n).clamp(8, 48).next_multiple_of(4),
            event_share: event_share(problem),
            wasted: 0.0,
        }
    }

    /// A column's curvature, roughly, from its variance alone.
    pub fn diagonal(&self, j: usize, lambda: f64) -> f64 {
        let coordinate = &self.blocks.coordinates[j];
        self.event_share * coordinate.moments.variance + lambda * coordinate.l2
    }

    /// Two passes over the columns, a scan, a solve, and fixed overheads.
    fn iteration_cost(&self, free: &[usize]) -> f64 {
        let n = self.problem.n_rows();
        (2 * self.problem.x.work(free, n) + 25 * n + self.members.len().min(2 * n).pow(2) + 20_000)
            as f64
    }

    /// The product and its factor, which run from the cache, then a scan for each column.
    fn rebuild_cost(&self, k: usize) -> f64 {
        let (n, k) = (self.problem.n_rows() as f64, k as f64);
        n * k * k / 6.0 + factoring_cost(k) + 10.0 * n * k + 25.0 * n
    }

    /// The factor, and copying to it from the `Gram`.
    fn refactoring_cost(&self) -> f64 {
        let k = self.members.len() as f64;
        factoring_cost(k) + 25.0 * k * k
    }

    /// For each new column: a scan, its share of a batch's pass, and a triangular solve.
    fn append_cost(&self, free: &[usize], new: usize) -> f64 {
        let n = self.problem.n_rows();
        (new * (10 * n + self.problem.x.work(free, n) / 3 + free.len().pow(2) / 8)) as f64
    }

    /// Records an iteration that a fresh factor would not have needed, and half of the next.
    pub fn note_waste(&mut self, free: &[usize]) {
        self.wasted += 1.5 * self.iteration_cost(free);
    }

    /// Asks for a fresh factor at the next opportunity.
    pub fn expire(&mut self) {
        self.wasted = f64::INFINITY;
    }

    /// Takes in the columns of `free` that are new. Returns whether it started afresh at `eta`.
    pub fn cover(&mut self, free: &[usize], eta: &[f64], here: Here<'_, 'a>) -> bool {
        self.release_stale_groups(here.0);
        let new: Vec<usize> = free.iter().copied().filter(|&j| !self.is_member[j]).collect();
        if self.suits_row_space(free) {
            return self.cover_by_rows(free, &new, eta, here.0);
        }
        if free.len() > self.most_members {
            self.use_diagonal();
            return false;
        }
        let (rebuild, append) = (self.rebuild_cost(free.len()), self.append_cost(free, new.len()));
        let affordable = ITERATIONS_SAVED * self.iteration_cost(free);
        if self.is_diagonal {
            if rebuild > self.wasted.max(affordable) {
                return false;
            }
            self.needs_factor = rebuild > affordable;
        } else if append.min(rebuild) > affordable && !self.needs_factor {
            self.use_diagonal();
            return false;
        } else if self.wasted + append < rebuild && self.append(&new, JITTER, here) {
            return false;
        }
        self.rebuild(free, eta, here);
        true
    }

    /// A group that has just entered is small, and its curvature changes many times over. Taking it
    /// in again is cheaper than a new factor, unless that is cheap anyway.
    fn release_stale_groups(&mut self, model: &LocalModel) {
        if self.held.is_empty()
            || self.refactoring_cost() < 4.0 * self.iteration_cost(&self.members)
        {
            return;
        }
        for (_, group) in &model.groups {
            let first = group.group.columns[0];
            if self.held.get(&first).is_some_and(|old| group.has_left(old)) {
                self.remove(first);
            }
        }
    }

    /// Notes the models of the groups that are not yet held.
    fn hold(&mut self, model: &LocalModel<'a>) {
        for (_, group) in &model.groups {
            self.held.entry(group.group.columns[0]).or_insert_with(|| group.clone());
        }
    }

    fn suits_row_space(&self, free: &[usize]) -> bool {
        let (n, Blocks { coordinates, groups, .. }) = (self.problem.n_rows(), self.blocks);
        // From here an n x n matrix is cheaper to keep than the factor.
        let is_wide = free.len() > 64 + 3 * n / 2 && n <= SMALL_ORDER;
        // A lasso has so many free columns only until its next step.
        let stays_wide = || !groups.is_empty() || free.iter().any(|&j| coordinates[j].l2 > 0.0);
        self.row_space.is_some() || (is_wide && stays_wide())
    }

    fn cover_by_rows(
        &mut self,
        free: &[usize],
        new: &[usize],
        eta: &[f64],
        model: &LocalModel<'a>,
    ) -> bool {
        let n = self.problem.n_rows() as f64;
        let rebuild = n * n * (free.len() as f64 / 8.0 + n / 2.0 + 30.0);
        let is_kept = self.wasted + 2.0 * n * n * (new.len() as f64) < rebuild;
        self.admit(new);
        if let Some(mut space) = self.row_space.take().filter(|_| is_kept) {
            self.hold(model);
            space.update(new, &self.held, 1.0);
            self.row_space = Some(space);
            return false;
        }
        (self.factor, self.gram, self.held) = Default::default();
        self.hold(model);
        self.anchor.update(eta);
        let (coordinates, columns) = (&self.blocks.coordinates, (free, &self.held));
        self.row_space =
            Some(RowSpace::new(self.problem, coordinates, &self.anchor, columns, model.lambda));
        (self.is_diagonal, self.wasted) = (false, 0.0);
        true
    }

    fn admit(&mut self, new: &[usize]) {
        new.iter().for_each(|&j| self.is_member[j] = true);
        self.members.extend(new);
    }

    fn use_diagonal(&mut self) {
        if !self.is_diagonal {
            self.members.drain(..).for_each(|j| self.is_member[j] = false);
            self.factor.clear();
            self.gram.iter_mut().for_each(Gram::clear);
            self.held.clear();
            (self.is_diagonal, self.wasted) = (true, 0.0);
        }
    }

    fn rebuild(&mut self, free: &[usize], eta: &[f64], here: Here<'_, 'a>) {
        self.use_diagonal();
        self.anchor.update(eta);
        (self.lambda, self.wasted) = (here.0.lambda, 0.0);
        // Rounding can leave the Hessian indefinite; more jitter only shortens the steps.
        for jitter in [JITTER, 1e-6, 1e-2] {
            self.is_diagonal = false;
            if self.append(free, jitter, here) {
                return;
            }
            self.use_diagonal();
        }
    }

    /// After a failure, the factor must be rebuilt.
    fn append(&mut self, new: &[usize], jitter: f64, here: Here<'_, 'a>) -> bool {
        let (n, x, old) = (self.problem.n_rows(), self.problem.x, self.members.len());
        let appended = new.chunks(self.batch).all(|new| {
            let mut pulled = Mat::zeros(n, new.len());
            let jobs = new.iter().zip(pulled.columns_mut());
            runtime::for_each(10 * n * new.len(), jobs, |(&j, out)| {
                self.anchor.curvature_times(x.column(j, 0..n, &mut Vec::new()), out);
            });
            let (between, corner) = (x.cross(&self.members, &pulled), x.cross(new, &pulled));
            self.admit(new);
            self.gram.iter_mut().for_each(|gram| gram.append(&between, &corner));
            self.monitor.check().is_ok()
                && (self.gram.is_some() || self.extend(between, corner, jitter))
        });
        appended && (self.gram.is_none() || self.follow_gram(old, jitter, here))
    }

    /// Brings the factor, which has `old` columns, up to the `Gram`. It is redone for the penalty's
    /// present curvature whenever that costs under half of the iterations since the last time.
    fn follow_gram(&mut self, old: usize, jitter: f64, here: Here<'_, 'a>) -> bool {
        self.since_factoring += self.iteration_cost(&self.members);
        let is_due = old == 0 || self.since_factoring >= 2.0 * self.refactoring_cost();
        // Away from a minimum the concavity can outweigh the loss. Without it the model lies above
        // the objective, so that steps are short but safe.
        let mut attempt = |old| {
            self.factor_from(old, true, jitter, here)
                || (self.blocks.is_concave && self.factor_from(old, false, jitter, here))
        };
        (!is_due && attempt(old)) || attempt(0)
    }

    fn factor_from(
        &mut self,
        old: usize,
        with_concavity: bool,
        jitter: f64,
        here: Here<'_, 'a>,
    ) -> bool {
        let (model, position) = here;
        if old == 0 {
            self.factor.clear();
            self.held.clear();
            (self.lambda, self.since_factoring) = (model.lambda, 0.0);
        }
        self.hold(model);
        let Some(gram) = self.gram.as_ref().filter(|_| old < self.members.len()) else {
            return true;
        };
        let (between, mut corner) = gram.border(old);
        let places = self.members[old..].iter().map(|&j| position[j]);
        model.add_curvature(places, self.problem.weights.total, with_concavity, &mut corner);
        self.extend(between, corner, jitter)
    }

    /// By the last members. The factor holds the Hessian of the objective times the total weight.
    fn extend(&mut self, between: Mat, mut corner: Mat, jitter: f64) -> bool {
        for (k, &j) in self.members[between.rows()..].iter().enumerate() {
            let ridge =
                self.lambda * self.blocks.coordinates[j].l2 + jitter * self.diagonal(j, 0.0);
            corner[(k, k)] += self.problem.weights.total * ridge;
        }
        self.factor.append(between, corner)
    }

    /// A group leaves whole, with its first column.
    pub fn remove(&mut self, j: usize) {
        if !self.is_member[j] {
            return;
        }
        let start = self.members.iter().position(|&member| member == j).expect("it is a member");
        let place = start..start + self.held.get(&j).map_or(1, |model| model.group.columns.len());
        match &mut self.row_space {
            Some(space) => space.update(&self.members[place.clone()], &self.held, -1.0),
            None => place.clone().rev().for_each(|k| {
                self.factor.remove(k);
                self.gram.iter_mut().for_each(|gram| gram.remove(k));
            }),
        }
        self.members.drain(place).for_each(|j| self.is_member[j] = false);
        self.held.remove(&j);
    }

    /// Applies the inverse to `v`, which holds column `j` at `position[j]`. Others become zero.
    pub fn solve(&self, v: &mut [f64], position: &[usize]) {
        let total = self.problem.weights.total;
        let mut packed: Vec<f64> = self.members.iter().map(|&j| v[position[j]]).collect();
        match &self.row_space {
            Some(space) => space.solve(&self.members, &self.held, &mut packed),
            None => {
                self.factor.solve(&mut packed);
                packed.iter_mut().for_each(|value| *value *= total);
            }
        }
        v.fill(0.0);
        self.members.iter().zip(packed).for_each(|(&j, value)| v[position[j]] = value);
    }
}

/// Of a Cholesky factor, which runs from the cache.
fn factoring_cost(order: f64) -> f64 {
    order * order * order / 20.0
}
