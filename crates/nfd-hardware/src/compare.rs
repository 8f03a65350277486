//! What differs between two machines, or between one machine then and now.

use std::collections::{BTreeMap, BTreeSet};

use nfd_features::{AttributeSet, Feature, Features, FlagSet, InstanceSet};
use serde::Serialize;

use crate::device::{Aspect, Device, devices};
use crate::facts::{
    PERSONAL, Topic, describes_machine, facts, holds_settings, is_same_memory, memory_bytes,
};
use crate::kind::{Kind, Role};
use crate::names::{DISKS, INTERFACES, MODULE_VERSIONS, PCI, RDMA_PORTS};
use crate::pairing::Pairing;

const PRESENT: &str = "present";

/// One way in which two machines differ.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What differs, as `BIOS` or `PCIe link of accelerator 0000:41:00.0`.
    pub subject: String,
    /// What the first machine has, if anything.
    pub a: Option<String>,
    /// The same for the second.
    pub b: Option<String>,
}

pub(crate) enum Change<'a> {
    Fact(Topic<'a>, [Option<String>; 2]),
    OnlyA(Device<'a>),
    OnlyB(Device<'a>),
    Aspect(Aspect, Box<[Device<'a>; 2]>, [String; 2]),
}

/// Only what both workers report is compared.
pub(crate) fn changes<'a>(a: &'a Features, b: &'a Features) -> Vec<Change<'a>> {
    let mut changes = fact_changes(a, b);
    let [of_a, of_b] = [(a, b), (b, a)].map(|(own, other)| {
        let kinds = Kind::ALL.map(|kind| kind.is_reported_in(other));
        Vec::from_iter(devices(own).into_iter().filter(|one| kinds[one.kind as usize]))
    });
    let Pairing { pairs, only_a, only_b } = Pairing::new(of_a, of_b);
    let is_whole = |device: &Device<'_>| device.role != Role::Part;
    changes.extend(only_a.into_iter().filter(is_whole).map(Change::OnlyA));
    changes.extend(only_b.into_iter().filter(is_whole).map(Change::OnlyB));
    for pair in pairs.iter().filter(|pair| pair.iter().all(is_whole)) {
        for aspect in Aspect::ALL {
            if let [Some(a), Some(b)] = pair.each_ref().map(|device| device.value(aspect))
                && a != b
            {
                changes.push(Change::Aspect(aspect, Box::new(pair.clone()), [a, b]));
            }
        }
    }
    changes
}

fn fact_changes<'a>(a: &'a Features, b: &'a Features) -> Vec<Change<'a>> {
    let both_have = |feature| [a, b].iter().all(|one| one.attributes.contains_key(feature));
    let (of_a, of_b) = (facts(a), facts(b));
    let topics = BTreeSet::from_iter(of_a.keys().chain(of_b.keys()).copied());
    let changes = topics.into_iter().filter_map(|topic| {
        let values = [of_a.get(&topic), of_b.get(&topic)];
        let may_differ = match topic {
            Topic::Driver(_) => both_have(MODULE_VERSIONS),
            Topic::Setting { feature, .. } => both_have(feature),
            Topic::Memory => !is_same_memory(memory_bytes(a)?, memory_bytes(b)?),
            _ => values.iter().all(Option::is_some),
        };
        (may_differ && values[0] != values[1])
            .then(|| Change::Fact(topic, values.map(Option::<&String>::cloned)))
    });
    changes.collect()
}

/// The differences in hardware, firmware, software versions and settings, and then the features
/// that only one side reports.
pub fn differences(a: &Features, b: &Features) -> Vec<Difference> {
    let place = |device: &Device<'_>| format!("{} {}", device.kind, device.address).trim().into();
    let model = |device: &Device<'_>| Some(device.model().unwrap_or_else(|| PRESENT.into()));
    let found = changes(a, b).into_iter().map(|change| match change {
        Change::Fact(topic, [a, b]) => Difference { subject: topic.to_string(), a, b },
        Change::OnlyA(one) => Difference { subject: place(&one), a: model(&one), b: None },
        Change::OnlyB(one) => Difference { subject: place(&one), a: None, b: model(&one) },
        Change::Aspect(aspect, pair, [a, b]) => Difference {
            subject: format!("{aspect} of {}", place(&pair[1])),
            a: Some(a),
            b: Some(b),
        },
    });
    let one_sided = names(a, b).filter(|name| describes_machine(name)).filter_map(|name| {
        let [a, b] = [a, b].map(|side| side.get(name).exists().then(|| PRESENT.to_owned()));
        (a != b).then(|| Difference { subject: format!("feature {name}"), a, b })
    });
    found.chain(one_sided).collect()
}

/// Element by element, the differences in the features that [`differences`] reads in part or not at
/// all. A node's name, its labels and its pods' interfaces are left out.
pub fn other_differences(a: &Features, b: &Features) -> Vec<Difference> {
    let mut found = Vec::new();
    for name in names(a, b).filter(|name| !PERSONAL.contains(name)) {
        let sides = [a, b].map(|side| {
            let mut feature = side.get(name);
            if holds_settings(name) || name == MODULE_VERSIONS {
                feature.attributes = None;
            }
            feature
        });
        if sides[0] == sides[1] {
            continue;
        }
        let [of_a, of_b] = sides.map(|feature| elements(name, feature));
        for subject in BTreeSet::from_iter(of_a.keys().chain(of_b.keys())) {
            let [a, b] = [&of_a, &of_b].map(|side| side.get(subject).cloned());
            if a != b {
                found.push(Difference { subject: subject.clone(), a, b });
            }
        }
    }
    found
}

fn names<'a>(a: &'a Features, b: &'a Features) -> impl Iterator<Item = &'a str> {
    BTreeSet::from_iter(a.names().into_iter().chain(b.names())).into_iter()
}

/// Devices go by their address or name. Other instances have none, so equal ones are counted.
fn elements(name: &str, feature: Feature<'_>) -> BTreeMap<String, String> {
    let flags = feature.flags.into_iter().flat_map(FlagSet::iter).map(|flag| (flag, PRESENT));
    let attributes = feature.attributes.into_iter().flat_map(AttributeSet::iter);
    let mut elements: BTreeMap<String, String> = flags
        .chain(attributes)
        .map(|(key, value)| (format!("{name}.{key}"), value.into()))
        .collect();

    let is_device = [PCI, DISKS, RDMA_PORTS, INTERFACES].contains(&name);
    let mut nameless: BTreeMap<String, usize> = BTreeMap::new();
    for instance in feature.instances.into_iter().flat_map(InstanceSet::iter) {
        let place =
            Vec::from_iter(["address", "name", "port"].iter().filter_map(|key| instance.get(key)));
        if is_device && !place.is_empty() {
            let subject = |key| format!("{name}[{}].{key}", place.join("/"));
            elements.extend(instance.iter().map(|(key, value)| (subject(key), value.into())));
        } else {
            // No two machines share a serial number, and a snapshot leaves it out.
            let pairs = instance.iter().filter(|(key, _)| *key != "serial");
            let pairs = Vec::from_iter(pairs.map(|(key, value)| format!("{key}={value}")));
            *nameless.entry(format!("{name}[{}]", pairs.join(" "))).or_default() += 1;
        }
    }
    elements.extend(nameless.into_iter().map(|(subject, count)| (subject, count.to_string())));
    elements
}
