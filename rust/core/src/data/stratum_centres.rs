//! Columns whose strata lie so far apart that no one centre serves them all.
//!
//! The likelihood is blind to a constant in each stratum, so such a column is stored without it.
//! Only what reports `x` or `x'b` itself adds it back.

use super::Stratum;

/// Strata further apart than this many times their own spread cost the information six digits.
const FAR: f64 = 1e3;

/// Each such column, and by sorted row what was taken from it.
#[derive(Default)]
pub struct StratumCentres(pub(super) Vec<(usize, Vec<f64>)>);

impl StratumCentres {
    pub fn of(&self, column: usize) -> Option<&[f64]> {
        let found = self.0.binary_search_by_key(&column, |(j, _)| *j);
        found.ok().map(|k| &self.0[k].1[..])
    }

    /// Such columns among a model's columns, each with its coefficient.
    pub fn in_model(&self, columns: &[usize], coef: &[f64]) -> Vec<(&[f64], f64)> {
        columns.iter().zip(coef).filter_map(|(&j, &b)| Some((self.of(j)?, b))).collect()
    }
}

/// Moves each stratum of a column with this `range` to zero, if they lie far apart. Returns what
/// was taken from each row; both taking it and adding it back are exact.
pub fn take_from(column: &mut [f64], range: f64, strata: &[Stratum]) -> Option<Vec<f64>> {
    let within = |values: &[f64], reach: f64| values.iter().all(|x| (x - values[0]).abs() <= reach);
    let all_within =
        |reach| strata.iter().all(|stratum| within(&column[stratum.rows.clone()], reach));
    if !all_within(range / FAR) || all_within(0.0) {
        return None;
    }
    let mut centres = vec![0.0; column.len()];
    for rows in strata.iter().map(|stratum| stratum.rows.clone()).filter(|rows| !rows.is_empty()) {
        let centre = column[rows.start];
        if within(&column[rows.clone()], centre.abs() / 2.0) {
            column[rows.clone()].iter_mut().for_each(|value| *value -= centre);
            centres[rows].fill(centre);
        }
    }
    Some(centres)
}
