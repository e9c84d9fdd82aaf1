//! Sorted follow-up with no design: curves, tests and outside risk scores.

use pyo3::prelude::*;
use riskset_core::Result;
use riskset_core::data::{RiskSets, Ties, Weights};
use riskset_core::fit::{LifeTable, LogRank};
use riskset_core::metrics::{Censoring, Concordance, ConcordanceOptions, Roc, brier, concordance};

use crate::convert::{
    Outcome, Record, Vector, matrix, optional, positions, record, slices, vector,
};
use crate::run::run;

#[pyclass(frozen, module = "riskset._core")]
pub struct FollowUp {
    index: RiskSets,
    weights: Weights,
    /// By the caller's row: the group within which censoring is estimated.
    censoring_groups: Option<Vec<u32>>,
}

pub fn concordance_record(py: Python<'_>, counts: Concordance) -> Record<'_> {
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

pub fn life_table_record(py: Python<'_>, table: LifeTable) -> Record<'_> {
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

impl FollowUp {
    fn censoring(&self) -> Result<Censoring<'_>> {
        Censoring::new(&self.index, &self.weights.row, self.censoring_groups.as_deref())
    }
}

#[pymethods]
impl FollowUp {
    #[new]
    #[pyo3(signature = (outcome, censoring_groups=None))]
    fn new(py: Python, outcome: Outcome, censoring_groups: Option<Vector<u32>>) -> PyResult<Self> {
        let censoring_groups = optional(&censoring_groups)?.map(<[_]>::to_vec);
        let (response, weights) = (outcome.response()?, outcome.weights()?);
        run(py, 20 * response.stop.len(), |_| {
            let index = RiskSets::new(response)?;
            let weights = Weights::new(&index, weights, Ties::Breslow)?;
            Ok(Self { index, weights, censoring_groups })
        })
    }

    fn life_table<'py>(&self, py: Python<'py>) -> Record<'py> {
        life_table_record(py, py.detach(|| LifeTable::new(&self.index, &self.weights)))
    }

    fn jackknife_variance<'py>(&self, py: Python<'py>, clusters: Vector<u32>) -> Record<'py> {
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
    ) -> Record<'py> {
        let arm = arm.as_slice()?;
        let ((chisq, df), test) = run(py, arm.len() * n_arms, |_| {
            let test = LogRank::new(&self.index, arm, n_arms, rho)?;
            Ok((test.statistic()?, test))
        })?;
        record!(py, {
            chisq: chisq,
            df: df,
            observed: vector(py, test.observed),
            expected: vector(py, test.expected),
            variance: matrix(py, test.variance)?,
        })
    }

    fn auc(
        &self,
        py: Python,
        risk: Vector<f64>,
        times: Vec<f64>,
        inclusive: bool,
    ) -> PyResult<Vec<f64>> {
        let risk = risk.as_slice()?;
        let passes = 30 + if self.censoring_groups.is_some() { 4 * times.len() } else { 0 };
        run(py, passes * risk.len(), |monitor| {
            Roc::new(&self.censoring()?, risk, inclusive)?.auc(&times, monitor)
        })
    }

    /// The standard errors of the AUC of one score, or of the difference between two.
    fn auc_errors(
        &self,
        py: Python,
        risks: Vec<Vector<f64>>,
        times: Vec<f64>,
        inclusive: bool,
        clusters: Option<Vector<u32>>,
    ) -> PyResult<Vec<f64>> {
        let (risks, clusters) = (slices(&risks)?, optional(&clusters)?);
        run(py, self.index.n_rows() * (30 + 8 * times.len()), |monitor| {
            let censoring = self.censoring()?;
            let rocs = risks.iter().map(|risk| Roc::new(&censoring, risk, inclusive));
            let rocs = rocs.collect::<Result<Vec<_>>>()?;
            rocs[0].standard_errors(&times, rocs.get(1), clusters, monitor)
        })
    }

    fn roc_curve<'py>(
        &self,
        py: Python<'py>,
        risk: Vector<f64>,
        time: f64,
        inclusive: bool,
    ) -> Record<'py> {
        let risk = risk.as_slice()?;
        let curve = run(py, 30 * risk.len(), |_| {
            Roc::new(&self.censoring()?, risk, inclusive)?.curve(time)
        })?;
        let [threshold, fpr, tpr] = curve.map(|values| vector(py, values));
        record!(py, { threshold: threshold, fpr: fpr, tpr: tpr })
    }

    fn brier(
        &self,
        py: Python,
        predictor: Vector<f64>,
        strata: Vector<u32>,
        times: Vec<f64>,
        log_hazards: Vector<f64>,
    ) -> PyResult<Vec<[f64; 2]>> {
        let (rows, baselines) =
            ((predictor.as_slice()?, strata.as_slice()?), (&times[..], log_hazards.as_slice()?));
        run(py, 8 * rows.0.len() * times.len(), |monitor| {
            brier(&self.censoring()?, rows, baselines, monitor)
        })
    }

    fn concordance<'py>(
        &self,
        py: Python<'py>,
        risk: Vector<f64>,
        uno: bool,
        tau: Option<f64>,
        clusters: Option<Vector<u32>>,
    ) -> Record<'py> {
        let (risk, options) =
            (risk.as_slice()?, ConcordanceOptions { uno, tau, clusters: optional(&clusters)? });
        let counts = run(py, 40 * risk.len(), |_| {
            concordance(&self.index, &self.weights.row, &self.index.try_sorted(risk)?, options)
        })?;
        concordance_record(py, counts)
    }
}
