//! Sending many requests at once.

use std::thread::scope;

use anyhow::{Context, Result};

/// The default of `-nfd-api-parallelism`, ours and upstream's.
const CONCURRENCY: usize = 10;

pub fn for_each(count: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    scope(|threads| {
        let share = |first| (first..count).step_by(CONCURRENCY).try_for_each(&work);
        let running: Vec<_> = (0..CONCURRENCY).map(|n| threads.spawn(move || share(n))).collect();
        running
            .into_iter()
            .try_for_each(|thread| thread.join().ok().context("a thread panicked")?)
    })
}
