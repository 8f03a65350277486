//! The report of a suite.

use std::time::Instant;

use anyhow::{Context, Result};

/// Runs one step, and prints its name and its time if it passes.
pub fn step<T>(name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let value = step().with_context(|| format!("in the step \"{name}\""))?;
    println!("ok  {name} ({:.0?})", start.elapsed());
    Ok(value)
}
