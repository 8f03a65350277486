//! USB devices.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use nfd_features::{AttributeSet, Features, InstanceSet};

use super::{DeviceNaming, instances, true_labels};
use crate::config::USB_LABEL_FIELDS;
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Kind, Labels, UsbConfig};

const DEVICE: &str = "usb.device";
pub(crate) const FOLDER: &str = "sys/bus/usb/devices";
const FILES: [&str; 4] = ["bDeviceClass", "idVendor", "idProduct", "serial"];

/// The class of a device that leaves it to each of its interfaces.
const PER_INTERFACE: &str = "00";

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    new: Some(|_| Box::<Usb>::default()),
    features: &[FeatureInfo::instances(DEVICE, &USB_LABEL_FIELDS)
        .of(&["class", "device", "serial", "vendor"])
        .labels(&[""])],
    is_concerned: Some(|event| event.subsystem == "usb"),
    ..Descriptor::named("usb")
};

#[derive(Default)]
struct Usb {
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
        let naming = DeviceNaming::new(classes, &USB_LABEL_FIELDS, chosen, &default);
        let names = instances(features, DEVICE).filter_map(|device| naming.name(device));
        true_labels(names.map(|name| (format!("{name}.present"), true)))
    }
}

impl Usb {
    fn devices(&mut self, scan: &Scan<'_>) -> Result<InstanceSet> {
        let mut found = BTreeMap::new();
        let mut never_read = BTreeMap::new();
        for entry in scan.host.list(FOLDER)?.unwrap_or_default() {
            let failures = scan.failures();
            let read = read_device(scan, &Path::new(FOLDER).join(&entry.name));
            match self.last_good.remove(&entry.name) {
                _ if scan.failures() == failures => found.insert(entry.name, read),
                Some(good) => found.insert(entry.name, good),
                None => never_read.insert(entry.name, read),
            };
        }
        // After a restart, what was published and is not accounted for may be those devices.
        // Failing that, what could be read of them is better than nothing.
        if !self.has_run && !never_read.is_empty() {
            let known =
                |old: &_| found.values().flatten().any(|new: &AttributeSet| new.view() == *old);
            let rest = instances(scan.previous, DEVICE).filter(|old| !known(old));
            let mut rest: Vec<_> = rest.map(|old| old.iter().collect()).collect();
            if !rest.is_empty() {
                never_read.values_mut().for_each(|read| *read = std::mem::take(&mut rest));
            }
        }
        found.extend(never_read);
        (self.last_good, self.has_run) = (found, true);
        Ok(self.last_good.values().flatten().map(AttributeSet::iter).collect())
    }
}

/// One instance for each class that the device has; none if the entry is an interface.
fn read_device(scan: &Scan<'_>, path: &Path) -> Vec<AttributeSet> {
    let host = scan.host;
    if !scan.or_nothing(host.exists(path.join("idProduct"))) {
        return Vec::new();
    }
    let mut fields = BTreeMap::new();
    for (name, file) in USB_LABEL_FIELDS.into_iter().zip(FILES) {
        let value = scan.or_nothing(host.attribute(path.join(file)));
        fields.extend(value.filter(|value| !value.is_empty()).map(|value| (name, value)));
    }
    if !fields.contains_key("device") && host.has_vanished(path) {
        return Vec::new();
    }
    if fields.get("class").is_none_or(|class| class != PER_INTERFACE) {
        return vec![fields.into_iter().collect()];
    }
    let mut interfaces = Vec::new();
    let entries = scan.or_nothing(host.list(path)).unwrap_or_default();
    for entry in entries.iter().filter(|entry| entry.kind != Kind::File) {
        let class = host.attribute(path.join(&entry.name).join("bInterfaceClass"));
        if let Some(class) = scan.or_nothing(class) {
            fields.insert("class", class);
            interfaces.push(fields.iter().collect());
        }
    }
    interfaces
}
