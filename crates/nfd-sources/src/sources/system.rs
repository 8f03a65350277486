//! The operating system, the machine's make, and the node's name.

use std::collections::BTreeMap;
use std::path::Path;

use nfd_features::{AttributeSet, Features};

use super::{attribute, split_digits};
use crate::descriptor::Descriptor;
use crate::error::Result;
use crate::host::Node;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Host, Labels};

const DEVICE_TREE: &str = "system.devicetree";
const DMI: &str = "system.dmiid";
const NAME: &str = "system.name";
const OS_RELEASE: &str = "system.osrelease";

/// Where a snapshot keeps the name of its node.
const NODE_NAME_FILE: &str = "nfd-node-name";

const DMI_FIELDS: [&str; 16] = [
    "bios_date",
    "bios_vendor",
    "bios_version",
    "board_asset_tag",
    "board_name",
    "board_vendor",
    "board_version",
    "chassis_asset_tag",
    "chassis_type",
    "chassis_vendor",
    "chassis_version",
    "product_family",
    "product_name",
    "product_sku",
    "product_version",
    "sys_vendor",
];

const DEVICE_TREE_FIELDS: [&str; 2] = ["compatible", "model"];

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    new: Some(|node_name| Box::new(System { node_name: node_name.to_owned() })),
    features: &[
        FeatureInfo::attributes(DEVICE_TREE).of(&DEVICE_TREE_FIELDS),
        FeatureInfo::attributes(DMI).of(&DMI_FIELDS),
        FeatureInfo::attributes(NAME).of(&["nodename"]),
        FeatureInfo::attributes(OS_RELEASE).labels(&["os_release."]),
    ],
    ..Descriptor::named("system")
};

struct System {
    node_name: String,
}

impl Source for System {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        let mut name = scan.record(NAME);
        if self.node_name.is_empty() && !scan.host.is_live() {
            let recorded = scan.host.attribute(NODE_NAME_FILE);
            name.set("nodename", recorded.map(|name| name.or(Some(String::new()))));
        } else {
            name.put("nodename", &self.node_name);
            let file = || Node::File(self.node_name.clone().into());
            scan.host.record(|tree| tree.insert(Path::new(NODE_NAME_FILE), file()));
        }
        let name = name.finish();
        scan.set(NAME, Ok(Some(name)));

        let release = os_release_text(scan.host);
        scan.set(OS_RELEASE, release.map(|text| text.as_deref().map(os_release)));

        let mut dmi = scan.record(DMI);
        dmi.read(Path::new("sys/devices/virtual/dmi/id"), &DMI_FIELDS);
        let dmi = Some(dmi.finish()).filter(|dmi| !dmi.is_empty());
        scan.set(DMI, Ok(dmi));

        scan.set(DEVICE_TREE, Ok(device_tree(scan)));
    }

    fn labels(&self, _: &Config, features: &Features) -> Labels {
        let label = |name| {
            Some((format!("os_release.{name}"), attribute(features, OS_RELEASE, name)?.to_owned()))
        };
        ["ID", "VERSION_ID", "VERSION_ID.major", "VERSION_ID.minor"]
            .into_iter()
            .filter_map(label)
            .collect()
    }
}

/// A property is a list of strings, each ended by a NUL. They hold commas, so spaces join them.
fn device_tree(scan: &Scan<'_>) -> Option<AttributeSet> {
    let mut tree = scan.record(DEVICE_TREE);
    for name in DEVICE_TREE_FIELDS {
        let list = scan.host.attribute(Path::new("sys/firmware/devicetree/base").join(name));
        let joined = |list: String| list.replace('\0', " ").trim().to_owned();
        tree.set(name, list.map(|list| list.map(joined).filter(|text| !text.is_empty())));
    }
    Some(tree.finish()).filter(|tree| !tree.is_empty())
}

fn os_release_text(host: &Host) -> Result<Option<String>> {
    let text = host.mounted_text("etc", "os-release")?;
    // Most distributions have a link to `/usr/lib` there.
    if text.is_none() && host.link_name("etc/os-release")?.is_some() {
        host.check_mounts(&["usr", "usr/lib"])?;
    }
    Ok(text)
}

/// Values lose their quotes but keep their escapes, since rules compare them as they stand.
fn os_release(text: &str) -> AttributeSet {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut fields: BTreeMap<&str, &str> = text
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.trim_end(), value.trim_start().trim_end_matches('\r')))
        .filter(|(name, value)| is_name(name) && !value.is_empty())
        .map(|(name, value)| (name, value.trim_matches(['"', '\''])))
        .collect();
    let version = fields.get("VERSION_ID").copied().unwrap_or_default();
    let numbers =
        version.split('.').take_while(|part| !part.is_empty() && split_digits(part).1.is_empty());
    fields.extend(["VERSION_ID.major", "VERSION_ID.minor"].into_iter().zip(numbers));
    fields.into_iter().collect()
}
