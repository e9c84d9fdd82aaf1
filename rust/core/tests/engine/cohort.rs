//! A data set, and a quadratic twin of its likelihood.

use ndarray::Array2;
use riskset_core::Result;
use riskset_core::data::{Block, Data, Dense, Design, InputColumns, Response, Ties};

pub const COLUMNS: [usize; 3] = [0, 1, 2];

#[derive(Debug)]
pub struct Cohort {
    pub start: Vec<f64>,
    pub stop: Vec<f64>,
    pub event: Vec<bool>,
    pub strata: Vec<u32>,
    pub weights: Vec<f64>,
    pub x: Array2<f64>,
    pub ties: Ties,
}

impl Cohort {
    pub fn draw(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let n = rng.usize(30..80);
        let stop: Vec<f64> = (0..n).map(|_| f64::from(rng.u8(1..12))).collect();
        Self {
            start: stop.iter().map(|stop| stop - f64::from(rng.u8(1..15))).collect(),
            event: (0..n).map(|_| rng.f64() < 0.7).collect(),
            strata: (0..n).map(|_| rng.u32(..2)).collect(),
            weights: (0..n).map(|_| f64::from(rng.u8(..8)) / 2.0).collect(),
            x: Array2::from_shape_fn((n, 3), |_| rng.f64()),
            ties: if rng.bool() { Ties::Efron } else { Ties::Breslow },
            stop,
        }
    }

    pub fn load(&self) -> Result<Data> {
        let (start, strata) = (Some(&self.start[..]), Some(&self.strata[..]));
        let response = Response { start, stop: &self.stop, event: &self.event, strata };
        let source = InputColumns::new(vec![Block::F64(self.x.view())], self.stop.len())?;
        let design = |rows: &[u32]| Ok(Box::new(Dense::gather(&source, rows)?) as Box<Design>);
        Data::new(response, Some(&self.weights), None, self.ties, design)
    }

    pub fn dies(&self, row: usize) -> bool {
        self.event[row] && self.weights[row] > 0.0
    }

    /// For an event: its share of its ties' weight, and each row's weight in its denominator.
    fn step(&self, i: usize) -> (f64, Vec<f64>) {
        let rows = 0..self.stop.len();
        let is_at_risk = |k: usize| {
            self.strata[k] == self.strata[i]
                && self.start[k] < self.stop[i]
                && self.stop[i] <= self.stop[k]
        };
        let is_tied = |k: usize| is_at_risk(k) && self.dies(k) && self.stop[k] == self.stop[i];
        let tied: Vec<usize> = rows.clone().filter(|&k| is_tied(k)).collect();
        let earlier = tied.iter().filter(|&&k| k < i && self.ties == Ties::Efron).count();
        let gone = earlier as f64 / tied.len() as f64;
        let present = |k: usize| f64::from(is_at_risk(k)) - f64::from(is_tied(k)) * gone;
        let weight = tied.iter().map(|&k| self.weights[k]).sum::<f64>() / tied.len() as f64;
        (weight, rows.map(|k| self.weights[k] * present(k)).collect())
    }

    pub fn loglik(&self, coef: &[f64]) -> f64 {
        let eta = |i: usize| COLUMNS.iter().map(|&j| self.x[(i, j)] * coef[j]).sum::<f64>();
        let term = |i: usize| {
            let (weight, present) = self.step(i);
            let denominator: f64 = present.iter().enumerate().map(|(k, w)| w * eta(k).exp()).sum();
            self.weights[i] * eta(i) - weight * denominator.ln()
        };
        (0..self.stop.len()).filter(|&i| self.dies(i)).map(term).sum()
    }

    /// Column `j`'s score at zero for each unit of weight, and its weighted standard deviation.
    pub fn null_gradient(&self, j: usize) -> (f64, f64) {
        let (rows, total) = (0..self.stop.len(), self.weights.iter().sum::<f64>());
        let heaviest = rows.clone().max_by(|&a, &b| self.weights[a].total_cmp(&self.weights[b]));
        let x = |i: usize| self.x[(i, j)] - self.x[(heaviest.unwrap(), j)];
        let mean = |weights: &[f64], value: &dyn Fn(usize) -> f64| {
            rows.clone().map(|k| weights[k] * value(k)).sum::<f64>() / weights.iter().sum::<f64>()
        };
        let term = |i: usize| {
            let (weight, present) = self.step(i);
            self.weights[i] * x(i) - weight * mean(&present, &x)
        };
        let score: f64 = rows.clone().filter(|&i| self.dies(i)).map(term).sum();
        let centre = mean(&self.weights, &x);
        (score / total, mean(&self.weights, &|k| (x(k) - centre).powi(2)).sqrt())
    }

    pub fn score(&self, coef: &[f64], j: usize) -> f64 {
        let nudged = |by: f64| COLUMNS.map(|k| coef[k] + if k == j { by } else { 0.0 });
        (self.loglik(&nudged(1e-5)) - self.loglik(&nudged(-1e-5))) / 2e-5
    }
}
