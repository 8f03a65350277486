//! Which changes of one machine are worth telling.

use nfd_features::{AttributeSet, FeatureMap, Features, InstanceSet, Pool};

use crate::compare::{Change, changes};
use crate::device::{Aspect, Device, NONE};
use crate::facts::{Topic, drivers};
use crate::kind::Role;
use crate::names::{DISKS, DMI, INTERFACES, KERNEL, MODULE_VERSIONS, PCI, RDMA_PORTS};

const DEVICES: [&str; 4] = [PCI, DISKS, RDMA_PORTS, INTERFACES];
const VERSIONS: [&str; 3] = [KERNEL, DMI, MODULE_VERSIONS];
/// Beyond this many names and values, the versions of unloaded modules are forgotten.
const MOST_MODULE_BYTES: usize = 16 * 1024;

/// The kind of a change. Its name is the reason of an Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A card or disk is no longer listed.
    DeviceLost,
    /// A link is narrower, or a port is down or slower.
    DeviceDegraded,
    /// The kernel, BIOS, a driver or firmware is another.
    HardwareChanged,
}

impl Reason {
    /// All of them, the gravest first.
    pub const ALL: &[Self] = &[Self::DeviceLost, Self::DeviceDegraded, Self::HardwareChanged];
}

/// One change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct News {
    /// Its kind.
    pub reason: Reason,
    /// What happened, in words that are the same on every machine to which it happens.
    pub gist: String,
    /// The address or name of the device.
    pub place: Option<String>,
}

/// The last that is known of a machine. It shares its sets with the reports, so it costs a few pointers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Baseline {
    devices: [Option<InstanceSet>; DEVICES.len()],
    versions: [Option<AttributeSet>; VERSIONS.len()],
}

impl Baseline {
    /// Takes a worker's latest report, and says what is new in it.
    ///
    /// A feature that the report lacks is remembered. So is the version of a module that is not
    /// loaded, as a driver is not while it is being replaced.
    pub fn update(&mut self, features: &Features, pool: &Pool) -> Vec<News> {
        let mut next = Self {
            devices: latest(DEVICES, &features.instances, &self.devices),
            versions: latest(VERSIONS, &features.attributes, &self.versions),
        };
        if next == *self {
            return Vec::new();
        }
        let before = self.features();
        if let [.., Some(modules)] = &mut next.versions {
            let all: AttributeSet = drivers(&before).chain(drivers(features)).collect();
            let adds_any = all.iter().any(|(module, _)| modules.get(module).is_none());
            if adds_any && all.text_len() <= MOST_MODULE_BYTES {
                *modules = pool.share_attributes(&all);
            }
        }
        let last = std::mem::replace(self, next);
        if last == *self || last == Self::default() {
            return Vec::new();
        }
        changes(&before, &self.features()).into_iter().filter_map(news).collect()
    }

    fn features(&self) -> Features {
        let (instances, attributes) =
            (named(DEVICES, &self.devices), named(VERSIONS, &self.versions));
        Features { instances, attributes, ..Features::default() }
    }
}

fn latest<Set: Clone, const N: usize>(
    names: [&str; N],
    reported: &FeatureMap<Set>,
    known: &[Option<Set>; N],
) -> [Option<Set>; N] {
    std::array::from_fn(|index| reported.get(names[index]).or(known[index].as_ref()).cloned())
}

fn named<Set: Clone, const N: usize>(names: [&str; N], sets: &[Option<Set>; N]) -> FeatureMap<Set> {
    names
        .into_iter()
        .zip(sets)
        .filter_map(|(name, set)| Some((name.into(), set.clone()?)))
        .collect()
}

fn news(change: Change<'_>) -> Option<News> {
    let about = |device: &Device<'_>, reason, what: &str| {
        let model = device.model().map(|model| format!(" {model}")).unwrap_or_default();
        let place = Some(device.address.clone()).filter(|address| !address.is_empty());
        let gist = format!("{}{model} {what}", device.kind);
        (device.role == Role::Fitted).then_some(News { reason, gist, place })
    };
    match change {
        Change::Fact(topic @ (Topic::Kernel | Topic::Bios | Topic::Driver(_)), [old, new]) => {
            let gist = format!("{topic} changed from {} to {}", old?, new?);
            Some(News { reason: Reason::HardwareChanged, gist, place: None })
        }
        // A port also leaves the list when it is handed to a pod. If its card goes, that is told.
        Change::OnlyA(device) if !device.kind.is_port() => {
            about(&device, Reason::DeviceLost, "is gone")
        }
        Change::Aspect(aspect, pair, [from, to]) => {
            let [old, new] = &*pair;
            let reason = match aspect {
                Aspect::Link if is_narrower(old, new)? => Reason::DeviceDegraded,
                Aspect::State if old.is_up() => Reason::DeviceDegraded,
                Aspect::Speed if new.speed() < old.speed() => Reason::DeviceDegraded,
                Aspect::Firmware => Reason::HardwareChanged,
                // Binding follows a boot by minutes, where a container brings the driver.
                Aspect::Driver if from != NONE && to != NONE => Reason::HardwareChanged,
                _ => return None,
            };
            about(new, reason, &format!("changed its {aspect} from {from} to {to}"))
        }
        Change::Fact(..) | Change::OnlyA(_) | Change::OnlyB(_) => None,
    }
}

/// A card that is moved to a narrower slot is as wide as it can be, and so not degraded.
fn is_narrower(old: &Device<'_>, new: &Device<'_>) -> Option<bool> {
    let (old, new) = (old.link()?, new.link()?);
    let lost_lanes = old.width.zip(new.width).is_some_and(|(old, new)| new < old);
    Some(match new.is_degraded {
        Some(true) => lost_lanes || old.is_degraded == Some(false),
        Some(false) => false,
        None => lost_lanes,
    })
}
