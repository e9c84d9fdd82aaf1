//! The Kaplan-Meier estimate of staying uncensored, for inverse-probability weights.

use crate::Result;
use crate::data::RiskSets;
use crate::error::require;

/// A requested time within this share of an observed one differs from it only by rounding.
pub const TIME_ROUNDING: f64 = 1e-13;

/// By position in the index's `times`. Events leave before the censorings tied with them.
pub(super) struct Censoring {
    pub censored: Vec<f64>,
    /// The weight that could be censored at that time.
    pub exposed: Vec<f64>,
    /// The chance of being uncensored just before that time, and then after the last.
    pub before: Vec<f64>,
    /// By sorted row: its weight as a case; zero if it is censored.
    pub as_case: Vec<f64>,
}

impl Censoring {
    pub fn new(index: &RiskSets, weights: &[f64]) -> Result<Self> {
        let is_plain = index.start.is_none() && index.strata.len() == 1;
        require(is_plain, "censoring weights need right-censored rows")?;
        let n_times = index.times.len();
        let (mut censored, mut exposed, mut later) = (vec![0.0; n_times], vec![0.0; n_times], 0.0);
        for (row, &weight) in weights.iter().enumerate() {
            later += weight;
            if !index.is_event(row) {
                censored[index.stop[row] as usize] += weight;
                exposed[index.stop[row] as usize] = later;
            }
        }
        let mut before = vec![1.0; n_times + 1];
        for time in 0..n_times {
            let share = if censored[time] > 0.0 { censored[time] / exposed[time] } else { 0.0 };
            before[time + 1] = before[time] * (1.0 - share);
        }
        let as_case = |row: usize| {
            if index.is_event(row) { weights[row] / before[index.stop[row] as usize] } else { 0.0 }
        };
        Ok(Self { as_case: (0..weights.len()).map(as_case).collect(), censored, exposed, before })
    }
}

/// How many of the index's times lie before `time`, and how many at or before it. A time that
/// differs only by rounding counts as equal.
pub(super) fn locate(index: &RiskSets, time: f64) -> (usize, usize) {
    // The cap keeps an infinite time infinite.
    let slack = TIME_ROUNDING * time.abs().min(f64::MAX);
    let (low, high) = (time - slack, time + slack);
    (index.times.partition_point(|&t| t < low), index.times.partition_point(|&t| t <= high))
}

/// The sorted rows run from the latest time down; this many stop at or after position `time`.
pub(super) fn rows_from(index: &RiskSets, time: usize) -> usize {
    index.stop.partition_point(|&stop| stop as usize >= time)
}
