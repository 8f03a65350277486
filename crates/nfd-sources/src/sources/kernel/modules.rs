//! Loaded and built-in modules.

use std::borrow::Cow;
use std::path::PathBuf;

use nfd_features::FlagSet;

use super::Parsed;
use crate::Host;
use crate::error::Result;
use crate::scan::Scan;

pub(super) const LOADED: &str = "kernel.loadedmodule";
pub(super) const ENABLED: &str = "kernel.enabledmodule";

pub(super) fn loaded(host: &Host) -> Result<Option<FlagSet>> {
    // The other columns give away kernel addresses.
    let names = host.excerpt("/proc/modules", |table| {
        let names = table.lines().filter_map(|line| line.split_whitespace().next());
        names.flat_map(|name| [name, "\n"]).collect()
    })?;
    Ok(names.map(|names| names.lines().collect()))
}

/// The modules that this scan found loaded, and the built-in ones. Without a list of the latter,
/// nothing can be said.
pub(super) fn enabled(
    scan: &Scan<'_>,
    release: Option<&str>,
    parsed: &mut Parsed<FlagSet>,
) -> Result<Option<FlagSet>> {
    let Some(release) = release else { return Ok(None) };
    let path = PathBuf::from(format!("lib/modules/{release}/modules.builtin"));
    let read = || Ok(scan.host.text(&path)?.as_deref().map(built_in));
    Ok(parsed.get(scan.host, &path, read)?.map(|built_in| {
        let loaded = scan.features.flags.get(LOADED).into_iter().flat_map(FlagSet::iter);
        built_in.iter().chain(loaded).collect()
    }))
}

/// A file's name may have `-` where the module's has `_`; rules use either.
fn built_in(list: &str) -> FlagSet {
    let names = list.lines().filter_map(|path| path.trim().rsplit('/').next()?.strip_suffix(".ko"));
    names.flat_map(|name| [Cow::from(name), name.replace('-', "_").into()]).collect()
}
