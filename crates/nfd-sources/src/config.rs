//! The settings of the sources: `sources` in the worker's config.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

pub(crate) const PCI_LABEL_FIELDS: [&str; 5] =
    ["class", "vendor", "device", "subsystem_vendor", "subsystem_device"];
pub(crate) const USB_LABEL_FIELDS: [&str; 4] = ["class", "vendor", "device", "serial"];

/// The settings of all sources that have any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Config {
    /// `sources.cpu`.
    pub cpu: CpuConfig,
    /// `sources.fake`.
    pub fake: FakeConfig,
    /// `sources.kernel`.
    pub kernel: KernelConfig,
    /// `sources.pci`.
    pub pci: PciConfig,
    /// `sources.usb`.
    pub usb: UsbConfig,
}

impl Config {
    /// One sentence for each setting that has no effect.
    pub fn warnings(&self) -> Vec<String> {
        let lists = [
            ("pci", &self.pci.device_label_fields, &PCI_LABEL_FIELDS[..]),
            ("usb", &self.usb.device_label_fields, &USB_LABEL_FIELDS[..]),
        ];
        let mut warnings = Vec::new();
        for (source, fields, known) in lists {
            for field in fields.iter().filter(|field| !known.contains(&field.as_str())) {
                warnings.push(format!(
                    "sources.{source}.deviceLabelFields: {field:?} is ignored; the fields are {}",
                    known.join(", ")
                ));
            }
        }
        warnings
    }
}

/// The settings of the cpu source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CpuConfig {
    /// Which CPUID flags become labels.
    pub cpuid: CpuidConfig,
}

/// Which CPUID flags become labels.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CpuidConfig {
    /// The flags that do not.
    pub attribute_blacklist: Vec<String>,
    /// Unless it is empty, the only flags that do, whatever the blacklist says.
    pub attribute_whitelist: Vec<String>,
}

impl Default for CpuidConfig {
    fn default() -> Self {
        let attribute_blacklist = words(
            "AVX10 BMI1 BMI2 CLMUL CMOV CX16 ERMS F16C HTT LZCNT MMX MMXEXT NX POPCNT RDRAND \
             RDSEED RDTSCP SGX SGXLC SSE SSE2 SSE3 SSE4 SSE42 SSSE3 TDX_GUEST",
        );
        Self { attribute_blacklist, attribute_whitelist: Vec::new() }
    }
}

/// The settings of the kernel source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KernelConfig {
    /// A kernel config to try before the usual places, unless it is empty.
    pub kconfig_file: PathBuf,
    /// The options, without `CONFIG_`, that become labels.
    pub config_opts: Vec<String>,
    /// The boot parameters that `kernel.cmdline` shows. Others may hold secrets.
    pub cmdline_opts: Vec<String>,
}

impl Default for KernelConfig {
    fn default() -> Self {
        Self {
            kconfig_file: PathBuf::new(),
            config_opts: words("NO_HZ NO_HZ_IDLE NO_HZ_FULL PREEMPT"),
            cmdline_opts: words(
                "amd_iommu intel_iommu iommu iommu.passthrough iommu.strict \
                 irqaffinity isolcpus nohz nohz_full rcu_nocbs \
                 default_hugepagesz hugepages hugepagesz transparent_hugepage \
                 mitigations nosmt",
            ),
        }
    }
}

/// The settings of the pci source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PciConfig {
    /// A device gets a label if its class starts with one of these.
    pub device_class_whitelist: Vec<String>,
    /// The attributes that the label's name is made of.
    pub device_label_fields: Vec<String>,
}

impl Default for PciConfig {
    fn default() -> Self {
        Self {
            device_class_whitelist: words("03 0b40 12"),
            device_label_fields: words("class vendor"),
        }
    }
}

/// The settings of the usb source.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct UsbConfig {
    /// A device gets a label if its class starts with one of these.
    pub device_class_whitelist: Vec<String>,
    /// The attributes that the label's name is made of.
    pub device_label_fields: Vec<String>,
}

impl Default for UsbConfig {
    fn default() -> Self {
        Self {
            device_class_whitelist: words("0e ef fe ff"),
            device_label_fields: words("class vendor device"),
        }
    }
}

/// What the fake source reports. In a config file, maps add to the defaults and lists replace them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FakeConfig {
    /// Its labels.
    #[serde(deserialize_with = "over_default_labels")]
    pub labels: Map,
    /// `fake.flag`.
    pub flag_features: Vec<String>,
    /// `fake.attribute`.
    #[serde(deserialize_with = "over_default_attributes")]
    pub attribute_features: Map,
    /// `fake.instance`.
    pub instance_features: Vec<Map>,
}

type Map = BTreeMap<String, String>;

impl Default for FakeConfig {
    fn default() -> Self {
        Self {
            labels: map("fakefeature1=true fakefeature2=true fakefeature3=true"),
            flag_features: words("flag_1 flag_2 flag_3"),
            attribute_features: map("attr_1=true attr_2=false attr_3=10"),
            instance_features: vec![
                map("name=instance_1 attr_1=true attr_2=false attr_3=10 attr_4=foobar"),
                map("name=instance_2 attr_1=true attr_2=true attr_3=100"),
                map("name=instance_3"),
            ],
        }
    }
}

fn over_default_labels<'de, D: Deserializer<'de>>(input: D) -> Result<Map, D::Error> {
    over(FakeConfig::default().labels, input)
}

fn over_default_attributes<'de, D: Deserializer<'de>>(input: D) -> Result<Map, D::Error> {
    over(FakeConfig::default().attribute_features, input)
}

/// Only `null` clears the defaults.
fn over<'de, D: Deserializer<'de>>(defaults: Map, input: D) -> Result<Map, D::Error> {
    let given = Option::<Map>::deserialize(input)?;
    Ok(given.map(|given| defaults.into_iter().chain(given).collect()).unwrap_or_default())
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn map(text: &str) -> Map {
    let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
