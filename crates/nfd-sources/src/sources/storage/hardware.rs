//! What a disk is, and how it is attached.

use std::path::Path;

use crate::Host;
use crate::error::Result;
use crate::scan::Record;
use crate::sources::split_digits;

/// What the name of a folder above a disk starts with, before a number, and the transport that this
/// shows. The first that fits counts: a USB stick has a SCSI target above it too.
const BUSES: [(&str, &str); 8] = [
    ("usb", "usb"),
    ("ata", "ata"),
    ("end_device-", "sas"),
    ("rport-", "fc"),
    ("session", "iscsi"),
    ("virtio", "virtio"),
    ("mmc", "mmc"),
    ("target", "scsi"),
];

/// Every value of `transport`. NVMe's drivers name their own, and share `fc` with SCSI.
pub(super) fn transports() -> Vec<&'static str> {
    let nvme = ["pcie", "tcp", "rdma", "loop", "apple-nvme"];
    nvme.into_iter().chain(BUSES.map(|(_, transport)| transport)).collect()
}

/// Takes the real paths of a disk and of its `device`.
pub(super) fn describe(host: &Host, disk: &Path, device: Option<&Path>, record: &mut Record<'_>) {
    let bus = bus(disk);
    let Some(device) = device else { return record.put_some("transport", bus) };
    let model = host.attribute(device.join(if bus == Some("mmc") { "name" } else { "model" }));
    record.set("model", model.map(|model| model.filter(|model| !model.is_empty())));
    if record.get("name").is_some_and(|name| name.starts_with("nvme")) {
        record.set("transport", nvme_transport(host, device));
    } else {
        record.put_some("transport", bus);
    }
}

fn bus(disk: &Path) -> Option<&'static str> {
    let above = disk.parent()?;
    let has = |start| above.iter().any(|name| is_numbered(&name.to_string_lossy(), start));
    BUSES.into_iter().find(|(start, _)| has(start)).map(|(_, transport)| transport)
}

fn is_numbered(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| !split_digits(rest).0.is_empty())
}

/// A namespace belongs to a controller or, with multipath, to a subsystem that links to several.
fn nvme_transport(host: &Host, device: &Path) -> Result<Option<String>> {
    if let Some(transport) = host.attribute(device.join("transport"))? {
        return Ok(Some(transport));
    }
    let is_controller =
        |name: &str| name.strip_prefix("nvme").is_some_and(|number| number.parse::<u32>().is_ok());
    let entries = host.list(device)?.unwrap_or_default();
    match entries.iter().find(|entry| entry.name.to_str().is_some_and(is_controller)) {
        Some(first) => host.attribute(host.follow(&device.join(&first.name))?.join("transport")),
        None => Ok(None),
    }
}
