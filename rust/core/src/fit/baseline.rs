//! The cumulative baseline hazard and what its standard error needs: equation (8).

use crate::data::{Design, Stratum};
use crate::likelihood::Scan;
use crate::linalg::Mat;
use crate::{Result, runtime};

/// One entry for each event time, by stratum and then by rising time. The hazard is kept as a
/// logarithm, and the rest relative to it, so that an extreme predictor overflows nothing.
pub struct Baseline {
    /// Where each stratum's entries end.
    pub ends: Vec<usize>,
    pub time: Vec<f64>,
    /// By stratum: the time at which its follow-up ends.
    pub last_time: Vec<f64>,
    /// For a row with no offset that sits at the centre of every column.
    pub log_hazard: Vec<f64>,
    /// Each entry's own increase in the hazard.
    pub log_step: Vec<f64>,
    /// The variances of `log_hazard` and `log_step` if the coefficients were known.
    pub variance: Vec<f64>,
    pub step_variance: Vec<f64>,
    groups: Vec<usize>,
    /// Each entry's own share of its cumulative hazard.
    shares: Vec<f64>,
}

impl Baseline {
    /// `centres` are the strata's, in the model's columns, with their coefficients.
    pub fn new(scan: &Scan, centres: &[(&[f64], f64)]) -> Self {
        let mut step_variance = Vec::new();
        let (mut ends, mut groups, mut log_step) = (Vec::new(), Vec::new(), Vec::new());
        let (mut log_hazard, mut variance, mut shares) = (Vec::new(), Vec::new(), Vec::new());
        for stratum in &scan.index.strata {
            let row = stratum.rows.start;
            let shift: f64 =
                centres.iter().map(|(by_row, b)| by_row.get(row).unwrap_or(&0.0) * b).sum();
            // The hazard so far is `total * exp(scale)`.
            let (mut total, mut scale, mut relative_variance) = (0.0, f64::NEG_INFINITY, 0.0);
            for group in stratum.groups.clone().rev().filter(|&g| scan.weights.steps[g] > 0) {
                let (terms, own_scale) = (&scan.terms[group], -scan.shift(group));
                let mut step = terms.first[0] * terms.per_risk;
                log_step.push(step.ln() + own_scale - shift);
                if own_scale > scale {
                    (total, scale) = (total * (scale - own_scale).exp(), own_scale);
                } else if own_scale < scale {
                    step *= (own_scale - scale).exp();
                }
                total += step;
                let share = step / total;
                let own_variance = terms.second[0] / terms.first[0].powi(2);
                relative_variance =
                    relative_variance * (1.0 - share).powi(2) + own_variance * share * share;
                step_variance.push(own_variance);
                groups.push(group);
                shares.push(share);
                log_hazard.push(total.ln() + scale - shift);
                variance.push(relative_variance);
            }
            ends.push(groups.len());
        }
        let time = groups.iter().map(|&group| scan.index.time(group)).collect();
        let index = scan.index;
        let last =
            |s: &Stratum| index.stop[s.rows.clone()].first().map(|&k| index.times[k as usize]);
        let last_time = index.strata.iter().map(|s| last(s).unwrap_or(f64::NAN)).collect();
        Self {
            ends,
            time,
            last_time,
            log_hazard,
            log_step,
            variance,
            step_variance,
            groups,
            shares,
        }
    }

    /// By entry and column: the risk-set mean, averaged over the hazard so far. It is minus the
    /// derivative of `log_hazard` in the coefficient, or with `by_step` that of `log_step`.
    pub fn means(&self, scan: &Scan, x: &Design, columns: &[usize], by_step: bool) -> Result<Mat> {
        let n = scan.index.n_rows();
        let mut means = Mat::try_zeros(self.groups.len(), columns.len())?;
        let outputs = columns.iter().zip(means.columns_mut());
        runtime::for_each(n * columns.len(), outputs, |(&j, out)| {
            let sums = scan.sums(x.column(j, 0..n, &mut Vec::new()));
            let (mut mean, centre, centres) = (0.0, x.centre(j), x.stratum_centres().of(j));
            for ((out, &group), share) in out.iter_mut().zip(&self.groups).zip(&self.shares) {
                let (terms, [survivors, total]) = (&scan.terms[group], sums[group]);
                let pull = terms.second[0] * total - terms.second[1] * (total - survivors);
                let share = if by_step { 1.0 } else { *share };
                // A stratum's first share is one, which forgets the stratum before it.
                mean = (1.0 - share) * mean + share * pull * terms.per_risk / terms.first[0];
                let row = scan.index.events(group).start;
                *out = centre + mean + centres.map_or(0.0, |by_row| by_row[row]);
            }
        });
        Ok(means)
    }
}
