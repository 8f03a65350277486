//! One module for each source, and what several of them need.

pub(crate) mod cpu;
pub(crate) mod fake;
pub(crate) mod kernel;
pub(crate) mod local;
pub(crate) mod memory;
pub(crate) mod network;
pub(crate) mod pci;
pub(crate) mod storage;
pub(crate) mod system;
pub(crate) mod usb;

use std::path::{Path, PathBuf};

use nfd_features::{Attributes, Features};

use crate::error::Result;
use crate::{Host, Labels};

fn attribute<'a>(features: &'a Features, feature: &str, name: &str) -> Option<&'a str> {
    features.attributes.get(feature)?.get(name)
}

fn attributes<'a>(
    features: &'a Features,
    feature: &str,
) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    features.attributes.get(feature).into_iter().flat_map(|set| set.iter())
}

fn instances<'a>(
    features: &'a Features,
    feature: &str,
) -> impl Iterator<Item = Attributes<'a>> + use<'a> {
    features.instances.get(feature).into_iter().flat_map(|set| set.iter())
}

/// The real path of the hardware behind an interface, a disk or the like, given its own.
fn device_behind(host: &Host, path: &Path) -> Result<Option<PathBuf>> {
    let device = host.follow(&path.join("device"))?;
    Ok(host.exists(&device)?.then_some(device))
}

/// A label of value `true` for each condition that holds.
fn true_labels<S: Into<String>>(conditions: impl IntoIterator<Item = (S, bool)>) -> Labels {
    let holding = conditions.into_iter().filter(|(_, holds)| *holds);
    holding.map(|(name, _)| (name.into(), "true".to_owned())).collect()
}

/// Splits off the decimal digits that a text starts with.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// How PCI and USB devices are named in labels.
struct DeviceNaming<'a> {
    classes: Vec<String>,
    fields: Vec<&'a str>,
}

impl<'a> DeviceNaming<'a> {
    /// Fields come in the order of `known`, whatever the order in which they were `chosen`.
    fn new(classes: &[String], known: &[&'a str], chosen: &[String], default: &[String]) -> Self {
        let pick = |names: &[String]| -> Vec<&str> {
            known.iter().copied().filter(|field| names.iter().any(|name| name == field)).collect()
        };
        let fields = Some(pick(chosen)).filter(|fields| !fields.is_empty());
        Self {
            classes: classes.iter().map(|class| class.to_lowercase()).collect(),
            fields: fields.unwrap_or_else(|| pick(default)),
        }
    }

    /// The device's name, if its class gets labels.
    fn name(&self, device: Attributes<'_>) -> Option<String> {
        let value = |field: &&str| device.get(field).unwrap_or_default();
        let class = value(&"class");
        let wanted = self.classes.iter().any(|prefix| class.starts_with(prefix));
        wanted.then(|| self.fields.iter().map(value).collect::<Vec<_>>().join("_"))
    }
}
