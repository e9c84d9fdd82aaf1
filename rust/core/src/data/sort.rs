//! Stable sorting by radix, which beats comparisons on the heavy ties of survival data.

use crate::linalg::zeros;
use crate::runtime;

/// A value, as an integer with the same order, and the position it came from.
pub type Keyed = (u64, u32);

const SIGN: u64 = 1 << 63;

pub fn key(value: f64) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    let bits = (value + 0.0).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

pub fn value(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key & !SIGN })
}

/// The `len` values in ascending order; equal ones keep their order.
pub fn sort_values(len: usize, values: impl Iterator<Item = f64>) -> Vec<Keyed> {
    let mut items: Vec<Keyed> = zeros(len);
    for (item, (value, position)) in items.iter_mut().zip(values.zip(0..)) {
        *item = (key(value), position);
    }
    sort_into_buckets(&mut items, &mut zeros(len));
    items
}

fn sort_into_buckets(items: &mut [Keyed], spare: &mut [Keyed]) {
    // So few items cost less to compare than their buckets do to set up.
    if items.len() <= 48 {
        items.sort_by_key(|item| item.0);
        return;
    }
    let (low, high) =
        items.iter().fold((u64::MAX, 0), |(low, high), item| (item.0.min(low), item.0.max(high)));
    if low == high {
        return;
    }
    // The counts of 2^12 buckets stay in the first cache.
    let bits = items.len().ilog2().min(12);
    let shift = ((high - low).ilog2() + 1).saturating_sub(bits);
    let bucket = |item: &Keyed| ((item.0 - low) >> shift) as usize;
    let ends = scatter(items, 1 << bits, bucket, spare);
    items.copy_from_slice(spare);

    // Runs of tiny buckets are nearly in order already, and go to the comparison sort together.
    let work = items.len();
    let (mut items, mut spare, mut done) = (items, spare, 0);
    let mut jobs = Vec::new();
    for (b, &end) in ends.iter().enumerate() {
        let end = end as usize;
        if end > done && ends.get(b + 1).is_none_or(|&next| next as usize - done > 16) {
            jobs.extend(items.split_off_mut(..end - done).zip(spare.split_off_mut(..end - done)));
            done = end;
        }
    }
    // One bucket is too little work for a task.
    runtime::for_each(work, jobs.chunks_mut(64), |jobs| {
        jobs.iter_mut().for_each(|(items, spare)| sort_into_buckets(items, spare));
    });
}

/// Counting sort of `items` into `out`. Returns where each bucket ends.
pub fn scatter<T: Copy>(
    items: &[T],
    n_buckets: usize,
    bucket: impl Fn(&T) -> usize,
    out: &mut [T],
) -> Vec<u32> {
    let mut next = vec![0u32; n_buckets];
    for item in items {
        next[bucket(item)] += 1;
    }
    let mut total = 0;
    for count in &mut next {
        (*count, total) = (total, total + *count);
    }
    for item in items {
        let slot = &mut next[bucket(item)];
        out[*slot as usize] = *item;
        *slot += 1;
    }
    next
}

/// The rank of each value among the distinct ones, and those distinct values, ascending.
pub fn dense_ranks(values: &[f64]) -> (Vec<u32>, Vec<f64>) {
    let sorted = sort_values(values.len(), values.iter().copied());
    let (mut ranks, mut distinct) = (zeros(values.len()), Vec::new());
    for run in sorted.chunk_by(|a, b| a.0 == b.0) {
        run.iter().for_each(|item| ranks[item.1 as usize] = distinct.len() as u32);
        distinct.push(value(run[0].0));
    }
    (ranks, distinct)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_stable_comparison_sort() {
        let mut rng = fastrand::Rng::with_seed(4);
        for n in [0, 1, 49, 1000, 30_000] {
            for grain in [1.0, 1e3, 1e15] {
                let draw = |_| ((rng.f64() - 0.3) * 20.0 * grain).round().powi(3);
                let values: Vec<f64> = (0..n).map(draw).collect();
                let mut expected: Vec<usize> = (0..n).collect();
                expected.sort_by(|&a, &b| values[a].partial_cmp(&values[b]).unwrap());
                let found = sort_values(n, values.iter().copied());
                assert!(found.iter().map(|item| item.1 as usize).eq(expected));
                assert!(found.iter().all(|item| value(item.0) == values[item.1 as usize]));
            }
        }
    }
}
