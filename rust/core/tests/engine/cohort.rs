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

    pub fn loglik(&self, coef: &[f64]) -> f64 {
        let rows = 0..self.stop.len();
        let eta = |i: usize| COLUMNS.iter().map(|&j| self.x[(i, j)] * coef[j]).sum::<f64>();
        let risk = |i: usize| self.weights[i] * eta(i).exp();
        let dies = |i: &usize| self.event[*i] && self.weights[*i] > 0.0;
        let term = |i: usize| {
            let at_risk = rows.clone().filter(|&k| {
                self.strata[k] == self.strata[i]
                    && self.start[k] < self.stop[i]
                    && self.stop[i] <= self.stop[k]
            });
            let tied: Vec<usize> =
                at_risk.clone().filter(|k| dies(k) && self.stop[*k] == self.stop[i]).collect();
            let (count, earlier) =
                (tied.len() as f64, tied.iter().filter(|&&k| k < i).count() as f64);
            let (share, weight) = (
                f64::from(self.ties == Ties::Efron) * earlier / count,
                tied.iter().map(|&k| self.weights[k]).sum::<f64>(),
            );
            let denominator =
                at_risk.map(risk).sum::<f64>() - share * tied.iter().map(|&k| risk(k)).sum::<f64>();
            self.weights[i] * eta(i) - weight / count * denominator.ln()
        };
        rows.clone().filter(dies).map(term).sum()
    }

    pub fn score(&self, coef: &[f64], j: usize) -> f64 {
        let nudged = |by: f64| COLUMNS.map(|k| coef[k] + if k == j { by } else { 0.0 });
        (self.loglik(&nudged(1e-5)) - self.loglik(&nudged(-1e-5))) / 2e-5
    }
}
