//! Tiny and hostile data through every part of the engine: a right answer, or an error that the
//! data justify.

use ndarray::Array2;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use riskset_core::data::{Block, Data, InputColumns, Problem, Response, RiskSets, Ties};
use riskset_core::fit::{self, Baseline, LifeTable, LogRank, NewtonOptions};
use riskset_core::metrics::{Censoring, ConcordanceOptions, Roc, concordance};
use riskset_core::path::{
    CrossValidation, Grid, Measure, PathOptions, Penalty, Shape, cross_validate,
};
use riskset_core::runtime::Monitor;
use riskset_core::select::{SubsetSearch, best_subsets, fit_candidates, screen};
use riskset_core::{Error, Result};

use crate::cohort::{COLUMNS, Cohort};

/// Up to a dozen rows, whose columns are drawn from `values` and weights from `weights`.
fn cohorts(values: &'static [f64], weights: &'static [f64]) -> impl Strategy<Value = Cohort> {
    let row = (0..4u8, select(&[1.0, 2.0, 9.0][..]), any::<bool>(), 0..2u32, select(weights));
    (vec((row, vec(select(values), 3)), 0..12), any::<bool>()).prop_map(|(rows, efron)| Cohort {
        start: rows.iter().map(|(row, _)| f64::from(row.0) - row.1).collect(),
        stop: rows.iter().map(|(row, _)| f64::from(row.0)).collect(),
        event: rows.iter().map(|(row, _)| row.2).collect(),
        strata: rows.iter().map(|(row, _)| row.3).collect(),
        weights: rows.iter().map(|(row, _)| row.4).collect(),
        x: Array2::from_shape_fn((rows.len(), 3), |(i, j)| rows[i].1[j]),
        ties: if efron { Ties::Efron } else { Ties::Breslow },
    })
}

fn plain() -> impl Strategy<Value = Cohort> {
    cohorts(&[0.0, 1.0, -2.0, 0.5], &[1.0, 1.0, 0.0, 2.5])
}

fn hostile() -> impl Strategy<Value = Cohort> {
    let spoiler = (0..150usize, select(&[f64::NAN, f64::INFINITY, -1e300][..]));
    let cohorts = cohorts(&[0.0, 1.0, 1.0, -3.0, 1e-12, 1e12], &[1.0, 1.0, 0.0, 1e-12, 1e12]);
    (cohorts, spoiler).prop_map(|(mut cohort, (at, bad))| {
        let Cohort { start, stop, weights, x, .. } = &mut cohort;
        start
            .iter_mut()
            .chain(stop)
            .chain(weights)
            .chain(x)
            .skip(at)
            .take(1)
            .for_each(|v| *v = bad);
        cohort
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn the_scan_is_the_naive_likelihood(cohort in plain(), coef in vec(-20.0..20.0, 3)) {
        let Some(data) = load(&cohort) else { return Ok(()) };
        let (found, expected) = (data.problem().scan_at(&COLUMNS, &coef)?, cohort.loglik(&coef));
        prop_assert!((found.loglik - expected).abs() <= 1e-8 * (1.0 + expected.abs()));
    }

    #[test]
    fn concordance_counts_every_pair(cohort in plain()) {
        let Some(data) = load(&cohort) else { return Ok(()) };
        let risk = data.index.sorted(&cohort.x.column(0).to_vec());
        let found = concordance(&data.index, &data.weights.row, &risk, Default::default())?;
        prop_assert_eq!([found.discordant, found.tied_risk, found.concordant], pairs(&cohort));
    }

    #[test]
    fn nothing_panics_and_no_estimate_is_nan(cohort in hostile()) {
        let Some(data) = load(&cohort) else { return Ok(()) };
        let values = run_everything(&cohort, &data)?;
        prop_assert!(values.iter().all(|value| value.is_finite()), "{:?}", values);
    }
}

/// Asserts that a call fails if and only if its input has a fault, and then names one of them. A
/// fault is whether it is present, and words of its message.
fn justified<T>(outcome: Result<T>, faults: &[(bool, &str)]) -> Option<T> {
    let present: Vec<&str> = faults.iter().filter(|fault| fault.0).map(|fault| fault.1).collect();
    match &outcome {
        Ok(_) => assert!(present.is_empty(), "accepted in spite of {present:?}"),
        Err(error) => {
            let is_named = present.iter().any(|words| error.to_string().contains(words));
            assert!(is_named, "'{error}' is not among {present:?}");
        }
    }
    outcome.ok()
}

fn load(cohort: &Cohort) -> Option<Data> {
    let Cohort { start, stop, strata, weights, x, .. } = cohort;
    let is_unusable = |j: usize| x.column(j).iter().any(|x| x.is_nan() || x.abs() > 1e140);
    let faults = [
        (stop.is_empty(), "no rows"),
        (start.iter().chain(stop).any(|time| !time.is_finite()), "times must be finite"),
        (start.iter().zip(stop).any(|(start, stop)| start >= stop), "no length"),
        (strata.iter().any(|&code| code as usize >= stop.len()), "stratum code"),
        (weights.iter().any(|w| !w.is_finite() || *w < 0.0), "finite weight"),
        (is_unusable(0), "column 0"),
        (is_unusable(1), "column 1"),
        (is_unusable(2), "column 2"),
    ];
    justified(cohort.load(), &faults)
}

/// The weight of the pairs in which the event has the lower, the same and the higher first column.
fn pairs(cohort: &Cohort) -> [f64; 3] {
    let Cohort { start, stop, event, strata, weights, x, .. } = cohort;
    let mut totals = [0.0; 3];
    for i in (0..stop.len()).filter(|&i| event[i]) {
        for k in (0..stop.len()).filter(|&k| strata[k] == strata[i] && start[k] < stop[i]) {
            if stop[k] > stop[i] || (stop[k] == stop[i] && !event[k]) {
                totals[(x[(i, 0)].total_cmp(&x[(k, 0)]) as i8 + 1) as usize] +=
                    weights[i] * weights[k];
            }
        }
    }
    totals
}

/// The results that must be finite. The other calls only have to return.
fn run_everything(cohort: &Cohort, data: &Data) -> Result<Vec<f64>> {
    let (monitor, options) = (&Monitor::default(), NewtonOptions::default());
    let (problem, index, n) = (data.problem(), &data.index, data.index.n_rows());
    let (rows, arms): (Vec<u32>, Vec<u32>) = (0..n as u32).map(|row| (row, row % 2)).unzip();
    let risk = cohort.x.column(0).to_vec();

    LifeTable::new(index, &data.weights).jackknife_variance(index, &data.weights, &arms)?;
    LogRank::new(index, &arms, 2, 1.0)?.statistic()?;
    let censored = Response { start: None, stop: &cohort.stop, event: &cohort.event, strata: None };
    let (pooled, ones) = (RiskSets::new(censored)?, vec![1.0; n]);
    for groups in [None, Some(&arms[..])] {
        let censoring = Censoring::new(&pooled, &ones, groups)?;
        Roc::new(&censoring, &risk, false)?.standard_errors(&[0.0, 1.5], None, None, monitor)?;
    }
    concordance(&pooled, &ones, &risk, ConcordanceOptions { uno: true, ..Default::default() })?;

    let found = fit::fit(problem, &COLUMNS, &[0.0; 3], options, monitor)?.maximum;
    let mut values = [&found.coef[..], &[found.loglik]].concat();
    let scan = problem.scan_at(&COLUMNS, &found.coef)?;
    values.extend(Baseline::new(&scan, &[]).log_hazard);
    fit::score_residuals(&scan, problem.x, &COLUMNS)?;
    fit::schoenfeld_residuals(&scan, problem.x, &COLUMNS)?;
    // From here on, half of the cohorts have a robust variance.
    let clustered = data.weights.clustered(index, &arms)?;
    let problem = if n % 2 == 0 { Problem { weights: &clustered, ..problem } } else { problem };
    let times = fit::scaled_times(index, false);
    let at_events: Vec<f64> = (0..n).filter(|&i| cohort.event[i]).map(|i| times[i]).collect();
    let test = fit::test_proportionality(problem, (&COLUMNS, &found.coef), &times, &[0..1, 0..3]);
    justified(test, &[(at_events.iter().all(|&time| time == at_events[0]), "at one time")]);

    let fewer = [vec![0], vec![1, 2]];
    let candidates = fit_candidates(problem, (&COLUMNS, &found.coef), &fewer, options, monitor)?;
    values.extend(candidates.iter().map(|candidate| candidate.loglik));
    let terms = COLUMNS.iter().map(|&j| (vec![j], 0)).collect();
    let search = SubsetSearch { fixed: Vec::new(), terms, k: 2.0, per_size: Some(2), options };
    match best_subsets(problem, &search, monitor) {
        Ok(subsets) => values.extend(subsets.iter().map(|subset| subset.criterion)),
        // Columns of absurd size can use up the iterations.
        Err(error) if error.to_string().contains("did not converge") => {
            assert!(cohort.x.iter().chain(&cohort.weights).any(|value| value.abs() > 1e6));
        }
        Err(error) => return Err(error),
    }
    screen(problem, &InputColumns::new(vec![Block::F64(cohort.x.view())], n)?, &rows, monitor)?;

    let (penalty, grid) = (Penalty::uniform(0.5, 3), Grid::Default { count: 4, min_ratio: 0.1 });
    let grouped = Penalty { groups: Some(vec![0, 1, 1]), ..Penalty::uniform(1.0, 3) };
    let concave = Penalty { shape: Shape::Mcp(3.0), adaptive: true, ..grouped.clone() };
    let options = [penalty, grouped, concave].map(|penalty| PathOptions {
        penalty,
        grid: grid.clone(),
        tol: 1e-4,
        max_nonzero: 3,
        start: None,
    });
    let is_barren = |arm: u32| !(0..n).any(|i| arms[i] == arm && cohort.dies(i));
    let scheme = CrossValidation {
        splits: &[&arms],
        measure: Measure::Deviance,
        early_stop: true,
        gammas: &[0.5],
    };
    let validated = cross_validate(problem, &options, scheme, monitor);
    // A path may be refused as flat if each column has a standardised gradient of about 1e-10 or
    // less, or a spread of about 1e-6 of its range or less, which only lopsided weights give.
    let is_refused = matches!(&validated, Err(Error::Invalid(cause)) if cause.contains("no path"));
    let is_flat = COLUMNS.iter().all(|&j| {
        let (gradient, spread) = cohort.null_gradient(j);
        let range = cohort.x.column(j).fold(0.0, |most, x| (x - cohort.x[(0, j)]).abs().max(most));
        gradient.abs() <= 1e-9 * spread || spread < 2e-6 * range
    });
    let faults = [(is_barren(0) || is_barren(1), "no events"), (is_refused && is_flat, "no path")];
    for found in justified(validated, &faults).into_iter().flatten() {
        values.extend(found.path.solutions.iter().flat_map(|solution| solution.coef.clone()));
    }
    Ok(values)
}
