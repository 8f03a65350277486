//! A source together with its last good answer.

use std::collections::BTreeSet;
use std::ffi::OsString;

use nfd_features::Features;

use crate::descriptor::Constructor;
use crate::host::Watchdog;
use crate::scan::{InheritedLabels, Scan, ScanReport, Source};
use crate::{Config, Expiry, FeatureInfo, Host, Labels, SourceName};

/// Runs one source on one host, as often as asked. Later runs are cheaper than the first, and
/// what fails to read keeps the value that it had. So does a read that hangs: it fails after two
/// seconds, and at once from then on, until it has returned.
pub struct Scanner {
    name: SourceName,
    host: Host,
    node_name: String,
    new_source: Constructor,
    source: Box<dyn Source>,
    watchdog: Watchdog,
    features: Features,
    never_complete: bool,
    unfinished: BTreeSet<OsString>,
    expiry: Expiry,
    /// A feature that was not published has left only its labels to go by, until it is read.
    inherited: InheritedLabels,
}

impl Scanner {
    /// A scanner that has not run yet, or `None` for [`SourceName::Custom`], which reads no host.
    ///
    /// `node_name` is for `system.name`; if it is empty, a snapshot gives its own.
    pub fn new(name: SourceName, host: &Host, node_name: &str) -> Option<Self> {
        let new_source = name.descriptor().new?;
        Some(Self {
            name,
            host: host.clone(),
            node_name: node_name.to_owned(),
            new_source,
            source: new_source(node_name),
            watchdog: Watchdog::default(),
            features: Features::default(),
            never_complete: true,
            unfinished: BTreeSet::new(),
            expiry: Expiry::default(),
            inherited: InheritedLabels::new(),
        })
    }

    /// Reads the host.
    pub fn scan(&mut self, config: &Config) -> ScanReport {
        let outcome = self.watchdog.run(&self.host, || {
            // A run that hangs takes its source with it. The next goes on as after a restart.
            let mut spare = (self.new_source)(&self.node_name);
            spare.seed(&self.features);
            let run = Run {
                source: std::mem::replace(&mut self.source, spare),
                config: config.clone(),
                previous: self.features.clone(),
                inherited: self.inherited.clone(),
                unfinished: self.unfinished.clone(),
            };
            move |host: &Host| run.on(host)
        });
        let Outcome { source, features, report, unknown, has_skipped, expiry } = outcome;
        (self.source, self.features, self.expiry) = (source, features, expiry);
        self.inherited.retain(|feature, _| unknown.contains(feature));
        let has_read_all = report.errors.is_empty() && unknown.is_empty() && !has_skipped;
        if has_read_all && self.unfinished.is_empty() {
            self.never_complete = false;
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
            self.inherited = (self.name.descriptor().features.iter())
                .filter(|feature| !features.get(feature.name).exists())
                .map(|feature| (feature.name, self.labels_of(feature, labels)))
                .filter(|(_, labels)| !labels.is_empty())
                .collect();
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
        let prefix = self.label_prefix();
        let full_name = |name: String| {
            let as_written = self.name == SourceName::Local || name.contains('/');
            if as_written { name } else { format!("{prefix}{name}") }
        };
        let inherited = self.inherited.values().flatten();
        let own = self.source.labels(config, &self.features).into_iter();
        inherited
            .map(|(name, value)| (name.clone(), value.clone()))
            .chain(own.map(|(name, value)| (full_name(name), value)))
            .collect()
    }

    fn label_prefix(&self) -> String {
        format!("feature.node.kubernetes.io/{}-", self.name)
    }

    /// Those of `labels` that follow from a feature.
    fn labels_of(&self, feature: &FeatureInfo, labels: &Labels) -> Labels {
        let prefix = self.label_prefix();
        let follows = |name: &str| feature.labels.iter().any(|start| name.starts_with(start));
        let mut own = labels.clone();
        own.retain(|name, _| name.strip_prefix(&prefix).is_some_and(follows));
        own
    }
}

/// All that a run needs, as its own, since it may be left behind.
struct Run {
    source: Box<dyn Source>,
    config: Config,
    previous: Features,
    inherited: InheritedLabels,
    unfinished: BTreeSet<OsString>,
}

struct Outcome {
    source: Box<dyn Source>,
    features: Features,
    report: ScanReport,
    unknown: BTreeSet<&'static str>,
    has_skipped: bool,
    expiry: Expiry,
}

impl Run {
    fn on(self, host: &Host) -> Outcome {
        let Self { mut source, config, previous, inherited, unfinished } = self;
        let mut run = |host| {
            let mut scan = Scan::new(host, &config, &previous, &inherited, &unfinished);
            source.discover(&mut scan);
            scan
        };
        let first = run(host);
        // Asked afterwards, so that a mount that goes during the run takes nothing with it.
        let blind = host.with_empty_sysfs();
        let scan = blind.as_ref().map_or(first, run);
        Outcome {
            source,
            features: scan.features,
            report: scan.report.into_inner(),
            unknown: scan.unknown.into_inner(),
            has_skipped: scan.has_skipped.get(),
            expiry: scan.expiry,
        }
    }
}
