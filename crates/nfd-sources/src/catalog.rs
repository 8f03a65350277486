//! The features that the built-in sources can give.

use crate::sources::system::DMI_FIELDS;

/// A built-in feature. A host may lack it, and any of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FeatureInfo {
    /// `domain.feature`.
    pub name: &'static str,
    /// The kinds of set that go by the name.
    pub kinds: &'static [FeatureKind],
    /// The names of all its elements, or `None` if the host chooses them.
    pub elements: Option<&'static [&'static str]>,
    /// What the labels that follow from it start with, after `<source>-`.
    pub(crate) labels: &'static [&'static str],
}

/// A kind of set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeatureKind {
    /// Names that are present or absent.
    Flags,
    /// Names with a value.
    Attributes,
    /// A list of things with attributes.
    Instances,
}

impl FeatureInfo {
    /// The built-in feature of this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        CATALOG.iter().find(|feature| feature.name == name)
    }

    const fn of(mut self, elements: &'static [&'static str]) -> Self {
        self.elements = Some(elements);
        self
    }

    const fn labels(mut self, prefixes: &'static [&'static str]) -> Self {
        self.labels = prefixes;
        self
    }
}

const fn feature(name: &'static str, kinds: &'static [FeatureKind]) -> FeatureInfo {
    FeatureInfo { name, kinds, elements: None, labels: &[] }
}

const FLAGS: &[FeatureKind] = &[FeatureKind::Flags];
const ATTRIBUTES: &[FeatureKind] = &[FeatureKind::Attributes];
const INSTANCES: &[FeatureKind] = &[FeatureKind::Instances];

/// Every built-in feature, by name.
#[rustfmt::skip]
pub const CATALOG: &[FeatureInfo] = &[
    feature("cpu.coprocessor", ATTRIBUTES).of(&["nx_gzip"]).labels(&["coprocessor."]),
    feature("cpu.cpuid", &[FeatureKind::Flags, FeatureKind::Attributes]).labels(&["cpuid."]),
    feature("cpu.cstate", ATTRIBUTES).of(&["enabled"]).labels(&["cstate."]),
    feature("cpu.model", ATTRIBUTES).of(&["family", "hypervisor", "id", "vendor_id"]).labels(&["model."]),
    feature("cpu.pstate", ATTRIBUTES).of(&["scaling_governor", "status", "turbo"]).labels(&["pstate."]),
    feature("cpu.rdt", ATTRIBUTES)
        .of(&["RDTCMT", "RDTL2CA", "RDTL3CA", "RDTL3CA_NUM_CLOSID", "RDTMBA", "RDTMBM", "RDTMON"]),
    feature("cpu.security", ATTRIBUTES)
        .of(&[
            "se.enabled", "sev.asids", "sev.enabled", "sev.encrypted_state_ids", "sev.es.enabled",
            "sev.snp.enabled", "sgx.enabled", "sgx.epc", "tdx.enabled", "tdx.protected", "tdx.total_keys",
        ])
        .labels(&["security."]),
    feature("cpu.sst", ATTRIBUTES).of(&["bf.enabled"]).labels(&["power.sst_"]),
    feature("cpu.topology", ATTRIBUTES)
        .of(&["core_count", "cpu_atom", "cpu_core", "hardware_multithreading", "socket_count", "thread_count"])
        .labels(&["cpu_", "hardware_multithreading"]),
    feature("fake.attribute", ATTRIBUTES),
    feature("fake.flag", FLAGS),
    feature("fake.instance", INSTANCES),
    feature("kernel.cmdline", ATTRIBUTES),
    feature("kernel.config", ATTRIBUTES).labels(&["config."]),
    feature("kernel.enabledmodule", FLAGS),
    feature("kernel.kvm", ATTRIBUTES).of(&["enabled"]),
    feature("kernel.loadedmodule", FLAGS),
    feature("kernel.selinux", ATTRIBUTES).of(&["enabled"]).labels(&["selinux."]),
    feature("kernel.version", ATTRIBUTES).of(&["full", "major", "minor", "revision"]).labels(&["version."]),
    feature("local.feature", ATTRIBUTES),
    feature("local.label", ATTRIBUTES),
    feature("memory.hugepages", ATTRIBUTES),
    feature("memory.numa", ATTRIBUTES).of(&["is_numa", "node_count"]).labels(&["numa"]),
    feature("memory.nv", INSTANCES).of(&["devtype", "mode", "name"]).labels(&["nv."]),
    feature("memory.size", ATTRIBUTES).of(&["total_bytes"]),
    feature("memory.swap", ATTRIBUTES).of(&["enabled"]).labels(&["swap"]),
    feature("network.device", INSTANCES)
        .of(&["mtu", "name", "operstate", "speed", "sriov_numvfs", "sriov_totalvfs"])
        .labels(&["sriov."]),
    feature("network.virtual", INSTANCES).of(&["mtu", "name", "operstate", "speed"]),
    feature("pci.device", INSTANCES)
        .of(&[
            "address", "class", "device", "device_name", "driver", "iommu/intel-iommu/version",
            "iommu_group/type", "numa_node", "sriov_totalvfs", "subsystem_device", "subsystem_vendor",
            "vendor", "vendor_name",
        ])
        .labels(&[""]),
    feature("storage.block", INSTANCES)
        .of(&["dax", "name", "nr_zones", "rotational", "size_bytes", "virtual", "zoned"])
        .labels(&["nonrotationaldisk"]),
    feature("system.dmiid", ATTRIBUTES).of(&DMI_FIELDS),
    feature("system.name", ATTRIBUTES).of(&["nodename"]),
    feature("system.osrelease", ATTRIBUTES).labels(&["os_release."]),
    feature("usb.device", INSTANCES).of(&["class", "device", "serial", "vendor"]).labels(&[""]),
];
