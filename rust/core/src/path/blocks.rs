//! The penalty as it falls on one training set: columns on their own, and groups of them.

use super::coordinate::Coordinate;
use super::group::Group;
use super::penalty::{Penalty, Shape};
use super::taper::Taper;
use crate::Result;
use crate::data::{Moments, Problem};
use crate::error::require;
use crate::linalg::{Mat, Root, dot};
use crate::runtime::Monitor;

/// A group's covariance is a square, whose root costs the cube and cannot be interrupted.
const LARGEST_GROUP: usize = 2000;

pub(super) struct Blocks {
    /// By column. A column in a group has no penalty of its own.
    pub coordinates: Vec<Coordinate>,
    /// The columns that can move and are in no group.
    pub singles: Vec<usize>,
    pub groups: Vec<Group>,
    pub is_concave: bool,
}

impl Blocks {
    /// Blocks of one.
    pub fn of(coordinates: Vec<Coordinate>) -> Self {
        let singles = (0..coordinates.len()).filter(|&j| !coordinates[j].is_fixed()).collect();
        Self { coordinates, singles, groups: Vec::new(), is_concave: false }
    }

    pub fn new(problem: Problem, penalty: &Penalty, monitor: &Monitor) -> Result<Self> {
        require(problem.weights.has_events(), "there are no events")?;
        penalty.check(problem.x.n_cols())?;
        let share = event_share(problem);
        let coordinate = |(j, moments): (usize, Moments)| {
            if penalty.factors[j].is_infinite() || moments.variance == 0.0 {
                return Coordinate::FIXED;
            }
            let variance = problem.x.original_variance(j, moments, &problem.weights.row);
            let scale = if penalty.standardize { variance.sqrt() } else { 1.0 };
            let factor = penalty.factors[j] * scale;
            let (l1, l2) = (penalty.alpha * factor, (1.0 - penalty.alpha) * factor * scale);
            let (lower, upper) = (penalty.lower[j], penalty.upper[j]);
            let taper = Taper::new(penalty.shape, share * scale * scale);
            Coordinate { l1, l2, taper, factor, scale, lower, upper, moments }
        };
        let moments = problem.x.moments(&problem.weights.row);
        let mut blocks = Self::of(moments.into_iter().enumerate().map(coordinate).collect());
        blocks.is_concave = penalty.shape != Shape::Lasso;
        if let Some(labels) = &penalty.groups {
            let mut sorted = std::mem::take(&mut blocks.singles);
            sorted.sort_by_key(|&j| labels[j]);
            let mut scratch = vec![0.0; problem.n_rows()];
            for columns in sorted.chunk_by(|&j, &k| labels[j] == labels[k]) {
                let factor = penalty.factors[columns[0]];
                let is_even = columns.iter().all(|&j| penalty.factors[j] == factor);
                require(is_even, "the columns of a group must share one penalty factor")?;
                if columns.len() == 1 || factor == 0.0 {
                    blocks.singles.extend(columns);
                } else {
                    blocks.add_group(problem, penalty, columns, &mut scratch, monitor)?;
                }
            }
        }
        Ok(blocks)
    }

    /// Whether the penalty's curvature changes as the coefficients move.
    pub fn is_curved(&self) -> bool {
        self.is_concave || !self.groups.is_empty()
    }

    /// The columns of the blocks that are so large that the taper has left no slope.
    pub fn beyond_reach(&self, coef: &[f64], lambda: f64) -> impl Iterator<Item = usize> {
        let alone = self.singles.iter().filter(move |&&j| {
            let coordinate = &self.coordinates[j];
            coordinate.taper.slope(lambda * coordinate.l1, coef[j].abs()) == 0.0
        });
        let together = self
            .groups
            .iter()
            .filter(move |group| group.taper.slope(lambda * group.l1, group.size_in(coef)) == 0.0);
        alone.chain(together.flat_map(|group| &group.columns)).copied()
    }

    fn add_group(
        &mut self,
        problem: Problem,
        penalty: &Penalty,
        columns: &[usize],
        scratch: &mut [f64],
        monitor: &Monitor,
    ) -> Result<()> {
        let is_free = |&j: &usize| penalty.lower[j].is_infinite() && penalty.upper[j].is_infinite();
        require(columns.iter().all(is_free), "a column in a group cannot have limits")?;
        let cause = format!("a group can have at most {LARGEST_GROUP} columns");
        require(columns.len() <= LARGEST_GROUP, &cause)?;
        let (kept, root) = if penalty.standardize {
            Root::pivoted(&self.covariance(problem, columns, scratch, monitor)?)
        } else {
            ((0..columns.len()).collect(), Root::identity(columns.len()))
        };
        let kept: Vec<usize> = kept.into_iter().map(|k| columns[k]).collect();
        for &j in columns {
            let free = Coordinate { l1: 0.0, l2: 0.0, ..self.coordinates[j] };
            self.coordinates[j] = if kept.contains(&j) { free } else { Coordinate::FIXED };
        }
        let variance =
            |&j: &usize| self.coordinates[j].moments.variance / self.coordinates[j].scale.powi(2);
        let (rank, own) = (kept.len() as f64, penalty.factors[columns[0]]);
        let share = event_share(problem);
        let taper = Taper::new(penalty.shape, share);
        let stiffness = share * kept.iter().map(variance).sum::<f64>() / rank;
        let factor = own * rank.sqrt();
        let (l1, l2) = (penalty.alpha * factor, (1.0 - penalty.alpha) * own);
        self.groups.push(Group { columns: kept, root, l1, l2, taper, factor, stiffness });
        Ok(())
    }

    /// Of the columns as the caller gave them. `weighted` is zero, before and after.
    fn covariance(
        &self,
        problem: Problem,
        columns: &[usize],
        weighted: &mut [f64],
        monitor: &Monitor,
    ) -> Result<Mat> {
        let (x, w, total) = (problem.x, &problem.weights.row[..], problem.weights.total);
        let (mut out, mut scratch) = (Mat::zeros(columns.len(), columns.len()), Vec::new());
        for (a, &j) in columns.iter().enumerate() {
            monitor.check()?;
            let entries = x.entries(j).filter(|_| x.stratum_centres().of(j).is_none());
            let mut sum = 0.0;
            let mut set = |row: usize, value: f64| {
                weighted[row] = w[row] * value;
                sum += weighted[row];
            };
            if let Some((rows, values)) = entries {
                let centre = x.centre(j);
                rows.iter().zip(values).for_each(|(&row, value)| set(row as usize, value - centre));
            } else {
                let values = x.original(j, w.len(), &mut scratch);
                let mean = dot(values, w) / total;
                values.iter().enumerate().for_each(|(row, value)| set(row, value - mean));
            }
            for (b, product) in (a..).zip(x.dots(&columns[a..], weighted)) {
                let between = |centres| dot(centres, weighted) - dot(centres, w) / total * sum;
                let between = x.stratum_centres().of(columns[b]).map_or(0.0, between);
                let within = product - self.coordinates[columns[b]].moments.mean * sum;
                out[(b, a)] = (within + between) / total;
            }
            match entries {
                Some((rows, _)) => rows.iter().for_each(|&row| weighted[row as usize] = 0.0),
                None => weighted.fill(0.0),
            }
        }
        out.mirror_lower();
        Ok(out)
    }
}

/// The loss's curvature along a column of variance one is near this.
pub(super) fn event_share(problem: Problem) -> f64 {
    problem.weights.events.iter().sum::<f64>() / problem.weights.total
}
