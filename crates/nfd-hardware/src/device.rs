//! Cards, disks and ports, read from a node's instance features.

use std::collections::{HashMap, HashSet};
use std::fmt;

use nfd_features::{Attributes, Features, InstanceSet};

use crate::classify;
use crate::kind::{Kind, Role};
use crate::names::{DISKS, INTERFACES, PCI, RDMA_PORTS};
use crate::units::{disk_size, memory_size, speed};

/// Stands for what is known not to be there, such as an unbound device's driver.
pub(crate) const NONE: &str = "none";

/// A vendor's everyday name ends before the first of these.
#[rustfmt::skip]
const COMPANY_WORDS: [&str; 12] = [
    "Co", "Co.", "Corp.", "Corporation", "Inc", "Inc.", "Ltd", "Ltd.", "Semiconductor", "Systems",
    "Technologies", "Technology",
];

/// Something that a device has, and that may differ between two of one model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aspect {
    Size,
    Link,
    Driver,
    Firmware,
    State,
    Speed,
    Mtu,
}

impl Aspect {
    pub(crate) const ALL: [Self; 7] =
        [Self::Size, Self::Link, Self::Driver, Self::Firmware, Self::State, Self::Speed, Self::Mtu];
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Size => "size",
            Self::Link => "PCIe link",
            Self::Driver => "driver",
            Self::Firmware => "firmware",
            Self::State => "state",
            Self::Speed => "speed",
            Self::Mtu => "MTU",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub(crate) width: Option<u64>,
    /// Unknown without a port above the card, as in many virtual machines.
    pub(crate) is_degraded: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Device<'a> {
    pub(crate) kind: Kind,
    pub(crate) role: Role,
    /// A PCI address, or the kernel's name. Upstream's workers give no PCI address.
    pub(crate) address: String,
    /// What it keeps under another address: a card's ids, a disk's model, a port's card.
    pub(crate) id: Option<String>,
    attributes: Attributes<'a>,
    /// Whether the worker names drivers, so that a device without one is unbound.
    has_known_driver: bool,
}

fn instances<'a>(features: &'a Features, name: &str) -> impl Iterator<Item = Attributes<'a>> {
    features.instances.get(name).into_iter().flat_map(InstanceSet::iter)
}

/// The PCI devices that are of some [`Kind`].
pub(crate) fn cards(pci: &InstanceSet) -> impl Iterator<Item = Device<'_>> {
    let has_known_driver = pci.iter().any(|one| one.get("driver").is_some());
    pci.iter().filter_map(move |attributes| {
        let (kind, role) = classify::pci(attributes)?;
        let [address, vendor, device] =
            ["address", "vendor", "device"].map(|name| attributes.get(name).unwrap_or_default());
        let (address, id) = (address.to_owned(), Some(format!("{vendor}:{device}")));
        Some(Device { kind, role, address, id, attributes, has_known_driver })
    })
}

/// All devices of a machine, parts included: another release of the worker may not know them for such.
pub(crate) fn devices(features: &Features) -> Vec<Device<'_>> {
    let mut all = Vec::from_iter(features.instances.get(PCI).into_iter().flat_map(cards));
    let roles: HashMap<String, Role> =
        all.iter().map(|card| (card.address.clone(), card.role)).collect();

    // A drive without a medium has no size, and neither has a disk whose controller has died.
    let disks = instances(features, DISKS).filter(|one| one.get("size_bytes") != Some("0"));
    all.extend(disks.map(|one| Device::named(Kind::Disk, classify::disk(one), "model", one)));
    // A card that has representors has an RDMA port for each too, after its own.
    let representors =
        instances(features, INTERFACES).filter(|one| one.get("representor").is_some());
    let switches: HashSet<&str> = representors.filter_map(|one| one.get("pci_address")).collect();
    for (kind, feature) in [(Kind::RdmaPort, RDMA_PORTS), (Kind::Interface, INTERFACES)] {
        all.extend(instances(features, feature).map(|port| {
            let of_card = port.get("pci_address").and_then(|address| roles.get(address));
            let represents = port.get("representor").is_some()
                || port.get("port").is_some_and(|number| number != "1")
                    && port.get("pci_address").is_some_and(|card| switches.contains(card));
            let role =
                if represents { Role::Part } else { of_card.copied().unwrap_or(Role::Fitted) };
            Device::named(kind, role, "pci_address", port)
        }));
    }
    all
}

impl<'a> Device<'a> {
    fn named(kind: Kind, role: Role, id: &str, attributes: Attributes<'a>) -> Self {
        let name = attributes.get("name").unwrap_or_default();
        let address = attributes.get("port").map_or(name.into(), |port| format!("{name}/{port}"));
        let id = attributes.get(id).map(str::to_owned);
        Self { kind, role, address, id, attributes, has_known_driver: false }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a str> {
        self.attributes.get(name)
    }

    /// The kernel gives 0 or -1 for a width or speed that it does not know.
    fn positive(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok().filter(|number| *number > 0)
    }

    /// A card's name, without the chip's code name and the company's legal form.
    pub(crate) fn name(&self) -> Option<String> {
        let bracketed = |text: &'a str| Some(text.rsplit_once('[')?.1.split_once(']')?.0);
        let (vendor, device) = (self.get("vendor_name")?, self.get("device_name")?);
        let vendor = bracketed(vendor).unwrap_or(vendor).split(',').next()?;
        let is_name = |(at, word): &(usize, &str)| *at == 0 || !COMPANY_WORDS.contains(word);
        let words = vendor.split(' ').enumerate().take_while(is_name).map(|(_, word)| word);
        let vendor = Vec::from_iter(words).join(" ");
        Some(format!("{vendor} {}", bracketed(device).unwrap_or(device)))
    }

    pub(crate) fn disk_bytes(&self) -> Option<u64> {
        self.positive("size_bytes")
    }

    pub(crate) fn link(&self) -> Option<Link> {
        let width = self.positive("link_width");
        let is_degraded = self.get("link_degraded").and_then(|verdict| verdict.parse().ok());
        (width.is_some() || is_degraded.is_some()).then_some(Link { width, is_degraded })
    }

    /// In Mbit/s. A port that is down has none, whatever its driver says.
    pub(crate) fn speed(&self) -> Option<u64> {
        if self.is_up() { self.positive("speed") } else { None }
    }

    fn state(&self) -> Option<&'a str> {
        self.get("state").or_else(|| self.get("operstate")).filter(|state| *state != "unknown")
    }

    pub(crate) fn is_up(&self) -> bool {
        matches!(self.state(), Some("up" | "ACTIVE"))
    }

    /// `None` if it is unknown, or does not apply.
    pub(crate) fn value(&self, aspect: Aspect) -> Option<String> {
        match aspect {
            Aspect::Size => (self.disk_bytes().map(disk_size))
                .or_else(|| self.positive("memory_bytes").map(memory_size)),
            Aspect::Link => self.link().map(|link| match (link.width, link.is_degraded) {
                (Some(width), Some(true)) => format!("x{width} degraded"),
                (Some(width), _) => format!("x{width}"),
                (None, Some(true)) => "degraded".into(),
                (None, _) => "sound".into(),
            }),
            // A port's driver is its card's.
            Aspect::Driver if self.has_known_driver => {
                Some(self.get("driver").unwrap_or(NONE).into())
            }
            Aspect::Driver => None,
            Aspect::Firmware => self.get("firmware").map(Into::into),
            Aspect::State => self.state().map(Into::into),
            Aspect::Speed => self.speed().map(speed),
            Aspect::Mtu => self.get("mtu").map(Into::into),
        }
    }

    /// What it is, wherever it is: `NVIDIA H100 (10de:2330)`, `3.84 TB MZQL23T8HCLS`.
    pub(crate) fn model(&self) -> Option<String> {
        match (self.kind, self.name(), &self.id) {
            (Kind::RdmaPort | Kind::Interface, ..) => None,
            (Kind::Disk, _, model) => {
                let words =
                    Vec::from_iter(self.value(Aspect::Size).into_iter().chain(model.clone()));
                (!words.is_empty()).then(|| words.join(" "))
            }
            (_, Some(name), Some(ids)) => Some(format!("{name} ({ids})")),
            (_, _, ids) => ids.clone(),
        }
    }
}
