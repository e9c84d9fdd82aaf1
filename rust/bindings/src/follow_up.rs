//! Sorted follow-up with no design: curves, tests and outside risk scores.

use pyo3::prelude::*;
use riskset_core::data::{RiskSets, Ties, Weights};
use riskset_core::fit::{LifeTable, LogRank};
use riskset_core::metrics::{Concordance, ConcordanceOptions, concordance};

use crate::convert::{Outcome, Vector, matrix, optional, positions, record, vector};
use crate::run::run;

#[pyclass(frozen, module = "riskset._core")]
pub struct FollowUp {
    index: RiskSets,
    weights: Weights,
}

pub fn concordance_record(py: Python<'_>, counts: Concordance) -> PyResult<Bound<'_, PyAny>> {
    record!(py, {
        estimate: counts.estimate(),
        se: counts.variance.sqrt(),
        concordant: counts.concordant,
        discordant: counts.discordant,
        tied_risk: counts.tied_risk,
        tied_time: counts.tied_time,
        tied_both: counts.tied_both,
    })
}

pub fn life_table_record(py: Python<'_>, table: LifeTable) -> PyResult<Bound<'_, PyAny>> {
    record!(py, {
        ends: positions(py, table.ends),
        time: vector(py, table.time),
        at_risk: vector(py, table.at_risk),
        events: vector(py, table.events),
        censored: vector(py, table.censored),
        survival: vector(py, table.survival),
        greenwood: vector(py, table.greenwood),
    })
}

#[pymethods]
impl FollowUp {
    #[new]
    fn new(py: Python, outcome: Outcome) -> PyResult<Self> {
        let (response, weights) = (outcome.response()?, outcome.weights()?);
        run(py, 20 * response.stop.len(), |_| {
            let index = RiskSets::new(response)?;
            Ok(Self { weights: Weights::new(&index, weights, Ties::Breslow)?, index })
        })
    }

    fn life_table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        life_table_record(py, py.detach(|| LifeTable::new(&self.index, &self.weights)))
    }

    fn jackknife_variance<'py>(
        &self,
        py: Python<'py>,
        clusters: Vector<u32>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (clusters, index, weights) = (clusters.as_slice()?, &self.index, &self.weights);
        let variance = run(py, 0, |_| {
            LifeTable::new(index, weights).jackknife_variance(index, weights, clusters)
        })?;
        Ok(vector(py, variance).into_any())
    }

    fn log_rank<'py>(
        &self,
        py: Python<'py>,
        arm: Vector<u32>,
        n_arms: usize,
        rho: f64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let arm = arm.as_slice()?;
        let test = run(py, arm.len() * n_arms, |_| LogRank::new(&self.index, arm, n_arms, rho))?;
        record!(py, {
            observed: vector(py, test.observed),
            expected: vector(py, test.expected),
            variance: matrix(py, test.variance)?,
        })
    }

    fn concordance<'py>(
        &self,
        py: Python<'py>,
        risk: Vector<f64>,
        uno: bool,
        tau: Option<f64>,
        clusters: Option<Vector<u32>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (risk, options) =
            (risk.as_slice()?, ConcordanceOptions { uno, tau, clusters: optional(&clusters)? });
        let counts = run(py, 40 * risk.len(), |_| {
            concordance(&self.index, &self.weights.row, &self.index.try_sorted(risk)?, options)
        })?;
        concordance_record(py, counts)
    }
}
