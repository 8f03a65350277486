//! The values that built-in elements can have.

use crate::FeatureInfo;
use crate::cpuid::vendor_names;

/// What nodes report as one element's value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Values {
    /// One of these.
    OneOf(Vec<&'static str>),
    /// An integer in decimal digits, without a unit or leading zeros.
    Integer,
}

/// What the kernel prints as an interface's `operstate`.
const LINK_STATES: [&str; 7] =
    ["up", "down", "dormant", "lowerlayerdown", "notpresent", "testing", "unknown"];

impl FeatureInfo {
    /// The values of an element, unless the host chooses them freely.
    pub fn values(&self, element: &str) -> Option<Values> {
        let listed: &[&str] = match (self.name, element) {
            ("cpu.model", "vendor_id") => {
                return Some(Values::OneOf(vendor_names().chain(["IBM_S390"]).collect()));
            }
            ("cpu.cpuid", "AVX10_VERSION")
            | ("cpu.model", "id")
            | ("cpu.rdt", "RDTL3CA_NUM_CLOSID")
            | (
                "cpu.security",
                "sev.asids" | "sev.encrypted_state_ids" | "sgx.epc" | "tdx.total_keys",
            )
            | ("cpu.topology", "core_count" | "socket_count" | "thread_count")
            | ("kernel.version", "major" | "minor" | "revision")
            | ("memory.numa", "node_count")
            | ("memory.size", "total_bytes")
            | (
                "network.device" | "network.virtual",
                "mtu" | "speed" | "sriov_numvfs" | "sriov_totalvfs",
            )
            | ("pci.device", "numa_node" | "sriov_totalvfs")
            | ("storage.block", "nr_zones" | "size_bytes") => return Some(Values::Integer),
            (
                "cpu.cstate" | "kernel.kvm" | "kernel.selinux" | "memory.hugepages" | "memory.swap",
                "enabled",
            )
            | ("cpu.pstate", "turbo")
            | ("cpu.topology", "hardware_multithreading")
            | ("memory.numa", "is_numa")
            | ("storage.block", "virtual") => &["true", "false"],
            // These are absent where they are not so.
            ("cpu.coprocessor", "nx_gzip")
            | ("cpu.rdt", "RDTCMT" | "RDTL2CA" | "RDTL3CA" | "RDTMBA" | "RDTMBM" | "RDTMON")
            | ("cpu.security", "tdx.protected")
            | ("cpu.topology", "cpu_atom" | "cpu_core") => &["true"],
            ("cpu.security" | "cpu.sst", name) if name.ends_with(".enabled") => &["true"],
            ("memory.hugepages", _) => return Some(Values::Integer),
            ("cpu.pstate", "status") => &["active", "passive"],
            ("network.device" | "network.virtual", "operstate") => &LINK_STATES,
            ("storage.block", "dax" | "rotational") => &["0", "1"],
            ("storage.block", "zoned") => &["none", "host-aware", "host-managed"],
            _ => return None,
        };
        Some(Values::OneOf(listed.to_vec()))
    }
}
