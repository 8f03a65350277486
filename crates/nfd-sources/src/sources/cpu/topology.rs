//! Sockets, cores and threads.

use std::collections::BTreeSet;
use std::path::Path;

use nfd_features::AttributeSet;

use super::{CPUS, TOPOLOGY};
use crate::error::Result;
use crate::scan::Scan;

/// After this many runs the CPUs are counted again anyway: a virtual machine may have been moved.
const RUNS_PER_COUNT: u32 = 10;

/// Counting takes two reads for each CPU, so a count stands while the same CPUs are online.
#[derive(Default)]
pub(super) struct Topology {
    /// The list of online CPUs, and what was counted with it.
    counted: Option<(String, AttributeSet)>,
    age: u32,
}

impl Topology {
    pub(super) fn read(&mut self, scan: &Scan<'_>) -> Result<AttributeSet> {
        let online = scan.host.attribute("sys/devices/system/cpu/online").unwrap_or_default();
        self.age += 1;
        self.counted
            .take_if(|(then, _)| online.as_ref() != Some(then) || self.age >= RUNS_PER_COUNT);
        if let Some((_, topology)) = &self.counted {
            return Ok(topology.clone());
        }
        self.age = 0;
        let failures = scan.failures();
        let topology = count(scan)?;
        if scan.failures() == failures {
            self.counted = online.map(|online| (online, topology.clone()));
        }
        Ok(topology)
    }
}

/// Counts the CPUs that are online; the others have no topology.
fn count(scan: &Scan<'_>) -> Result<AttributeSet> {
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
