//! Believing a disappearance slowly: `core.removalDelay`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use nfd_features::{Attributes, FeatureMap, FlagSet, InstanceSet};
use nfd_sources::{FeatureInfo, SourceName};

use crate::Found;

/// What was found, together with what went missing only lately.
#[derive(Debug, Default)]
pub(crate) struct Hold {
    shown: Found,
    /// What is shown though missing, and until when.
    missing: BTreeMap<Item, Instant>,
}

/// How to treat what is missing in one update.
pub(crate) struct HoldPolicy<'a> {
    pub now: Instant,
    /// No hold lasts longer than this.
    pub until: Instant,
    /// What has just gone missing is let go at once, since its going was intended.
    pub skips_delay: bool,
    /// When something of this name would have gone anyway.
    pub expiry: &'a dyn Fn(&str) -> Option<Instant>,
    /// An instance of such a name has not gone, but is there under another.
    pub former_names: &'a BTreeSet<(SourceName, String)>,
}

impl HoldPolicy<'_> {
    fn is_renamed(&self, feature: &str, instance: Attributes<'_>) -> bool {
        let named = SourceName::of_feature(feature).zip(instance.get("name"));
        named.is_some_and(|(source, name)| self.former_names.contains(&(source, name.into())))
    }
}

/// Anything that can go missing: a label, a feature, or a part of one.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    place: Place,
    /// `None` stands for the place as a whole.
    name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Labels,
    Flags(String),
    Attributes(String),
    Instances(String),
    Instance(String, Identity),
}

/// An instance's identifying values, and its number among those that share them.
type Identity = (String, usize);

impl Hold {
    /// Starts out as if `shown` had been found last.
    pub(crate) fn showing(shown: Found) -> Self {
        Self { shown, missing: BTreeMap::new() }
    }

    pub(crate) fn shown(&self) -> &Found {
        &self.shown
    }

    /// When the next missing thing is to be let go.
    pub(crate) fn next_release(&self) -> Option<Instant> {
        self.missing.values().min().copied()
    }

    /// Makes the largest batch of things that went missing together due at the next update.
    /// Tells whether anything was being held.
    pub(crate) fn release_largest_batch(&mut self, now: Instant) -> bool {
        let mut batches: BTreeMap<Instant, usize> = BTreeMap::new();
        for (item, until) in &self.missing {
            *batches.entry(*until).or_default() += item.name.as_ref().map_or(0, String::len);
        }
        let largest = batches.into_iter().max_by_key(|(_, bytes)| *bytes).map(|(until, _)| until);
        self.missing
            .values_mut()
            .filter(|until| Some(**until) == largest)
            .for_each(|due| *due = now);
        largest.is_some()
    }

    /// Takes in what is there now, and tells whether anything was let go.
    pub(crate) fn update(&mut self, found: &Found, policy: &HoldPolicy) -> bool {
        let before = std::mem::take(&mut self.missing);
        let mut update = Update { policy, before, missing: BTreeMap::new(), released: false };
        let mut next = found.clone();
        for (name, value) in &self.shown.labels {
            if !found.labels.contains_key(name) && update.keeps(&Place::Labels, Some(name)) {
                next.labels.insert(name.clone(), value.clone());
            }
        }
        let (old, new) = (&self.shown.features, &mut next.features);
        update.sets(&old.flags, &mut new.flags, Place::Flags, |update, feature, old, new| {
            update.flags(&Place::Flags(feature.into()), old, new)
        });
        update.sets(
            &old.attributes,
            &mut new.attributes,
            Place::Attributes,
            |update, feature, old, new| {
                let place = Place::Attributes(feature.into());
                if SourceName::of_feature(feature) == Some(SourceName::Local) {
                    // The lines of feature files have nothing to do with each other.
                    update.attributes(&place, old.view(), new.view()).into_iter().collect()
                } else if found.features.attributes.contains_key(feature) {
                    update.all_old_or_all_new(&place, old.view(), new.view()).iter().collect()
                } else {
                    old.clone()
                }
            },
        );
        update.sets(&old.instances, &mut new.instances, Place::Instances, Update::instances);
        (self.shown, self.missing) = (next, update.missing);
        update.released
    }
}

struct Update<'a> {
    policy: &'a HoldPolicy<'a>,
    before: BTreeMap<Item, Instant>,
    missing: BTreeMap<Item, Instant>,
    released: bool,
}

impl Update<'_> {
    /// Decides on one missing item.
    fn keeps(&mut self, place: &Place, name: Option<&str>) -> bool {
        let item = Item { place: place.clone(), name: name.map(String::from) };
        let until = match self.before.get(&item) {
            Some(&until) => until.min(self.policy.until),
            None if self.policy.skips_delay => self.policy.now,
            None => self.policy.until,
        };
        let until = name.and_then(self.policy.expiry).map_or(until, |expiry| expiry.min(until));
        let keeps = until > self.policy.now;
        if keeps {
            self.missing.insert(item, until);
        } else {
            self.released = true;
        }
        keeps
    }

    fn sets<Set: Default + Eq>(
        &mut self,
        old: &FeatureMap<Set>,
        new: &mut FeatureMap<Set>,
        place: fn(String) -> Place,
        merge: impl Fn(&mut Self, &str, &Set, &Set) -> Set,
    ) {
        for (feature, old) in old {
            if new.contains_key(feature) || self.keeps(&place(feature.to_string()), None) {
                let new = new.entry(feature.clone()).or_default();
                if old != new {
                    *new = merge(self, feature, old, new);
                }
            }
        }
    }

    fn flags(&mut self, place: &Place, old: &FlagSet, new: &FlagSet) -> FlagSet {
        let kept = old.iter().filter(|name| !new.contains(name) && self.keeps(place, Some(name)));
        kept.chain(new.iter()).collect()
    }

    fn attributes<'s>(
        &mut self,
        place: &Place,
        old: Attributes<'s>,
        new: Attributes<'s>,
    ) -> Vec<(&'s str, &'s str)> {
        let gone = old.iter().filter(|(name, _)| new.get(name).is_none());
        gone.filter(|(name, _)| self.keeps(place, Some(name))).chain(new.iter()).collect()
    }

    /// The attributes of one thing are all old or all new, since a mix may never have existed.
    /// The old ones stay only while nothing has happened but losses, and none of those is due.
    fn all_old_or_all_new<'s>(
        &mut self,
        place: &Place,
        old: Attributes<'s>,
        new: Attributes<'s>,
    ) -> Attributes<'s> {
        if new.iter().any(|(name, value)| old.get(name) != Some(value)) {
            return new;
        }
        let mut gone = old.iter().filter(|(name, _)| new.get(name).is_none());
        if gone.all(|(name, _)| self.keeps(place, Some(name))) {
            return old;
        }
        self.missing.retain(|item, _| item.place != *place);
        new
    }

    /// A kept instance stays behind the one that it followed, so that holding it changes nothing.
    fn instances(&mut self, feature: &str, old: &InstanceSet, new: &InstanceSet) -> InstanceSet {
        let mut arrivals: BTreeMap<_, _> =
            identified(feature, new).zip(1..).map(|((id, new), at)| (id, (at, new))).collect();
        let mut ordered = Vec::new();
        let mut behind = 0;
        for (identity, old) in identified(feature, old) {
            let found = arrivals.remove(&identity);
            let place = Place::Instance(feature.into(), identity);
            if let Some((position, new)) = found {
                behind = position;
                ordered.push((position, self.all_old_or_all_new(&place, old, new)));
            } else if !self.policy.is_renamed(feature, old) && self.keeps(&place, None) {
                ordered.push((behind, old));
            }
        }
        ordered.extend(arrivals.into_values());
        ordered.sort_by_key(|(position, _)| *position);
        ordered.into_iter().map(|(_, attributes)| attributes.iter()).collect()
    }
}

fn identified<'a>(
    feature: &str,
    set: &'a InstanceSet,
) -> impl Iterator<Item = (Identity, Attributes<'a>)> + use<'a> {
    let names = FeatureInfo::find(feature).map(|feature| feature.identity).unwrap_or_default();
    let mut counts = BTreeMap::new();
    set.iter().map(move |instance| {
        let values = names.iter().map(|name| instance.get(name).unwrap_or_default());
        let values = values.collect::<Vec<_>>().join("\n");
        let count: &mut usize = counts.entry(values.clone()).or_default();
        *count += 1;
        ((values, *count), instance)
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Words such as `a` or `a=1` become a label, a flag and a feature file's line each. Words such
    /// as `eth0:speed=1,mtu=9` or `eth0:` become an instance, and a feature of attributes too.
    fn found(words: &str) -> Found {
        let pair = |word: &'_ str| {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            (name.to_string(), value.to_string())
        };
        let (devices, plain): (Vec<_>, Vec<_>) =
            words.split_whitespace().partition(|word| word.contains(':'));
        let mut found = Found { labels: plain.into_iter().map(pair).collect(), ..Found::default() };
        if !words.is_empty() {
            let mut instances = Vec::new();
            for (name, more) in devices.iter().filter_map(|word| word.split_once(':')) {
                let more = more.split_terminator(',').map(pair);
                let all: Vec<_> = more.chain([("name".into(), name.into())]).collect();
                found.features.attributes.insert(name.into(), all.iter().cloned().collect());
                instances.push(all);
            }
            found.features.flags.insert("f".into(), found.labels.keys().collect());
            found.features.attributes.insert("local.f".into(), found.labels.iter().collect());
            found
                .features
                .instances
                .insert("fake.instance".into(), instances.into_iter().collect());
        }
        found
    }

    fn update(hold: &mut Hold, now: Instant, words: &str) {
        let until = now + Duration::from_secs(30);
        let expiry = &|name: &str| (name == "expired").then_some(now);
        let former_names = &BTreeSet::new();
        hold.update(
            &found(words),
            &HoldPolicy { now, until, skips_delay: false, expiry, former_names },
        );
    }

    #[test]
    fn only_disappearances_wait() {
        let stories: &[&[(u64, &str, &str)]] = &[
            &[(0, "a=1", "a=1"), (1, "a=2 b", "a=2 b")],
            &[(0, "a b", "a b"), (1, "b", "a b"), (30, "b c", "a b c"), (31, "b c", "b c")],
            &[
                (0, "a b", "a b"),
                (1, "b", "a b"),
                (20, "a b", "a b"),
                (25, "b", "a b"),
                (54, "b", "a b"),
            ],
            &[(0, "a x:", "a x:"), (1, "", "a x:"), (31, "", "")],
            &[(0, "a expired", "a expired"), (1, "a", "a")],
            &[(0, "x:up=1", "x:up=1"), (1, "x:up=0", "x:up=0")],
            &[(0, "x:driver=d", "x:driver=d"), (1, "x:", "x:driver=d"), (31, "x:", "x:")],
            &[(0, "w: x: y:", "w: x: y:"), (1, "x: z:", "w: x: y: z:"), (31, "x: z:", "x: z:")],
            &[(0, "x: x:", "x: x:"), (1, "x:", "x: x:"), (31, "x:", "x:")],
        ];
        check(stories);
    }

    #[test]
    fn attributes_are_held_together_or_not_at_all() {
        const BOUND: &str = "x:driver=d,iommu=dma";
        check(&[
            &[(0, BOUND, BOUND), (1, "x:iommu=identity", "x:iommu=identity")],
            &[(0, BOUND, BOUND), (1, "x:iommu=dma", BOUND), (2, "x:iommu=off", "x:iommu=off")],
            &[(0, BOUND, BOUND), (1, "x:iommu=dma,vfs=8", "x:iommu=dma,vfs=8")],
            &[(0, BOUND, BOUND), (1, "x:iommu=dma", BOUND), (20, "x:", BOUND), (31, "x:", "x:")],
            &[(0, BOUND, BOUND), (1, "x:iommu=dma", BOUND), (20, "", BOUND), (49, "", BOUND)],
            &[(0, "a=1 b", "a=1 b"), (1, "a=2", "a=2 b")],
        ]);
    }

    /// Each step of a story is a time, what is found then, and what is shown.
    fn check(stories: &[&[(u64, &str, &str)]]) {
        let start = Instant::now();
        for story in stories {
            let mut hold = Hold::default();
            for &(seconds, words, shown) in *story {
                update(&mut hold, start + Duration::from_secs(seconds), words);
                assert_eq!(hold.shown(), &found(shown), "at {seconds} s of {story:?}");
                assert_eq!(hold.next_release().is_some(), words != shown);
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn what_stays_is_shown_exactly_once_the_delay_is_over(
            history in prop::collection::vec("([a-c](=1|:|:up=[01])? ){0,5}", 1..6),
        ) {
            let (mut hold, mut now) = (Hold::default(), Instant::now());
            for words in &history {
                now += Duration::from_secs(11);
                update(&mut hold, now, words);
            }
            let last = history.last().unwrap();
            update(&mut hold, now + Duration::from_secs(30), last);
            prop_assert_eq!(hold.shown(), &found(last));
            prop_assert_eq!(hold.next_release(), None);
        }

        #[test]
        fn a_device_is_only_shown_in_a_state_that_it_has_had(
            history in prop::collection::vec("(x:(a=[01],)?(b=0,)?(c=0,)?(d=0,)?)?", 1..12),
        ) {
            let (mut hold, mut now, mut states) = (Hold::default(), Instant::now(), Vec::new());
            for words in &history {
                now += Duration::from_secs(11);
                update(&mut hold, now, words);
                states.push(found(words).features);
                let shown = &hold.shown().features;
                prop_assert!(states.iter().any(|had| had.get("x").attributes == shown.get("x").attributes));
                prop_assert!(states.iter().any(|had| had.instances == shown.instances));
            }
        }
    }
}
