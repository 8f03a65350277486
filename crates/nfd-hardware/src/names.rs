//! The names of the features that describe a machine.

/// The feature that lists accelerators and NICs.
pub const PCI: &str = "pci.device";
pub(crate) const DISKS: &str = "storage.block";
pub(crate) const RDMA_PORTS: &str = "network.rdma";
pub(crate) const INTERFACES: &str = "network.device";
pub(crate) const KERNEL: &str = "kernel.version";
pub(crate) const MODULE_VERSIONS: &str = "kernel.moduleversion";
pub(crate) const DMI: &str = "system.dmiid";
