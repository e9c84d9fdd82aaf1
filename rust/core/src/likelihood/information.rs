//! The information matrix as two symmetric products, `X' diag(mu) X - M'M`: equation (5).

use std::borrow::Cow;
use std::ops::Range;

use super::{GroupTerms, Scan};
use crate::data::Design;
use crate::linalg::{Ldl, Mat, add_gram, vectorized};
use crate::runtime::{self, SHORT_TASK};

/// A pivot this small beside the terms that cancelled to give it is rounding error. It is R's
/// `toler.chol`, machine epsilon to the power 0.75.
pub const ALIASED: f64 = 1.818_989_403_545_856_5e-12;
/// The fewest rows on which a symmetric product runs at full speed.
const BLOCK: usize = 512;
/// Entries of `M` held at a time: two megabytes, so that they are multiplied while in cache.
const SLAB: usize = 1 << 18;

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
        self.factor_above(|j| if skip(j) { f64::INFINITY } else { 0.0 })
    }

    /// Factors, skipping aliased columns and those whose pivot is no more than `least`.
    pub fn factor_above(&self, least: impl Fn(usize) -> f64) -> Ldl {
        let floor = |(j, magnitude)| least(j).max(ALIASED * magnitude);
        let floors: Vec<f64> = self.magnitude.iter().enumerate().map(floor).collect();
        Ldl::new(self.matrix.clone(), &floors)
    }
}

/// Adds the sum of `part` over spans of `0..rows` to `out`, in a fixed order.
fn add_spans(out: &mut Mat, rows: usize, part: impl Fn(Range<usize>, &mut Mat) + Sync + Send) {
    let p = out.rows();
    // Each span has a p x p sum of its own, so it is never much shorter than that, and all the sums
    // stay within 16 MB. A product of over a millisecond is always split.
    let fewest = if rows >= 256 && rows * p * p > 1 << 24 { 2 } else { 1 };
    let spans = (rows / (p + 1024)).clamp(fewest, 16).min(1 + (1 << 21) / (p * p + 1));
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
    // A certain event adds the same to both products. Leaving it out of both spares the
    // cancellation, which for an outlier would swamp what the other rows contribute.
    let mut expected = Cow::from(&scan.expected);
    for &group in &scan.certain {
        let (row, own) = (scan.index.events(group).start, scan.terms[group].first[0]);
        // What is left within a few dozen roundings of `own` is nothing.
        expected.to_mut()[row] =
            Some(expected[row] - own).filter(|&rest| rest > 1e-14 * own).unwrap_or(0.0);
    }
    let mut product = Mat::zeros(p, p);
    add_spans(&mut product, n, |span, sum| {
        let height = span.len().min((SHORT_TASK / p.max(1)).clamp(BLOCK / 2, 4 * BLOCK) / 64 * 64);
        let (mut block, mut roots, mut scratch) =
            (Mat::zeros(height, p), vec![0.0; height], Vec::new());
        for rows in runtime::pieces(span, height) {
            vectorized(
                #[inline(always)]
                || {
                    for (root, expected) in roots.iter_mut().zip(&expected[rows.clone()]) {
                        *root = expected.max(0.0).sqrt();
                    }
                    for (&j, out) in columns.iter().zip(block.columns_mut()) {
                        let column = x.column(j, rows.clone(), &mut scratch);
                        let values = out.iter_mut().zip(column.values.iter().zip(&roots));
                        values.for_each(|(out, (x, root))| *out = root * (x - column.centre));
                    }
                },
            );
            add_gram(sum, 1.0, &block, 0..rows.len());
        }
    });
    product
}

/// One group's rows of `M`, as multiples of its sums over the survivors and the whole risk set.
#[derive(Clone, Copy)]
struct RowFactors {
    factors: [[f64; 2]; 2],
    n_rows: usize,
}

impl RowFactors {
    fn new(terms: &GroupTerms) -> Self {
        let [tt, ttf, ttff] = terms.second;
        // Most times have one event of weight one, and a root is slow.
        let root = if tt == 1.0 { 1.0 } else { tt.sqrt() } * terms.per_risk;
        if ttf == 0.0 {
            return Self { factors: [[0.0, root], [0.0; 2]], n_rows: usize::from(tt > 0.0) };
        }
        let mean = ttf / tt;
        let spread = (ttff - ttf * mean).max(0.0).sqrt() * terms.per_risk;
        Self { factors: [[root * mean, root * (1.0 - mean)], [-spread, spread]], n_rows: 2 }
    }
}

/// Fills `K` columns of `M` for some groups. They have a spare row.
fn fill_panel<const K: usize>(
    scan: &Scan,
    (x, columns): (&Design, &[usize]),
    (groups, factors): (Range<usize>, &[RowFactors]),
    carry: &mut [f64],
    out: &mut [&mut [f64]],
) {
    let mut scratch: [Vec<f64>; K] = std::array::from_fn(|_| Vec::new());
    let (n, height, mut columns, mut out) =
        (scan.index.n_rows(), out[0].len(), columns.iter(), out.iter_mut());
    let panel = scratch
        .each_mut()
        .map(|scratch| x.column(*columns.next().expect("there are K"), 0..n, scratch));
    let out: [&mut [f64]; K] =
        std::array::from_fn(|_| &mut out.next().expect("there are K")[..height]);
    let (first, mut row) = (groups.start, 0);
    scan.walk::<K>(
        &panel,
        groups,
        carry.first_chunk_mut().expect("the carry fits the widest panel"),
        #[inline(always)]
        move |group, survivors, total| {
            let RowFactors { factors: [[a, b], [c, d]], n_rows } = factors[group - first];
            (0..K).for_each(|k| out[k][row] = a * survivors[k] + b * total[k]);
            if n_rows == 2 {
                (0..K).for_each(|k| out[k][row + 1] = c * survivors[k] + d * total[k]);
            }
            row += n_rows;
        },
    );
}

fn subtract_group_product(scan: &Scan, x: &Design, columns: &[usize], product: &mut Mat) {
    // Columns that share one walk; the sums of more would not stay in registers.
    const PANEL: usize = 4;
    let (n, n_groups, p) = (scan.index.n_rows(), scan.index.n_groups(), columns.len());
    let size = if scan.is_resumable() { (SLAB / p.max(1)).max(BLOCK) } else { n_groups.max(1) };
    let (mut carries, mut m) = (vec![[0.0; PANEL]; p.div_ceil(PANEL)], Mat::zeros(0, p));
    for groups in runtime::pieces(0..n_groups, size) {
        let mut factors: Vec<RowFactors> =
            scan.terms[groups.clone()].iter().map(RowFactors::new).collect();
        scan.certain.iter().for_each(|group| factors[group - groups.start].n_rows = 0);
        let height = factors.iter().map(|own| own.n_rows).sum();
        if m.rows() <= height {
            m = Mat::zeros(height + height / 8 + 1, p);
        }
        let mut out: Vec<_> = m.columns_mut().collect();
        let panels = columns.chunks(PANEL).zip(&mut carries).zip(out.chunks_mut(PANEL));
        runtime::for_each(
            2 * n * p * groups.len() / n_groups,
            panels,
            |((columns, carry), out)| {
                let fills =
                    [fill_panel::<1>, fill_panel::<2>, fill_panel::<3>, fill_panel::<PANEL>];
                fills[columns.len() - 1](
                    scan,
                    (x, columns),
                    (groups.clone(), &factors),
                    carry,
                    out,
                );
            },
        );
        add_spans(product, height, |span, sum| {
            runtime::pieces(span, BLOCK).for_each(|rows| add_gram(sum, -1.0, &m, rows));
        });
    }
}
