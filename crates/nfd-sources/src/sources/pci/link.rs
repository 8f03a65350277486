//! PCIe links. Their current speed is never read: idle devices lower it many times a minute.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::place;
use crate::Host;
use crate::error::Result;
use crate::scan::Record;

pub(super) const ATTRIBUTES: [&str; 4] =
    ["link_degraded", "link_width", "max_link_speed", "max_link_width"];

/// A device that does not answer reads as 63 or 255 lanes, and one without a link as 0.
const WIDTHS: [u8; 7] = [1, 2, 4, 8, 12, 16, 32];

/// A link that has widened this often is being narrowed to save power, and counts at its widest.
const WIDENINGS_OF_A_MANAGED_LINK: u8 = 3;

/// Tells without asking the device.
pub(super) fn exists(host: &Host, function: &Path) -> Result<bool> {
    host.exists(function.join("current_link_width"))
}

/// A function's own link, and the state of those above it.
pub(super) struct Link {
    end: End,
    max_speed: Option<String>,
    is_degraded: Option<bool>,
}

/// What a function or a port says of its link, in lanes.
#[derive(Clone, Copy)]
struct End {
    width: Option<u8>,
    max_width: Option<u8>,
}

#[derive(Default)]
pub(super) struct Links {
    histories: BTreeMap<PathBuf, History>,
    /// Many functions share the ports above them. `None` is one that sleeps.
    read_in_this_run: BTreeMap<PathBuf, Option<End>>,
}

#[derive(Default)]
struct History {
    last: u8,
    widest: u8,
    widenings: u8,
}

impl Links {
    /// `None` while the function or a port above it sleeps, since a read would wake it.
    pub(super) fn read(&mut self, host: &Host, function: &Path) -> Result<Option<Link>> {
        let Some(end) = self.end(host, function)? else { return Ok(None) };
        // Links and switches take turns: a root port and the upstream port below it share a link,
        // as do a downstream port and what is below that. Inside a switch there is none.
        let mut hops = Vec::new();
        for hop in place::chain(function).chunks_exact(2) {
            let Some(upper) = self.end(host, hop[0])? else { return Ok(None) };
            let Some(lower) = self.end(host, hop[1])? else { return Ok(None) };
            hops.push(is_narrow(upper, lower));
        }
        let is_degraded = if hops.contains(&Some(true)) {
            Some(true)
        } else {
            (!hops.is_empty() && !hops.contains(&None)).then_some(false)
        };
        let max_speed = host.attribute(function.join("max_link_speed"))?;
        Ok(Some(Link { end, max_speed: max_speed.as_deref().and_then(gigatransfers), is_degraded }))
    }

    pub(super) fn end_run(&mut self) {
        self.read_in_this_run.clear();
    }

    /// Forgets a device that has gone.
    pub(super) fn forget(&mut self, function: &Path) {
        self.histories.remove(function);
    }

    fn end(&mut self, host: &Host, path: &Path) -> Result<Option<End>> {
        if let Some(end) = self.read_in_this_run.get(path) {
            return Ok(*end);
        }
        let status = host.attribute(path.join("power/runtime_status"))?;
        let end = if matches!(status.as_deref(), Some("suspended" | "suspending" | "resuming")) {
            None
        } else {
            let width = lanes(host, &path.join("current_link_width"))?;
            let steady = |width| self.histories.entry(path.to_owned()).or_default().steady(width);
            let max_width = lanes(host, &path.join("max_link_width"))?;
            Some(End { width: width.map(steady), max_width })
        };
        self.read_in_this_run.insert(path.to_owned(), end);
        Ok(end)
    }
}

impl Link {
    pub(super) fn describe(self, device: &mut Record<'_>) {
        device.put_some("link_degraded", self.is_degraded);
        device.put_some("link_width", self.end.width);
        // What has no link, as a function inside the processor, still has the register.
        device.put_some("max_link_speed", self.end.max_width.and(self.max_speed));
        device.put_some("max_link_width", self.end.max_width);
    }
}

impl History {
    /// Takes a reading, and gives the width to publish.
    fn steady(&mut self, width: u8) -> u8 {
        if self.last != 0 && width > self.last {
            self.widenings = self.widenings.saturating_add(1);
        }
        (self.last, self.widest) = (width, self.widest.max(width));
        if self.widenings >= WIDENINGS_OF_A_MANAGED_LINK { self.widest } else { width }
    }
}

fn is_narrow(upper: End, lower: End) -> Option<bool> {
    Some(lower.width? < upper.max_width?.min(lower.max_width?))
}

fn lanes(host: &Host, path: &Path) -> Result<Option<u8>> {
    let lanes = host.attribute(path)?.and_then(|text| text.parse().ok());
    Ok(lanes.filter(|lanes| WIDTHS.contains(lanes)))
}

/// `8` for both `8 GT/s` and `8.0 GT/s PCIe`, as kernels of different ages write it.
fn gigatransfers(speed: &str) -> Option<String> {
    let (number, _) = speed.split_once(" GT/s")?;
    Some(number.strip_suffix(".0").unwrap_or(number).to_owned())
}
