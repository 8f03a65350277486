//! Block devices.

mod hardware;

use std::ffi::OsStr;
use std::path::Path;

use nfd_features::{AttributeSet, Features, InstanceSet};

use super::{device_behind, instances, true_labels};
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Labels, Values};

const BLOCK: &str = "storage.block";
const FOLDER: &str = "sys/block";

/// The unit of a device's `size`, whatever its real sectors are.
const SECTOR_BYTES: u128 = 512;

#[rustfmt::skip]
const ELEMENTS: &[&str] = &[
    "dax", "hidden", "model", "name", "nr_zones", "removable", "rotational", "size_bytes",
    "transport", "virtual", "zoned",
];

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    name: "storage",
    new: Some(|_| Box::new(Storage)),
    features: &[FeatureInfo::instances(BLOCK, &["name"])
        .of(ELEMENTS)
        .labels(&["nonrotationaldisk"])],
    values: |_, element| match element {
        "nr_zones" | "size_bytes" => Some(Values::Integer),
        "virtual" => Some(Values::boolean()),
        "dax" | "hidden" | "removable" | "rotational" => Some(Values::one_of(&["0", "1"])),
        "transport" => Some(Values::OneOf(hardware::transports())),
        "zoned" => Some(Values::one_of(&["none", "host-aware", "host-managed"])),
        _ => None,
    },
    // A hidden disk sends no event, but its controller does.
    is_concerned: Some(|event| matches!(event.subsystem, "block" | "nvme")),
};

struct Storage;

impl Source for Storage {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        scan.set(BLOCK, devices(scan));
    }

    fn labels(&self, _: &Config, features: &Features) -> Labels {
        let solid = instances(features, BLOCK).any(|disk| disk.get("rotational") == Some("0"));
        true_labels([("nonrotationaldisk", solid)])
    }
}

fn devices(scan: &Scan<'_>) -> Result<Option<InstanceSet>> {
    let Some(entries) = scan.host.list(FOLDER)? else { return Ok(None) };
    let disks: Vec<_> = entries.iter().filter_map(|entry| read_disk(scan, &entry.name)).collect();
    Ok(Some(disks.iter().map(AttributeSet::iter).collect()))
}

/// `None` if it has gone since it was listed.
fn read_disk(scan: &Scan<'_>, name: &OsStr) -> Option<AttributeSet> {
    let (host, entry) = (scan.host, Path::new(FOLDER).join(name));
    let mut disk = scan.instance(BLOCK, "name", name);
    let Some(path) = scan.follow(&entry) else { return disk.kept() };
    disk.read(&path.join("queue"), &["dax", "nr_zones", "rotational", "zoned"]);
    disk.read(&path, &["hidden", "removable"]);
    let bytes = |sectors: u64| (u128::from(sectors) * SECTOR_BYTES).to_string();
    disk.set("size_bytes", host.number(path.join("size")).map(|size| size.map(bytes)));
    let is_virtual = host.exists(Path::new("sys/devices/virtual/block").join(name));
    disk.set("virtual", is_virtual.map(|is_virtual| Some(is_virtual.to_string())));
    if disk.get("virtual") != Some("true") {
        match device_behind(host, &path) {
            Ok(device) => hardware::describe(host, &path, device.as_deref(), &mut disk),
            Err(error) => {
                scan.fail(error);
                disk.keep(&["model", "transport"]);
            }
        }
    }
    (disk.get("zoned").is_some() || !host.has_vanished(&entry)).then(|| disk.finish())
}
