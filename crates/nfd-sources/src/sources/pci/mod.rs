//! PCI devices.
//!
//! A server has hundreds, so a run reads of a known device only what changes while it is there.

mod gpu;
mod link;
mod names;
pub(crate) mod place;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nfd_features::{AttributeSet, Features, InstanceSet};

use self::link::Links;
use super::{DeviceNaming, instances, true_labels};
use crate::config::PCI_LABEL_FIELDS;
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::scan::{Record, Scan, Source};
use crate::{Config, Entry, FeatureInfo, Host, Labels, PciConfig, Values};

const DEVICE: &str = "pci.device";
const FOLDER: &str = "sys/bus/pci/devices";
const IOMMU_TYPE: &str = "iommu_group/type";
const TOTAL_VFS: &str = "sriov_totalvfs";

/// Bridges, system peripherals, counters and instrumentation. They are most of a server's devices,
/// and their names would add a tenth to its NodeFeature.
const PLUMBING: [&str; 4] = ["06", "08", "11", "13"];

/// How many known devices each run reads in full, in turn. That catches what nothing announces,
/// such as a corrected `numa_node` or an edit in a host folder.
const FULL_READS_PER_RUN: usize = 16;

const IDENTITY: [&str; 4] = ["address", "class", "vendor", "device"];

#[rustfmt::skip]
const ELEMENTS: &[&str] = &[
    "address", "class", "device", "device_name", "driver", "iommu/intel-iommu/version",
    "iommu_group/type", "link_degraded", "link_width", "max_link_speed", "max_link_width",
    "memory_bytes", "numa_node", "pcie_root", "rdma_distance", "sriov_totalvfs", "subsystem_device",
    "subsystem_vendor", "vendor", "vendor_name", "virtual_function",
];

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    name: "pci",
    new: Some(|_| Box::<Pci>::default()),
    features: &[FeatureInfo::instances(DEVICE, &IDENTITY).of(ELEMENTS).labels(&[""])],
    values: |_, element| match element {
        "link_width" | "max_link_width" | "memory_bytes" | "numa_node" | TOTAL_VFS => {
            Some(Values::Integer)
        }
        "link_degraded" | "virtual_function" => Some(Values::boolean()),
        "max_link_speed" => Some(Values::one_of(&["2.5", "5", "8", "16", "32", "64", "128"])),
        "rdma_distance" => Some(Values::one_of(&gpu::DISTANCES)),
        _ => None,
    },
    // The last two bring and take RDMA devices.
    is_concerned: Some(|event| matches!(event.subsystem, "pci" | "auxiliary" | "infiniband")),
};

#[derive(Default)]
struct Pci {
    known: BTreeMap<OsString, Known>,
    /// The instances of `known`, packed.
    all: InstanceSet,
    links: Links,
    runs: usize,
}

struct Known {
    /// Of the sysfs entry. A device that is added again, even at the same address, has a new one.
    inode: u64,
    function: Function,
    /// What every run reads afresh, where the device has any of it.
    fresh: Option<AttributeSet>,
}

/// What a full read gives.
#[derive(Clone, PartialEq)]
struct Function {
    /// The real one, which leads through the bridges above it.
    path: PathBuf,
    has_link: bool,
    attributes: AttributeSet,
}

impl Source for Pci {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        let entries = scan.host.list(FOLDER);
        let devices = entries.map(|entries| entries.map(|entries| self.devices(scan, entries)));
        scan.set(DEVICE, devices);
    }

    fn labels(&self, config: &Config, features: &Features) -> Labels {
        let PciConfig { device_class_whitelist: classes, device_label_fields: chosen } =
            &config.pci;
        let default = PciConfig::default().device_label_fields;
        let naming = DeviceNaming::new(classes, &PCI_LABEL_FIELDS, chosen, &default);
        let named = instances(features, DEVICE).filter_map(|device| {
            let name = naming.name(device)?;
            let has_vfs = device.get(TOTAL_VFS).is_some();
            Some([(format!("{name}.present"), true), (format!("{name}.sriov.capable"), has_vfs)])
        });
        true_labels(named.flatten())
    }
}

impl Pci {
    fn devices(&mut self, scan: &Scan<'_>, entries: Vec<Entry>) -> InstanceSet {
        let turn = self.runs % entries.len().div_ceil(FULL_READS_PER_RUN).max(1);
        self.runs = self.runs.wrapping_add(1);
        let mut before = std::mem::take(&mut self.known);
        let rdma_cards = LazyCell::new(|| scan.or_nothing(gpu::rdma_cards(scan.host).map(Some)));
        let mut changed = false;
        for (index, entry) in entries.into_iter().enumerate() {
            let old = before.remove(&entry.name);
            if let Some(old) = old.as_ref().filter(|old| old.inode != entry.inode) {
                self.links.forget(&old.function.path);
            }
            let trusted = old.as_ref().filter(|old| {
                index / FULL_READS_PER_RUN != turn
                    && old.inode == entry.inode
                    && matches!(is_unchanged(scan.host, &old.function), Ok(true))
            });
            let failures = scan.failures();
            let function = match trusted {
                Some(old) => Some(old.function.clone()),
                None => read_function(scan, &entry.name),
            };
            // No inode is 0 on disk, so a device that failed to read is tried again next time.
            let inode = if scan.failures() > failures { 0 } else { entry.inode };
            let Some(function) = function else {
                if old.is_some() {
                    changed = true;
                }
                continue;
            };
            let is_gpu = has_class(function.attributes.get("class"), &gpu::CLASSES);
            let fresh = (function.has_link || is_gpu).then(|| {
                let mut device = identified(scan, &function.attributes);
                if function.has_link {
                    self.read_link(scan, &function.path, &mut device);
                }
                if is_gpu {
                    read_gpu(scan.host, &function, rdma_cards.as_deref(), &mut device);
                }
                device.finish()
            });
            if old.is_none_or(|old| old.function != function || old.fresh != fresh) {
                changed = true;
            }
            self.known.insert(entry.name, Known { inode, function, fresh });
        }
        self.links.end_run();
        before.values().for_each(|gone| self.links.forget(&gone.function.path));
        if changed || !before.is_empty() {
            self.all = self.known.values().map(Known::attributes).collect();
        }
        self.all.clone()
    }

    fn read_link(&mut self, scan: &Scan<'_>, path: &Path, device: &mut Record<'_>) {
        match scan.or_nothing(self.links.read(scan.host, path)) {
            Some(link) => link.describe(device),
            None => {
                scan.has_skipped.set(true);
                device.keep(&link::ATTRIBUTES);
            }
        }
    }
}

impl Known {
    fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.function.attributes.iter().chain(self.fresh.iter().flat_map(AttributeSet::iter))
    }
}

/// A record that keeps only what this very card had, and not another that was in its slot.
fn identified<'a>(scan: &'a Scan<'_>, attributes: &AttributeSet) -> Record<'a> {
    let mut device = scan.record(DEVICE);
    for name in IDENTITY {
        device.identify(name, attributes.get(name).unwrap_or_default().as_ref());
    }
    device
}

/// `rdma_cards` is `None` if they could not be read.
fn read_gpu(
    host: &Host,
    Function { path, attributes, .. }: &Function,
    rdma_cards: Option<&[gpu::RdmaCard]>,
    device: &mut Record<'_>,
) {
    device.set("memory_bytes", gpu::memory_bytes(host, path));
    match rdma_cards {
        Some(cards) => device.put_some(
            "rdma_distance",
            gpu::rdma_distance(path, attributes.get("numa_node"), cards),
        ),
        None => device.keep(&["rdma_distance"]),
    }
}

fn has_class(class: Option<&str>, prefixes: &[&str]) -> bool {
    class.is_some_and(|class| prefixes.iter().any(|prefix| class.starts_with(prefix)))
}

/// Drivers are bound and unbound, an IOMMU group's type can be set, and a driver may limit VFs.
/// A device that has no group gets one only together with a driver.
fn is_unchanged(host: &Host, Function { path, attributes: old, .. }: &Function) -> Result<bool> {
    for name in [IOMMU_TYPE, TOTAL_VFS] {
        if let Some(value) = old.get(name)
            && host.attribute(path.join(name))?.as_deref() != Some(value)
        {
            return Ok(false);
        }
    }
    Ok(host.link_name(path.join("driver"))?.as_deref() == old.get("driver"))
}

/// `None` if an id is missing, as it is when the device has just been removed.
fn read_function(scan: &Scan<'_>, address: &OsStr) -> Option<Function> {
    let entry = Path::new(FOLDER).join(address);
    let mut device = scan.instance(DEVICE, "address", address);
    let Some(path) = scan.follow(&entry) else {
        return Some(Function { path: entry, has_link: false, attributes: device.kept()? });
    };
    for name in PCI_LABEL_FIELDS {
        let id = |text: String| {
            let digits = text.strip_prefix("0x").unwrap_or(&text);
            // The programming interface, which follows class and subclass, is left out.
            let digits = if name == "class" { digits.get(..4).unwrap_or(digits) } else { digits };
            digits.to_owned()
        };
        device.set(name, scan.host.attribute(path.join(name)).map(|text| text.map(id)));
        device.get(name)?;
    }
    device.read(&path, &[TOTAL_VFS, IOMMU_TYPE, "iommu/intel-iommu/version"]);
    device.set("driver", scan.host.link_name(path.join("driver")));
    let is_plumbing = has_class(device.get("class"), &PLUMBING);
    // Accelerators such as Intel's DSA share these classes, and have a driver when they are in use.
    if !is_plumbing || device.get("driver").is_some() {
        device.read(&path, &["numa_node"]);
    }
    if is_plumbing {
        return Some(Function { path, has_link: false, attributes: device.finish() });
    }
    if let Some((vendor_name, name)) = names::look_up(device.get("vendor")?, device.get("device")?)
    {
        device.put("vendor_name", vendor_name);
        device.put_some("device_name", name);
    }
    let root = place::root(&path);
    device.put_some("pcie_root", root);
    // An older snapshot has neither real paths nor `physfn`, so there its absence says nothing.
    let is_virtual = scan.host.link_name(path.join("physfn")).map(|parent| parent.is_some());
    let answer = |is_virtual: bool| (is_virtual || root.is_some()).then(|| is_virtual.to_string());
    device.set("virtual_function", is_virtual.map(answer));
    // A virtual function uses its card's link. One that cannot be looked for is tried, and fails.
    let has_link = device.get("virtual_function") != Some("true")
        && link::exists(scan.host, &path).unwrap_or(true);
    Some(Function { path, has_link, attributes: device.finish() })
}
