//! The ports of InfiniBand, RoCE, iWARP and EFA devices.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nfd_features::InstanceSet;

use super::{RDMA, hardware};
use crate::Host;
use crate::error::Result;
use crate::scan::{Record, Scan};
use crate::sources::device_behind;

const FOLDER: &str = "sys/class/infiniband";

pub(super) const STATES: [&str; 7] =
    ["ACTIVE", "ACTIVE_DEFER", "ARMED", "DOWN", "INIT", "NOP", "UNKNOWN"];

pub(crate) struct Device {
    name: OsString,
    path: PathBuf,
    /// `None` if it is done in software.
    pub(crate) hardware: Option<PathBuf>,
}

pub(crate) fn devices(host: &Host) -> Result<Vec<Device>> {
    let entries = host.list(FOLDER)?.unwrap_or_default().into_iter();
    let devices = entries.map(|entry| {
        let path = host.follow(&Path::new(FOLDER).join(&entry.name))?;
        Ok(Device { name: entry.name, hardware: device_behind(host, &path)?, path })
    });
    devices.collect()
}

#[derive(Default)]
pub(super) struct Rdma {
    /// The hardware behind each name of the last run. It stays when udev renames a device.
    hardware: BTreeMap<OsString, PathBuf>,
}

impl Rdma {
    pub(super) fn ports(&mut self, scan: &Scan<'_>) -> Result<InstanceSet> {
        let devices = devices(scan.host)?;
        let mut ports = Vec::new();
        for device in &devices {
            for port in scan.host.list(device.path.join("ports"))?.unwrap_or_default() {
                ports.extend(read_port(scan, device, &port.name));
            }
        }
        self.note_renames(scan, devices);
        Ok(ports.into_iter().collect())
    }

    fn note_renames(&mut self, scan: &Scan<'_>, devices: Vec<Device>) {
        let now = devices.into_iter().filter_map(|device| Some((device.name, device.hardware?)));
        let before = std::mem::replace(&mut self.hardware, now.collect());
        let has_new_name = |hardware: &PathBuf| {
            self.hardware.iter().any(|(name, its)| its == hardware && !before.contains_key(name))
        };
        let renamed = (before.iter()).filter(|(name, hardware)| {
            !self.hardware.contains_key(*name) && has_new_name(hardware)
        });
        let names = renamed.map(|(name, _)| name.to_string_lossy().into_owned());
        scan.report.borrow_mut().former_names.extend(names);
    }
}

/// `None` if its device has gone since it was listed.
fn read_port<'a>(scan: &'a Scan<'_>, device: &Device, number: &OsStr) -> Option<Record<'a>> {
    let (host, path) = (scan.host, device.path.join("ports").join(number));
    let mut port = scan.instance(RDMA, "name", &device.name);
    port.identify("port", number);
    match state_and_speed(host, &path) {
        Ok((None, _)) if host.has_vanished(&path) => return None,
        Ok((state, speed)) => {
            port.put_some("state", state);
            port.put_some("speed", speed);
        }
        Err(error) => {
            scan.fail(error);
            port.keep(&["state", "speed"]);
        }
    }
    port.read(&path, &["link_layer"]);
    let firmware = host.attribute(device.path.join("fw_ver"));
    port.set("firmware", firmware.map(|version| version.filter(|version| !version.is_empty())));
    if let Some(device) = &device.hardware {
        hardware::describe(host, device, &mut port);
    }
    Some(port)
}

/// From `4: ACTIVE` and `100 Gb/sec (4X EDR)`. A port that is down has only a made-up rate.
fn state_and_speed(host: &Host, port: &Path) -> Result<(Option<String>, Option<u64>)> {
    let state = host.attribute(port.join("state"))?;
    let state = state.and_then(|text| Some(text.split_once(": ")?.1.to_owned()));
    if state.as_deref() == Some("DOWN") {
        return Ok((state, None));
    }
    Ok((state, host.attribute(port.join("rate"))?.as_deref().and_then(megabits)))
}

fn megabits(rate: &str) -> Option<u64> {
    let (gigabits, _) = rate.split_once(" Gb/sec")?;
    let (whole, tenths) = gigabits.split_once('.').unwrap_or((gigabits, "0"));
    if tenths.len() != 1 {
        return None;
    }
    let tenths = tenths.parse::<u8>().ok()?;
    let megabits = u64::from(whole.parse::<u32>().ok()?) * 1000 + u64::from(tenths) * 100;
    (megabits > 0).then_some(megabits)
}
