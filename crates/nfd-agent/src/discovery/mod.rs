//! From a host and a config to the features and labels that a worker publishes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use nfd_features::Features;
use nfd_policy::names::FEATURE_PREFIX;
use nfd_policy::syntax::{check_key, check_label_value};
use nfd_sources::{Error, Expiry, Host, Labels, ScanReport, Scanner, SourceName};

use crate::config::chosen_sources;
use crate::custom::Custom;
use crate::problems::Problems;
use crate::{Config, CoreConfig};

/// Features, and labels that are fit to publish.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// The features.
    pub features: Features,
    /// The labels: valid, and allowed by `labelWhiteList`.
    pub labels: Labels,
}

/// The enabled sources of one host, each with its last good answer.
///
/// It logs each problem once, through `tracing`, and never fails as a whole.
pub struct Discovery {
    host: Host,
    node_name: String,
    settings: Settings,
    config_problems: Problems,
    /// Apart from a source's own problems, since many sources read one mount.
    mount_problems: Problems,
    sources: BTreeMap<SourceName, Source>,
    found: BTreeMap<SourceName, Found>,
    custom: Custom,
    custom_label_problems: Problems,
    rules_changed: bool,
}

#[derive(Default)]
struct Settings {
    core: CoreConfig,
    sources: nfd_sources::Config,
    give_features: BTreeSet<SourceName>,
    give_labels: BTreeSet<SourceName>,
}

struct Source {
    scanner: Scanner,
    has_run: bool,
    empty_mounts: BTreeSet<PathBuf>,
    /// As of the last run, until they are taken.
    former_names: BTreeSet<String>,
    read_problems: Problems,
    label_problems: Problems,
}

impl Discovery {
    /// Reads nothing yet: [`refresh`](Self::refresh) does.
    pub fn new(host: Host, node_name: &str, config: &Config) -> Self {
        let mut discovery = Self {
            host,
            node_name: node_name.to_owned(),
            settings: Settings::default(),
            config_problems: Problems::default(),
            mount_problems: Problems::default(),
            sources: BTreeMap::new(),
            found: BTreeMap::new(),
            custom: Custom::default(),
            custom_label_problems: Problems::default(),
            rules_changed: true,
        };
        discovery.configure(config);
        discovery
    }

    /// Takes a new config; refresh all sources afterwards. Those that stay enabled keep their last
    /// good answers.
    pub(crate) fn configure(&mut self, config: &Config) {
        self.config_problems.replace(config.warnings());
        let settings = Settings {
            core: config.core.clone(),
            sources: config.sources.for_host(),
            give_features: chosen_sources(&config.core.feature_sources),
            give_labels: chosen_sources(&config.core.label_sources),
        };
        self.sources.retain(|name, _| settings.give_features.contains(name));
        // The fake source has labels even when it does not run.
        let fake = settings.give_labels.get(&SourceName::Fake);
        for &name in settings.give_features.iter().chain(fake) {
            if let Some(scanner) = Scanner::new(name, &self.host, &self.node_name) {
                self.sources.entry(name).or_insert_with(|| Source::new(scanner));
            }
        }
        self.found = (self.sources.iter_mut())
            .map(|(&name, source)| (name, source.found(name, &settings)))
            .collect();
        self.settings = settings;
        self.custom.configure(&config.sources.custom);
        self.rules_changed = true;
    }

    /// Takes what the worker had published before a restart, as the last good answer for whatever
    /// has not been read since. It may be called before or after the first refresh.
    pub(crate) fn seed(&mut self, features: &Features, labels: &Labels) {
        let mut again = Vec::new();
        for (&name, source) in &mut self.sources {
            let runs = self.settings.give_features.contains(&name);
            if runs && source.scanner.seed(features, labels) && source.has_run {
                again.push(name);
            }
        }
        self.refresh(again);

        let local = features.attributes.get("local.label");
        let is_custom = |label: &str| {
            let source = label.strip_prefix(FEATURE_PREFIX).and_then(|name| name.split_once('-'));
            let source = source.and_then(|(source, _)| SourceName::parse(source));
            source.is_none_or(|source| source >= SourceName::Custom)
                && local.is_none_or(|local| local.get(label).is_none())
        };
        self.custom.inherited = labels.clone();
        self.custom.inherited.retain(|label, _| is_custom(label));
        self.rules_changed = true;
    }

    /// Names the files of `features.d` and `custom.d` that are being written. Until they are no
    /// longer named, a refresh keeps their last content.
    pub(crate) fn set_unfinished(&mut self, files: &BTreeSet<(SourceName, OsString)>) {
        let of = |wanted| {
            let files = files.iter().filter(|(source, _)| *source == wanted);
            files.map(|(_, name)| name.clone()).collect()
        };
        self.custom.unfinished = of(SourceName::Custom);
        if let Some(local) = self.sources.get_mut(&SourceName::Local) {
            local.scanner.set_unfinished(of(SourceName::Local));
        }
    }

    /// Runs those of the sources that are enabled; for `Custom`, that reads `custom.d`.
    /// Gives a source's name once for each thing that it failed to read.
    pub fn refresh(&mut self, names: impl IntoIterator<Item = SourceName>) -> Vec<SourceName> {
        let mut failed = Vec::new();
        for name in names {
            let failures = match self.sources.get_mut(&name) {
                Some(source) if self.settings.give_features.contains(&name) => {
                    let report = source.scan(&self.settings);
                    self.found.insert(name, source.found(name, &self.settings));
                    report.errors.len()
                }
                None if name == SourceName::Custom && self.settings.give_labels.contains(&name) => {
                    if self.custom.reload(&self.host) {
                        self.rules_changed = true;
                    }
                    self.custom.failures()
                }
                _ => 0,
            };
            failed.extend(std::iter::repeat_n(name, failures));
        }
        let empty = self.empty_mounts().into_iter().map(|path| Error::EmptyMount { path });
        self.mount_problems.replace(empty);
        failed
    }

    /// The mounts that were empty when they were last read, by their paths on the host.
    pub(crate) fn empty_mounts(&self) -> BTreeSet<PathBuf> {
        self.sources.values().flat_map(|source| source.empty_mounts.clone()).collect()
    }

    /// The names that instances have just given up for others, each with its source.
    pub(crate) fn take_former_names(&mut self) -> BTreeSet<(SourceName, String)> {
        let all = self.sources.iter_mut().flat_map(|(&name, source)| {
            std::mem::take(&mut source.former_names).into_iter().map(move |former| (name, former))
        });
        all.collect()
    }

    /// What each enabled source, other than `Custom`, has found.
    pub fn found(&self) -> &BTreeMap<SourceName, Found> {
        &self.found
    }

    /// Whether [`assemble`](Self::assemble) may give another answer for the same input.
    pub(crate) fn rules_changed(&self) -> bool {
        self.rules_changed
    }

    /// The expiry times in feature files, if those are read.
    pub(crate) fn expiry(&self) -> Option<&Expiry> {
        Some(self.sources.get(&SourceName::Local)?.scanner.expiry())
    }

    /// What to publish: runs the custom rules on `found`, which is [`found`](Self::found) or a
    /// delayed view of it, joins all labels, and leaves out `noPublishFeatures`.
    pub fn assemble(&mut self, found: &BTreeMap<SourceName, Found>) -> Found {
        self.rules_changed = false;
        let mut all = Found::default();
        for source in found.values() {
            all.features.merge(&source.features);
            all.labels.extend(source.labels.clone());
        }
        if self.settings.give_labels.contains(&SourceName::Custom) {
            self.custom.inherited.retain(|name, _| !all.labels.contains_key(name));
            let custom = self.custom.labels(&all.features);
            all.labels.extend(self.settings.admit(custom, &mut self.custom_label_problems));
            let above = found.range(SourceName::Custom..);
            all.labels.extend(above.flat_map(|(_, source)| source.labels.clone()));
        }
        all.features.retain(|name| self.settings.core.publishes_feature(name));
        all
    }
}

impl Source {
    fn new(scanner: Scanner) -> Self {
        let (empty_mounts, former_names, read_problems, label_problems) = Default::default();
        Self { scanner, has_run: false, empty_mounts, former_names, read_problems, label_problems }
    }

    fn scan(&mut self, settings: &Settings) -> ScanReport {
        let report = self.scanner.scan(&settings.sources);
        self.has_run = true;
        self.former_names.clone_from(&report.former_names);
        self.empty_mounts.clear();
        let mut own = Vec::new();
        for problem in report.errors.iter().chain(&report.warnings) {
            match problem {
                Error::EmptyMount { path } => _ = self.empty_mounts.insert(path.clone()),
                _ => own.push(problem),
            }
        }
        self.read_problems.replace(own);
        report
    }

    fn found(&mut self, name: SourceName, settings: &Settings) -> Found {
        let labels =
            settings.give_labels.contains(&name).then(|| self.scanner.labels(&settings.sources));
        Found {
            features: self.scanner.features().clone(),
            labels: settings.admit(labels.unwrap_or_default(), &mut self.label_problems),
        }
    }
}

impl Settings {
    /// Keeps the labels that are wanted and valid.
    fn admit(&self, mut labels: Labels, problems: &mut Problems) -> Labels {
        if let Some(wanted) = &self.core.label_white_list {
            labels.retain(|key, _| {
                wanted.is_match(key.split_once('/').map_or(key, |(_, name)| name))
            });
        }
        let mut invalid = Vec::new();
        labels.retain(|key, value| {
            let checked = (check_key(key).map_err(|cause| format!("its name is invalid: {cause}")))
                .and(
                    check_label_value(value)
                        .map_err(|cause| format!("its value {value:?} is invalid: {cause}")),
                );
            checked.map_err(|why| invalid.push(format!("label {key:?} is left out: {why}"))).is_ok()
        });
        problems.replace(invalid);
        labels
    }
}

#[cfg(test)]
mod tests;
