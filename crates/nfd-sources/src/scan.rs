//! What a source is, and how one run of it keeps the last good answer of what fails.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nfd_features::{AttributeSet, Attributes, FeatureMap, Features, FlagSet, InstanceSet};

use crate::error::{Error, Result};
use crate::{Config, Expiry, Host};

/// Label values by name.
pub type Labels = BTreeMap<String, String>;

/// Labels by the feature that they follow from.
pub(crate) type InheritedLabels = BTreeMap<&'static str, Labels>;

pub(crate) trait Source: Send {
    /// Reads the host.
    fn discover(&mut self, scan: &mut Scan<'_>);

    /// Takes note of what the source gave before a restart, if [`Scan::previous`] is not enough.
    fn seed(&mut self, _published: &Features) {}

    /// The labels that follow from the source's features, without their prefix.
    fn labels(&self, config: &Config, features: &Features) -> Labels;
}

/// What one run of a source has to tell beside its features.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ScanReport {
    /// What could not be read, and so kept its last good answer.
    pub errors: Vec<Error>,
    /// What was read, but is partly wrong.
    pub warnings: Vec<Error>,
    /// The `name` that an instance had in the run before, if it has another now. It has not gone.
    pub former_names: BTreeSet<String>,
}

/// One run of one source.
pub(crate) struct Scan<'a> {
    pub(crate) host: &'a Host,
    pub(crate) config: &'a Config,
    pub(crate) previous: &'a Features,
    /// The labels from before a restart of each feature that was not published itself.
    inherited: &'a InheritedLabels,
    /// The feature files that are being written.
    pub(crate) unfinished: &'a BTreeSet<OsString>,
    pub(crate) features: Features,
    pub(crate) report: RefCell<ScanReport>,
    /// The features of which something could not be read that has no earlier answer.
    pub(crate) unknown: RefCell<BTreeSet<&'static str>>,
    /// Something was left unread on purpose, so what was published before a restart may know more.
    pub(crate) has_skipped: Cell<bool>,
    pub(crate) expiry: Expiry,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(
        host: &'a Host,
        config: &'a Config,
        previous: &'a Features,
        inherited: &'a InheritedLabels,
        unfinished: &'a BTreeSet<OsString>,
    ) -> Self {
        let (features, report, unknown, has_skipped, expiry) = Default::default();
        Self {
            host,
            config,
            previous,
            inherited,
            unfinished,
            features,
            report,
            unknown,
            has_skipped,
            expiry,
        }
    }

    /// Sets a feature, leaves it out if the host lacks it, or keeps what it was if it failed.
    pub(crate) fn set<S: Set>(&mut self, name: &'static str, found: Result<Option<S>>) {
        match found {
            Ok(Some(set)) => _ = S::of_mut(&mut self.features).insert(name.into(), set),
            Ok(None) => {}
            Err(error) => {
                self.fail(error);
                self.keep::<S>(name);
            }
        }
    }

    /// Keeps what a feature was, because it cannot be read now.
    pub(crate) fn keep<S: Set>(&mut self, name: &'static str) {
        match S::of(self.previous).get(name) {
            Some(previous) => self.set(name, Ok(Some(previous.clone()))),
            None => self.note_unknown(name),
        }
    }

    /// For a feature that was not found on `mounts`, which some hosts have empty by right: fails
    /// only if one is empty and there is an answer to keep.
    pub(crate) fn check_mounts(&self, feature: &'static str, mounts: &[&str]) -> Result<()> {
        let Err(error) = self.host.check_mounts(mounts) else { return Ok(()) };
        if self.previous.get(feature).exists() || self.inherited.contains_key(feature) {
            return Err(error);
        }
        // What was published before a restart may yet bring one.
        self.note_unknown(feature);
        Ok(())
    }

    fn note_unknown(&self, feature: &'static str) {
        self.unknown.borrow_mut().insert(feature);
    }

    pub(crate) fn fail(&self, error: Error) {
        self.report.borrow_mut().errors.push(error);
    }

    /// Counts a failure, and goes on as if nothing had been found.
    pub(crate) fn or_nothing<T: Default>(&self, found: Result<T>) -> T {
        found.map_err(|error| self.fail(error)).unwrap_or_default()
    }

    /// The real path of a name in sysfs, or `None` with the failure counted.
    pub(crate) fn follow(&self, entry: &Path) -> Option<PathBuf> {
        self.or_nothing(self.host.follow(entry).map(Some))
    }

    pub(crate) fn failures(&self) -> usize {
        self.report.borrow().errors.len()
    }

    pub(crate) fn warn(&self, warning: Error) {
        self.report.borrow_mut().warnings.push(warning);
    }

    /// Starts the attributes of a feature.
    pub(crate) fn record(&self, feature: &'static str) -> Record<'_> {
        Record { scan: self, feature, identifying: 0, pairs: Vec::new() }
    }

    /// Starts the instance of a feature that the attribute `key` identifies.
    pub(crate) fn instance(&self, feature: &'static str, key: &str, id: &OsStr) -> Record<'_> {
        let mut instance = self.record(feature);
        instance.identify(key, id);
        instance
    }
}

/// Attributes in the making. Each that fails to read keeps its previous value.
pub(crate) struct Record<'a> {
    scan: &'a Scan<'a>,
    feature: &'static str,
    /// How many of the first pairs tell which instance it is. 0 if it is none.
    identifying: usize,
    pairs: Vec<(String, String)>,
}

impl Record<'_> {
    /// Adds to what identifies an instance. It comes before any other attribute.
    pub(crate) fn identify(&mut self, key: &str, id: &OsStr) {
        self.put(key, id.to_string_lossy());
        self.identifying = self.pairs.len();
    }

    pub(crate) fn put(&mut self, name: &str, value: impl ToString) {
        self.pairs.push((name.to_owned(), value.to_string()));
    }

    pub(crate) fn put_some(&mut self, name: &str, value: Option<impl ToString>) {
        self.pairs.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }

    pub(crate) fn set(&mut self, name: &str, found: Result<Option<impl Into<String>>>) {
        match found {
            Ok(value) => self.pairs.extend(value.map(|value| (name.to_owned(), value.into()))),
            Err(error) => {
                self.scan.fail(error);
                self.keep(&[name]);
            }
        }
    }

    /// Keeps what these attributes were, because they cannot be read now.
    pub(crate) fn keep(&mut self, names: &[&str]) {
        for name in names {
            let kept = self.previous().and_then(|previous| previous.get(name)).map(str::to_owned);
            if kept.is_none() && self.identifying == 0 {
                self.scan.note_unknown(self.feature);
            }
            self.put_some(name, kept);
        }
    }

    /// All that it was, if it was there, because nothing of it can be read now.
    pub(crate) fn kept(&self) -> Option<AttributeSet> {
        Some(self.previous()?.iter().collect())
    }

    /// Sets an attribute that is either `true` or missing.
    pub(crate) fn set_if(&mut self, name: &str, found: Result<bool>) {
        self.set(name, found.map(|is_so| is_so.then_some("true")));
    }

    /// Sets each name to the sysfs attribute of that name in a folder.
    pub(crate) fn read(&mut self, folder: &Path, names: &[&str]) {
        for name in names {
            self.set(name, self.scan.host.attribute(folder.join(name)));
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn finish(self) -> AttributeSet {
        self.into_iter().collect()
    }

    /// What it was in the run before.
    pub(crate) fn previous(&self) -> Option<Attributes<'_>> {
        let previous = self.scan.previous.get(self.feature);
        if self.identifying == 0 {
            return previous.attributes.map(AttributeSet::view);
        }
        let identity = &self.pairs[..self.identifying];
        let mut instances = previous.instances?.iter();
        instances.find(|instance| identity.iter().all(|(key, id)| instance.get(key) == Some(id)))
    }
}

impl IntoIterator for Record<'_> {
    type Item = (String, String);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.pairs.into_iter()
    }
}

/// One of the three kinds of set.
pub(crate) trait Set: Clone {
    fn of(features: &Features) -> &FeatureMap<Self>;
    fn of_mut(features: &mut Features) -> &mut FeatureMap<Self>;
}

macro_rules! sets {
    ($($set:ty => $kind:ident),*) => {$(
        impl Set for $set {
            fn of(features: &Features) -> &FeatureMap<Self> {
                &features.$kind
            }

            fn of_mut(features: &mut Features) -> &mut FeatureMap<Self> {
                &mut features.$kind
            }
        }
    )*};
}

sets!(FlagSet => flags, AttributeSet => attributes, InstanceSet => instances);
