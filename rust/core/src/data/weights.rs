//! Case weights and tie counts, which are all that tells a fold from the full data.

use std::sync::Arc;

use super::{RiskSets, n_codes};
use crate::Result;
use crate::error::require;
use crate::linalg::sum;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    Efron,
    Breslow,
}

/// The independent units of a robust variance.
#[derive(Clone)]
pub struct Clusters {
    /// By sorted row.
    pub codes: Arc<[u32]>,
    /// By cluster: how many separate ones it stands for in a resample.
    pub copies: Vec<u32>,
    /// Of the rows as they were given. A robust test does not depend on it.
    pub mean_weight: f64,
}

#[derive(Clone)]
pub struct Weights {
    pub ties: Ties,
    /// By sorted row.
    pub row: Vec<f64>,
    /// By group: the total weight of its events.
    pub events: Vec<f64>,
    /// By group: how many denominators its events share out; at most one under Breslow's rule.
    pub steps: Vec<u32>,
    pub total: f64,
    /// The mean weight of an event: the unit in which log-likelihoods are large or small.
    pub unit: f64,
    /// Set if variances, tests and criteria are to be robust.
    pub clusters: Option<Clusters>,
}

impl Weights {
    /// `weights` is in the caller's row order.
    pub fn new(index: &RiskSets, weights: Option<&[f64]>, ties: Ties) -> Result<Self> {
        let usable = |weights: &[f64]| {
            weights.len() == index.n_rows() && weights.iter().all(|w| w.is_finite() && *w >= 0.0)
        };
        require(weights.is_none_or(usable), "each row needs one finite weight, zero or more")?;
        let row = weights.map_or_else(|| vec![1.0; index.n_rows()], |w| index.sorted(w));
        Ok(Self::from_rows(index, row, ties))
    }

    /// The same, with a cluster for each of the caller's rows.
    pub fn clustered(&self, index: &RiskSets, codes: &[u32]) -> Result<Self> {
        let (codes, copies) = (index.try_sorted(codes)?.into(), vec![1; n_codes(codes)]);
        let count = self.row.iter().filter(|&&w| w > 0.0).count();
        let mean_weight = if count == 0 { 1.0 } else { self.total / count as f64 };
        Ok(Self { clusters: Some(Clusters { codes, copies, mean_weight }), ..self.clone() })
    }

    /// The weights of a data set that holds sorted row `i` `copies(i)` times. Copies of an event
    /// add weight: as ties they would change the likelihood of data that has none.
    pub fn resampled(&self, index: &RiskSets, copies: impl Fn(usize) -> u32) -> Self {
        let row = self.row.iter().enumerate().map(|(i, w)| w * f64::from(copies(i))).collect();
        let mut clusters = self.clusters.clone();
        if let Some(Clusters { codes, copies: of_cluster, .. }) = &mut clusters {
            for (row, &code) in codes.iter().enumerate() {
                of_cluster[code as usize] = of_cluster[code as usize].max(copies(row));
            }
        }
        Self { clusters, ..Self::from_rows(index, row, self.ties) }
    }

    /// What a log-likelihood is divided by to put it on the scale of a test or a criterion.
    pub fn scale(&self) -> f64 {
        self.clusters.as_ref().map_or(1.0, |clusters| clusters.mean_weight)
    }

    fn from_rows(index: &RiskSets, row: Vec<f64>, ties: Ties) -> Self {
        let mut n_events = 0.0;
        let (events, steps): (Vec<f64>, Vec<u32>) = (0..index.n_groups())
            .map(|g| {
                let count: u32 = index.events(g).map(|i| u32::from(row[i] > 0.0)).sum();
                n_events += f64::from(count);
                let steps = if ties == Ties::Efron { count } else { count.min(1) };
                (row[index.events(g)].iter().sum::<f64>(), steps)
            })
            .unzip();
        let unit = if n_events > 0.0 { sum(&events) / n_events } else { 1.0 };
        Self { ties, total: sum(&row), unit, row, events, steps, clusters: None }
    }

    pub fn has_events(&self) -> bool {
        self.steps.iter().any(|&steps| steps > 0)
    }

    /// The supremum of the log-likelihood over all linear predictors, equation (9).
    pub fn saturated_loglik(&self) -> f64 {
        let mut total = 0.0;
        for (&weight, &steps) in self.events.iter().zip(&self.steps) {
            let share = weight / f64::from(steps);
            total -= (1..=steps).map(|l| share * (share * f64::from(l)).ln()).sum::<f64>();
        }
        total
    }
}
