//! From the machine and the kubelet's books to what each zone has left.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::numa::{Machine, NumaNode};
use crate::object::{Named, Resource, Zone, with_suffix};
use crate::pod_resources::{Allocatable, Container, Placement};

const CPU: &str = "cpu";

#[derive(Clone, Copy, Default)]
struct Amounts {
    capacity: u64,
    allocatable: u64,
    available: u64,
}

/// One zone for each NUMA node, in order, with resources in the order of their names.
pub(crate) fn zones(
    machine: &Machine,
    allocatable: &Allocatable,
    containers: &[&Container],
    is_excluded: impl Fn(&str) -> bool,
) -> Vec<Zone> {
    let mut books: BTreeMap<i64, BTreeMap<&str, Amounts>> = BTreeMap::new();
    for (&id, node) in machine {
        let mut resources = devices(id, allocatable, containers);
        resources.extend(memory(id, node, allocatable));
        let cpus = cpus(node, allocatable, containers);
        // Without the static CPU policy no CPU is allocatable. Saying so next to other resources
        // would make the scheduler turn every guaranteed pod away.
        if cpus.allocatable > 0 || resources.is_empty() {
            resources.insert(CPU, cpus);
        }
        resources.retain(|name, _| !is_excluded(name));
        books.insert(id, resources);
    }
    take_memory(&mut books, containers);

    let zone = |((id, node), resources): ((&i64, &NumaNode), BTreeMap<&str, Amounts>)| Zone {
        name: zone_name(*id),
        r#type: "Node".into(),
        costs: (machine.keys().zip(&node.distances))
            .map(|(&other, &value)| Named { name: zone_name(other), value })
            .collect(),
        resources: resources.into_iter().map(resource).collect(),
    };
    machine.iter().zip(books.into_values()).map(zone).collect()
}

/// The resources that the kubelet places on a NUMA node that the machine lacks, with that node.
pub(crate) fn misplaced(machine: &Machine, allocatable: &Allocatable) -> BTreeSet<(String, i64)> {
    let devices = allocatable.devices.iter().map(|it| (&it.resource, &it.placement));
    let memory = allocatable.memory.iter().map(|it| (&it.resource, &it.placement));
    let placed = devices.chain(memory).flat_map(|(name, on)| nodes(on).map(move |id| (name, id)));
    placed
        .filter(|(_, id)| !machine.contains_key(id))
        .map(|(name, id)| (name.clone(), id))
        .collect()
}

fn cpus(node: &NumaNode, allocatable: &Allocatable, containers: &[&Container]) -> Amounts {
    let own: BTreeSet<i64> = node.cpus.iter().cloned().flatten().collect();
    let offered = allocatable.cpu_ids.iter().filter(|cpu| own.contains(cpu)).collect();
    let taken = containers.iter().flat_map(|container| &container.cpu_ids);
    Amounts { capacity: own.len() as u64, ..count(offered, taken) }
}

/// A device on several nodes counts on each, and is taken from each.
fn devices<'a>(
    id: i64,
    allocatable: &'a Allocatable,
    containers: &[&Container],
) -> BTreeMap<&'a str, Amounts> {
    let mut offered: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
    for devices in allocatable.devices.iter().filter(|it| is_on(&it.placement, id)) {
        offered.entry(&devices.resource).or_default().extend(&devices.ids);
    }
    let counted = offered.into_iter().map(|(name, ids)| {
        let held = containers.iter().flat_map(|container| &container.devices);
        (name, count(ids, held.filter(|it| it.resource == name).flat_map(|it| &it.ids)))
    });
    counted.collect()
}

/// Counts by identity, since an init container and its successor may list the same CPU or device.
fn count<T: Ord>(mut offered: BTreeSet<T>, taken: impl Iterator<Item = T>) -> Amounts {
    let allocatable = offered.len() as u64;
    for item in taken {
        offered.remove(&item);
    }
    Amounts { capacity: allocatable, allocatable, available: offered.len() as u64 }
}

fn memory<'a>(
    id: i64,
    node: &NumaNode,
    allocatable: &'a Allocatable,
) -> BTreeMap<&'a str, Amounts> {
    let mut resources: BTreeMap<&str, Amounts> = BTreeMap::new();
    for block in allocatable.memory.iter().filter(|it| is_on(&it.placement, id)) {
        let amounts = resources.entry(&block.resource).or_default();
        let bytes = amounts.allocatable.saturating_add(block.bytes);
        let capacity = node.memory.get(&block.resource).copied().unwrap_or(bytes);
        *amounts = Amounts { capacity, allocatable: bytes, available: bytes };
    }
    resources
}

/// A block that spans nodes empties them in ascending order, as the kubelet's memory manager does.
fn take_memory(books: &mut BTreeMap<i64, BTreeMap<&str, Amounts>>, containers: &[&Container]) {
    let blocks = containers.iter().flat_map(|container| &container.memory);
    let mut blocks: Vec<_> =
        blocks.map(|it| (BTreeSet::from_iter(nodes(&it.placement)), it)).collect();
    // The kubelet lists pods in no fixed order, and the result must not depend on it.
    blocks.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    for (ids, block) in blocks {
        let mut bytes = block.bytes;
        for id in ids {
            if let Some(amounts) = books.get_mut(&id).and_then(|it| it.get_mut(&*block.resource)) {
                let taken = bytes.min(amounts.available);
                amounts.available -= taken;
                bytes -= taken;
            }
        }
    }
}

fn nodes(placement: &Option<Placement>) -> impl Iterator<Item = i64> {
    placement.iter().flat_map(|placement| &placement.nodes).map(|node| node.id)
}

fn is_on(placement: &Option<Placement>, id: i64) -> bool {
    nodes(placement).any(|node| node == id)
}

fn zone_name(id: i64) -> String {
    format!("node-{id}")
}

fn resource((name, amounts): (&str, Amounts)) -> Resource {
    let quantity = |number| Quantity(with_suffix(number, 1000, &["k", "M", "G", "T", "P", "E"]));
    Resource {
        name: name.into(),
        capacity: quantity(amounts.capacity),
        allocatable: quantity(amounts.allocatable),
        available: quantity(amounts.available),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pod_resources::{self, Devices, Memory};

    /// Reads words such as `cpu:1,2`, `gpu@0,2:a,b` and `memory@0:100`.
    fn container(words: &str) -> Container {
        let numbers = |list: &str| {
            list.split_terminator(',').map(|n| n.parse().unwrap()).collect::<Vec<i64>>()
        };
        let mut container = Container::default();
        for (head, list) in words.split_whitespace().filter_map(|word| word.split_once(':')) {
            let (name, on) = head.split_once('@').unwrap_or((head, ""));
            let nodes = numbers(on).into_iter().map(|id| pod_resources::NumaNode { id }).collect();
            let (resource, placement) = (name.to_string(), Some(Placement { nodes }));
            match name {
                "cpu" => container.cpu_ids = numbers(list),
                "memory" | "hugepages-2Mi" => {
                    container.memory.push(Memory {
                        resource,
                        bytes: list.parse().unwrap(),
                        placement,
                    });
                }
                _ => {
                    let ids = list.split(',').map(String::from).collect();
                    container.devices.push(Devices { resource, ids, placement });
                }
            }
        }
        container
    }

    fn allocatable(words: &str) -> Allocatable {
        let Container { devices, cpu_ids, memory } = container(words);
        Allocatable { devices, cpu_ids, memory }
    }

    fn machine() -> Machine {
        let node = |cpus, distances: [i64; 2]| NumaNode {
            cpus: vec![cpus],
            distances: distances.into(),
            memory: [("memory".into(), 2000)].into(),
        };
        [(0, node(0..=3, [10, 21])), (2, node(4..=7, [21, 10]))].into()
    }

    #[test]
    fn zones_tell_capacity_allocatable_and_available() {
        let cases: &[(&str, &[&str], [&str; 2])] = &[
            ("", &[], ["cpu=4/0/0", "cpu=4/0/0"]),
            ("cpu:1,2,3,4,99", &["cpu:1,2", "cpu:2,0"], ["cpu=4/3/1", "cpu=4/1/1"]),
            ("gpu@0:a,b gpu@2:c nic@0:a", &["gpu@0:a,z"], ["gpu=2/2/1 nic=1/1/1", "gpu=1/1/1"]),
            ("gpu@0,2:a gpu@2:a,b", &["gpu@0:a"], ["gpu=1/1/0", "gpu=2/2/1"]),
            ("gpu@7:a fpga:b cpu:0", &["gpu@7:a fpga:b"], ["cpu=4/1/1", "cpu=4/0/0"]),
            ("excluded@0:a cpu:0,4", &["excluded@0:a"], ["cpu=4/1/1", "cpu=4/1/1"]),
            (
                "memory@0:1500 memory@2:1000 hugepages-2Mi@2:64",
                &["memory@2,0:1600", "memory@0:200 hugepages-2Mi@2:65"],
                ["memory=2k/1500/0", "hugepages-2Mi=64/64/0 memory=2k/1k/700"],
            ),
        ];
        for (offered, held, expected) in cases {
            let held: Vec<Container> = held.iter().copied().map(container).collect();
            let held: Vec<&Container> = held.iter().collect();
            let zones = zones(&machine(), &allocatable(offered), &held, |name| name == "excluded");
            let words = zones.iter().map(|zone| {
                let words = zone.resources.iter().map(|it| {
                    format!("{}={}/{}/{}", it.name, it.capacity.0, it.allocatable.0, it.available.0)
                });
                words.collect::<Vec<_>>().join(" ")
            });
            assert_eq!(words.collect::<Vec<_>>(), expected, "{offered}");
        }
    }

    #[test]
    fn costs_name_the_nodes_that_exist() {
        let zones = zones(&machine(), &Allocatable::default(), &[], |_| false);
        let costs: Vec<_> = zones[1].costs.iter().map(|cost| (&*cost.name, cost.value)).collect();
        assert_eq!((&*zones[1].name, costs), ("node-2", vec![("node-0", 21), ("node-2", 10)]));
        let stray = misplaced(&machine(), &allocatable("gpu@1:a gpu@1:b gpu@2:c fpga:d"));
        assert_eq!(stray, [("gpu".to_string(), 1)].into());
    }
}
