//! What the API server and etcd pay.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nfd_tests::{ControlPlane, FEATURES, Process, SETS};

use crate::figures::mebibytes;

/// Counts the processor time of both.
pub struct Meter<'a> {
    plane: &'a ControlPlane,
    spent: [Duration; 2],
}

impl<'a> Meter<'a> {
    pub fn start(plane: &'a ControlPlane) -> Self {
        Self { plane, spent: of_both(plane, Process::cpu_time) }
    }

    /// What they have spent since the last time.
    pub fn lap(&mut self) -> String {
        let before = std::mem::replace(&mut self.spent, of_both(self.plane, Process::cpu_time));
        let [api, etcd] = [0, 1].map(|at| self.spent[at].saturating_sub(before[at]).as_secs_f64());
        format!("API server {api:.2} s CPU, etcd {etcd:.2} s CPU")
    }
}

fn of_both<T: Default>(plane: &ControlPlane, read: fn(&Process) -> T) -> [T; 2] {
    [plane.of_api_server(read).unwrap_or_default(), plane.of_etcd(read)]
}

pub fn peak_memory(plane: &ControlPlane) -> String {
    let [api, etcd] = of_both(plane, Process::peak_memory).map(mebibytes);
    format!("API server {api}, etcd {etcd}")
}

/// The bytes that the API server still holds after a garbage collection.
pub fn live_heap(plane: &ControlPlane) -> Result<u64> {
    // Go's pools take two collections to empty.
    for _ in 0..3 {
        page(plane, "/debug/pprof/heap?gc=1&debug=1")?;
    }
    let metrics = page(plane, "/metrics")?;
    let heap = metrics.lines().find_map(|line| line.strip_prefix("go_memstats_heap_alloc_bytes "));
    Ok(heap.context("the API server does not report its heap")?.parse::<f64>()? as u64)
}

/// The bytes of all NodeFeatures and NodeFeatureSets, as JSON.
pub fn stored(plane: &ControlPlane) -> Result<usize> {
    let mut bytes = 0;
    for collection in [FEATURES, SETS] {
        let mut next = String::new();
        loop {
            let list = plane.get(&format!("{collection}?limit=50&continue={next}"));
            bytes += list["items"].to_string().len();
            next = nfd_tests::text(&list["metadata"]["continue"]).to_owned();
            if next.is_empty() {
                break;
            }
        }
    }
    Ok(bytes)
}

fn page(plane: &ControlPlane, path: &str) -> Result<String> {
    let reply = plane.send("GET", path, "", "")?;
    ensure!(reply.status == 200, "GET {path}: {}", reply.body);
    Ok(reply.body)
}
