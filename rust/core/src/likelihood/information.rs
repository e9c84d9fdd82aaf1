//! The information matrix as two symmetric products, `X' diag(mu) X - M'M`: equation (5).

use std::ops::Range;

use super::scan::Carry;
use super::{GroupTerms, Scan};
use crate::data::Design;
use crate::linalg::{Ldl, Mat, add_gram, vectorized};
use crate::runtime;

/// A pivot this small beside the terms that cancelled to give it is rounding error. It is R's
/// `toler.chol`, machine epsilon to the power 0.75.
const ALIASED: f64 = 1.818_989_403_545_856_5e-12;
/// Entries of `M` held at a time.
const SLAB: usize = 1 << 19;

#[derive(Clone)]
pub struct Information {
    pub matrix: Mat,
    /// The diagonal of `X' diag(mu) X`.
    pub magnitude: Vec<f64>,
}

impl Information {
    pub fn new(scan: &Scan, x: &Design, columns: &[usize]) -> Self {
        let mut matrix = row_product(scan, x, columns);
        let magnitude = (0..columns.len()).map(|j| matrix[(j, j)]).collect();
        subtract_group_product(scan, x, columns, &mut matrix);
        matrix.mirror_lower();
        Self { matrix, magnitude }
    }

    /// The information of some of the columns, given by their positions in this one.
    pub fn select(&self, positions: &[usize]) -> Self {
        let entry = |i: usize, j: usize| self.matrix[(positions[i], positions[j])];
        Self {
            matrix: Mat::from_fn(positions.len(), positions.len(), entry),
            magnitude: positions.iter().map(|&j| self.magnitude[j]).collect(),
        }
    }

    /// Factors, skipping aliased columns and those for which `skip` holds.
    pub fn factor(&self, skip: impl Fn(usize) -> bool) -> Ldl {
        let floor = |(j, magnitude)| if skip(j) { f64::INFINITY } else { ALIASED * magnitude };
        let floors: Vec<f64> = self.magnitude.iter().enumerate().map(floor).collect();
        Ldl::new(self.matrix.clone(), &floors)
    }
}

/// Adds the sum of `part` over spans of `0..rows` to `out`, in a fixed order.
fn add_spans(out: &mut Mat, rows: usize, part: impl Fn(Range<usize>, &mut Mat) + Sync + Send) {
    let p = out.rows();
    // Each span has a p x p sum of its own, so a span is never much shorter than that.
    let spans = (rows / (p + 1024)).clamp(1, 16).min(1 + (1 << 21) / (p * p + 1));
    if spans == 1 {
        return part(0..rows, out);
    }
    let spans = runtime::pieces(0..rows, rows.div_ceil(spans.next_multiple_of(2)));
    let sums = runtime::map(rows * p * (1 + p / 8), spans, |span| {
        let mut sum = Mat::zeros(p, p);
        part(span, &mut sum);
        sum
    });
    sums.iter().for_each(|sum| out.add_scaled(1.0, sum));
}

fn row_product(scan: &Scan, x: &Design, columns: &[usize]) -> Mat {
    let (n, p) = (scan.index.n_rows(), columns.len());
    let mut product = Mat::zeros(p, p);
    add_spans(&mut product, n, |span, sum| {
        let height = span.len().min(256);
        let (mut block, mut roots, mut scratch) =
            (Mat::zeros(height, p), vec![0.0; height], Vec::new());
        for rows in runtime::pieces(span, height) {
            vectorized(
                #[inline(always)]
                || {
                    for (root, expected) in roots.iter_mut().zip(&scan.expected[rows.clone()]) {
                        *root = expected.max(0.0).sqrt();
                    }
                    for (&j, out) in columns.iter().zip(block.columns_mut()) {
                        let column = x.column(j, rows.clone(), &mut scratch);
                        for (out, (value, root)) in
                            out.iter_mut().zip(column.values.iter().zip(&roots))
                        {
                            *out = root * (value - column.centre);
                        }
                    }
                },
            );
            add_gram(sum, 1.0, &block, 0..rows.len());
        }
    });
    product
}

/// A row of `M`, as multiples of one group's sums over its survivors and its whole risk set.
struct Recipe {
    group: u32,
    factors: [f64; 2],
}

fn recipes(terms: &[GroupTerms], out: &mut Vec<Recipe>) {
    out.clear();
    for (terms, group) in terms.iter().zip(0..).filter(|(terms, _)| terms.second[0] > 0.0) {
        let [tt, ttf, ttff] = terms.second;
        let root = tt.sqrt() * terms.per_risk;
        if ttf == 0.0 {
            out.push(Recipe { group, factors: [0.0, root] });
            continue;
        }
        let mean = ttf / tt;
        let spread = (ttff - ttf * mean).max(0.0).sqrt() * terms.per_risk;
        out.push(Recipe { group, factors: [root * mean, root * (1.0 - mean)] });
        out.push(Recipe { group, factors: [-spread, spread] });
    }
}

fn subtract_group_product(scan: &Scan, x: &Design, columns: &[usize], product: &mut Mat) {
    let (n, n_groups, p) = (scan.index.n_rows(), scan.index.n_groups(), columns.len());
    let size = if scan.is_resumable() { (SLAB / p.max(1)).max(512) } else { n_groups.max(1) };
    let (mut carries, mut rows, mut m) = (vec![Carry::default(); p], Vec::new(), Mat::zeros(0, p));
    for groups in runtime::pieces(0..n_groups, size) {
        recipes(&scan.terms[groups.clone()], &mut rows);
        if m.rows() < rows.len() {
            m = Mat::zeros(rows.len(), p);
        }
        let mut jobs: Vec<_> = columns.iter().zip(&mut carries).zip(m.columns_mut()).collect();
        let work = 2 * n * p * groups.len() / n_groups;
        runtime::for_each(work, jobs.chunks_mut(p.div_ceil(8).max(2)), |jobs| {
            let (mut sums, mut scratch) = (vec![[0.0; 2]; groups.len()], Vec::new());
            for ((j, carry), out) in jobs {
                scan.sums_from(x.column(**j, 0..n, &mut scratch), groups.clone(), carry, &mut sums);
                for (out, row) in out.iter_mut().zip(&rows) {
                    let [survivors, total] = sums[row.group as usize];
                    *out = row.factors[0] * survivors + row.factors[1] * total;
                }
            }
        });
        add_spans(product, rows.len(), |span, sum| {
            runtime::pieces(span, 512).for_each(|rows| add_gram(sum, -1.0, &m, rows));
        });
    }
}
