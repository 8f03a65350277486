//! What the node is believed to have: discovery, with disappearances held back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::time::{Duration, Instant, SystemTime};

use nfd_features::Features;
use nfd_sources::{Expiry, FEATURE_FILES_BYTES, SourceName, published_bytes};

use crate::hold::{Hold, HoldPolicy};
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
    /// As of the previous reading of the feature files, so it still covers one that has just gone.
    expiry: Expiry,
}

/// Why sources are read.
#[derive(Clone, Copy, PartialEq)]
enum ReadCause {
    Host,
    /// Whatever goes missing now is meant to.
    Config,
}

impl Tracker {
    pub(crate) fn new(discovery: Discovery, delay: Duration) -> Self {
        let (sources, assembled, result, expiry) = Default::default();
        Self { discovery, delay, sources, assembled, result, expiry }
    }

    pub(crate) fn current(&self) -> &Found {
        self.result.shown()
    }

    /// How many of the host's mounts were empty when they were last read.
    pub(crate) fn empty_mounts(&self) -> usize {
        self.discovery.empty_mounts().len()
    }

    /// Reads these sources again. Gives a source's name for each read that failed.
    pub(crate) fn refresh(
        &mut self,
        names: &BTreeSet<SourceName>,
        unfinished: &BTreeSet<(SourceName, OsString)>,
    ) -> Vec<SourceName> {
        self.discovery.set_unfinished(unfinished);
        let failed = self.discovery.refresh(names.iter().copied());
        self.update_holds(names, ReadCause::Host);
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
        self.discovery.refresh(SourceName::all());
        self.sources.retain(|name, _| self.discovery.found().contains_key(name));
        self.update_holds(&SourceName::all().collect(), ReadCause::Config);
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
        (self.result, self.expiry) = Default::default();
        self.update_holds(&SourceName::all().collect(), ReadCause::Host);
    }

    /// When time alone next changes something, and the source to read then.
    pub(crate) fn next_due(&self) -> Option<(Instant, SourceName)> {
        let holds = self.sources.iter().chain([(&SourceName::Custom, &self.result)]);
        let releases = holds.filter_map(|(&name, hold)| Some((hold.next_release()?, name)));
        let expiry =
            self.discovery.expiry().and_then(|expiry| instant_of(expiry.next?, Instant::now()));
        releases.chain(expiry.map(|time| (time, SourceName::Local))).min()
    }

    fn update_holds(&mut self, names: &BTreeSet<SourceName>, cause: ReadCause) {
        let now = Instant::now();
        let until = now + self.delay;
        let skips_delay = cause == ReadCause::Config;
        let former_names = &self.discovery.take_former_names();
        let before = std::mem::replace(
            &mut self.expiry,
            self.discovery.expiry().cloned().unwrap_or_default(),
        );
        // A line that ran out long ago says nothing about another file's line of the same name.
        let expiry_of = |item: &str| match before.pending.get(item) {
            _ if self.expiry.expired.contains(item) && !before.expired.contains(item) => Some(now),
            time => instant_of(*time?, now),
        };
        let (mut changed, mut released) = (self.discovery.rules_changed(), false);
        for (&name, found) in self.discovery.found().iter().filter(|(name, _)| names.contains(name))
        {
            let hold = self.sources.entry(name).or_default();
            if hold.shown() == found && hold.next_release().is_none() {
                continue;
            }
            let expiry =
                &|item: &str| if name == SourceName::Local { expiry_of(item) } else { None };
            let policy = HoldPolicy { now, until, skips_delay, expiry, former_names };
            if hold.update(found, &policy) {
                released = true;
            }
            // A file that keeps changing its names would pile them up until nothing can be published.
            while name == SourceName::Local
                && is_too_large(hold.shown())
                && hold.release_largest_batch(now)
            {
                if hold.update(found, &policy) {
                    released = true;
                }
            }
            changed = true;
        }
        if changed {
            let shown = self.sources.iter().map(|(&name, hold)| (name, hold.shown().clone()));
            self.assembled = self.discovery.assemble(&shown.collect());
        }
        // What follows from something that has had its delay does not get a second one.
        let skips_delay = skips_delay || released;
        let policy = HoldPolicy { now, until, skips_delay, expiry: &|_| None, former_names };
        self.result.update(&self.assembled, &policy);
    }
}

/// Whether lines of feature files, held ones included, are well over what the files may hold.
fn is_too_large(local: &Found) -> bool {
    let mut sets = local.features.attributes.values();
    sets.any(|set| set.iter().map(published_bytes).sum::<usize>() > FEATURE_FILES_BYTES * 5 / 4)
}

/// A time that has passed is `now`.
fn instant_of(time: SystemTime, now: Instant) -> Option<Instant> {
    now.checked_add(time.duration_since(SystemTime::now()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use nfd_sources::{FEATURES_DIR, Host};

    use super::*;

    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    const PAST: &str = "# +expiry-time=2001-01-01T00:00:00Z\ngpu";
    const FUTURE: &str = "# +expiry-time=2200-01-01T00:00:00Z\ngpu";

    /// What becomes of the label `gpu` after the files `a` and `b` have had these contents in turn.
    fn fate(history: &[[&str; 2]]) -> &'static str {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join(&FEATURES_DIR[1..]);
        fs::create_dir_all(&folder).unwrap();
        let discovery = Discovery::new(Host::open(&root).unwrap(), "n", &Config::default());
        let mut tracker = Tracker::new(discovery, 1000 * YEAR);
        for texts in history {
            for (name, text) in ["a", "b"].into_iter().zip(texts) {
                fs::write(folder.join(name), text).unwrap();
            }
            tracker.refresh(&[SourceName::Local].into(), &BTreeSet::new());
        }
        match tracker.next_due() {
            _ if !tracker.current().labels.contains_key("gpu") => "gone",
            Some((due, _)) if due < Instant::now() + 500 * YEAR => "held until it expires",
            _ => "held",
        }
    }

    #[test]
    fn a_renamed_interface_is_listed_once_and_one_that_has_gone_is_held() {
        for (feature, marker) in [("network.device", "device"), ("network.virtual", "queues")] {
            let root = tempfile::tempdir().unwrap();
            let path = |name: &str| root.path().join("sys/class/net").join(name);
            let plug = |name, index| {
                fs::create_dir_all(path(name).join(marker)).unwrap();
                fs::write(path(name).join("ifindex"), index).unwrap();
            };
            let discovery = Discovery::new(Host::open(&root).unwrap(), "n", &Config::default());
            let mut tracker = Tracker::new(discovery, YEAR);
            let mut listed = || {
                tracker.refresh(&[SourceName::Network].into(), &BTreeSet::new());
                let interfaces = tracker.current().features.instances[feature].iter();
                let mut names: Vec<_> = interfaces.filter_map(|it| it.get("name")).collect();
                names.sort_unstable();
                names.join(" ")
            };
            plug("eth0", "2");
            assert_eq!(listed(), "eth0");
            fs::rename(path("eth0"), path("ens4")).unwrap();
            assert_eq!(listed(), "ens4");

            // Its driver is loaded again, so it comes back as a new interface.
            fs::remove_dir_all(path("ens4")).unwrap();
            plug("eth0", "3");
            assert_eq!(listed(), "ens4 eth0");
            fs::rename(path("eth0"), path("ens4")).unwrap();
            assert_eq!(listed(), "ens4");
            assert_eq!(tracker.next_due(), None);
        }
    }

    #[test]
    fn the_ports_of_one_rdma_device_are_held_each_by_itself() {
        let root = tempfile::tempdir().unwrap();
        let port = |number| root.path().join("sys/class/infiniband/mlx4_0/ports").join(number);
        ["1", "2"].into_iter().try_for_each(|number| fs::create_dir_all(port(number))).unwrap();
        let discovery = Discovery::new(Host::open(&root).unwrap(), "n", &Config::default());
        let mut tracker = Tracker::new(discovery, YEAR);
        let mut listed = || {
            tracker.refresh(&[SourceName::Network].into(), &BTreeSet::new());
            let ports = tracker.current().features.instances["network.rdma"].iter();
            ports.filter_map(|it| it.get("port")).collect::<String>()
        };
        assert_eq!(listed(), "12");
        fs::remove_dir(port("1")).unwrap();
        assert_eq!(listed(), "12");
    }

    #[test]
    fn a_file_that_keeps_changing_its_names_is_not_held_without_end() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join(&FEATURES_DIR[1..]);
        fs::create_dir_all(&folder).unwrap();
        let discovery = Discovery::new(Host::open(&root).unwrap(), "n", &Config::default());
        let mut tracker = Tracker::new(discovery, YEAR);
        let mut write = |name: &str, text: String| {
            fs::write(folder.join(name), text).unwrap();
            tracker.refresh(&[SourceName::Local].into(), &BTreeSet::new());
        };
        write("gpu", "gpu".into());
        write("gpu", String::new());
        for round in 0..10 {
            write("jobs", (0..1000).map(|job| format!("j{round}-{job:050}=1\n")).collect());
        }
        let labels = &tracker.current().labels;
        let count = |start| labels.keys().filter(|name| name.starts_with(start)).count();
        assert_eq!([count("gpu"), count("j9-"), count("j")], [1, 1000, 5000]);
    }

    #[test]
    fn a_hold_ends_with_the_expiry_time_of_what_is_held() {
        let cases: [(&[[&str; 2]], &str); 6] = [
            (&[["gpu", ""], ["", ""]], "held"),
            (&[[FUTURE, ""], ["", ""], ["", ""]], "held until it expires"),
            (&[[FUTURE, "gpu"], ["", ""]], "held"),
            (&[["gpu", ""], [PAST, ""]], "gone"),
            (&[["gpu", ""], ["", ""], [PAST, ""]], "gone"),
            (&[[PAST, "gpu"], [PAST, ""]], "held"),
        ];
        for (history, expected) in cases {
            assert_eq!(fate(history), expected, "{history:?}");
        }
    }
}
