//! The Brier score with censoring weights: equation (18).

use super::censoring::{Censoring, locate, rows_from};
use crate::Result;
use crate::data::{RiskSets, n_codes};
use crate::error::require;
use crate::linalg::{exp, sum, vectorized};
use crate::runtime::{self, Monitor};

/// By time: the score of a Cox model and of the Kaplan-Meier estimate. `predictor` and `strata`
/// are by the caller's row, and `log_hazards` holds each time's baselines, one for each stratum.
pub fn brier(
    index: &RiskSets,
    weights: &[f64],
    (predictor, strata): (&[f64], &[u32]),
    (times, log_hazards): (&[f64], &[f64]),
    monitor: &Monitor,
) -> Result<Vec<[f64; 2]>> {
    let (censoring, n) = (Censoring::new(index, weights)?, index.n_rows());
    let (predictor, strata) = (index.try_sorted(predictor)?, index.try_sorted(strata)?);
    let n_strata = log_hazards.len() / times.len().max(1);
    require(n_codes(&strata) <= n_strata, "each stratum needs a baseline at each time")?;
    let (as_case, jobs) = (&censoring.as_case, times.iter().zip(log_hazards.chunks(n_strata)));
    runtime::map_jobs(8 * n * times.len(), jobs, |(&time, log_hazards)| {
        monitor.check()?;
        // Someone censored at the time itself is known to have outlived it.
        let (before, through) = locate(index, time);
        let at_time = rows_from(index, through)..rows_from(index, before);
        let alive = at_time.start + at_time.filter(|&row| !index.is_event(row)).count();
        let per_survivor = if alive > 0 { censoring.before[before].recip() } else { 0.0 };
        let log_hazard = |(eta, &code): (&f64, &u32)| eta + log_hazards[code as usize];
        let mut errors: Vec<f64> = predictor.iter().zip(&strata).map(log_hazard).collect();
        vectorized(
            #[inline(always)]
            || {
                for error in &mut errors {
                    // The cap keeps the hazard finite.
                    *error = exp(-exp(error.min(700.0)));
                }
                for (error, weight) in errors[..alive].iter_mut().zip(weights) {
                    *error = weight * per_survivor * (1.0 - *error) * (1.0 - *error);
                }
                for (error, weight) in errors[alive..].iter_mut().zip(&as_case[alive..]) {
                    *error = weight * *error * *error;
                }
            },
        );
        let (survivors, cases) = (per_survivor * sum(&weights[..alive]), sum(&as_case[alive..]));
        // Past the end of follow-up, no one is left to stand for those who were censored.
        let total = if alive == 0 && censoring.before[through] == 0.0 {
            f64::NAN
        } else {
            survivors + cases
        };
        Ok([sum(&errors) / total, survivors * cases / (total * total)])
    })
}
