//! The loss and its gradient as the solver moves, exactly or by way of the design's sketch.
//!
//! A rough move adds only the *change* in the predictor and in the gradient, so its error is a
//! small share of the step, and the next exact move wipes it out.

use crate::data::{Problem, Sketch};
use crate::likelihood::Scan;
use crate::linalg::{axpy, dot, zeros};

pub(super) struct Loss<'a> {
    problem: Problem<'a>,
    /// At the point last tried.
    pub scan: Scan<'a>,
    pub eta: Vec<f64>,
    /// By column, at the point last accepted.
    pub gradient: Vec<f64>,
    /// Whether there are enough passes to come to pay for making the sketch.
    pub may_sketch: bool,
    /// If the point last tried is rough: the first-order error of its loss.
    drift: Option<f64>,
    /// The predictor, residuals and drift that rough moves start from.
    base: (Vec<f64>, Vec<f64>, f64),
}

impl<'a> Loss<'a> {
    pub fn new(problem: Problem<'a>, coef: &[f64]) -> Self {
        let (scan, eta) = (Scan::new(problem.index, problem.weights), zeros(problem.n_rows()));
        let mut loss = Self {
            problem,
            scan,
            eta,
            gradient: vec![0.0; coef.len()],
            may_sketch: true,
            drift: None,
            base: Default::default(),
        };
        loss.try_exactly(&problem.all_columns(), coef);
        loss.update_gradient(&problem.all_columns());
        loss
    }

    pub fn sketch(&self, columns: &[usize]) -> Option<Sketch<'a>> {
        self.may_sketch.then(|| self.problem.x.sketch(columns, self.problem.n_rows()))?
    }

    fn per_weight(&self) -> f64 {
        self.problem.weights.total.recip()
    }

    /// Minus the log-likelihood over the total weight, at the point last tried.
    pub fn value(&self) -> f64 {
        -self.scan.loglik * self.per_weight() - self.drift.unwrap_or(0.0)
    }

    pub fn is_exact(&self) -> bool {
        self.drift.is_none()
    }

    pub fn try_exactly(&mut self, columns: &[usize], coef: &[f64]) {
        self.problem.predict(columns, coef, &mut self.eta);
        self.scan.update(&self.eta);
        self.drift = None;
    }

    /// Makes the current point the one that [`Self::try_roughly`] steps from.
    pub fn set_base(&mut self) {
        self.base.0.clone_from(&self.eta);
        self.base.1.clone_from(&self.scan.residual);
        self.base.2 = self.drift.unwrap_or(0.0);
    }

    pub fn try_roughly(&mut self, sketch: Sketch, columns: &[usize], step: &[f64]) {
        let (eta, residual, drift) = &self.base;
        self.eta.fill(0.0);
        sketch.add_product(columns, step, &mut self.eta);
        let intended: f64 =
            columns.iter().zip(step).map(|(&j, step)| self.gradient[j] * step).sum();
        self.drift = Some(drift - dot(residual, &self.eta) * self.per_weight() - intended);
        axpy(1.0, eta, &mut self.eta);
        self.scan.update(&self.eta);
    }

    /// Accepts the point last tried exactly.
    pub fn update_gradient(&mut self, columns: &[usize]) {
        self.set_gradient(columns, self.problem.x.dots(columns, &self.scan.residual));
    }

    /// Accepts the point last tried roughly.
    pub fn advance_gradient(&mut self, sketch: Sketch, columns: &[usize]) {
        axpy(-1.0, &self.scan.residual, &mut self.base.1);
        let per_weight = self.per_weight();
        for (&j, change) in columns.iter().zip(sketch.dots(columns, &self.base.1)) {
            self.gradient[j] += change * per_weight;
        }
    }

    /// As [`Self::update_gradient`], but a gradient surely below `cutoff(j)` may be left rough.
    pub fn screen_gradient(&mut self, columns: &[usize], cutoff: impl Fn(usize) -> f64) {
        let total = self.problem.weights.total;
        let (x, sketch) = (self.problem.x, self.sketch(columns));
        let scores = x.screened_dots(sketch, columns, &self.scan.residual, |j| total * cutoff(j));
        self.set_gradient(columns, scores);
    }

    fn set_gradient(&mut self, columns: &[usize], scores: Vec<f64>) {
        let per_weight = self.per_weight();
        columns.iter().zip(scores).for_each(|(&j, score)| self.gradient[j] = -score * per_weight);
    }
}
