//! What the node is believed to have: discovery, with disappearances held back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::time::{Duration, Instant, SystemTime};

use nfd_features::Features;
use nfd_sources::SourceName;

use crate::hold::{Hold, Terms};
use crate::{Config, CoreConfig, Discovery, Found};

/// The feature that lists the labels of the feature files.
const LOCAL_LABELS: &str = "local.label";

pub(crate) struct Tracker {
    discovery: Discovery,
    delay: Duration,
    /// These come before the custom rules, which therefore never see a brief absence.
    sources: BTreeMap<SourceName, Hold>,
    assembled: Found,
    /// This comes after them, for labels that go with a rule file or with a changed value.
    result: Hold,
}

/// Why sources are read.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Host,
    /// Whatever goes missing now is meant to.
    Config,
}

impl Tracker {
    pub(crate) fn new(discovery: Discovery, delay: Duration) -> Self {
        let (sources, assembled, result) = Default::default();
        Self { discovery, delay, sources, assembled, result }
    }

    pub(crate) fn current(&self) -> &Found {
        self.result.shown()
    }

    /// Reads these sources again. Gives a source's name for each read that failed.
    pub(crate) fn refresh(
        &mut self,
        names: &BTreeSet<SourceName>,
        unfinished: &BTreeSet<(SourceName, OsString)>,
    ) -> Vec<SourceName> {
        self.discovery.set_unfinished(unfinished);
        let failed = self.discovery.refresh(names.iter().copied());
        self.take_in(names, Reason::Host);
        failed
    }

    /// Follows a new config. Refresh all sources first, or what went missing unnoticed is put
    /// down to the config and not held.
    pub(crate) fn configure(&mut self, old: &CoreConfig, config: &Config) {
        let new = &config.core;
        if (&old.label_sources, &old.label_white_list)
            != (&new.label_sources, &new.label_white_list)
        {
            // Held labels have passed the old filters only.
            self.sources.clear();
            self.result = Hold::default();
        }
        self.delay = new.removal_delay.positive().unwrap_or_default();
        self.discovery.configure(config);
        self.discovery.refresh(SourceName::ALL);
        self.sources.retain(|name, _| self.discovery.found().contains_key(name));
        self.take_in(&SourceName::ALL.into(), Reason::Config);
    }

    /// Takes what was published before a restart. Of that, only feature files are held: hardware
    /// may well differ after a reboot, and so may what the config makes of it.
    pub(crate) fn seed(&mut self, published: &Found) {
        self.discovery.seed(&published.features, &published.labels);
        if let Some(now) = self.discovery.found().get(&SourceName::Local) {
            let lists = |features: &Features, label: &str| {
                features.attributes.get(LOCAL_LABELS).is_some_and(|set| set.get(label).is_some())
            };
            let mut before = published.clone();
            before.features.retain(|name| SourceName::of_feature(name) == Some(SourceName::Local));
            before.labels.retain(|label, _| {
                lists(&published.features, label) && !lists(&now.features, label)
            });
            self.sources.insert(SourceName::Local, Hold::showing(before));
        }
        self.result = Hold::default();
        self.take_in(&SourceName::ALL.into(), Reason::Host);
    }

    /// When time alone next changes something, and the source to read then.
    pub(crate) fn next_due(&self) -> Option<(Instant, SourceName)> {
        let holds = self.sources.iter().chain([(&SourceName::Custom, &self.result)]);
        let releases = holds.filter_map(|(&name, hold)| Some((hold.next_release()?, name)));
        let expiry = self.discovery.next_expiry().and_then(|time| {
            Instant::now().checked_add(time.duration_since(SystemTime::now()).unwrap_or_default())
        });
        releases.chain(expiry.map(|time| (time, SourceName::Local))).min()
    }

    fn take_in(&mut self, names: &BTreeSet<SourceName>, reason: Reason) {
        let now = Instant::now();
        let until = now + self.delay;
        let expired: BTreeSet<&str> = self.discovery.expired().collect();
        let (mut changed, mut released) = (self.discovery.rules_changed(), false);
        for (&name, found) in self.discovery.found().iter().filter(|(name, _)| names.contains(name))
        {
            let hold = self.sources.entry(name).or_default();
            if hold.shown() == found && hold.next_release().is_none() {
                continue;
            }
            let goes_at_once = &|item: &str| {
                reason == Reason::Config || name == SourceName::Local && expired.contains(item)
            };
            released |= hold.update(found, &Terms { now, until, goes_at_once });
            changed = true;
        }
        if changed {
            let shown = self.sources.iter().map(|(&name, hold)| (name, hold.shown().clone()));
            self.assembled = self.discovery.assemble(&shown.collect());
        }
        // What follows from something that has had its delay does not get a second one.
        let goes_at_once = &|_: &str| released || reason == Reason::Config;
        self.result.update(&self.assembled, &Terms { now, until, goes_at_once });
    }
}
