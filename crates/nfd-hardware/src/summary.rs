//! A machine in one row, and the sums of many.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use nfd_features::{Features, InstanceSet};
use serde::Serialize;

use crate::device::{Device, cards, devices};
use crate::facts::{Topic, facts, memory_bytes};
use crate::kind::{Kind, Role};
use crate::names::PCI;
use crate::units::disk_size;

/// So many PCI functions of one model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ModelCount {
    /// The vendor's PCI id.
    pub vendor: String,
    /// The device's PCI id.
    pub device: String,
    /// A short name, if the worker gives one.
    pub name: Option<String>,
    /// How many there are.
    pub count: usize,
}

impl ModelCount {
    /// The name, or else the ids.
    pub fn model(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("{}:{}", self.vendor, self.device))
    }
}

impl fmt::Display for ModelCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.count, self.model())
    }
}

/// So many disks of one model and size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DiskCount {
    /// The model.
    pub model: Option<String>,
    /// The size of each.
    pub size_bytes: Option<u64>,
    /// How many there are.
    pub count: usize,
}

impl fmt::Display for DiskCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.count, self.size_bytes.map_or("disk".into(), disk_size))
    }
}

/// Models go by their ids, since names may change with a release of the worker.
#[derive(Clone, Debug, Default)]
pub(crate) struct Models(BTreeMap<(String, String), ModelCount>);

impl Models {
    pub(crate) fn add_card(&mut self, card: &Device<'_>, count: usize) {
        let [vendor, device] =
            ["vendor", "device"].map(|id| card.get(id).unwrap_or_default().into());
        self.add(ModelCount { vendor, device, name: card.name(), count });
    }

    fn add(&mut self, more: ModelCount) {
        let ids = (more.vendor.clone(), more.device.clone());
        let sum = self.0.entry(ids).or_insert_with(|| ModelCount { count: 0, ..more.clone() });
        sum.count += more.count;
        sum.name = sum.name.take().max(more.name);
    }

    pub(crate) fn commonest_first(&self) -> Vec<ModelCount> {
        let mut all = Vec::from_iter(self.0.values().cloned());
        all.sort_by_key(|model| Reverse(model.count));
        all
    }
}

/// Counts accelerators and NICs by model.
#[derive(Clone, Debug, Default)]
pub struct Cards {
    accelerators: Models,
    nics: Models,
}

impl Cards {
    /// Adds so many machines that have these PCI devices.
    pub fn add(&mut self, pci: &InstanceSet, machines: usize) {
        for card in cards(pci).filter(|card| card.role != Role::Part) {
            match card.kind {
                Kind::Accelerator => self.accelerators.add_card(&card, machines),
                Kind::Nic => self.nics.add_card(&card, machines),
                _ => {}
            }
        }
    }

    /// The accelerators, the commonest first.
    pub fn accelerators(&self) -> Vec<ModelCount> {
        self.accelerators.commonest_first()
    }

    /// The NICs, the commonest first.
    pub fn nics(&self) -> Vec<ModelCount> {
        self.nics.commonest_first()
    }
}

/// What a machine is made of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// Its maker and product name.
    pub model: Option<String>,
    /// Its processor's name, or else its vendor, family and id.
    pub cpu: Option<String>,
    /// The number of processors.
    pub sockets: Option<u64>,
    /// The number of online CPUs.
    pub threads: Option<u64>,
    /// The memory that the kernel has.
    pub memory_bytes: Option<u64>,
    /// The commonest first.
    pub accelerators: Vec<ModelCount>,
    /// The commonest first.
    pub nics: Vec<ModelCount>,
    /// The largest first, attached volumes included.
    pub disks: Vec<DiskCount>,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The operating system.
    pub os: Option<String>,
    /// The BIOS's version.
    pub bios: Option<String>,
}

impl Summary {
    /// What is not reported is left empty.
    pub fn of(features: &Features) -> Self {
        let mut cards = Cards::default();
        if let Some(pci) = features.instances.get(PCI) {
            cards.add(pci, 1);
        }
        let mut disks: BTreeMap<_, usize> = BTreeMap::new();
        for disk in devices(features) {
            if disk.kind == Kind::Disk && disk.role != Role::Part {
                *disks.entry((Reverse(disk.disk_bytes()), disk.id)).or_default() += 1;
            }
        }
        let disks = (disks.into_iter()).map(|((Reverse(size_bytes), model), count)| DiskCount {
            model,
            size_bytes,
            count,
        });
        let mut facts = facts(features);
        let mut take = |topic| facts.remove(&topic);
        Self {
            model: take(Topic::Model),
            cpu: take(Topic::Cpu).or_else(|| take(Topic::CpuId)),
            sockets: take(Topic::Sockets).and_then(|text| text.parse().ok()),
            threads: take(Topic::Threads).and_then(|text| text.parse().ok()),
            memory_bytes: memory_bytes(features),
            accelerators: cards.accelerators(),
            nics: cards.nics(),
            disks: disks.collect(),
            kernel: take(Topic::Kernel),
            os: take(Topic::Os),
            bios: take(Topic::Bios),
        }
    }
}

/// The sums over some machines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Totals {
    /// The number of machines.
    pub nodes: usize,
    /// Their online CPUs.
    pub threads: u64,
    /// Their memory.
    pub memory_bytes: u64,
    /// The commonest first.
    pub accelerators: Vec<ModelCount>,
    /// The commonest first.
    pub nics: Vec<ModelCount>,
    /// The number of disks.
    pub disks: usize,
    /// Their size together.
    pub disk_bytes: u64,
}

impl Totals {
    /// A sum that is too large stays at the largest number.
    pub fn of<'a>(machines: impl IntoIterator<Item = &'a Summary>) -> Self {
        let (mut sum, mut cards) = (Self::default(), Cards::default());
        for one in machines {
            sum.nodes += 1;
            sum.threads = sum.threads.saturating_add(one.threads.unwrap_or(0));
            sum.memory_bytes = sum.memory_bytes.saturating_add(one.memory_bytes.unwrap_or(0));
            one.accelerators.iter().for_each(|model| cards.accelerators.add(model.clone()));
            one.nics.iter().for_each(|model| cards.nics.add(model.clone()));
            for DiskCount { size_bytes, count, .. } in &one.disks {
                let bytes = size_bytes.unwrap_or(0).saturating_mul(*count as u64);
                sum.disks += count;
                sum.disk_bytes = sum.disk_bytes.saturating_add(bytes);
            }
        }
        Self { accelerators: cards.accelerators(), nics: cards.nics(), ..sum }
    }
}
