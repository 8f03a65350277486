//! A machine as a pool sees it: by models and counts, since twins may have their cards in other slots.

use std::collections::BTreeMap;
use std::fmt;

use nfd_features::Features;

use crate::device::{Aspect, Device, NONE, devices};
use crate::facts::{Topic, facts};
use crate::kind::{Kind, Role};
use crate::summary::Models;

/// How many devices are named for one value.
const MOST_PLACES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject<'a> {
    /// How many there are of each model.
    Count(Kind),
    /// Of the cards with these ids, or of all ports.
    Aspect(Kind, Option<String>, Aspect),
    Fact(Topic<'a>),
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(kind) if kind.is_port() => write!(f, "{kind}s up"),
            Self::Count(kind @ Kind::GpuSwitch) => write!(f, "{kind}es"),
            Self::Count(kind) => write!(f, "{kind}s"),
            Self::Aspect(kind, Some(ids), aspect) => write!(f, "{aspect} of {kind} {ids}"),
            Self::Aspect(kind, None, aspect) => write!(f, "{aspect} of {kind}s"),
            Self::Fact(topic) => topic.fmt(f),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    /// What is compared.
    pub(crate) key: String,
    /// The same with names, which not every worker gives.
    pub(crate) text: String,
    /// Which devices to look at, if the value is odd.
    pub(crate) hint: Option<String>,
}

impl Value {
    pub(crate) fn plain(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { key: text.clone(), text, hint: None }
    }
}

/// A subject that is missing is one on which the machine has no say.
pub(crate) fn profile(features: &Features) -> BTreeMap<Subject<'_>, Value> {
    let facts = facts(features).into_iter();
    let mut profile: BTreeMap<_, _> =
        facts.map(|(topic, text)| (Subject::Fact(topic), Value::plain(text))).collect();
    let devices = devices(features);
    for kind in Kind::ALL.into_iter().filter(|kind| kind.is_reported_in(features)) {
        let own = devices.iter().filter(|one| one.kind == kind && one.role == Role::Fitted);
        let own = Vec::from_iter(own);
        profile.extend(count(kind, &own).map(|value| (Subject::Count(kind), value)));
        profile.extend(aspects(&own));
    }
    profile
}

fn count(kind: Kind, devices: &[&Device<'_>]) -> Option<Value> {
    match kind {
        Kind::Accelerator | Kind::GpuSwitch | Kind::Nic => {
            let mut models = Models::default();
            devices.iter().for_each(|card| models.add_card(card, 1));
            let models = models.commonest_first();
            let ids =
                models.iter().map(|one| format!("{} {} {}", one.count, one.vendor, one.device));
            let text = joined(models.iter().map(ToString::to_string));
            Some(Value { key: joined(ids), text, hint: None })
        }
        // Its disks are counted.
        Kind::StorageController => None,
        // Vendors ship like disks of several makers under one part number.
        Kind::Disk => Some(Value::plain(tally(devices, Aspect::Size))),
        Kind::RdmaPort | Kind::Interface => {
            let (up, down): (Vec<_>, Vec<_>) = devices.iter().copied().partition(|one| one.is_up());
            let hint = (!down.is_empty()).then(|| format!("not up: {}", places(&down)));
            Some(Value { hint, ..Value::plain(tally(&up, Aspect::Speed)) })
        }
    }
}

/// Each is the set of values that occur, so that a missing card is not found a second time here.
fn aspects<'a>(devices: &[&Device<'_>]) -> Vec<(Subject<'a>, Value)> {
    let mut found: BTreeMap<Subject<'a>, BTreeMap<String, Vec<&Device<'_>>>> = BTreeMap::new();
    for device in devices {
        let (ids, aspects): (_, &[Aspect]) = match device.kind {
            Kind::Disk => continue,
            Kind::RdmaPort => (None, &[Aspect::Firmware]),
            Kind::Interface if device.is_up() => (None, &[Aspect::Mtu]),
            Kind::Interface => continue,
            _ => (device.id.clone(), &[Aspect::Size, Aspect::Link, Aspect::Driver]),
        };
        for (aspect, value) in aspects.iter().filter_map(|one| Some((*one, device.value(*one)?))) {
            let subject = Subject::Aspect(device.kind, ids.clone(), aspect);
            found.entry(subject).or_default().entry(value).or_default().push(device);
        }
    }
    let values = found.into_iter().map(|(subject, values)| {
        let is_sound =
            |one: &Device<'_>| one.link().is_none_or(|link| link.is_degraded != Some(true));
        let suspect = if values.len() > 1 {
            values.iter().min_by_key(|(_, devices)| (devices.len(), is_sound(devices[0])))
        } else {
            None
        };
        let hint = suspect.map(|(value, devices)| format!("{value}: {}", places(devices)));
        (subject, Value { hint, ..Value::plain(joined(values.into_keys())) })
    });
    values.collect()
}

/// As `8 × 3.84 TB, 1 × 480 GB`.
fn tally(devices: &[&Device<'_>], aspect: Aspect) -> String {
    let mut counts: BTreeMap<Option<String>, usize> = BTreeMap::new();
    devices.iter().for_each(|one| *counts.entry(one.value(aspect)).or_default() += 1);
    joined(counts.into_iter().map(|(value, count)| match value {
        Some(value) => format!("{count} × {value}"),
        None => count.to_string(),
    }))
}

fn places(devices: &[&Device<'_>]) -> String {
    let named = devices.iter().take(MOST_PLACES).map(|one| one.address.clone());
    joined(named.chain((devices.len() > MOST_PLACES).then(|| "…".into())))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    if items.is_empty() { NONE.into() } else { items.join(", ") }
}
