//! All that the rest of the program knows of one source.

use crate::scan::Source;
use crate::{FeatureInfo, Values};

/// Makes a source that has not run yet, for the node of this name.
pub(crate) type Constructor = fn(&str) -> Box<dyn Source>;

/// What sources ask about an event of the kernel.
#[derive(Clone, Copy)]
pub(crate) struct Uevent<'a> {
    pub subsystem: &'a str,
    /// Below `/sys`, as in `/module/kvm`.
    pub path: &'a str,
}

/// Each source's module has one, and [`SourceName`](crate::SourceName) leads to it.
pub(crate) struct Descriptor {
    /// As configs spell it, which is also the domain of its features.
    pub name: &'static str,
    /// `None` if it reads no host.
    pub new: Option<Constructor>,
    pub features: &'static [FeatureInfo],
    /// The values of a feature's element, unless the host chooses them freely.
    pub values: fn(feature: &str, element: &str) -> Option<Values>,
    /// Whether an event may have changed its features. `None` if no event ever does.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub is_concerned: Option<fn(Uevent<'_>) -> bool>,
}

impl Descriptor {
    /// A source that has nothing but its name.
    pub(crate) const fn named(name: &'static str) -> Self {
        Self { name, new: None, features: &[], values: |_, _| None, is_concerned: None }
    }
}
