//! Sockets, cores and threads.

use std::collections::BTreeSet;
use std::path::Path;

use nfd_features::AttributeSet;

use super::{CPUS, TOPOLOGY};
use crate::error::Result;
use crate::scan::Scan;

/// Counts the CPUs that are online; the others have no topology.
pub(super) fn read(scan: &Scan<'_>) -> Result<AttributeSet> {
    let host = scan.host;
    let mut topology = scan.record(TOPOLOGY);
    let (mut sockets, mut cores, mut threads) = (BTreeSet::new(), BTreeSet::new(), 0);
    for cpu in host.list(CPUS)?.unwrap_or_default() {
        let folder = Path::new(CPUS).join(cpu.name).join("topology");
        if let Some(siblings) = host.attribute(folder.join("thread_siblings_list"))?
            && let Some(socket) = host.attribute(folder.join("physical_package_id"))?
        {
            sockets.insert(socket);
            cores.insert(siblings);
            threads += 1;
        }
    }
    if threads > 0 {
        topology.put("hardware_multithreading", cores.iter().any(|list| list.contains([',', '-'])));
        topology.put("socket_count", sockets.len());
        topology.put("core_count", cores.len());
        topology.put("thread_count", threads);
    }
    // A hybrid processor has one performance-monitoring unit for each kind of core.
    for kind in ["cpu_atom", "cpu_core"] {
        topology.set_if(kind, host.exists(format!("sys/devices/{kind}/cpus")));
    }
    Ok(topology.finish())
}
