//! USB devices.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use nfd_features::{AttributeSet, Features, InstanceSet};

use super::{DeviceNaming, instances, true_labels};
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, Host, Kind, Labels, UsbConfig};

const DEVICE: &str = "usb.device";
pub(crate) const FOLDER: &str = "sys/bus/usb/devices";
pub(crate) const LABEL_FIELDS: [&str; 4] = ["class", "vendor", "device", "serial"];
const FILES: [&str; 4] = ["bDeviceClass", "idVendor", "idProduct", "serial"];

/// The class of a device that leaves it to each of its interfaces.
const PER_INTERFACE: &str = "00";

#[derive(Default)]
pub(crate) struct Usb {
    /// The instances of each sysfs entry; an instance itself does not tell where it is from.
    last_good: BTreeMap<OsString, Vec<AttributeSet>>,
    has_run: bool,
}

impl Source for Usb {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        scan.set(DEVICE, self.devices(scan).map(Some));
    }

    fn seed(&mut self, _: &Features) {
        *self = Self::default();
    }

    fn labels(&self, config: &Config, features: &Features) -> Labels {
        let UsbConfig { device_class_whitelist: classes, device_label_fields: chosen } =
            &config.usb;
        let default = UsbConfig::default().device_label_fields;
        let naming = DeviceNaming::new(classes, &LABEL_FIELDS, chosen, &default);
        let names = instances(features, DEVICE).filter_map(|device| naming.name(device));
        true_labels(names.map(|name| (format!("{name}.present"), true)))
    }
}

impl Usb {
    fn devices(&mut self, scan: &Scan<'_>) -> Result<InstanceSet> {
        let mut found = BTreeMap::new();
        let mut never_read = None;
        for entry in scan.host.list(FOLDER)?.unwrap_or_default() {
            let read = read_device(scan.host, &Path::new(FOLDER).join(&entry.name));
            match read.map_err(|error| scan.fail(error)).ok().or(self.last_good.remove(&entry.name))
            {
                Some(instances) => _ = found.insert(entry.name, instances),
                None => never_read = Some(entry.name),
            }
        }
        // After a restart, what was published and is not accounted for may be that device.
        if let Some(name) = never_read.filter(|_| !self.has_run) {
            let known =
                |old: &_| found.values().flatten().any(|new: &AttributeSet| new.view() == *old);
            let rest = instances(scan.previous, DEVICE).filter(|old| !known(old));
            let rest = rest.map(|old| old.iter().collect()).collect();
            found.insert(name, rest);
        }
        (self.last_good, self.has_run) = (found, true);
        Ok(self.last_good.values().flatten().map(AttributeSet::iter).collect())
    }
}

/// One instance for each class that the device has; none if the entry is an interface.
fn read_device(host: &Host, path: &Path) -> Result<Vec<AttributeSet>> {
    if !host.exists(path.join("idProduct"))? {
        return Ok(Vec::new());
    }
    let mut fields = BTreeMap::new();
    for (name, file) in LABEL_FIELDS.into_iter().zip(FILES) {
        let value = host.attribute(path.join(file))?.filter(|value| !value.is_empty());
        fields.extend(value.map(|value| (name, value)));
    }
    if !fields.contains_key("device") && host.has_vanished(path) {
        return Ok(Vec::new());
    }
    if fields.get("class").is_none_or(|class| class != PER_INTERFACE) {
        return Ok(vec![fields.into_iter().collect()]);
    }
    let mut interfaces = Vec::new();
    for entry in host.list(path)?.iter().flatten().filter(|entry| entry.kind != Kind::File) {
        if let Some(class) = host.attribute(path.join(&entry.name).join("bInterfaceClass"))? {
            fields.insert("class", class);
            interfaces.push(fields.iter().collect());
        }
    }
    Ok(interfaces)
}
