//! The kernel's version, config, modules and boot parameters.

mod cmdline;
mod kconfig;
mod modules;
mod parsed;

use nfd_features::{AttributeSet, Features, FlagSet};

use self::kconfig::Kconfig;
use self::parsed::Parsed;
use super::{attribute, attributes, split_digits, true_labels};
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Host, Labels, Values};

const CMDLINE: &str = "kernel.cmdline";
const CONFIG: &str = "kernel.config";
const KVM: &str = "kernel.kvm";
const SELINUX: &str = "kernel.selinux";
const VERSION: &str = "kernel.version";

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    name: "kernel",
    new: Some(|_| Box::<Kernel>::default()),
    features: &[
        FeatureInfo::attributes(CMDLINE),
        FeatureInfo::attributes(CONFIG).labels(&["config."]),
        FeatureInfo::flags(modules::ENABLED),
        FeatureInfo::attributes(KVM).of(&["enabled"]),
        FeatureInfo::flags(modules::LOADED),
        FeatureInfo::attributes(modules::VERSIONS),
        FeatureInfo::attributes(SELINUX).of(&["enabled"]).labels(&["selinux."]),
        FeatureInfo::attributes(VERSION)
            .of(&["full", "major", "minor", "revision"])
            .labels(&["version."]),
    ],
    values: |feature, element| match (feature, element) {
        (KVM | SELINUX, "enabled") => Some(Values::boolean()),
        (VERSION, "major" | "minor" | "revision") => Some(Values::Integer),
        _ => None,
    },
    is_concerned: Some(|event| event.subsystem == "module"),
};

#[derive(Default)]
struct Kernel {
    /// As `uname -r` prints it. It is kept when it fails to read, since it names other files.
    release: Option<String>,
    kconfig: Parsed<Kconfig>,
    built_in: Parsed<FlagSet>,
}

impl Source for Kernel {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        let host = scan.host;
        let release = host.attribute("/proc/sys/kernel/osrelease");
        if let Ok(release) = &release {
            self.release.clone_from(release);
        }
        let release_is_unknown = release.is_err() && self.release.is_none();
        scan.set(VERSION, release.map(|release| release.as_deref().map(version)));
        scan.set(CMDLINE, cmdline::read(host, &scan.config.kernel.cmdline_opts));
        scan.set(KVM, host.exists("sys/devices/virtual/misc/kvm").map(enabled));
        scan.set(SELINUX, selinux(host));
        scan.set(modules::LOADED, modules::loaded(host));
        scan.set(modules::VERSIONS, modules::versions(scan));
        if release_is_unknown {
            scan.keep::<AttributeSet>(CONFIG);
            scan.keep::<FlagSet>(modules::ENABLED);
            return;
        }
        let release = self.release.as_deref();
        let config = match kconfig::find(scan, release, &mut self.kconfig) {
            Ok(None) => check_mounts(scan, CONFIG, &kconfig::MOUNTS).map(|()| None),
            found => found,
        };
        scan.set(CONFIG, config);
        scan.set(modules::ENABLED, modules::enabled(scan, release, &mut self.built_in));
    }

    fn labels(&self, config: &Config, features: &Features) -> Labels {
        let enforcing = attribute(features, SELINUX, "enabled") == Some("true");
        let mut labels = true_labels([("selinux.enabled", enforcing)]);
        for (name, value) in attributes(features, VERSION) {
            labels.insert(format!("version.{name}"), value.to_owned());
        }
        for option in &config.kernel.config_opts {
            let Some(value) = attribute(features, CONFIG, option) else { continue };
            let is_text = self.kconfig.last().is_some_and(|config| config.is_quoted(option));
            let value = if matches!(value, "y" | "m") && !is_text { "true" } else { value };
            labels.insert(format!("config.{option}"), value.to_owned());
        }
        labels
    }
}

/// What a kernel was built with says nothing of another kernel, so it is not kept for that one.
fn check_mounts(scan: &Scan<'_>, feature: &'static str, mounts: &[&str]) -> Result<()> {
    let [before, now] =
        [scan.previous, &scan.features].map(|features| attribute(features, VERSION, "full"));
    if before.is_some() && before != now { Ok(()) } else { scan.check_mounts(feature, mounts) }
}

fn enabled(is_so: bool) -> Option<AttributeSet> {
    Some(AttributeSet::from_iter([("enabled", is_so.to_string())]))
}

fn selinux(host: &Host) -> Result<Option<AttributeSet>> {
    if !host.exists("sys/fs")? {
        return Ok(None);
    }
    Ok(enabled(host.attribute("sys/fs/selinux/enforce")?.is_some_and(|on| on.starts_with('1'))))
}

/// `full` is fit to be a label's value. A number that the release lacks is empty.
fn version(release: &str) -> AttributeSet {
    let full = release.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
    let full = full.trim_matches(['-', '_', '.']);
    let mut parts = vec![("full", full)];
    if full.starts_with(|c: char| c.is_ascii_digit()) {
        let mut rest = full;
        for name in ["major", "minor", "revision"] {
            let (number, after) = split_digits(rest);
            parts.push((name, number));
            rest = if number.is_empty() { "" } else { after.strip_prefix('.').unwrap_or_default() };
        }
    }
    parts.into_iter().collect()
}
