//! The processor's make, and the hypervisor that it runs under.

use std::collections::BTreeMap;

use nfd_features::AttributeSet;

use crate::Host;
use crate::cpuid::{Arch, Processor, label_safe};
use crate::error::Result;

pub(super) const UNLABELLED: [&str; 3] = ["microarchitecture", "name", "stepping"];

pub(super) fn read(host: &Host, processor: &Processor) -> Result<AttributeSet> {
    let mut model = BTreeMap::from([
        ("family", processor.family.to_string()),
        ("hypervisor", processor.hypervisor.clone()),
        ("id", processor.model.to_string()),
        ("vendor_id", processor.vendor.to_owned()),
    ]);
    model.extend(processor.microarchitecture.map(|name| ("microarchitecture", name.to_owned())));
    model.extend(processor.name.clone().map(|name| ("name", name)));
    model.extend(processor.stepping.clone().map(|stepping| ("stepping", stepping)));
    if processor.arch == Arch::S390x {
        let keys = ["identification", "machine", "vendor_id"];
        let cpuinfo = lines_about(host, "/proc/cpuinfo", |key| keys.contains(&key))?;
        for (name, key) in ["family", "id", "vendor_id"].into_iter().zip(keys) {
            let found = fields(&cpuinfo).find(|field| field.0 == key);
            model.extend(found.map(|(_, value)| (name, label_safe(value))));
        }
        let sysinfo = lines_about(host, "/proc/sysinfo", |key| key.ends_with("Control Program"))?;
        model.extend(fields(&sysinfo).next().map(|(_, name)| ("hypervisor", label_safe(name))));
    }
    Ok(model.into_iter().collect())
}

/// The other lines hold the machine's serial number and the names of its partitions.
fn lines_about(host: &Host, path: &str, is_wanted: impl Fn(&str) -> bool) -> Result<String> {
    let excerpt = host.excerpt(path, |text| {
        let wanted = fields(text).filter(|(key, _)| is_wanted(key));
        wanted.flat_map(|(key, value)| [key, ": ", value, "\n"]).collect()
    })?;
    Ok(excerpt.unwrap_or_default())
}

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.map(|(key, value)| (key.trim(), value.trim())).filter(|(_, value)| !value.is_empty())
}
