//! Residuals, unweighted and in the caller's row order.

use crate::data::{Clusters, Design, RiskSets};
use crate::likelihood::Scan;
use crate::linalg::{Column, Mat, zeros};
use crate::{Result, runtime};

/// Undoes the weighting and the sorting.
fn report(scan: &Scan, weighted: &[f64], out: &mut [f64]) {
    for ((&row, value), &weight) in scan.index.order.iter().zip(weighted).zip(&scan.weights.row) {
        out[row as usize] = if weight > 0.0 { value / weight } else { f64::NAN };
    }
}

/// Each row's cumulative hazard over its follow-up.
pub fn expected_events(scan: &Scan) -> Vec<f64> {
    let mut out = zeros(scan.index.n_rows());
    report(scan, &scan.expected, &mut out);
    out
}

/// The events, in sorted order, each with its group.
fn events(index: &RiskSets) -> Vec<(u32, u32)> {
    let (mut events, mut count) = (vec![(0, 0); index.n_rows() + 1], 0);
    for (row, &slot) in (0..).zip(&index.slot) {
        events[count] = (row, slot / 2);
        count += slot as usize & 1;
    }
    events.truncate(count);
    events
}

/// An event's value less the mean over its risk set, given the [`Scan::sums`] of `x` and the
/// factor that its group was weighted by.
#[inline]
fn departure(
    scan: &Scan,
    x: Column,
    sums: &[[f64; 2]],
    (row, group): (u32, u32),
    factor: f64,
) -> f64 {
    let (group, weight) = (group as usize, scan.weights.events[group as usize]);
    let mean = if weight > 0.0 { scan.terms[group].mean(weight, sums[group]) } else { 0.0 };
    factor * (x.values[row as usize] - x.centre) - mean
}

fn by_column(
    scan: &Scan,
    x: &Design,
    columns: &[usize],
    height: usize,
    fill: impl Fn(Column, &mut [f64]) + Sync + Send,
) -> Result<Mat> {
    let n = scan.index.n_rows();
    let mut out = Mat::try_zeros(height, columns.len())?;
    runtime::for_each(4 * n * columns.len(), columns.iter().zip(out.columns_mut()), |(&j, out)| {
        fill(x.column(j, 0..n, &mut Vec::new()), out);
    });
    Ok(out)
}

/// Each event's covariates less their mean over its risk set. The first result gives the
/// caller's row of each event, by stratum and then by time.
pub fn schoenfeld_residuals(scan: &Scan, x: &Design, columns: &[usize]) -> Result<(Vec<u32>, Mat)> {
    let index = scan.index;
    let groups = index.strata.iter().flat_map(|stratum| stratum.groups.clone().rev());
    let events =
        groups.flat_map(|group| index.events(group).map(move |row| (row as u32, group as u32)));
    let events: Vec<(u32, u32)> = events.collect();
    let residuals = by_column(scan, x, columns, events.len(), |x, out| {
        let sums = scan.sums(x);
        out.iter_mut()
            .zip(&events)
            .for_each(|(out, &event)| *out = departure(scan, x, &sums, event, 1.0));
    })?;
    Ok((events.iter().map(|&(row, _)| index.order[row as usize]).collect(), residuals))
}

/// Each row's share of the score, equation (7).
pub fn score_residuals(scan: &Scan, x: &Design, columns: &[usize]) -> Result<Mat> {
    let events = events(scan.index);
    by_column(scan, x, columns, scan.index.n_rows(), |x, out| {
        report(scan, &weighted_scores(scan, x, &events, None), out);
    })
}

/// Each cluster's weighted share of the score, scaled so that the sums of their products estimate
/// its variance. `factors` are those that the scan's groups were weighted by, if they were.
pub fn cluster_scores(
    scan: &Scan,
    (x, columns): (&Design, &[usize]),
    clusters: &Clusters,
    factors: Option<&[f64]>,
) -> Result<Mat> {
    let events = events(scan.index);
    by_column(scan, x, columns, clusters.copies.len(), |x, out| {
        let scores = weighted_scores(scan, x, &events, factors);
        clusters.codes.iter().zip(scores).for_each(|(&code, score)| out[code as usize] += score);
        for (out, &copies) in out.iter_mut().zip(&clusters.copies).filter(|(_, c)| **c > 1) {
            *out /= f64::from(copies).sqrt();
        }
    })
}

fn weighted_scores(
    scan: &Scan,
    x: Column,
    events: &[(u32, u32)],
    factors: Option<&[f64]>,
) -> Vec<f64> {
    let (sums, mut scores) = (scan.sums(x), zeros(scan.index.n_rows()));
    scan.curvature_from(sums.clone(), x, &mut scores);
    scores.iter_mut().for_each(|value| *value = -*value);
    for &event in events {
        let (row, factor) = (event.0 as usize, factors.map_or(1.0, |all| all[event.1 as usize]));
        scores[row] += scan.weights.row[row] * departure(scan, x, &sums, event, factor);
    }
    scores
}
