//! The log-rank test.

use crate::Result;
use crate::data::{RiskSets, n_codes};
use crate::error::require;
use crate::linalg::{Mat, quadratic_form};

pub struct LogRank {
    pub observed: Vec<f64>,
    pub expected: Vec<f64>,
    pub variance: Mat,
}

impl LogRank {
    /// Compares the `n_arms` arms given by `arm`, a code for each of the caller's rows. Each event
    /// time is weighted by the pooled survival just before it, to the power `rho`.
    pub fn new(index: &RiskSets, arm: &[u32], n_arms: usize, rho: f64) -> Result<Self> {
        let is_coded = arm.len() == index.n_rows() && n_codes(arm) <= n_arms;
        require(is_coded, "each row needs one group")?;
        let arm: Vec<usize> = index.order.iter().map(|&row| arm[row as usize] as usize).collect();
        let (observed, expected) = (vec![0.0; n_arms], vec![0.0; n_arms]);
        let mut test = Self { observed, expected, variance: Mat::try_zeros(n_arms, n_arms)? };
        let mut emphasis = vec![0.0; index.n_groups()];
        for_each_risk_set(index, &arm, n_arms, |group, _, total| {
            emphasis[group] = 1.0 - index.events(group).len() as f64 / total;
        });
        for stratum in &index.strata {
            let mut survival = 1.0f64;
            for factor in emphasis[stratum.groups.clone()].iter_mut().rev() {
                (*factor, survival) = (survival.powf(rho), survival * *factor);
            }
        }
        for_each_risk_set(index, &arm, n_arms, |group, at_risk, total| {
            let (weight, deaths) = (emphasis[group], index.events(group).len() as f64);
            index.events(group).for_each(|row| test.observed[arm[row]] += weight);
            let spread =
                weight * weight * deaths * (total - deaths) / (total - 1.0).max(1.0) / total;
            for (a, &count) in at_risk.iter().enumerate().filter(|(_, count)| **count > 0.0) {
                test.expected[a] += weight * deaths * count / total;
                let column = test.variance.col_mut(a);
                for (entry, other) in column.iter_mut().zip(at_risk) {
                    *entry -= spread * count * other / total;
                }
                column[a] += spread * count;
            }
        });
        Ok(test)
    }

    /// The statistic and its degrees of freedom.
    pub fn statistic(&self) -> Result<(f64, usize)> {
        let excess: Vec<f64> =
            self.observed.iter().zip(&self.expected).map(|(o, e)| o - e).collect();
        quadratic_form(&excess, &self.variance, 0..excess.len())
    }
}

/// Calls `visit(group, at risk by arm, at risk in all)` for every group.
fn for_each_risk_set(
    index: &RiskSets,
    arm: &[usize],
    n_arms: usize,
    mut visit: impl FnMut(usize, &[f64], f64),
) {
    let mut at_risk = vec![0.0; n_arms];
    for group in 0..index.n_groups() {
        if index.is_first[group] {
            at_risk.fill(0.0);
        }
        for row in index.censored(group).start..index.events(group).end {
            at_risk[arm[row]] += f64::from(index.slot[row] as usize / 2 == group);
        }
        index.leaving(group).iter().for_each(|&row| at_risk[arm[row as usize]] -= 1.0);
        visit(group, &at_risk, at_risk.iter().sum());
    }
}
