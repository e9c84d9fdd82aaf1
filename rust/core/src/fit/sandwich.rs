//! The robust variance, and the design effects that follow from it: equations (20) and (21).

use super::Maximum;
use super::residuals::cluster_scores;
use crate::Result;
use crate::data::{Clusters, Design, Problem, totals_by_code};
use crate::likelihood::{Information, Scan};
use crate::linalg::{Mat, dot, gram, multiply, sum};

pub struct Sandwich {
    pub covariance: Mat,
    /// The sum of the design effects, which a criterion counts in place of the coefficients.
    pub df: f64,
}

impl Sandwich {
    /// None unless the problem has clusters. `naive` is the inverse information, if it is at hand.
    pub fn new(
        problem: Problem,
        columns: &[usize],
        at: &Maximum,
        naive: Option<&Mat>,
    ) -> Result<Option<Self>> {
        let Some(clusters) = &problem.weights.clusters else { return Ok(None) };
        let scan = problem.scan_at(columns, &at.coef)?;
        let invert =
            || Information::new(&scan, problem.x, columns).factor(|j| at.aliased[j]).inverse();
        let naive = naive.map_or_else(invert, Mat::clone);
        let scores = cluster_scores(&scan, (problem.x, columns), clusters, None)?;
        let influence = multiply(&scores, &naive);
        let trace: f64 = scores.columns().zip(influence.columns()).map(|(a, b)| dot(a, b)).sum();
        let (mut covariance, mut df) = (gram(&influence), trace / clusters.mean_weight);
        if at.diverging.contains(&true) {
            // The scores vanish along that direction, so it would seem certain and cost nothing.
            let diverging = || (0..columns.len()).filter(|&j| at.diverging[j]);
            for (i, j) in diverging().flat_map(|i| diverging().map(move |j| (i, j))) {
                covariance[(i, j)] += clusters.mean_weight * naive[(i, j)];
            }
            let (null, x) = (problem.scan_at(&[], &[])?, problem.x);
            let expected = ExpectedDesignEffect::new(&null, clusters);
            let kept = columns.iter().zip(&at.aliased).filter(|(_, aliased)| !**aliased);
            df = df.max(kept.map(|(&j, _)| expected.of(x, j)).sum());
        }
        Ok(Some(Self { covariance, df }))
    }
}

/// The design effect that a column with no effect should have, given only the weights and how
/// alike the residuals of a cluster are. It needs no event among the column's own rows.
pub struct ExpectedDesignEffect<'a> {
    scan: &'a Scan<'a>,
    clusters: &'a Clusters,
    /// By row: the standard deviation of its weighted residual.
    deviations: Vec<f64>,
    correlation: f64,
}

impl<'a> ExpectedDesignEffect<'a> {
    pub fn new(scan: &'a Scan<'a>, clusters: &'a Clusters) -> Self {
        let rows = scan.weights.row.iter().zip(&scan.expected);
        let deviations: Vec<f64> = rows.map(|(w, mu)| (w * mu).max(0.0).sqrt()).collect();
        let [found, most] = [&scan.residual, &deviations].map(|v| products(clusters, v)[1]);
        let correlation = if most > 0.0 { (found / most).clamp(0.0, 1.0) } else { 0.0 };
        Self { scan, clusters, deviations, correlation }
    }

    /// At least one, on weights of mean one.
    pub fn of(&self, x: &Design, j: usize) -> f64 {
        let (expected, mut scratch) = (&self.scan.expected, Vec::new());
        let values = x.column(j, 0..expected.len(), &mut scratch).values;
        let mean = dot(values, expected) / sum(expected);
        let naive: f64 = values.iter().zip(expected).map(|(x, mu)| (x - mean).powi(2) * mu).sum();
        let shares: Vec<f64> =
            values.iter().zip(&self.deviations).map(|(x, sd)| (x - mean) * sd).collect();
        let [own, between] = products(self.clusters, &shares);
        ((own + self.correlation * between) / naive / self.clusters.mean_weight).max(1.0)
    }
}

/// The sums of products of each row with itself, and with the others of its cluster.
fn products(clusters: &Clusters, values: &[f64]) -> [f64; 2] {
    let totals = totals_by_code(&clusters.codes, values.iter().copied());
    let squares = totals_by_code(&clusters.codes, values.iter().map(|value| value * value));
    let each = totals.into_iter().zip(squares).zip(&clusters.copies);
    each.fold([0.0; 2], |[own, between], ((total, square), &copies)| {
        let share = f64::from(copies).recip();
        [own + share * square, between + share * (total * total - square)]
    })
}
