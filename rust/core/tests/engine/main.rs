//! The engine as a plain crate.

mod censoring;
mod cohort;
mod properties;

use cohort::{COLUMNS, Cohort};
use riskset_core::fit::{NewtonOptions, fit};
use riskset_core::path::{Grid, PathOptions, Penalty, StopReason, solve_path};
use riskset_core::runtime::Monitor;
use riskset_core::select::fit_candidates;
use riskset_core::{Error, Result};

#[test]
fn newton_finds_the_maximum_of_the_naive_likelihood() -> Result<()> {
    for cohort in (0..40).map(Cohort::draw) {
        let found = fit(
            cohort.load()?.problem(),
            &COLUMNS,
            &[0.0; 3],
            NewtonOptions::default(),
            &Monitor::default(),
        )?
        .maximum;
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
            solution.columns.iter().zip(&solution.coef).for_each(|(&j, &b)| coef[j as usize] = b);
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

/// Only the first event has column 0, so just the models with that column diverge.
#[test]
fn a_candidate_diverges_whatever_the_model_it_starts_from() -> Result<()> {
    let (options, monitor) = (NewtonOptions::default(), &Monitor::default());
    for mut cohort in (0..40).map(Cohort::draw) {
        (cohort.start[0], cohort.stop[0], cohort.event[0]) = (-1.0, 0.5, true);
        (cohort.start[1], cohort.strata[1]) = (-1.0, cohort.strata[0]);
        cohort.weights[..2].fill(1.0);
        for row in 0..cohort.stop.len() {
            cohort.x[(row, 0)] = f64::from(row == 0);
        }
        let data = cohort.load()?;
        let full = fit(data.problem(), &COLUMNS, &[0.0; 3], options, monitor)?.maximum;
        let (from, models) = ((&COLUMNS[..], &full.coef[..]), [vec![0, 2], vec![2]]);
        let found = fit_candidates(data.problem(), from, &models, options, monitor)?;
        assert!(found.iter().all(|candidate| candidate.converged));
        assert!(found[0].diverges && !found[1].diverges);
    }
    Ok(())
}
