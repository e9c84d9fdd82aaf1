//! Threads, cancellation and progress.
//!
//! Work is split by problem size alone and reduced in a fixed order, so results never depend on
//! the number of threads. Code runs in parallel only when it is called from inside a pool.
//! `work` counts entries touched; a caller's factor on it is a rough number of passes.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Matrix entries below which handing work to another thread costs more than it saves.
const PARALLEL_WORK: usize = 100_000;
/// Entries in one task of a pass over a design: half a megabyte, which stays in the second cache.
pub const TASK: usize = 65_536;
/// The same for a pass that does more with each entry, or holds several arrays at once.
pub const SHORT_TASK: usize = TASK / 4;

thread_local! {
    static IN_COARSE_TASK: Cell<bool> = const { Cell::new(false) };
}

/// The pool with `threads` workers, or one per core.
pub fn pool(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    type Key = (u32, Option<usize>);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    // A forked child inherits pools but not their threads, so the process is part of the key.
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(pool.clone());
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads.map_or(cores, |wanted| wanted.clamp(1, cores)))
        .thread_name(|i| format!("riskset-{i}"))
        .build()
        .map_err(|cause| Error::Invalid(format!("could not start threads: {cause}")))?;
    let pool = Arc::new(pool);
    pools.push((key, pool.clone()));
    Ok(pool)
}

fn worth_splitting(work: usize) -> bool {
    work >= PARALLEL_WORK
        && rayon::current_thread_index().is_some()
        && rayon::current_num_threads() > 1
        && !IN_COARSE_TASK.get()
}

/// Maps `items` in order; in parallel if `work`, roughly the entries touched, is large enough.
pub fn map<T: Send, R: Send>(
    work: usize,
    items: impl IntoIterator<Item = T>,
    f: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    if worth_splitting(work) {
        let items: Vec<T> = items.into_iter().collect();
        items.into_par_iter().with_max_len(1).map(f).collect()
    } else {
        items.into_iter().map(f).collect()
    }
}

pub fn for_each<T: Send>(
    work: usize,
    items: impl IntoIterator<Item = T>,
    f: impl Fn(T) + Sync + Send,
) {
    map(work, items, f);
}

pub fn join<A: Send, B: Send>(
    work: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if worth_splitting(work) { rayon::join(a, b) } else { (a(), b()) }
}

/// Runs whole jobs (folds, candidates) side by side, starting them in order. Each stays on its
/// thread, which keeps one working set per thread in memory, but for the last few: they are split,
/// so that threads with no job left can help.
pub fn map_jobs<T: Send, R: Send>(
    work: usize,
    items: impl IntoIterator<Item = T>,
    f: impl Fn(T) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IN_COARSE_TASK.set(self.0);
        }
    }
    if !worth_splitting(work) {
        return items.into_iter().map(f).collect();
    }
    let items: Vec<T> = items.into_iter().collect();
    let (count, threads) = (items.len(), rayon::current_num_threads());
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let job = |(k, item)| {
        let _restore = Restore(IN_COARSE_TASK.replace(k + threads <= count));
        // Every earlier job has started, so the first error is the same as on one thread.
        (k, f(item).inspect_err(|_| std::iter::from_fn(next).for_each(drop)))
    };
    let worker = |_| std::iter::from_fn(next).map(job).collect::<Vec<_>>();
    let mut results: Vec<_> =
        map(work, 0..threads.min(count), worker).into_iter().flatten().collect();
    results.sort_unstable_by_key(|(k, _)| *k);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Consecutive pieces of `range`, each of at most `size`.
pub fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// The link between a running computation and the thread that waits for it.
#[derive(Default)]
pub struct Monitor {
    cancelled: AtomicBool,
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Monitor {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Announces `steps` more steps to come.
    pub fn plan(&self, steps: usize) {
        self.total.fetch_add(steps, Relaxed);
    }

    pub fn advance(&self, steps: usize) {
        self.done.fetch_add(steps, Relaxed);
    }

    /// Steps done and steps planned.
    pub fn progress(&self) -> (usize, usize) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }
}
