//! The best subsets of terms, exactly, by branch and bound.
//!
//! The search drops terms from the full model. Dropping never raises the likelihood, so a model
//! bounds every model below it in the tree.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::candidates::Candidate;
use crate::Result;
use crate::data::Problem;
use crate::error::require;
use crate::fit::{Newton, NewtonOptions, Point};
use crate::runtime::{self, Monitor};

/// Criteria are exact to much less than this, so no model is lost to rounding.
const SLACK: f64 = 1e-5;

/// The search is exponential in the free terms, and a `Mask` must hold them.
pub const MOST_FREE_TERMS: usize = 30;

/// A set of terms, as bits.
type Mask = u32;

pub struct SubsetSearch {
    /// The columns that every model has.
    pub fixed: Vec<usize>,
    /// By term: its columns, and the terms that it cannot be without.
    pub terms: Vec<(Vec<usize>, Mask)>,
    /// The penalty for each coefficient.
    pub k: f64,
    /// How many to keep of each size. With none, only the best of all is found.
    pub per_size: Option<usize>,
    pub options: NewtonOptions,
}

#[derive(Clone)]
pub struct Subset {
    pub terms: Mask,
    pub criterion: f64,
    pub fit: Candidate,
}

struct Search<'a> {
    problem: Problem<'a>,
    spec: &'a SubsetSearch,
    monitor: &'a Monitor,
    /// By size, or all together; best first.
    kept: Mutex<Vec<Vec<Subset>>>,
}

/// A model, and those of its terms that the models below it may drop.
struct Node {
    terms: Mask,
    free: Mask,
}

fn members(mask: Mask) -> impl Iterator<Item = usize> {
    (0..Mask::BITS as usize).filter(move |term| mask >> term & 1 == 1)
}

pub fn best_subsets(
    problem: Problem,
    spec: &SubsetSearch,
    monitor: &Monitor,
) -> Result<Vec<Subset>> {
    let n_terms = spec.terms.len();
    require(n_terms <= MOST_FREE_TERMS, "there are too many terms")?;
    let search = Search { problem, spec, monitor, kept: Mutex::new(vec![Vec::new(); n_terms + 1]) };
    let all = Node { terms: (1 << n_terms) - 1, free: (1 << n_terms) - 1 };
    let (columns, mut newton) = (search.columns(all.terms), search.newton());
    let null = newton.point(&columns, &vec![0.0; columns.len()])?;
    let full = search.fit(&mut newton, (all.terms, &null), all.terms)?;

    // Dropping the weakest terms in turn gives every size a bar before the threads set out.
    let (point, mut terms) = (newton.point(&columns, &full.coef)?, all.terms);
    for term in search.by_importance(&all, &point).into_iter().rev() {
        terms &= !search.dependants(term);
        search.fit(&mut newton, (all.terms, &point), terms)?;
    }
    monitor.plan(1 << n_terms);
    search.explore(&mut newton, &all, &full, 1 << n_terms)?;
    Ok(search.kept().concat())
}

impl<'a> Search<'a> {
    fn newton(&self) -> Newton<'a> {
        Newton::new(self.problem, self.spec.options, self.monitor)
    }

    fn kept(&self) -> MutexGuard<'_, Vec<Vec<Subset>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn columns(&self, terms: Mask) -> Vec<usize> {
        let chosen = members(terms).flat_map(|term| &self.spec.terms[term].0);
        self.spec.fixed.iter().chain(chosen).copied().collect()
    }

    /// Where the columns of the terms `inner` lie among those of `outer`, after the fixed ones.
    fn positions(&self, outer: Mask, inner: Mask) -> impl Iterator<Item = usize> {
        let owners =
            members(outer).flat_map(|term| self.spec.terms[term].0.iter().map(move |_| term));
        let placed = owners.zip(self.spec.fixed.len()..);
        placed.filter_map(move |(term, k)| (inner >> term & 1 == 1).then_some(k))
    }

    /// A term and all that cannot be without it.
    fn dependants(&self, term: usize) -> Mask {
        let needs_it = |other: &usize| self.spec.terms[*other].1 >> term & 1 == 1;
        (0..self.spec.terms.len()).filter(needs_it).fold(1 << term, |mask, other| mask | 1 << other)
    }

    /// The list that a model of this size competes in, and its length.
    fn list(&self, size: u32) -> (usize, usize) {
        self.spec.per_size.map_or((0, 1), |count| (size as usize, count))
    }

    fn criterion(&self, loglik: f64, df: f64) -> f64 {
        -2.0 * loglik / self.problem.weights.scale() + self.spec.k * df
    }

    fn record(&self, terms: Mask, fit: &Candidate) {
        let criterion = self.criterion(fit.loglik, fit.df);
        let ((list, count), mut kept) = (self.list(terms.count_ones()), self.kept());
        if kept[list].iter().all(|other| other.terms != terms) {
            kept[list].push(Subset { terms, criterion, fit: fit.clone() });
            // Among equals to seven decimals, which aliased terms make, the smaller comes first.
            kept[list].sort_by_key(|s| {
                ((s.criterion * 1e7).round() as i128, s.terms.count_ones(), s.terms)
            });
            kept[list].truncate(count);
        }
    }

    fn fit(
        &self,
        newton: &mut Newton,
        (outer, point): (Mask, &Point),
        terms: Mask,
    ) -> Result<Candidate> {
        let positions: Vec<usize> =
            (0..self.spec.fixed.len()).chain(self.positions(outer, terms)).collect();
        let columns = self.columns(terms);
        let fit =
            Candidate::new(self.problem, &columns, newton.refit(point, &columns, &positions)?)?;
        require(
            fit.converged || fit.diverges,
            "A model did not converge, so the best one is not known. Raise max_iter.",
        )?;
        self.record(terms, &fit);
        Ok(fit)
    }

    /// Whether `node`, or a model below it, could be kept, given a fit whose likelihood bounds
    /// theirs and that has `extra` more columns than `node`.
    fn is_promising(
        &self,
        node: &Node,
        bound: &Candidate,
        extra: usize,
        fewest_drops: usize,
    ) -> bool {
        let mut widths: Vec<usize> =
            members(node.free).map(|term| self.spec.terms[term].0.len()).collect();
        widths.sort_unstable_by(|a, b| b.cmp(a));
        let kept = self.kept();
        (fewest_drops..=widths.len()).any(|drops| {
            let rank = bound.rank.saturating_sub(extra + widths[..drops].iter().sum::<usize>());
            let (list, count) = self.list(node.terms.count_ones() - drops as u32);
            let bar = kept[list].get(count - 1).map_or(f64::INFINITY, |worst| worst.criterion);
            // A design effect can be anything above zero.
            let least_df = if self.problem.weights.clusters.is_some() { 0 } else { rank };
            self.criterion(bound.loglik, least_df as f64) <= bar + SLACK
        })
    }

    /// The free terms, those whose loss would hurt most first.
    fn by_importance(&self, node: &Node, point: &Point) -> Vec<usize> {
        let covariance = point.information.factor(|_| false).inverse();
        let wald = |k: usize| {
            if covariance[(k, k)] > 0.0 { point.coef[k].powi(2) / covariance[(k, k)] } else { 0.0 }
        };
        let importance =
            |term| self.positions(node.terms, self.dependants(term)).map(wald).sum::<f64>();
        let mut terms: Vec<(f64, usize)> =
            members(node.free).map(|term| (importance(term), term)).collect();
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        terms.into_iter().map(|(_, term)| term).collect()
    }

    /// Searches below `node`, which stands for `share` steps of progress.
    fn explore(
        &self,
        newton: &mut Newton,
        node: &Node,
        fit: &Candidate,
        mut share: usize,
    ) -> Result<()> {
        if self.is_promising(node, fit, 0, 1) {
            let point = newton.point(&self.columns(node.terms), &fit.coef)?;
            // The largest branch lacks the most important term, so it is the likeliest to be cut.
            let (mut free, mut children) = (node.free, Vec::new());
            for term in self.by_importance(node, &point) {
                let dropped = self.dependants(term) & node.terms;
                if dropped & !free == 0 {
                    let child = Node { terms: node.terms & !dropped, free: free & !dropped };
                    children.push((child, share / 2));
                    share -= share / 2;
                }
                free &= !(1 << term | self.spec.terms[term].1);
            }
            let visit = |newton: &mut Newton, (child, share): &(Node, usize)| {
                let extra = self.positions(node.terms, !child.terms).count();
                if !self.is_promising(child, fit, extra, 0) {
                    self.monitor.advance(*share);
                    return Ok(());
                }
                let fit = self.fit(newton, (node.terms, &point), child.terms)?;
                self.explore(newton, child, &fit, *share)
            };
            // Fewer branches lead to too few models to repay a solver each.
            if children.len() >= 12 {
                let apart = |child| visit(&mut self.newton(), child);
                let outcomes = runtime::map(usize::MAX, children.iter().rev(), apart);
                outcomes.into_iter().collect::<Result<()>>()?;
            } else {
                children.iter().rev().try_for_each(|child| visit(newton, child))?;
            }
        }
        self.monitor.advance(share);
        Ok(())
    }
}
