//! Residuals, unweighted and in the caller's row order.

use crate::data::Design;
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

/// Calls `visit(row, residual)` for every event.
fn for_each_event(scan: &Scan, x: Column, mut visit: impl FnMut(usize, f64)) {
    let mut sums = vec![[0.0; 2]; scan.index.n_groups()];
    scan.sums(x, &mut sums);
    for (group, sums) in sums.into_iter().enumerate() {
        let weight = scan.weights.events[group];
        let mean = if weight > 0.0 { scan.terms[group].mean(weight, sums) } else { 0.0 };
        scan.index.events(group).for_each(|row| visit(row, x.values[row] - x.centre - mean));
    }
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
    let (mut rows, mut position) = (Vec::new(), vec![0u32; index.n_rows()]);
    for row in groups.flat_map(|group| index.events(group)) {
        position[row] = rows.len() as u32;
        rows.push(index.order[row]);
    }
    let residuals = by_column(scan, x, columns, rows.len(), |x, out| {
        for_each_event(scan, x, |row, residual| out[position[row] as usize] = residual);
    })?;
    Ok((rows, residuals))
}

/// Each row's share of the score, equation (7). Given clusters (a code for each of the caller's
/// rows), the weighted total of each cluster instead.
pub fn score_residuals(
    scan: &Scan,
    x: &Design,
    columns: &[usize],
    clusters: Option<&[u32]>,
) -> Result<Mat> {
    let n = scan.index.n_rows();
    let codes = clusters.map(|codes| scan.index.try_sorted(codes)).transpose()?;
    let height = clusters.and_then(|codes| codes.iter().max()).map_or(n, |&last| last as usize + 1);
    by_column(scan, x, columns, height, |x, out| match &codes {
        Some(codes) => cluster_scores(scan, x, codes, out),
        None => report(scan, &weighted_scores(scan, x), out),
    })
}

fn weighted_scores(scan: &Scan, x: Column) -> Vec<f64> {
    let mut weighted = zeros(scan.index.n_rows());
    scan.curvature_times(x, &mut weighted);
    weighted.iter_mut().for_each(|value| *value = -*value);
    for_each_event(scan, x, |row, residual| weighted[row] += scan.weights.row[row] * residual);
    weighted
}

/// Adds each row's weighted share of one column's score to its cluster, given in sorted order.
pub fn cluster_scores(scan: &Scan, x: Column, clusters: &[u32], out: &mut [f64]) {
    clusters
        .iter()
        .zip(weighted_scores(scan, x))
        .for_each(|(&cluster, value)| out[cluster as usize] += value);
}
