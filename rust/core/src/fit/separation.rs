//! Which coefficients have no finite estimate.
//!
//! A pair is an event and a row at risk at its time. A direction diverges if it ranks no pair the
//! wrong way and some the right way. The pairs that no such direction separates are *bound*, and a
//! coefficient is finite just if their differences in `x` determine it.

use std::collections::BinaryHeap;

use crate::Result;
use crate::data::Problem;
use crate::data::sort::{key, value};
use crate::likelihood::ALIASED;
use crate::linalg::{Mat, add_gram, axpy, dot, symmetric_eigen, zeros};
use crate::runtime::Monitor;

/// A fit settles only once its separated pairs are further apart than this in log hazard.
const CLOSE: f64 = 10.0;
/// A difference in the predictor that is zero but for rounding, even at 1e10.
const LEVEL: f64 = 1e-4;

/// Flags the coefficients that take part in a diverging direction, given `coef` far along one.
pub(super) fn diverging(
    problem: Problem,
    (columns, coef): (&[usize], &[f64]),
    aliased: &[bool],
    monitor: &Monitor,
) -> Result<Vec<bool>> {
    let kept: Vec<usize> = (0..columns.len()).filter(|&k| !aliased[k]).collect();
    let (columns, mut coef): (Vec<_>, Vec<_>) = kept.iter().map(|&k| (columns[k], coef[k])).unzip();
    let (p, mut eta, ranges) = (kept.len(), zeros(problem.n_rows()), problem.x.ranges());
    let (mut bound, mut margin, mut last_rank) = (Mat::zeros(p, p), CLOSE, None);
    // A bound pair can be far apart too. It shows once `coef` has lost its finite part, and when
    // no more do, what is left of `coef` separates all the other pairs: the proof of divergence.
    let (values, axes) = loop {
        monitor.check()?;
        problem.x.predict(&columns, &coef, None, &mut eta);
        add_differences(problem, &columns, &close_pairs(problem, &eta, margin), &mut bound);
        let scale =
            |k: usize| if bound[(k, k)] > 0.0 { bound[(k, k)].sqrt() } else { ranges[columns[k]] };
        let scales: Vec<f64> = (0..p).map(scale).collect();
        // Pivots in column order would misjudge the rank of a few pairs.
        let correlation = Mat::from_fn(p, p, |i, j| bound[(i, j)] / scales[i] / scales[j]);
        let (values, axes) = symmetric_eigen(&correlation)?;
        let finite: Vec<usize> = (0..p).filter(|&axis| values[axis] > ALIASED).collect();
        if last_rank >= Some(finite.len()) {
            break (values, axes);
        }
        coef.iter_mut().zip(&scales).for_each(|(coef, scale)| *coef *= scale);
        for axis in finite.iter().map(|&axis| axes.col(axis)) {
            axpy(-dot(axis, &coef), axis, &mut coef);
        }
        coef.iter_mut().zip(&scales).for_each(|(coef, scale)| *coef /= scale);
        (margin, last_rank) = (LEVEL, Some(finite.len()));
    };
    let mut flags = vec![false; aliased.len()];
    for (k, &position) in kept.iter().enumerate() {
        // Its variance from the null axes, were they at the edge of aliasing, and from the others.
        let mut variances = [0.0; 2];
        for (&value, axis) in values.iter().zip(axes.columns()) {
            variances[usize::from(value > ALIASED)] += axis[k] * axis[k] / value.max(ALIASED);
        }
        flags[position] = variances[0] > variances[1];
    }
    Ok(flags)
}

/// Pairs whose event leads by no more than `margin`: at most one for each row and event time, and
/// enough to link the rest, for rows that are linked once are stood for by one of them.
fn close_pairs(Problem { index, weights, .. }: Problem, eta: &[f64], margin: f64) -> Vec<[u32; 2]> {
    let (mut pairs, mut waiting) = (Vec::new(), BinaryHeap::new());
    let counts = |&row: &usize| weights.row[row] > 0.0;
    for stratum in &index.strata {
        waiting.clear();
        for group in stratum.groups.clone() {
            let event = index.events(group).filter(counts).min_by_key(|&row| key(eta[row]));
            let bar = event.map_or(f64::INFINITY, |row| eta[row] - margin);
            let mut longest = None;
            let mut link = |row: usize| {
                let exit = index.at_risk(row, stratum).end;
                if let Some(event) = event.filter(|_| exit > group) {
                    pairs.extend((row != event).then_some([event as u32, row as u32]));
                    longest = longest.max(Some((exit, key(eta[row]), row)));
                }
            };
            let joining = index.censored(group).start..index.events(group).end;
            for row in joining.filter(counts).filter(|&row| index.slot[row] as usize / 2 == group) {
                if eta[row] >= bar { link(row) } else { waiting.push((key(eta[row]), row)) }
            }
            while let Some(&(_, row)) = waiting.peek().filter(|top| value(top.0) >= bar) {
                waiting.pop();
                link(row);
            }
            waiting.extend(longest.map(|(_, key, row)| (key, row)));
        }
    }
    pairs
}

/// Adds the outer product of each pair's difference in `x`.
fn add_differences(problem: Problem, columns: &[usize], pairs: &[[u32; 2]], sum: &mut Mat) {
    let (n, mut scratch) = (problem.n_rows(), Vec::new());
    // Each block expands the sparse columns again, so there are few.
    for pairs in pairs.chunks((n / 16).max(1024)) {
        let mut block = Mat::zeros(pairs.len(), columns.len());
        for (&j, out) in columns.iter().zip(block.columns_mut()) {
            let x = problem.x.column(j, 0..n, &mut scratch).values;
            out.iter_mut()
                .zip(pairs)
                .for_each(|(out, &[a, b])| *out = x[a as usize] - x[b as usize]);
        }
        add_gram(sum, 1.0, &block, 0..pairs.len());
    }
    sum.mirror_lower();
}
