//! Network interfaces.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use nfd_features::{Features, InstanceSet};

use super::{instances, true_labels};
use crate::scan::{Scan, Source};
use crate::{Config, Entry, Labels};

const FOLDER: &str = "sys/class/net";
const DEVICE: &str = "network.device";
const VIRTUAL: &str = "network.virtual";

#[derive(Default)]
pub(crate) struct Network {
    /// The kernel's number for each name of the last run. An interface keeps it when it is renamed.
    indexes: BTreeMap<OsString, u32>,
}

impl Source for Network {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        match scan.host.list(FOLDER) {
            Ok(None) => {}
            Ok(Some(entries)) => {
                self.note_renames(scan, &entries);
                let (devices, virtuals) = interfaces(scan, &entries);
                scan.set(DEVICE, Ok(Some(devices)));
                scan.set(VIRTUAL, Ok(Some(virtuals)));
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

impl Network {
    fn note_renames(&mut self, scan: &Scan<'_>, entries: &[Entry]) {
        let mut before = std::mem::take(&mut self.indexes);
        for Entry { name, .. } in entries {
            let known = before.remove(name);
            // It may have been renamed since it was listed, which the next run is to find out.
            let read = scan.host.number(Path::new(FOLDER).join(name).join("ifindex"));
            self.indexes.extend(read.ok().flatten().or(known).map(|index| (name.clone(), index)));
        }
        before.retain(|_, index| self.indexes.values().any(|other| other == index));
        let names = before.keys().map(|name| name.to_string_lossy().into_owned());
        scan.report.borrow_mut().former_names.extend(names);
    }
}

/// The interfaces that have hardware behind them, and those that have none.
fn interfaces(scan: &Scan<'_>, entries: &[Entry]) -> (InstanceSet, InstanceSet) {
    let (mut devices, mut virtuals) = (Vec::new(), Vec::new());
    // The bonding driver keeps a control file among the interfaces.
    for entry in entries.iter().filter(|entry| entry.name != "bonding_masters") {
        let path = Path::new(FOLDER).join(&entry.name);
        let is_device = scan.host.exists(path.join("device")).unwrap_or_else(|error| {
            scan.fail(error);
            instances(scan.previous, DEVICE).any(|device| device.get("name") == entry.name.to_str())
        });
        let (feature, list) =
            if is_device { (DEVICE, &mut devices) } else { (VIRTUAL, &mut virtuals) };
        let mut interface = scan.instance(feature, "name", &entry.name);
        if is_device {
            interface.read(&path.join("device"), &["sriov_numvfs", "sriov_totalvfs"]);
        }
        interface.read(&path, &["operstate", "speed", "mtu"]);
        if interface.get("mtu").is_some() || !scan.host.has_vanished(&path) {
            list.push(interface);
        }
    }
    (devices.into_iter().collect(), virtuals.into_iter().collect())
}
