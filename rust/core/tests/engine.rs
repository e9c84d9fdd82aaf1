//! The engine as a plain crate, beside a quadratic twin of its likelihood.

use ndarray::Array2;
use riskset_core::data::{Block, Data, Dense, Design, Response, Source, Ties};
use riskset_core::fit::{NewtonOptions, fit};
use riskset_core::path::{Grid, PathOptions, Penalty, StopReason, solve_path};
use riskset_core::runtime::Monitor;
use riskset_core::{Error, Result};

const COLUMNS: [usize; 3] = [0, 1, 2];

struct Cohort {
    start: Vec<f64>,
    stop: Vec<f64>,
    event: Vec<bool>,
    strata: Vec<u32>,
    weights: Vec<f64>,
    x: Array2<f64>,
    ties: Ties,
}

impl Cohort {
    fn draw(seed: u64) -> Self {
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

    fn load(&self) -> Result<Data> {
        let (start, strata) = (Some(&self.start[..]), Some(&self.strata[..]));
        let response = Response { start, stop: &self.stop, event: &self.event, strata };
        let source = Source::new(vec![Block::F64(self.x.view())], self.stop.len())?;
        let design = |rows: &[u32]| Dense::gather(&source, rows).map(Design::Dense);
        Data::new(response, Some(&self.weights), None, self.ties, design)
    }

    fn loglik(&self, coef: &[f64]) -> f64 {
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

    fn score(&self, coef: &[f64], j: usize) -> f64 {
        let nudged = |by: f64| COLUMNS.map(|k| coef[k] + if k == j { by } else { 0.0 });
        (self.loglik(&nudged(1e-5)) - self.loglik(&nudged(-1e-5))) / 2e-5
    }
}

#[test]
fn newton_finds_the_maximum_of_the_naive_likelihood() -> Result<()> {
    for cohort in (0..40).map(Cohort::draw) {
        let found = fit(
            cohort.load()?.problem(),
            &COLUMNS,
            &[0.0; 3],
            NewtonOptions::default(),
            &Monitor::default(),
        )?;
        assert!((found.loglik - cohort.loglik(&found.coef)).abs() < 1e-9);
        assert!(COLUMNS.iter().all(|&j| cohort.score(&found.coef, j).abs() < 1e-6));
    }
    Ok(())
}

#[test]
fn the_lasso_path_meets_the_naive_optimality_conditions() -> Result<()> {
    let penalty = Penalty { standardize: false, ..Penalty::uniform(1.0, 3) };
    let grid = Grid::Default { count: 8, min_ratio: 0.05 };
    let options = PathOptions { penalty, grid, tol: 1e-4, max_nonzero: 3, start: None };
    for cohort in (0..20).map(Cohort::draw) {
        let path =
            solve_path(cohort.load()?.problem(), &options, &Monitor::default(), &mut |_, _| true)?;
        assert_eq!(path.stop_reason, StopReason::Completed);
        for solution in path.solutions {
            let mut coef = [0.0; 3];
            solution.columns.iter().zip(&solution.coef).for_each(|(&j, &b)| coef[j] = b);
            for j in COLUMNS {
                let pull =
                    cohort.score(&coef, j) / cohort.weights.iter().sum::<f64>() / solution.lambda;
                let violation =
                    if coef[j] == 0.0 { pull.abs() - 1.0 } else { (pull - coef[j].signum()).abs() };
                assert!(violation <= 1e-4, "column {j} is off by {violation}");
            }
        }
    }
    Ok(())
}

#[test]
fn bad_data_and_cancellation_are_errors() -> Result<()> {
    let (mut cohort, monitor) = (Cohort::draw(0), Monitor::default());
    monitor.cancel();
    let outcome =
        fit(cohort.load()?.problem(), &COLUMNS, &[0.0; 3], NewtonOptions::default(), &monitor);
    assert_eq!(outcome.err(), Some(Error::Cancelled));
    cohort.x[(4, 1)] = f64::INFINITY;
    assert_eq!(cohort.load().err(), Some(Error::UnusableColumn(1)));
    cohort.start[0] = cohort.stop[0];
    assert!(matches!(cohort.load(), Err(Error::Invalid(_))));
    Ok(())
}
