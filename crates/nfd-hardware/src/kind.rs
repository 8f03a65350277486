//! What a device is, and whether it belongs to the machine.

use std::fmt;

use nfd_features::Features;

use crate::names::{DISKS, INTERFACES, PCI, RDMA_PORTS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Accelerator,
    GpuSwitch,
    Nic,
    StorageController,
    Disk,
    RdmaPort,
    Interface,
}

impl Kind {
    pub(crate) const ALL: [Self; 7] = [
        Self::Accelerator,
        Self::GpuSwitch,
        Self::Nic,
        Self::StorageController,
        Self::Disk,
        Self::RdmaPort,
        Self::Interface,
    ];

    pub(crate) fn is_port(self) -> bool {
        matches!(self, Self::RdmaPort | Self::Interface)
    }

    /// Whether a worker says which of these its machine has, be it none.
    pub(crate) fn is_reported_in(self, features: &Features) -> bool {
        let has = |name| features.instances.contains_key(name);
        match self {
            Self::Accelerator | Self::GpuSwitch | Self::Nic | Self::StorageController => has(PCI),
            Self::Disk => has(DISKS),
            Self::Interface => has(INTERFACES),
            Self::RdmaPort => has(RDMA_PORTS),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Accelerator => "accelerator",
            Self::GpuSwitch => "NVSwitch",
            Self::Nic => "NIC",
            Self::StorageController => "storage controller",
            Self::Disk => "disk",
            Self::RdmaPort => "RDMA port",
            Self::Interface => "interface",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It belongs to the machine.
    Fitted,
    /// It comes and goes in normal use, as a cloud's volume does.
    OnDemand,
    /// It is no device of its own: a virtual function, a second path, a loop device.
    Part,
}
