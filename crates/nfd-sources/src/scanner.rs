//! A source together with its last good answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::time::SystemTime;

use nfd_features::Features;

use crate::scan::{Report, Scan, Source};
use crate::sources::{cpu, fake, kernel, local, memory, network, pci, storage, system, usb};
use crate::{Config, FeatureInfo, Host, Labels, SourceName};

/// Runs one source on one host, as often as asked. Later runs are cheaper than the first, and
/// what fails to read keeps the value that it had.
pub struct Scanner {
    name: SourceName,
    host: Host,
    source: Box<dyn Source>,
    features: Features,
    never_complete: bool,
    unfinished: BTreeSet<OsString>,
    expiry: Expiry,
    /// Features that have failed to read and have no earlier value.
    unknown: Vec<&'static str>,
    seeded_labels: Labels,
}

/// The state of the `expiry-time` directives in feature files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expiry {
    /// The names on lines whose time has passed.
    pub expired: BTreeSet<String>,
    /// When the next line expires, and so when to scan again.
    pub next: Option<SystemTime>,
    /// The names that only lines with a time still give, each with the last of those times.
    pub pending: BTreeMap<String, SystemTime>,
}

impl Scanner {
    /// A scanner that has not run yet, or `None` for [`SourceName::Custom`], which reads no host.
    ///
    /// `node_name` is for `system.name`; if it is empty, a snapshot gives its own.
    pub fn new(name: SourceName, host: &Host, node_name: &str) -> Option<Self> {
        let source: Box<dyn Source> = match name {
            SourceName::Cpu => Box::<cpu::Cpu>::default(),
            SourceName::Fake => Box::new(fake::Fake),
            SourceName::Kernel => Box::<kernel::Kernel>::default(),
            SourceName::Local => Box::<local::Local>::default(),
            SourceName::Memory => Box::new(memory::Memory),
            SourceName::Network => Box::new(network::Network),
            SourceName::Pci => Box::<pci::Pci>::default(),
            SourceName::Storage => Box::new(storage::Storage),
            SourceName::System => Box::new(system::System { node_name: node_name.to_owned() }),
            SourceName::Usb => Box::<usb::Usb>::default(),
            SourceName::Custom => return None,
        };
        Some(Self {
            name,
            host: host.clone(),
            source,
            features: Features::default(),
            never_complete: true,
            unfinished: BTreeSet::new(),
            expiry: Expiry::default(),
            unknown: Vec::new(),
            seeded_labels: Labels::new(),
        })
    }

    /// Reads the host.
    pub fn scan(&mut self, config: &Config) -> Report {
        let mut scan = Scan::new(&self.host, config, &self.features, &self.unfinished);
        self.source.discover(&mut scan);
        let Scan { features, report, unknown, expiry, .. } = scan;
        (self.features, self.unknown, self.expiry) = (features, unknown, expiry);
        let report = report.into_inner();
        if report.errors.is_empty() && self.unfinished.is_empty() {
            self.never_complete = false;
            self.seeded_labels.clear();
        }
        report
    }

    /// Gives the scanner what was published before a restart, as the last good answer for what it
    /// cannot read. Tells whether it took it, and so wants a scan: it does not once it has read all.
    pub fn seed(&mut self, features: &Features, labels: &Labels) -> bool {
        if self.never_complete {
            self.features = features.clone();
            self.features.retain(|feature| SourceName::of_feature(feature) == Some(self.name));
            self.source.seed(&self.features);
            self.seeded_labels = labels.clone();
        }
        self.never_complete
    }

    /// Names the feature files that are being written. Scans keep their last content.
    pub fn set_unfinished(&mut self, files: BTreeSet<OsString>) {
        self.unfinished = files;
    }

    /// The features as of the last scan.
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// What has expired as of the last scan, and what will. Only feature files have such times.
    pub fn expiry(&self) -> &Expiry {
        &self.expiry
    }

    /// The labels that follow from the features: those of feature files as written, the others
    /// under `feature.node.kubernetes.io/<source>-`. Not all need be valid in Kubernetes.
    pub fn labels(&self, config: &Config) -> Labels {
        let prefix = format!("feature.node.kubernetes.io/{}-", self.name);
        let full_name = |name: String| {
            let as_written = self.name == SourceName::Local || name.contains('/');
            if as_written { name } else { format!("{prefix}{name}") }
        };
        // A feature that was not published has left only its labels to go by.
        let unknown = self.unknown.iter().filter_map(|feature| FeatureInfo::find(feature));
        let inherited = self.seeded_labels.iter().filter(|(name, _)| {
            let mut starts = unknown.clone().flat_map(|feature| feature.labels);
            name.strip_prefix(&prefix)
                .is_some_and(|name| starts.any(|start| name.starts_with(start)))
        });
        let own = self.source.labels(config, &self.features).into_iter();
        inherited
            .map(|(name, value)| (name.clone(), value.clone()))
            .chain(own.map(|(name, value)| (full_name(name), value)))
            .collect()
    }
}
