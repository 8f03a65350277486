//! PCI devices.
//!
//! A server has hundreds, so a run reads of a known device only what changes while it is there.

mod names;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use nfd_features::{AttributeSet, Features, InstanceSet};

use super::{DeviceNaming, instances, true_labels};
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, Entry, Host, Labels, PciConfig};

const DEVICE: &str = "pci.device";
const FOLDER: &str = "sys/bus/pci/devices";
pub(crate) const LABEL_FIELDS: [&str; 5] =
    ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"];
const IOMMU_TYPE: &str = "iommu_group/type";
const TOTAL_VFS: &str = "sriov_totalvfs";

/// Bridges, system peripherals, counters and instrumentation. They are most of a server's devices,
/// and their names would add a tenth to its NodeFeature.
const PLUMBING: [&str; 4] = ["06", "08", "11", "13"];

/// How many known devices each run reads in full, in turn. That catches what nothing announces,
/// such as a corrected `numa_node` or an edit in a host folder.
const FULL_READS_PER_RUN: usize = 16;

#[derive(Default)]
pub(crate) struct Pci {
    known: BTreeMap<OsString, Known>,
    /// The instances of `known`, packed.
    all: InstanceSet,
    runs: usize,
}

struct Known {
    /// Of the sysfs entry. A device that is added again, even at the same address, has a new one.
    inode: u64,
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
        let naming = DeviceNaming::new(classes, &LABEL_FIELDS, chosen, &default);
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
        let mut changed = false;
        for (index, entry) in entries.into_iter().enumerate() {
            let path = Path::new(FOLDER).join(&entry.name);
            let old = before.remove(&entry.name);
            let trusted = old.as_ref().filter(|old| {
                index / FULL_READS_PER_RUN != turn
                    && old.inode == entry.inode
                    && matches!(is_unchanged(scan.host, &path, &old.attributes), Ok(true))
            });
            let failures = scan.failures();
            let new = match trusted {
                Some(old) => Some(old.attributes.clone()),
                None => read_device(scan, &entry, &path),
            };
            changed |= new != old.map(|old| old.attributes);
            // No inode is 0 on disk, so a device that failed to read is tried again next time.
            let inode = if scan.failures() > failures { 0 } else { entry.inode };
            self.known.extend(new.map(|attributes| (entry.name, Known { inode, attributes })));
        }
        if changed || !before.is_empty() {
            self.all = self.known.values().map(|device| device.attributes.iter()).collect();
        }
        self.all.clone()
    }
}

/// Drivers are bound and unbound, an IOMMU group's type can be set, and a driver may limit VFs.
/// A device that has no group gets one only together with a driver.
fn is_unchanged(host: &Host, path: &Path, old: &AttributeSet) -> Result<bool> {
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
fn read_device(scan: &Scan<'_>, entry: &Entry, path: &Path) -> Option<AttributeSet> {
    let mut device = scan.instance(DEVICE, "address", &entry.name);
    for name in LABEL_FIELDS {
        let id = |text: String| {
            let digits = text.strip_prefix("0x").unwrap_or(&text);
            // The programming interface, which follows class and subclass, is left out.
            digits.get(..4).filter(|_| name == "class").unwrap_or(digits).to_owned()
        };
        device.set(name, scan.host.attribute(path.join(name)).map(|text| text.map(id)));
        device.get(name)?;
    }
    device.read(path, &[TOTAL_VFS, IOMMU_TYPE, "iommu/intel-iommu/version"]);
    device.set("driver", scan.host.link_name(path.join("driver")));
    let is_plumbing =
        PLUMBING.iter().any(|class| device.get("class").is_some_and(|is| is.starts_with(class)));
    // Accelerators such as Intel's DSA share these classes, and have a driver when they are in use.
    if !is_plumbing || device.get("driver").is_some() {
        device.read(path, &["numa_node"]);
    }
    if !is_plumbing
        && let Some((vendor_name, name)) =
            names::look_up(device.get("vendor")?, device.get("device")?)
    {
        device.put("vendor_name", vendor_name);
        device.set("device_name", Ok(name));
    }
    Some(device.finish())
}
