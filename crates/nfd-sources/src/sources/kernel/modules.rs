//! Loaded and built-in modules.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use nfd_features::{AttributeSet, Features, FlagSet};

use super::check_mounts;
use super::parsed::Parsed;
use crate::Host;
use crate::error::Result;
use crate::scan::Scan;

pub(super) const LOADED: &str = "kernel.loadedmodule";
pub(super) const ENABLED: &str = "kernel.enabledmodule";
pub(super) const VERSIONS: &str = "kernel.moduleversion";

/// The mounts that `/lib/modules` is on, or leads to.
const MOUNTS: [&str; 3] = ["lib", "usr", "usr/lib"];

pub(super) fn loaded(host: &Host) -> Result<Option<FlagSet>> {
    // The other columns give away kernel addresses.
    let names = host.excerpt("/proc/modules", |table| {
        let names = table.lines().filter_map(|line| line.split_whitespace().next());
        names.flat_map(|name| [name, "\n"]).collect()
    })?;
    Ok(names.map(|names| names.lines().collect()))
}

/// Of the loaded and built-in modules that declare one.
pub(super) fn versions(scan: &Scan<'_>) -> Result<Option<AttributeSet>> {
    let folder = Path::new("sys/module");
    let Some(modules) = scan.host.list(folder)? else { return Ok(None) };
    let mut versions = scan.record(VERSIONS);
    for module in modules {
        let version = scan.host.attribute(folder.join(&module.name).join("version"));
        let version = version.map(|version| version.filter(|version| !version.is_empty()));
        versions.set(&module.name.to_string_lossy(), version);
    }
    Ok(Some(versions.finish()))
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
    let loaded = flags(&scan.features, LOADED);
    if let Some(built_in) = parsed.get(scan.host, &path, read)? {
        return Ok(Some(built_in.iter().chain(loaded).collect()));
    }
    let Err(empty_mount) = check_mounts(scan, ENABLED, &MOUNTS) else { return Ok(None) };
    // Only the built-in ones are kept, and the loaded ones stay current.
    scan.fail(empty_mount);
    let loaded_before = scan.previous.flags.get(LOADED);
    let built_in = flags(scan.previous, ENABLED)
        .filter(|name| loaded_before.is_none_or(|loaded| !loaded.contains(name)));
    Ok(Some(built_in.chain(loaded).collect()))
}

fn flags<'a>(features: &'a Features, feature: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    features.flags.get(feature).into_iter().flat_map(FlagSet::iter)
}

/// A file's name may have `-` where the module's has `_`; rules use either.
fn built_in(list: &str) -> FlagSet {
    let names = list.lines().filter_map(|path| path.trim().rsplit('/').next()?.strip_suffix(".ko"));
    names.flat_map(|name| [Cow::from(name), name.replace('-', "_").into()]).collect()
}
