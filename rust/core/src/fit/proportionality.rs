//! The test of proportional hazards: the score test for adding `x * g(t)` to a model.

use std::ops::Range;

use super::cluster_scores;
use crate::Result;
use crate::data::{Problem, RiskSets};
use crate::error::require;
use crate::likelihood::Information;
use crate::linalg::{Mat, dot, gram, multiply, quadratic_form};

/// By the caller's row: one less the Kaplan-Meier estimate just before its stop, or with `as_rank`
/// the mid-rank of its stop. Both pool the strata and ignore the weights, as R does.
pub fn scaled_times(index: &RiskSets, as_rank: bool) -> Vec<f64> {
    let mut by_time = vec![[0u32; 3]; index.times.len()];
    for (row, &stop) in index.stop.iter().enumerate() {
        by_time[stop as usize][0] += 1;
        by_time[stop as usize][1] += u32::from(index.is_event(row));
    }
    index.start.iter().flatten().for_each(|&start| by_time[start as usize][2] += 1);
    let mut entered = if index.start.is_some() { 0.0 } else { index.n_rows() as f64 };
    let (mut stopped, mut survival) = (0.0, 1.0);
    let scale = |counts: &[u32; 3]| {
        let [stops, events, starts] = counts.map(f64::from);
        let value = if as_rank { stopped + (stops + 1.0) / 2.0 } else { 1.0 - survival };
        survival *= 1.0 - events / (entered - stopped).max(1.0);
        (entered, stopped) = (entered + starts, stopped + stops);
        value
    };
    let (scaled, mut out) = (Vec::from_iter(by_time.iter().map(scale)), vec![0.0; index.n_rows()]);
    let by_row: Vec<f64> = index.stop.iter().map(|&stop| scaled[stop as usize]).collect();
    index.unsort_into(&by_row, &mut out);
    out
}

/// The statistic and its degrees of freedom for each span of positions in `columns`, none of which
/// may be aliased. `g` is given by the caller's row, and read at the events. With clusters, the
/// variance of the score is the robust one.
pub fn test_proportionality(
    problem: Problem,
    (columns, coef): (&[usize], &[f64]),
    g: &[f64],
    spans: &[Range<usize>],
) -> Result<Vec<(f64, usize)>> {
    require(spans.iter().all(|span| span.end <= columns.len()), "a span is out of range")?;
    let g = at_groups(problem.index, g)?;
    let TimeInteraction { score, plain, linear, square: mut variance } =
        TimeInteraction::new(problem, columns, coef, &g)?;
    let before: Vec<f64> = (0..columns.len()).map(|j| variance[(j, j)]).collect();
    let regression = multiply(&plain.factor(|_| false).inverse(), &linear);
    variance.add_scaled(-1.0, &multiply(&linear, &regression));
    // Less than this is rounding error from the two products above.
    let is_tested: Vec<bool> =
        (0..columns.len()).map(|j| variance[(j, j)] > 1e-10 * before[j]).collect();
    if let Some(clusters) = &problem.weights.clusters {
        let (mut scan, x) = (problem.scan_at(columns, coef)?, (problem.x, columns));
        let constant = cluster_scores(&scan, x, clusters, None)?;
        scan.weight_groups(&g);
        let mut scores = cluster_scores(&scan, x, clusters, Some(&g))?;
        scores.add_scaled(-1.0, &multiply(&constant, &regression));
        variance = gram(&scores);
    }
    let tested = |span: &Range<usize>| span.clone().filter(|&j| is_tested[j]);
    spans.iter().map(|span| quadratic_form(&score, &variance, tested(span))).collect()
}

/// `g` at each event time, less its mean over the events.
fn at_groups(index: &RiskSets, g: &[f64]) -> Result<Vec<f64>> {
    require(g.len() == index.n_rows(), "each row needs one transformed time")?;
    let (g, counts): (Vec<f64>, Vec<f64>) = (0..index.n_groups())
        .map(|group| index.events(group))
        .map(|events| (g[index.order[events.start] as usize], events.len() as f64))
        .unzip();
    require(
        g.iter().all(|value| value.is_finite()),
        "The transformed event times are not all finite; 'log' needs positive times.",
    )?;
    require(
        g.iter().any(|&value| value != g[0]),
        "All events are at one time, so no change with time can be tested.",
    )?;
    let mean = dot(&g, &counts) / counts.iter().sum::<f64>();
    Ok(g.iter().map(|value| value - mean).collect())
}

/// The score for `x * g(t)`, and the information summed over times with weights 1, `g` and `g^2`.
struct TimeInteraction {
    score: Vec<f64>,
    plain: Information,
    linear: Mat,
    square: Mat,
}

impl TimeInteraction {
    fn new(problem: Problem, columns: &[usize], coef: &[f64], g: &[f64]) -> Result<Self> {
        // The information takes square roots of its weights, so `g` is lifted to start at zero.
        let lift = -g.iter().copied().fold(0.0, f64::min);
        let lifted: Vec<f64> = g.iter().map(|value| value + lift).collect();
        let mut scan = problem.scan_at(columns, coef)?;
        let plain = Information::new(&scan, problem.x, columns);
        let plain_score = problem.x.dots(columns, &scan.residual);

        scan.weight_groups(&lifted);
        let mut linear = Information::new(&scan, problem.x, columns).matrix;
        let mut residual: Vec<f64> = scan.expected.iter().map(|expected| -expected).collect();
        for (group, value) in lifted.iter().enumerate() {
            let events = problem.index.events(group);
            events.for_each(|row| residual[row] += value * problem.weights.row[row]);
        }
        let mut score = problem.x.dots(columns, &residual);
        score.iter_mut().zip(plain_score).for_each(|(score, plain)| *score -= lift * plain);

        scan.weight_groups(&lifted);
        let mut square = Information::new(&scan, problem.x, columns).matrix;
        square.add_scaled(-2.0 * lift, &linear);
        square.add_scaled(lift * lift, &plain.matrix);
        linear.add_scaled(-lift, &plain.matrix);
        Ok(Self { score, plain, linear, square })
    }
}
