//! Why a worker has not published a built-in label. Its config is not in the cluster's objects, so
//! the setting is inferred from the features and from the labels that are there.

use nfd_features::{Attributes, Features};
use nfd_policy::merge_features;
use nfd_policy::names::{FEATURE_PREFIX, without_prefix};
use nfd_sources::{Config, SourceName};
use serde::Serialize;

use crate::ClusterView;
use crate::cluster_view::Node;

const PCI_FIELDS: &[&str] = &["class", "vendor", "device", "subsystem_vendor", "subsystem_device"];
const USB_FIELDS: &[&str] = &["class", "vendor", "device", "serial"];
const PRESENT: &str = ".present";
const SRIOV: &str = ".sriov.capable";

/// The likely reason why a built-in label is missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hint {
    /// The key of the worker's config, unless the machine lacks what the label stands for.
    pub setting: Option<String>,
    /// The reason, in a sentence or two.
    pub message: String,
}

impl Hint {
    fn fact(message: String) -> Self {
        Self { setting: None, message }
    }

    fn setting(fact: String, setting: &str, advice: &str) -> Self {
        let message = format!("{fact}. In the worker's config, {setting} {advice}.");
        Self { setting: Some(setting.to_owned()), message }
    }
}

/// The source of a built-in label, and the rest of its name.
pub(crate) fn built_in(label: &str) -> Option<(SourceName, &str)> {
    let (source, rest) = label.strip_prefix(FEATURE_PREFIX)?.split_once('-')?;
    let is_built_in = |one: &SourceName| !matches!(one, SourceName::Custom | SourceName::Local);
    Some((SourceName::parse(source).filter(is_built_in)?, rest))
}

impl ClusterView {
    /// For a label with its prefix that no NodeFeature of the node gives.
    pub(crate) fn hint(&self, node: &Node, label: &str) -> Option<Hint> {
        let labels = node.reports.iter().flat_map(|report| report.labels.iter());
        let labels = Vec::from_iter(labels.map(|(name, _)| without_prefix(name)));
        hint(label, &merge_features(&self.master.config, &node.reports), &labels)
    }
}

fn hint(label: &str, features: &Features, labels: &[&str]) -> Option<Hint> {
    if labels.contains(&without_prefix(label)) {
        return None;
    }
    let (source, rest) = built_in(label)?;
    let prefix = format!("{source}-");
    let siblings = Vec::from_iter(labels.iter().filter_map(|name| name.strip_prefix(&prefix)));
    let defaults = Config::default();
    let bus =
        |fields, classes, named_by| Bus { source, fields, classes, named_by, siblings: &siblings };
    let specific = match (source, rest.split_once('.')) {
        (SourceName::Cpu, Some(("cpuid", flag))) => cpuid(flag, features, &siblings, &defaults),
        (SourceName::Kernel, Some(("config", option))) => kernel_config(option, features),
        (SourceName::Pci, _) => {
            let config = &defaults.pci;
            bus(PCI_FIELDS, &config.device_class_whitelist, &config.device_label_fields)
                .hint(rest, features)
        }
        (SourceName::Usb, _) => {
            let config = &defaults.usb;
            bus(USB_FIELDS, &config.device_class_whitelist, &config.device_label_fields)
                .hint(rest, features)
        }
        _ => None,
    };
    specific.or_else(|| whole_source(source, features, labels.len(), siblings.len()))
}

fn whole_source(source: SourceName, features: &Features, all: usize, own: usize) -> Option<Hint> {
    let is_own = |name: &&str| SourceName::of_feature(name) == Some(source);
    let always_labels = matches!(source, SourceName::Cpu | SourceName::Kernel | SourceName::System);
    if own > 0 || features.is_empty() {
        None
    } else if !features.names().iter().any(is_own) {
        let fact = format!("The source {source} has published nothing");
        Some(Hint::setting(fact, "core.featureSources", "may leave it out"))
    } else {
        let fact = format!("The source {source} has published no label");
        let advice = "or core.labelWhiteList may leave them out";
        (always_labels && all > 0).then(|| Hint::setting(fact, "core.labelSources", advice))
    }
}

fn cpuid(flag: &str, features: &Features, siblings: &[&str], defaults: &Config) -> Option<Hint> {
    let feature = features.get("cpu.cpuid");
    let has_it = feature.flags.map(|flags| flags.contains(flag));
    if feature.attributes.is_some_and(|values| values.get(flag).is_some()) {
        None
    } else if has_it == Some(false) {
        let mut flags = feature.flags?.iter();
        let similar = flags.find(|one| one.eq_ignore_ascii_case(flag));
        let but = similar.map(|name| format!(", but there is {name}")).unwrap_or_default();
        Some(Hint::fact(format!("The processor has no flag {flag}{but}.")))
    } else if defaults.cpu.cpuid.attribute_blacklist.iter().any(|one| one == flag) {
        let fact = format!("By default, the flag {flag} gets no label");
        Some(Hint::setting(fact, "sources.cpu.cpuid.attributeBlacklist", "must leave it out"))
    } else {
        let fact = format!("The processor has {flag}, but that gets no label");
        let advice = "may lack it, or attributeBlacklist may list it";
        let hint = Hint::setting(fact, "sources.cpu.cpuid.attributeWhitelist", advice);
        (has_it.is_some() && !siblings.is_empty()).then_some(hint)
    }
}

fn kernel_config(option: &str, features: &Features) -> Option<Hint> {
    let options = features.attributes.get("kernel.config")?;
    Some(match (options.get(option), option.strip_prefix("CONFIG_")) {
        (Some(_), _) => {
            let fact = format!("The kernel has the option {option}");
            Hint::setting(fact, "sources.kernel.configOpts", "must list it")
        }
        (None, Some(bare)) => Hint::fact(format!("The label's name has {bare}, without CONFIG_.")),
        (None, None) => Hint::fact(format!("The kernel is built without {option}.")),
    })
}

/// PCI or USB, with the defaults of its settings and the node's labels less `<source>-`.
struct Bus<'a> {
    source: SourceName,
    fields: &'static [&'static str],
    classes: &'a [String],
    named_by: &'a [String],
    siblings: &'a [&'a str],
}

impl Bus<'_> {
    fn hint(&self, name: &str, features: &Features) -> Option<Hint> {
        let source = self.source;
        let (ids, suffix) =
            [PRESENT, SRIOV].into_iter().find_map(|end| Some((name.strip_suffix(end)?, end)))?;
        let mut siblings = self.siblings.iter().filter_map(|one| one.strip_suffix(suffix));
        let beside = |ids: &str| format!("There is {source}-{ids}{suffix}");
        let naming = format!("sources.{source}.deviceLabelFields");

        let Some(devices) = features.instances.get(&*format!("{source}.device")) else {
            let within =
                |a: &str, b: &str| a.split('_').all(|id| b.split('_').any(|one| one == id));
            let sibling = siblings.find(|one| within(one, ids) || within(ids, one))?;
            return Some(Hint::setting(beside(sibling), &naming, "decides the ids in a name"));
        };
        let devices =
            devices.iter().filter(|one| suffix != SRIOV || one.get("sriov_totalvfs").is_some());
        let named =
            Vec::from_iter(devices.filter_map(|one| Some((one, self.fields_of(one, ids)?))));
        let is_labelled = |device: &Attributes<'_>| {
            let class = device.get("class").unwrap_or_default();
            self.classes.iter().any(|prefix| class.starts_with(prefix))
        };
        let Some((device, fields)) = named.iter().min_by_key(|(device, _)| !is_labelled(device))
        else {
            let such = if suffix == SRIOV { "device with SR-IOV" } else { "device" };
            return Some(Hint::fact(format!("The node has no {source} {such} of the ids {ids}.")));
        };
        let must_be = format!("must be [{}]", fields.join(", "));
        let is_same_device =
            |ids: &&str| named.iter().any(|(one, _)| self.fields_of(*one, ids).is_some());
        if let Some(sibling) = siblings.find(is_same_device) {
            return Some(Hint::setting(beside(sibling), &naming, &must_be));
        }
        let class = device.get("class").unwrap_or_default();
        let fact = format!("The node has such a device, of class {class}");
        let has_other_name = fields.as_slice() != self.named_by;
        if is_labelled(device) && has_other_name {
            return Some(Hint::setting(fact, &naming, &must_be));
        }
        let also = if has_other_name {
            format!(", and deviceLabelFields {must_be}")
        } else {
            String::new()
        };
        let setting = format!("sources.{source}.deviceClassWhitelist");
        Some(Hint::setting(fact, &setting, &format!("must cover that class{also}")))
    }

    /// The fields whose values, in their fixed order, make this name of the device.
    fn fields_of(&self, device: Attributes<'_>, ids: &str) -> Option<Vec<&'static str>> {
        let mut fields = self.fields.iter().copied();
        ids.split('_').map(|id| fields.find(|field| device.get(field) == Some(id))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_label_is_traced_to_a_setting_or_to_the_machine() {
        let device = |class, vendor, device| json!({"attributes": {"class": class, "vendor": vendor, "device": device}});
        let features = serde_json::from_value(json!({
            "flags": {"cpu.cpuid": {"elements": {"SSE42": {}, "AVX2": {}, "FMA3": {}}}},
            "attributes": {"kernel.config": {"elements": {"KVM": "m"}}, "memory.numa": {"elements": {}}},
            "instances": {"pci.device": {"elements": [
                device("0403", "10de", "0e0f"), device("0302", "10de", "2330"), device("0200", "15b3", "1017"),
            ]}},
        }))
        .unwrap();
        let labels = ["pci-0302_10de.present", "cpu-cpuid.AVX2", "usb-0e_046d_0825.present"];
        for (label, setting, said) in [
            ("pci-10de.present", "sources.pci.deviceLabelFields", "There is pci-0302_10de.present"),
            ("pci-10de.present", "sources.pci.deviceLabelFields", "must be [vendor]"),
            ("pci-10de_2330.present", "sources.pci.deviceLabelFields", "[vendor, device]"),
            ("pci-0200_15b3.present", "sources.pci.deviceClassWhitelist", "class 0200"),
            ("pci-15b3.present", "sources.pci.deviceClassWhitelist", "Fields must be [vendor]"),
            ("pci-0302_10de_20b5.present", "", "no pci device of the ids"),
            ("pci-10de_0302.present", "", "no pci device of the ids"),
            ("pci-0302_10de.sriov.capable", "", "with SR-IOV"),
            ("usb-046d.present", "sources.usb.deviceLabelFields", "usb-0e_046d_0825.present"),
            ("cpu-cpuid.SSE42", "sources.cpu.cpuid.attributeBlacklist", "By default"),
            ("cpu-cpuid.FMA3", "sources.cpu.cpuid.attributeWhitelist", "has FMA3"),
            ("cpu-cpuid.SGX", "", "no flag SGX."),
            ("cpu-cpuid.avx2", "", "but there is AVX2"),
            ("kernel-config.KVM", "sources.kernel.configOpts", "must list it"),
            ("kernel-config.PREEMPT", "", "built without"),
            ("kernel-version.major", "core.labelSources", "no label"),
            ("storage-nonrotationaldisk", "core.featureSources", "published nothing"),
        ] {
            let hint = hint(&format!("{FEATURE_PREFIX}{label}"), &features, &labels).unwrap();
            assert_eq!(hint.setting.as_deref().unwrap_or_default(), setting, "{label}");
            assert!(hint.message.contains(said) && hint.message.contains(setting), "{hint:?}");
        }
        for label in ["cpu-cpuid.AVX2", "memory-numa", "gpu", "my-label"] {
            assert_eq!(hint(&format!("{FEATURE_PREFIX}{label}"), &features, &labels), None);
        }
        assert_eq!(hint("a.io/pci-10de.present", &features, &labels), None);
    }
}
