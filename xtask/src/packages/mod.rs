//! Debian's and conda-forge's packages, installed once into the cache of tools.

pub mod conda;
pub mod debian;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nfd_tests::tools;

/// The folder that `fill` has made, now or in an earlier run with the same `recipe`.
fn cached(
    name: &str,
    recipe: impl Hash,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    recipe.hash(&mut hasher);
    let cache = tools::cache()?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let folder = cache.join(format!("{name}-{:016x}", hasher.finish()));
    let turn = File::create(folder.with_added_extension("lock"))?;
    turn.lock()?;

    let complete = folder.join(".complete");
    if !complete.exists() {
        eprintln!("Installing {}", folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fill(&folder).with_context(|| format!("cannot install {}", folder.display()))?;
        File::create(complete)?;
    }
    Ok(folder)
}
