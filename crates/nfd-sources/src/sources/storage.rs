//! Block devices.

use std::path::Path;

use nfd_features::{Features, InstanceSet};

use super::{instances, true_labels};
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, Labels};

const BLOCK: &str = "storage.block";

/// The unit of a device's `size`, whatever its real sectors are.
const SECTOR_BYTES: u128 = 512;

pub(crate) struct Storage;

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
    let (host, folder) = (scan.host, Path::new("sys/block"));
    let Some(entries) = host.list(folder)? else { return Ok(None) };
    let devices = entries.iter().filter_map(|entry| {
        let path = folder.join(&entry.name);
        let mut device = scan.instance(BLOCK, "name", &entry.name);
        device.read(&path.join("queue"), &["dax", "nr_zones", "rotational", "zoned"]);
        let bytes = |sectors: u64| (u128::from(sectors) * SECTOR_BYTES).to_string();
        device.set("size_bytes", host.number(path.join("size")).map(|size| size.map(bytes)));
        let is_virtual = host.exists(Path::new("sys/devices/virtual/block").join(&entry.name));
        device.set("virtual", is_virtual.map(|is_virtual| Some(is_virtual.to_string())));
        (device.get("zoned").is_some() || !host.has_vanished(&path)).then_some(device)
    });
    Ok(Some(devices.collect()))
}
