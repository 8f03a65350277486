//! The names of the sources.

use std::fmt;

use crate::descriptor::Descriptor;
use crate::sources::{cpu, fake, kernel, local, memory, network, pci, storage, system, usb};

/// A source of features or labels.
///
/// They are ordered by precedence: where two give the same label, the greater one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SourceName {
    /// The processors.
    Cpu,
    /// Features from the config, for trying things out.
    Fake,
    /// The kernel's version, config and modules.
    Kernel,
    /// NUMA nodes, swap, huge pages and NVDIMMs.
    Memory,
    /// Network interfaces.
    Network,
    /// PCI devices.
    Pci,
    /// Block devices.
    Storage,
    /// The operating system and the machine's make.
    System,
    /// USB devices.
    Usb,
    /// Rules over the other sources' features. It has no features, and the worker runs it.
    Custom,
    /// Feature files that other programs write.
    Local,
}

impl SourceName {
    /// The first eleven sources, in order of precedence. Its length is part of its type, so it will
    /// never have more: [`all`](Self::all) will.
    pub const ALL: [Self; 11] = [
        Self::Cpu,
        Self::Fake,
        Self::Kernel,
        Self::Memory,
        Self::Network,
        Self::Pci,
        Self::Storage,
        Self::System,
        Self::Usb,
        Self::Custom,
        Self::Local,
    ];

    pub(crate) const EVERY: &[Self] = &Self::ALL;

    /// Every source, in order of precedence.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::EVERY.iter().copied()
    }

    pub(crate) const fn descriptor(self) -> &'static Descriptor {
        match self {
            Self::Cpu => &cpu::DESCRIPTOR,
            Self::Fake => &fake::DESCRIPTOR,
            Self::Kernel => &kernel::DESCRIPTOR,
            Self::Memory => &memory::DESCRIPTOR,
            Self::Network => &network::DESCRIPTOR,
            Self::Pci => &pci::DESCRIPTOR,
            Self::Storage => &storage::DESCRIPTOR,
            Self::System => &system::DESCRIPTOR,
            Self::Usb => &usb::DESCRIPTOR,
            Self::Custom => &const { Descriptor::named("custom") },
            Self::Local => &local::DESCRIPTOR,
        }
    }

    /// The name as configs spell it, which is also the domain of the source's features.
    pub fn as_str(self) -> &'static str {
        self.descriptor().name
    }

    /// The source of this name.
    pub fn parse(name: &str) -> Option<Self> {
        Self::all().find(|source| source.as_str() == name)
    }

    /// The source that a feature such as `pci.device` comes from.
    pub fn of_feature(feature: &str) -> Option<Self> {
        Self::parse(feature.split_once('.')?.0)
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
