//! The sketch of a sparse design: 16-bit values, in tiles of rows.
//!
//! A column's rows are scattered. Within a tile, they fall in the first cache.

use super::{LARGEST, RoughProducts, in_units, normalised};
use crate::linalg::{prefetch_after, vectorized};
use crate::runtime;

/// Entries that fill half a cache line.
const LANES: usize = 8;
/// The shortest tile fills the first cache; in the tallest, a 16-bit row needs no bounds check.
const SHORTEST: usize = 1 << 13;
const TALLEST: usize = 1 << 16;

/// Entries of one column in one tile. The last of a run is padded with zeros.
#[derive(Clone, Copy)]
struct Entries {
    rows: [u16; LANES],
    values: [i16; LANES],
}

pub struct SparseSketch {
    height: usize,
    /// By tile and then by column: where its run starts.
    starts: Vec<usize>,
    entries: Vec<Entries>,
    /// By column: the value of one unit.
    units: Vec<f64>,
}

fn buffer() -> Box<[f32; TALLEST]> {
    vec![0.0; TALLEST].try_into().expect("it has that length")
}

#[inline(always)]
fn dot(run: &[Entries], v: &[f32; TALLEST]) -> f32 {
    let mut sums = [0.0; LANES];
    for entries @ Entries { rows, values } in run {
        prefetch_after(entries);
        for k in 0..LANES {
            sums[k] += v[usize::from(rows[k])] * f32::from(values[k]);
        }
    }
    sums.iter().sum()
}

#[inline(always)]
fn add(run: &[Entries], factor: f32, out: &mut [f32; TALLEST]) {
    for entries @ Entries { rows, values } in run {
        prefetch_after(entries);
        let mut terms = [0.0; LANES];
        for k in 0..LANES {
            terms[k] = factor * f32::from(values[k]);
        }
        // Left to itself, the compiler converts each value alone.
        for (&row, term) in rows.iter().zip(std::hint::black_box(terms)) {
            out[usize::from(row)] += term;
        }
    }
}

impl SparseSketch {
    /// `columns` give `stored` rows and centred values in all. None if their runs are too short.
    pub fn new(
        columns: impl Iterator<Item = impl Iterator<Item = (usize, f64)>>,
        ranges: &[f64],
        (n_rows, stored): (usize, usize),
    ) -> Option<Self> {
        let p = ranges.len();
        // Runs of 32 entries lose little to padding.
        let height = (32 * n_rows * p / stored.max(1)).next_power_of_two().clamp(SHORTEST, TALLEST);
        let n_runs = p * n_rows.div_ceil(height);
        if stored < LANES * n_runs {
            return None;
        }
        let units: Vec<f64> = ranges.iter().map(|range| range / LARGEST).collect();
        let (mut starts, mut entries) = (vec![0], Vec::with_capacity(stored / LANES + n_runs));
        let mut columns: Vec<_> = columns.map(Iterator::peekable).collect();
        for tile in runtime::pieces(0..n_rows, height) {
            for (j, column) in columns.iter_mut().enumerate() {
                let mut lane = 0;
                while let Some((row, value)) = column.next_if(|&(row, _)| row < tile.end) {
                    if lane == 0 {
                        let rows = std::array::from_fn(|k| k as u16);
                        entries.push(Entries { rows, values: [0; LANES] });
                    }
                    let last = entries.last_mut().expect("one was pushed");
                    last.rows[lane] = (row - tile.start) as u16;
                    last.values[lane] = (value / units[j]).round_ties_even() as i16;
                    lane = (lane + 1) % LANES;
                }
                starts.push(entries.len());
            }
        }
        Some(Self { height, starts, entries, units })
    }

    #[inline(always)]
    fn run(&self, tile: usize, column: usize) -> &[Entries] {
        let at = tile * self.units.len() + column;
        &self.entries[self.starts[at]..self.starts[at + 1]]
    }
}

impl RoughProducts for SparseSketch {
    fn dots(&self, columns: &[usize], v: &[f64]) -> Vec<f64> {
        let (v, scale) = normalised(v, v.len());
        let strip = |columns: &[usize]| {
            let (mut out, mut near) = (vec![0.0; columns.len()], buffer());
            for (tile, v) in v.chunks(self.height).enumerate() {
                near[..v.len()].copy_from_slice(v);
                vectorized(
                    #[inline(always)]
                    || {
                        for (&j, out) in columns.iter().zip(&mut out) {
                            *out += f64::from(dot(self.run(tile, j), &near));
                        }
                    },
                );
            }
            columns.iter().zip(&mut out).for_each(|(&j, out)| *out *= scale * self.units[j]);
            out
        };
        // Each strip copies `v` again, so there are few.
        runtime::map(usize::MAX, columns.chunks(columns.len().div_ceil(8).max(256)), strip).concat()
    }

    fn add_product(&self, columns: &[usize], coef: &[f64], out: &mut [f64]) {
        let (columns, coef) = in_units(columns, coef, &self.units);
        let (coef, scale) = normalised(&coef, coef.len());
        runtime::for_each(usize::MAX, out.chunks_mut(self.height).enumerate(), |(tile, out)| {
            let mut sums = buffer();
            vectorized(
                #[inline(always)]
                || {
                    for (&j, &coef) in columns.iter().zip(&coef) {
                        add(self.run(tile, j), coef, &mut sums);
                    }
                },
            );
            out.iter_mut().zip(&sums[..]).for_each(|(out, &sum)| *out += scale * f64::from(sum));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_near_the_exact_ones_across_tiles() {
        let (mut rng, n) = (fastrand::Rng::with_seed(6), 20_000);
        let columns: Vec<i32> = (0..n).map(|_| rng.i32(0..5)).collect();
        let (values, v): (Vec<f64>, Vec<f64>) = (0..n).map(|_| (rng.f64(), rng.f64())).unzip();
        let entries = values.iter().copied().enumerate();
        let column = |j: i32| entries.clone().filter(|&(i, _)| columns[i] == j).collect::<Vec<_>>();
        let by_column = (0..6).map(|j| column(j).into_iter());
        let tiles = SparseSketch::new(by_column, &[1.0; 6], (n, n)).unwrap();
        let (wanted, mut product) = ([5, 3, 1], vec![1.0; n]);
        for (found, j) in tiles.dots(&wanted, &v).into_iter().zip(wanted) {
            let own = (0..n).filter(|&i| columns[i] == j as i32);
            assert!((found - own.map(|i| values[i] * v[i]).sum::<f64>()).abs() < 1e-2);
        }
        tiles.add_product(&wanted, &[2.0; 3], &mut product);
        for (i, found) in product.into_iter().enumerate() {
            assert!((found - 1.0 - 2.0 * values[i] * f64::from(columns[i] % 2)).abs() < 1e-4);
        }
    }
}
