//! Network interfaces and RDMA ports.

mod hardware;
pub(crate) mod rdma;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use nfd_features::{AttributeSet, Features, InstanceSet};

use self::rdma::Rdma;
use super::{device_behind, instances, true_labels};
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Labels, Values};

const FOLDER: &str = "sys/class/net";
const DEVICE: &str = "network.device";
const RDMA: &str = "network.rdma";
const VIRTUAL: &str = "network.virtual";
/// Pods' interfaces may come and go without end.
const MOST_LISTINGS: usize = 4;

/// What the kernel prints as an interface's `operstate`.
const LINK_STATES: [&str; 7] =
    ["up", "down", "dormant", "lowerlayerdown", "notpresent", "testing", "unknown"];
const REPRESENTOR: &str = "representor";
const SRIOV: [&str; 2] = ["sriov_numvfs", "sriov_totalvfs"];

#[rustfmt::skip]
const FEATURES: &[FeatureInfo] = &[
    FeatureInfo::instances(DEVICE, &["name"])
        .of(&[
            "driver", "mtu", "name", "numa_node", "operstate", "pci_address", "representor",
            "speed", "sriov_numvfs", "sriov_totalvfs",
        ])
        .labels(&["sriov."]),
    FeatureInfo::instances(RDMA, &["name", "port"]).of(&[
        "driver", "firmware", "link_layer", "name", "numa_node", "pci_address", "port", "speed", "state",
    ]),
    FeatureInfo::instances(VIRTUAL, &["name"]).of(&["mtu", "name", "operstate", "speed"]),
];

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    name: "network",
    new: Some(|_| Box::<Network>::default()),
    features: FEATURES,
    values: |_, element| match element {
        "mtu" | "numa_node" | "port" | "speed" | "sriov_numvfs" | "sriov_totalvfs" => {
            Some(Values::Integer)
        }
        "link_layer" => Some(Values::one_of(&["InfiniBand", "Ethernet", "Unknown"])),
        "operstate" => Some(Values::one_of(&LINK_STATES)),
        REPRESENTOR => Some(Values::one_of(&["true"])),
        "state" => Some(Values::one_of(&rdma::STATES)),
        _ => None,
    },
    is_concerned: Some(|event| match event.subsystem {
        // A pod gets no event for the host's interfaces, but does for the devices behind them.
        "pci" | "usb" | "virtio" | "auxiliary" | "infiniband" => true,
        "net" => !event.path.starts_with("/devices/virtual/"),
        _ => false,
    }),
};

#[derive(Default)]
struct Network {
    rdma: Rdma,
    /// The kernel's number for each name of the last run. An interface keeps it when it is renamed.
    indexes: BTreeMap<OsString, u32>,
}

impl Source for Network {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        scan.set(RDMA, self.rdma.ports(scan).map(Some));
        match read_settled(|| names(scan), |name| self.read(scan, name)) {
            Ok(None) => {}
            Ok(Some(interfaces)) => {
                self.note_renames(scan, &interfaces);
                let set_of = |feature| {
                    let own = interfaces.values().filter(|interface| interface.feature == feature);
                    own.map(|interface| interface.attributes.view().iter()).collect::<InstanceSet>()
                };
                scan.set(DEVICE, Ok(Some(set_of(DEVICE))));
                scan.set(VIRTUAL, Ok(Some(set_of(VIRTUAL))));
            }
            Err(error) => {
                scan.set::<InstanceSet>(DEVICE, Err(error));
                scan.keep::<InstanceSet>(VIRTUAL);
            }
        }
    }

    fn labels(&self, _: &Config, features: &Features) -> Labels {
        let any_positive = |name| {
            let mut counts = instances(features, DEVICE).filter_map(|device| device.get(name));
            counts.any(|count| count.parse::<i64>().is_ok_and(|count| count > 0))
        };
        true_labels([
            ("sriov.capable", any_positive("sriov_totalvfs")),
            ("sriov.configured", any_positive("sriov_numvfs")),
        ])
    }
}

struct Interface {
    /// Which of the two lists it is in: by whether there is hardware behind it.
    feature: &'static str,
    index: Option<u32>,
    attributes: AttributeSet,
}

impl Network {
    /// `None` if it has gone, or got another name, since it was listed.
    fn read(&self, scan: &Scan<'_>, name: &OsStr) -> Option<Interface> {
        let (host, entry) = (scan.host, Path::new(FOLDER).join(name));
        let known_index = self.indexes.get(name).copied();
        let Some(path) = scan.follow(&entry) else {
            return [DEVICE, VIRTUAL].into_iter().find_map(|feature| {
                let attributes = scan.instance(feature, "name", name).kept()?;
                Some(Interface { feature, index: known_index, attributes })
            });
        };
        let index = host.number(path.join("ifindex")).ok().flatten();
        let device = device_behind(host, &path).map_err(|error| scan.fail(error));
        let is_device = match &device {
            Ok(device) => device.is_some(),
            Err(()) => scan.instance(DEVICE, "name", name).previous().is_some(),
        };
        let feature = if is_device { DEVICE } else { VIRTUAL };
        let mut record = scan.instance(feature, "name", name);
        match device {
            Ok(Some(device)) => {
                record.read(&device, &SRIOV);
                hardware::describe(host, &device, &mut record);
                let port = host.attribute(path.join("phys_port_name"));
                record.set_if(
                    REPRESENTOR,
                    port.map(|port| port.as_deref().is_some_and(faces_function)),
                );
            }
            Ok(None) => {}
            Err(()) => {
                record.keep(&SRIOV);
                record.keep(&[REPRESENTOR]);
                record.keep(&hardware::ATTRIBUTES);
            }
        }
        record.read(&path, &["operstate", "speed", "mtu"]);
        if record.get("mtu").is_none() && host.has_vanished(&entry) {
            return None;
        }
        Some(Interface { feature, index: index.or(known_index), attributes: record.finish() })
    }

    fn note_renames(&mut self, scan: &Scan<'_>, interfaces: &BTreeMap<OsString, Interface>) {
        let indexes = interfaces.iter().filter_map(|(name, it)| Some((name.clone(), it.index?)));
        let mut before = std::mem::replace(&mut self.indexes, indexes.collect());
        before.retain(|name, index| {
            !interfaces.contains_key(name) && self.indexes.values().any(|other| other == index)
        });
        let names = before.keys().map(|name| name.to_string_lossy().into_owned());
        scan.report.borrow_mut().former_names.extend(names);
    }
}

/// The kernel names the ports of a card's switch `p0` where they face the wire, and as in `pf0vf3`
/// or `c1pf0sf88` where they face a virtual function or a subfunction.
fn faces_function(port: &str) -> bool {
    port.contains("vf") || port.contains("sf")
}

/// In order.
fn names(scan: &Scan<'_>) -> Result<Option<Vec<OsString>>> {
    // The bonding driver keeps a control file among the interfaces.
    Ok(scan.host.list(FOLDER)?.map(|entries| {
        entries
            .into_iter()
            .map(|entry| entry.name)
            .filter(|name| name != "bonding_masters")
            .collect()
    }))
}

/// Reads what is listed, and lists again until that brings nothing new. udev renames an interface
/// just when its device's event has us read, and under neither name would one listing find it.
fn read_settled<T>(
    mut list: impl FnMut() -> Result<Option<Vec<OsString>>>,
    read: impl Fn(&OsStr) -> Option<T>,
) -> Result<Option<BTreeMap<OsString, T>>> {
    let mut found = BTreeMap::new();
    for _ in 0..MOST_LISTINGS {
        let Some(names) = list()? else { return Ok(None) };
        if names.iter().eq(found.keys()) {
            break;
        }
        let mut known = std::mem::take(&mut found);
        for name in names {
            if let Some(item) = known.remove(&name).or_else(|| read(&name)) {
                found.insert(name, item);
            }
        }
    }
    Ok(Some(found))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that are found when the listings are these, and `gone` cannot be read.
    fn settled(listings: &[&str], gone: &str) -> String {
        let mut listings = listings.iter();
        let list = || Ok(listings.next().map(|names| names.split(' ').map(Into::into).collect()));
        let found = read_settled(list, |name| (name != gone).then_some(())).unwrap().unwrap();
        found.keys().map(|name| name.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_interface_that_is_renamed_meanwhile_is_found_once() {
        let listings = ["eth0 lo", "enp1 lo", "enp1 lo"];
        assert_eq!(settled(&listings, "eth0"), "enp1 lo", "renamed before it is read");
        assert_eq!(settled(&listings, ""), "enp1 lo", "renamed after it is read");
    }

    #[test]
    fn endless_churn_does_not_keep_it_reading() {
        assert_eq!(settled(&["lo v1", "lo v2", "lo v3", "lo v4", "lo v5"], ""), "lo v4");
    }
}
