//! What a machine is and runs, apart from its devices.

use std::collections::BTreeMap;
use std::fmt;

use nfd_features::{AttributeSet, Features};

use crate::names::{DMI, KERNEL, MODULE_VERSIONS};
use crate::units::memory_size;

const CPU_MODEL: &str = "cpu.model";
const CPU_TOPOLOGY: &str = "cpu.topology";
const DEVICE_TREE: &str = "system.devicetree";
const MEMORY: &str = "memory.size";
const OS: &str = "system.osrelease";

/// The attribute features that have topics of their own. Each element of any other is a setting.
const WITH_TOPICS: [&str; 8] =
    [CPU_MODEL, CPU_TOPOLOGY, DEVICE_TREE, DMI, KERNEL, MEMORY, MODULE_VERSIONS, OS];
/// These say nothing of the machine: its name, its pods' interfaces, and what the master adds.
pub(crate) const PERSONAL: [&str; 5] =
    ["network.virtual", "node.info", "node.label", "rule.matched", "system.name"];
/// These follow from something that has a topic, and would repeat it in up to thousands of lines.
const DETAIL: [&str; 5] =
    ["cpu.cpuid", "kernel.config", "kernel.enabledmodule", "kernel.loadedmodule", "local.label"];

/// Whether a feature may have a say in a [`Summary`](crate::Summary), in [`differences`](crate::differences)
/// or in [`outliers`](crate::outliers). The others are most of a NodeFeature, and need not be kept for those.
pub fn describes_machine(feature: &str) -> bool {
    !PERSONAL.contains(&feature) && !DETAIL.contains(&feature)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic<'a> {
    Model,
    Cpu,
    /// Workers that give no name give this.
    CpuId,
    Sockets,
    Threads,
    Memory,
    Bios,
    Os,
    Kernel,
    Driver(&'a str),
    Setting {
        feature: &'a str,
        element: &'a str,
    },
}

impl fmt::Display for Topic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model => f.write_str("model"),
            Self::Cpu => f.write_str("CPU"),
            Self::CpuId => f.write_str("CPU id"),
            Self::Sockets => f.write_str("CPU sockets"),
            Self::Threads => f.write_str("CPU threads"),
            Self::Memory => f.write_str("memory"),
            Self::Bios => f.write_str("BIOS"),
            Self::Os => f.write_str("OS"),
            Self::Kernel => f.write_str("kernel"),
            Self::Driver(module) => write!(f, "driver {module}"),
            Self::Setting { feature, element } => write!(f, "{feature}.{element}"),
        }
    }
}

pub(crate) type Facts<'a> = BTreeMap<Topic<'a>, String>;

fn attribute<'a>(features: &'a Features, feature: &str, element: &str) -> Option<&'a str> {
    features.attributes.get(feature)?.get(element).filter(|value| !value.is_empty())
}

pub(crate) fn facts(features: &Features) -> Facts<'_> {
    let plain = |feature, element| attribute(features, feature, element).map(str::to_owned);
    let fixed = [
        (Topic::Model, model(features)),
        (Topic::Cpu, plain(CPU_MODEL, "name")),
        (Topic::CpuId, cpu_id(features)),
        (Topic::Sockets, plain(CPU_TOPOLOGY, "socket_count")),
        (Topic::Threads, plain(CPU_TOPOLOGY, "thread_count")),
        (Topic::Memory, memory_bytes(features).map(memory_size)),
        (Topic::Bios, plain(DMI, "bios_version")),
        (Topic::Os, plain(OS, "PRETTY_NAME").or_else(|| os(features))),
        (Topic::Kernel, plain(KERNEL, "full")),
    ];
    let known = fixed.into_iter().filter_map(|(topic, value)| Some((topic, value?)));
    let drivers =
        drivers(features).map(|(module, version)| (Topic::Driver(module), version.into()));
    let sets = features.attributes.iter().filter(|(name, _)| holds_settings(name));
    let settings = sets.flat_map(|(feature, set)| {
        set.iter().map(|(element, value)| (Topic::Setting { feature, element }, value.into()))
    });
    known.chain(drivers).chain(settings).collect()
}

pub(crate) fn holds_settings(feature: &str) -> bool {
    describes_machine(feature) && !WITH_TOPICS.contains(&feature)
}

/// The modules' versions. One that merely repeats the kernel's release is none.
pub(crate) fn drivers(features: &Features) -> impl Iterator<Item = (&str, &str)> {
    // The worker has replaced some of the release's punctuation.
    let letters = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_alphanumeric));
    let kernel = attribute(features, KERNEL, "full").map(letters);
    let all = features.attributes.get(MODULE_VERSIONS).into_iter().flat_map(AttributeSet::iter);
    all.filter(move |(_, version)| Some(letters(version)) != kernel)
}

fn model(features: &Features) -> Option<String> {
    let product = attribute(features, DMI, "product_name");
    match (attribute(features, DMI, "sys_vendor"), product) {
        (Some(vendor), Some(name)) if !name.starts_with(vendor) => Some(format!("{vendor} {name}")),
        _ => product.or_else(|| attribute(features, DEVICE_TREE, "model")).map(str::to_owned),
    }
}

fn cpu_id(features: &Features) -> Option<String> {
    let part = |element| attribute(features, CPU_MODEL, element);
    Some(format!("{} {}/{}", part("vendor_id")?, part("family")?, part("id")?))
}

fn os(features: &Features) -> Option<String> {
    let id = attribute(features, OS, "ID")?;
    Some(
        attribute(features, OS, "VERSION_ID")
            .map_or(id.into(), |version| format!("{id} {version}")),
    )
}

pub(crate) fn memory_bytes(features: &Features) -> Option<u64> {
    attribute(features, MEMORY, "total_bytes")?.parse().ok()
}

/// What the kernel and firmware keep for themselves varies from boot to boot.
pub(crate) fn is_same_memory(a: u64, b: u64) -> bool {
    a.abs_diff(b) <= a.max(b) / 100
}
