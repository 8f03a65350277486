//! The hardware behind an interface or an RDMA port.

use std::path::Path;

use crate::Host;
use crate::scan::Record;
use crate::sources::pci::place;

pub(super) const ATTRIBUTES: [&str; 3] = ["driver", "numa_node", "pci_address"];

/// Takes the device's real path.
pub(super) fn describe(host: &Host, device: &Path, record: &mut Record<'_>) {
    let function = place::function_of(device);
    record.set("driver", host.link_name(device.join("driver")));
    record.read(function.unwrap_or(device), &["numa_node"]);
    record.put_some("pci_address", function.and_then(place::address));
}
