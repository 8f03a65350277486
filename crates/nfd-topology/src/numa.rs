//! The machine's NUMA nodes, from sysfs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use nfd_sources::Host;

use crate::Error;
use crate::object::with_suffix;

/// The nodes by their numbers, which may have gaps.
pub(crate) type Machine = BTreeMap<i64, NumaNode>;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct NumaNode {
    pub cpus: Vec<RangeInclusive<i64>>,
    /// To each node of the machine, in order.
    pub distances: Vec<i64>,
    /// The bytes of `memory` and of each `hugepages-<size>`.
    pub memory: BTreeMap<String, u64>,
}

/// The host's sysfs or, in a pod that does not mount it, the container's view of it.
fn devices(host: &Host) -> Result<&'static str, Error> {
    Ok(if host.list("sys/devices")?.is_some() { "sys/devices" } else { "/sys/devices" })
}

pub(crate) fn read(host: &Host) -> Result<Machine, Error> {
    let devices = devices(host)?;
    let nodes = format!("{devices}/system/node");
    let mut machine = Machine::new();
    for id in numbered(host, &nodes, "node", "")? {
        let folder = format!("{nodes}/node{id}");
        let node = NumaNode {
            cpus: parse(host, &format!("{folder}/cpulist"), cpu_list)?.unwrap_or_default(),
            distances: parse(host, &format!("{folder}/distance"), numbers)?.unwrap_or_default(),
            memory: memory(host, &folder)?,
        };
        machine.insert(id.into(), node);
    }
    if machine.is_empty() {
        // A kernel without NUMA support; the kubelet then puts everything on node 0.
        let online = format!("{devices}/system/cpu/online");
        let cpus = parse(host, &online, cpu_list)?.ok_or(Error::NoCpus)?;
        machine.insert(0, NumaNode { cpus, distances: vec![10], ..NumaNode::default() });
    }
    Ok(machine)
}

/// The CPUs of each kind of core of a hybrid processor, as sysfs lists them.
pub(crate) fn core_kinds(host: &Host) -> Result<Vec<(&'static str, String)>, Error> {
    let (devices, mut kinds) = (devices(host)?, Vec::new());
    for kind in ["cpu_atom", "cpu_core"] {
        kinds.extend(host.attribute(format!("{devices}/{kind}/cpus"))?.map(|cpus| (kind, cpus)));
    }
    Ok(kinds)
}

fn memory(host: &Host, node: &str) -> Result<BTreeMap<String, u64>, Error> {
    let total = parse(host, &format!("{node}/meminfo"), |text| {
        let kib = text.split_once("MemTotal:")?.1.split_whitespace().next()?;
        kib.parse::<u64>().ok()?.checked_mul(1024)
    })?;
    let mut memory = BTreeMap::from_iter(total.map(|bytes| ("memory".to_string(), bytes)));
    for kib in numbered(host, &format!("{node}/hugepages"), "hugepages-", "kB")? {
        let page = u64::from(kib) * 1024;
        let count = format!("{node}/hugepages/hugepages-{kib}kB/nr_hugepages");
        let bytes = parse(host, &count, |text| text.parse::<u64>().ok()?.checked_mul(page))?;
        let name = format!("hugepages-{}", with_suffix(page, 1024, &["Ki", "Mi", "Gi", "Ti"]));
        memory.extend(bytes.map(|bytes| (name, bytes)));
    }
    Ok(memory)
}

/// The numbers in those names of a folder that are a number between a prefix and a suffix.
fn numbered(host: &Host, folder: &str, prefix: &str, suffix: &str) -> Result<Vec<u32>, Error> {
    let number = |name: &str| name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok();
    let entries = host.list(folder)?.unwrap_or_default();
    Ok(entries.iter().filter_map(|entry| number(entry.name.to_str()?)).collect())
}

fn parse<T>(host: &Host, path: &str, how: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Error> {
    let parsed = host.attribute(path)?.map(|text| how(&text).ok_or(Error::Sysfs(path.into())));
    parsed.transpose()
}

fn numbers(text: &str) -> Option<Vec<i64>> {
    text.split_whitespace().map(|number| number.parse().ok()).collect()
}

/// Reads a list such as `0-3,8`.
fn cpu_list(text: &str) -> Option<Vec<RangeInclusive<i64>>> {
    let cpu = |number: &str| number.parse::<u16>().ok().map(i64::from);
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(cpu(first)?..=cpu(last)?)
    };
    text.split_terminator(',').map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &[(&str, &str)]) -> Result<Machine, Error> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join("sys/devices/system").join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        read(&Host::open(root.path()).unwrap())
    }

    #[test]
    fn nodes_may_have_gaps_and_lack_cpus() {
        let found = machine(&[
            ("node/online", "0,8\n"),
            ("node/node0/cpulist", "0-3,8\n"),
            ("node/node0/distance", "10 40\n"),
            ("node/node0/meminfo", "\nNode 0 MemTotal:    2048 kB\nNode 0 MemFree: 1 kB\n"),
            ("node/node0/hugepages/hugepages-64kB/nr_hugepages", "2\n"),
            ("node/node0/hugepages/hugepages-1048576kB/nr_hugepages", "0\n"),
            ("node/node8/cpulist", "\n"),
        ]);
        let memory = [("memory", 2 << 20), ("hugepages-64Ki", 128 << 10), ("hugepages-1Gi", 0)];
        let memory = memory.map(|(name, bytes)| (name.to_string(), bytes)).into();
        let first = NumaNode { cpus: vec![0..=3, 8..=8], distances: vec![10, 40], memory };
        assert_eq!(found.unwrap(), Machine::from([(0, first), (8, NumaNode::default())]));
    }

    #[test]
    fn a_kernel_without_numa_has_one_node_and_nonsense_is_named() {
        assert_eq!(machine(&[("cpu/online", "0-1\n")]).unwrap()[&0].cpus, [0..=1]);
        assert!(matches!(machine(&[]), Err(Error::NoCpus)));
        let error = machine(&[("node/node0/cpulist", "0-x")]).unwrap_err();
        assert!(error.to_string().contains("node0/cpulist"), "{error}");
    }
}
