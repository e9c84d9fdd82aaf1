//! The Brier score with censoring weights: equation (18).

use super::Censoring;
use crate::Result;
use crate::data::n_codes;
use crate::error::require;
use crate::linalg::{exp, sum, vectorized};
use crate::runtime::{self, Monitor};

/// By time: the score of a Cox model and of the Kaplan-Meier estimate. `predictor` and `strata`
/// are by the caller's row, and `log_hazards` holds each time's baselines, one for each stratum.
pub fn brier(
    censoring: &Censoring,
    (predictor, strata): (&[f64], &[u32]),
    (times, log_hazards): (&[f64], &[f64]),
    monitor: &Monitor,
) -> Result<Vec<[f64; 2]>> {
    let Censoring { index, as_case, .. } = censoring;
    let (predictor, strata) = (index.try_sorted(predictor)?, index.try_sorted(strata)?);
    let n_strata = log_hazards.len() / times.len().max(1);
    require(n_codes(&strata) <= n_strata, "each stratum needs a baseline at each time")?;
    let jobs = times.iter().zip(log_hazards.chunks(n_strata));
    runtime::map_jobs(8 * index.n_rows() * times.len(), jobs, |(&time, log_hazards)| {
        monitor.check()?;
        // Someone censored at the time itself is known to have outlived it.
        let (before, through) = censoring.locate(time);
        let at_time = censoring.rows_from(through)..censoring.rows_from(before);
        let alive = at_time.start + at_time.filter(|&row| !index.is_event(row)).count();
        let Some((weights, per_survivor)) = censoring.survivors(alive, before) else {
            return Ok([f64::NAN; 2]);
        };
        let log_hazard = |(eta, &code): (&f64, &u32)| eta + log_hazards[code as usize];
        let mut errors: Vec<f64> = predictor.iter().zip(&strata).map(log_hazard).collect();
        vectorized(
            #[inline(always)]
            || {
                for error in &mut errors {
                    // The cap keeps the hazard finite.
                    *error = exp(-exp(error.min(700.0)));
                }
                for (error, weight) in errors[..alive].iter_mut().zip(&*weights) {
                    *error = weight * per_survivor * (1.0 - *error) * (1.0 - *error);
                }
                for (error, weight) in errors[alive..].iter_mut().zip(&as_case[alive..]) {
                    *error = weight * *error * *error;
                }
            },
        );
        let (survivors, cases) = (per_survivor * sum(&weights), sum(&as_case[alive..]));
        let total = survivors + cases;
        Ok([sum(&errors) / total, survivors * cases / (total * total)])
    })
}
