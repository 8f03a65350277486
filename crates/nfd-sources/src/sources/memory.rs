//! NUMA nodes, swap, huge pages, NVDIMMs and the amount of memory.

use std::path::Path;

use nfd_features::{AttributeSet, Features, InstanceSet};

use super::{attribute, instances, true_labels};
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Host, Kind, Labels, Values};

const HUGEPAGES: &str = "memory.hugepages";
const NUMA: &str = "memory.numa";
const NV: &str = "memory.nv";
const SIZE: &str = "memory.size";
const SWAP: &str = "memory.swap";

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    name: "memory",
    new: Some(|_| Box::new(Memory)),
    features: &[
        FeatureInfo::attributes(HUGEPAGES),
        FeatureInfo::attributes(NUMA).of(&["is_numa", "node_count"]).labels(&["numa"]),
        FeatureInfo::instances(NV, &["name"]).of(&["devtype", "mode", "name"]).labels(&["nv."]),
        FeatureInfo::attributes(SIZE).of(&["total_bytes"]),
        FeatureInfo::attributes(SWAP).of(&["enabled"]).labels(&["swap"]),
    ],
    values: |feature, element| match (feature, element) {
        (HUGEPAGES | SWAP, "enabled") | (NUMA, "is_numa") => Some(Values::boolean()),
        (HUGEPAGES, _) | (NUMA, "node_count") | (SIZE, "total_bytes") => Some(Values::Integer),
        _ => None,
    },
    is_concerned: Some(|event| matches!(event.subsystem, "memory" | "node" | "nd" | "dax")),
};

struct Memory;

impl Source for Memory {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        scan.set(HUGEPAGES, huge_pages(scan).map(Some));
        scan.set(NUMA, numa(scan.host));
        scan.set(NV, nvdimms(scan).map(Some));
        scan.set(SIZE, size(scan.host));
        scan.set(SWAP, swap(scan.host));
    }

    fn labels(&self, _: &Config, features: &Features) -> Labels {
        true_labels([
            ("numa", attribute(features, NUMA, "is_numa") == Some("true")),
            ("swap", attribute(features, SWAP, "enabled") == Some("true")),
            ("nv.present", instances(features, NV).next().is_some()),
            ("nv.dax", instances(features, NV).any(|nv| nv.get("devtype") == Some("nd_dax"))),
        ])
    }
}

fn numa(host: &Host) -> Result<Option<AttributeSet>> {
    Ok(host.list("sys/bus/node/devices")?.map(|nodes| {
        let count = nodes.len();
        [("is_numa", (count > 1).to_string()), ("node_count", count.to_string())]
            .into_iter()
            .collect()
    }))
}

fn swap(host: &Host) -> Result<Option<AttributeSet>> {
    Ok(host.mounted_text("proc", "swaps")?.map(|table| {
        let has_row_below_header = table.lines().filter(|line| !line.trim().is_empty()).count() > 1;
        AttributeSet::from_iter([("enabled", has_row_below_header.to_string())])
    }))
}

fn size(host: &Host) -> Result<Option<AttributeSet>> {
    Ok(host.text("/proc/meminfo")?.and_then(|table| {
        let total = table.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        let kib: u64 = total.split_whitespace().next()?.parse().ok()?;
        Some(AttributeSet::from_iter([("total_bytes", kib.checked_mul(1024)?.to_string())]))
    }))
}

fn nvdimms(scan: &Scan<'_>) -> Result<InstanceSet> {
    let folder = Path::new("sys/bus/nd/devices");
    let entries = scan.host.list(folder)?.unwrap_or_default();
    let devices = entries.iter().filter_map(|entry| {
        let path = folder.join(&entry.name);
        let mut device = scan.instance(NV, "name", &entry.name);
        device.read(&path, &["mode", "devtype"]);
        (device.get("devtype").is_some() || !scan.host.has_vanished(&path)).then_some(device)
    });
    Ok(devices.collect())
}

fn huge_pages(scan: &Scan<'_>) -> Result<AttributeSet> {
    let folder = Path::new("sys/kernel/mm/hugepages");
    let mut pages = scan.record(HUGEPAGES);
    let mut enabled = false;
    for entry in scan.host.list(folder)?.unwrap_or_default() {
        if entry.kind != Kind::Folder {
            continue;
        }
        let Some(name) = entry.name.to_str().and_then(resource_name) else { continue };
        let count = scan.host.attribute(folder.join(&entry.name).join("nr_hugepages"));
        pages.set(&name, count.map(|count| count.or(Some(String::new()))));
        let count = pages.get(&name).and_then(|count| count.parse::<i64>().ok());
        if count.is_some_and(|count| count > 0) {
            enabled = true;
        }
    }
    pages.put("enabled", enabled);
    Ok(pages.finish())
}

/// The name that Kubernetes has for a folder's page size: `hugepages-2Mi` for `hugepages-2048kB`.
fn resource_name(folder: &str) -> Option<String> {
    let kib: u64 = folder.strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok()?;
    let units = [(30, "Ti"), (20, "Gi"), (10, "Mi"), (0, "Ki")];
    let (shift, unit) = units.into_iter().find(|(shift, _)| kib.trailing_zeros() >= *shift)?;
    Some(format!("hugepages-{}{unit}", kib >> shift))
}
