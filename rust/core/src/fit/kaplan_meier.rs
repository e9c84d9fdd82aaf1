//! Counts at risk, and the Kaplan-Meier estimate.

use crate::Result;
use crate::data::{RiskSets, Stratum, Weights, n_codes};

/// Weighted counts at each time at which a row stops, by stratum and then by rising time.
#[derive(Default)]
pub struct LifeTable {
    /// Where each stratum's entries end.
    pub ends: Vec<usize>,
    pub time: Vec<f64>,
    pub at_risk: Vec<f64>,
    pub events: Vec<f64>,
    pub censored: Vec<f64>,
    /// The Kaplan-Meier estimate, and Greenwood's variance of its logarithm.
    pub survival: Vec<f64>,
    pub greenwood: Vec<f64>,
}

impl LifeTable {
    pub fn new(index: &RiskSets, weights: &Weights) -> Self {
        let mut table = Self::default();
        for stratum in &index.strata {
            let first = table.time.len();
            let mut starts =
                if index.start.is_some() { by_start(index, stratum) } else { Vec::new() };
            let (mut row, mut at_risk, mut count) = (stratum.rows.start, 0.0, 0);
            for run in index.stop[stratum.rows.clone()].chunk_by(|a, b| a == b) {
                while let Some((_, gone)) = starts.pop_if(|start| start.0 >= i64::from(run[0])) {
                    count -= 1;
                    // An empty set weighs exactly nothing, whatever rounding has left over.
                    at_risk = if count == 0 { 0.0 } else { at_risk - weights.row[gone] };
                }
                let mut totals = [0.0; 2];
                (row..row + run.len())
                    .for_each(|i| totals[usize::from(index.is_event(i))] += weights.row[i]);
                (row, count, at_risk) =
                    (row + run.len(), count + run.len(), at_risk + totals[0] + totals[1]);
                table.time.push(index.times[run[0] as usize]);
                table.at_risk.push(at_risk);
                table.censored.push(totals[0]);
                table.events.push(totals[1]);
            }
            for column in
                [&mut table.time, &mut table.at_risk, &mut table.events, &mut table.censored]
            {
                column[first..].reverse();
            }
            let (mut survival, mut greenwood) = (1.0, 0.0);
            for k in first..table.time.len() {
                survival *= table.survivors(k) / table.at_risk[k];
                greenwood += table.events[k] / (table.at_risk[k] * table.survivors(k));
                table.survival.push(survival);
                table.greenwood.push(greenwood);
            }
            table.ends.push(table.time.len());
        }
        table
    }

    fn survivors(&self, entry: usize) -> f64 {
        let left = self.at_risk[entry] - self.events[entry];
        // Less is what rounding leaves of a difference of sums.
        if left > 1e-12 * self.at_risk[entry] { left } else { 0.0 }
    }

    /// The infinitesimal-jackknife variance of log survival, given a cluster for each of the
    /// caller's rows. A cluster's influence is `a + b * greenwood`, where `a` and `b` change only
    /// when one of its rows comes or goes, so the three sums of their products are enough.
    pub fn jackknife_variance(
        &self,
        index: &RiskSets,
        weights: &Weights,
        clusters: &[u32],
    ) -> Result<Vec<f64>> {
        let clusters = index.try_sorted(clusters)?;
        let mut influence = vec![(0.0, 0.0); n_codes(&clusters)];
        let mut variance = Vec::with_capacity(self.time.len());
        for stratum in &index.strata {
            stratum.rows.clone().for_each(|row| influence[clusters[row] as usize] = (0.0, 0.0));
            let mut change = |sums: &mut [f64; 3], row: usize, da: f64, db: f64| {
                let ((a, b), weight) = (&mut influence[clusters[row] as usize], weights.row[row]);
                let (da, db) = (weight * da, weight * db);
                sums[0] += da * (2.0 * *a + da);
                sums[1] += da * *b + db * (*a + da);
                sums[2] += db * (2.0 * *b + db);
                (*a, *b) = (*a + da, *b + db);
            };
            let mut starts = by_start(index, stratum).into_iter().peekable();
            let (mut sums, mut greenwood, mut end) = ([0.0; 3], 0.0, stratum.rows.end);
            for run in index.stop[stratum.rows.clone()].chunk_by(|a, b| a == b).rev() {
                while let Some((_, row)) = starts.next_if(|start| start.0 < i64::from(run[0])) {
                    change(&mut sums, row, -greenwood, 1.0);
                }
                greenwood = self.greenwood[variance.len()];
                let per_survivor = self.survivors(variance.len()).recip();
                for row in end - run.len()..end {
                    let own = if index.is_event(row) { per_survivor } else { 0.0 };
                    change(&mut sums, row, greenwood - own, -1.0);
                }
                end -= run.len();
                variance.push((sums[0] + greenwood * (2.0 * sums[1] + greenwood * sums[2])).abs());
            }
        }
        Ok(variance)
    }
}

/// A stratum's rows with the ranks of their starts, ascending; -1 for right-censored data.
fn by_start(index: &RiskSets, stratum: &Stratum) -> Vec<(i64, usize)> {
    let start = |row: usize| index.start.as_ref().map_or(-1, |start| i64::from(start[row]));
    let mut starts: Vec<_> = stratum.rows.clone().map(|row| (start(row), row)).collect();
    starts.sort_unstable();
    starts
}
