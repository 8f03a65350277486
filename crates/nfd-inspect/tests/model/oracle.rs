//! The promises, checked from outside: by `decide` alone, and by what the nodes show over time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use nfd_inspect::State;
use nfd_policy::{Kind, RuleSet};

use crate::Step;
use crate::cluster::Cluster;
use crate::world::{Fault, GRACE, Hardware, Items, Object, Rules, WINDOW, config, decision};

/// How often each kind of case came up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub held_losses: usize,
    pub held_evictions: usize,
    pub fallbacks: usize,
    pub recoveries: usize,
    pub predictions: usize,
}

type Key = (Kind, String);
type Changes = BTreeSet<(String, Key, Option<String>)>;

/// The inputs since the fleet last showed nothing but its latest one.
#[derive(Default)]
struct History {
    rules: BTreeMap<&'static str, BTreeSet<Option<Rules>>>,
    configs: BTreeSet<bool>,
    reports: BTreeMap<String, BTreeSet<Option<Hardware>>>,
    /// A master has started meanwhile, and may know a node only by what it has.
    has_restarted: bool,
}

#[derive(Default)]
pub struct Oracle {
    history: History,
    /// What each node had at the last look.
    shown: BTreeMap<String, Items>,
    before_step: BTreeMap<String, Items>,
    writes_before_step: usize,
    prediction: Option<Changes>,
    /// When each node last was without a NodeFeature, at the start of that time or of a master.
    silent_since: BTreeMap<String, Duration>,
    /// The nodes whose worker has never reported.
    newcomers: BTreeSet<String>,
    evicted: BTreeMap<(String, Key), Duration>,
    lost: BTreeMap<(String, Key), Duration>,
    gained: BTreeMap<(String, Key), Duration>,
    /// When a wait last may have been served.
    served: Option<Duration>,
}

fn is_eviction(key: &Key) -> bool {
    key.0 == Kind::Taint
}

fn but_evictions(items: &Items) -> Items {
    items.iter().filter(|(key, _)| !is_eviction(key)).map(|(k, v)| (k.clone(), v.clone())).collect()
}

fn shown(cluster: &Cluster) -> BTreeMap<String, Items> {
    cluster.nodes.iter().map(|(name, node)| (name.clone(), node.items.clone())).collect()
}

fn changes(before: &BTreeMap<String, Items>, after: &BTreeMap<String, Items>) -> Changes {
    let mut changes = Changes::new();
    for (node, after) in after {
        let before = before.get(node).cloned().unwrap_or_default();
        let keys =
            before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key));
        changes.extend(keys.map(|key| (node.clone(), key.clone(), after.get(key).cloned())));
    }
    changes
}

/// What each node should have, unless a rule is broken.
fn latest(cluster: &Cluster) -> Option<BTreeMap<String, Items>> {
    let sets = cluster
        .objects
        .values()
        .map(|one| if one.rules.fault().is_none() { one.compiled() } else { None });
    let sets: Vec<RuleSet> = sets.collect::<Option<_>>()?;
    let (config, sets) = (config(cluster.config_has_mistake), Vec::from_iter(&sets));
    let nodes = cluster.nodes.iter();
    Some(nodes.map(|(name, node)| (name.clone(), decision(&config, &sets, node.report))).collect())
}

/// Whether a status lists a loss as held, and if an age is given, since that long ago.
fn is_holding_loss(cluster: &Cluster, age: Option<Duration>) -> bool {
    let now = jiff::Timestamp::try_from(cluster.time()).unwrap();
    let statuses = cluster.objects.values().flat_map(|one| &one.status.guards);
    statuses.flat_map(|status| &status.holds).any(|hold| {
        let since: jiff::Timestamp = hold.since.parse().unwrap();
        hold.item.kind != Kind::Taint && since + age.unwrap_or_default() <= now
    })
}

impl Oracle {
    pub fn new(cluster: &Cluster) -> Self {
        let mut oracle = Self { shown: shown(cluster), ..Self::default() };
        assert_eq!(Some(&oracle.shown), latest(cluster).as_ref());
        oracle.note_input(cluster);
        oracle
    }

    fn note_input(&mut self, cluster: &Cluster) {
        let history = &mut self.history;
        for name in ["a", "b", "c"] {
            let versions = history.rules.entry(name).or_default();
            let rules = cluster.objects.get(name).map(|object| object.rules);
            if rules.is_none_or(|rules| rules.fault().is_none()) {
                versions.insert(rules);
            }
            // A key that is taken out goes although the rest of the edit is held.
            if let Some(Rules::Gpu { extra: false, .. }) = rules {
                for mut old in versions.clone().into_iter().flatten() {
                    if let Rules::Gpu { extra, .. } = &mut old {
                        *extra = false;
                    }
                    versions.insert(Some(old));
                }
            }
        }
        history.configs.insert(cluster.config_has_mistake);
        for (name, node) in &cluster.nodes {
            history.reports.entry(name.clone()).or_default().insert(node.report);
            match node.report {
                Some(_) => drop(self.silent_since.remove(name)),
                None => drop(self.silent_since.entry(name.clone()).or_insert(cluster.elapsed)),
            }
        }
        self.silent_since.retain(|name, _| cluster.nodes.contains_key(name));
    }

    /// Asks `diff` before a step is taken.
    pub fn expect(&mut self, cluster: &Cluster, step: &Step) {
        (self.before_step, self.writes_before_step) = (shown(cluster), cluster.writes);
        self.prediction = None;
        let (apply, delete) = match step {
            Step::Apply(rules) if rules.fault() != Some(Fault::Unreadable) => {
                (Vec::from_iter(Object::new(*rules).compiled()), Vec::new())
            }
            Step::Delete(name) if cluster.objects.contains_key(name) => {
                (Vec::new(), vec![name.to_string()])
            }
            Step::Join(names) => return self.newcomers.extend(names.clone()),
            _ => return,
        };
        // Features and configs that only the master remembers are out of the tools' sight.
        let input_is_held = cluster.nodes.iter().any(|(name, node)| {
            self.history.configs.len() > 1
                || self.history.reports[name].len() > 1 && is_holding_loss(cluster, None)
                || node.report.is_none()
        });
        // The step takes a few seconds, in which a wait may end.
        if input_is_held || is_holding_loss(cluster, Some(WINDOW - Duration::from_secs(11))) {
            return;
        }
        let diff = cluster.inspected().diff(apply, &delete).unwrap();
        let groups = diff.changes.iter().flat_map(|group| {
            let (key, after) = ((group.step.kind, group.step.name.clone()), &group.step.after);
            group.nodes.iter().map(move |node| (node.to_string(), key.clone(), after.clone()))
        });
        self.prediction = Some(groups.collect());
    }

    pub fn check(&mut self, cluster: &Cluster, step: &Step, rng: &mut Rng, seen: &mut Seen) {
        if matches!(step, Step::Restart | Step::FailOver) {
            self.history.has_restarted = true;
            self.silent_since.clear();
        }
        self.follow(cluster, step);
        self.newcomers
            .retain(|name| cluster.nodes.get(name).is_some_and(|one| one.report.is_none()));
        let made = changes(&self.before_step, &self.shown);

        if let Some(predicted) = self.prediction.take() {
            assert_eq!(predicted, made, "diff does not predict the master");
            let changed = BTreeSet::from_iter(made.iter().map(|change| &change.0));
            assert_eq!(cluster.writes - self.writes_before_step, changed.len(), "writes");
            if !made.is_empty() {
                seen.predictions += 1;
            }
        }
        self.check_explain(cluster, rng);
        let latest = latest(cluster);
        self.check_whole_answers(latest.as_ref());

        let Some(latest) = latest else {
            seen.fallbacks += 1;
            return;
        };
        let is_silent = |name: &String| {
            self.silent_since
                .get(name)
                .is_some_and(|since| cluster.elapsed <= *since + GRACE + WINDOW)
        };
        let mut left = changes(&self.shown, &latest);
        left.retain(|(node, ..)| !is_silent(node));
        let (evictions, others): (Changes, Changes) =
            left.into_iter().partition(|one| is_eviction(&one.1));
        assert!(evictions.iter().all(|one| one.2.is_some()), "NoExecute stays: {evictions:?}");
        let has_gpu = |node: &String| latest[node].contains_key(&(Kind::Label, "a.io/gpu".into()));
        let loses = |(node, key, after): &(String, Key, Option<String>)| {
            after.is_none() && !(key.1 == "a.io/cpu-only" && has_gpu(node))
        };
        let is_long_after = matches!(step, Step::Wait(time) if *time > GRACE + WINDOW);
        if is_long_after || self.silent_since.is_empty() && !others.iter().any(loses) {
            assert!(others.is_empty(), "nothing is lost, or the wait is over, and yet: {others:?}");
        }
        if !others.is_empty() {
            seen.held_losses += 1;
        } else if !evictions.is_empty() {
            seen.held_evictions += 1;
        }
        if made.iter().filter(|one| one.1.1 == "a.io/cpu-only" && one.2.is_none()).count() > 5 {
            seen.recoveries += 1;
        }
        if others.is_empty() && self.silent_since.is_empty() {
            self.history = History::default();
            self.note_input(cluster);
        }
    }

    /// Counts what has changed since the last look against the guards' shares.
    pub fn follow(&mut self, cluster: &Cluster, step: &Step) {
        self.note_input(cluster);
        let now = cluster.elapsed;
        let made = changes(&self.shown, &shown(cluster));
        self.shown = shown(cluster);
        let is_released = cluster.objects.values().any(|object| object.releases);
        let (mut evicts, mut lost_keys) = (false, BTreeSet::new());
        for (node, key, after) in made {
            let place = (node, key.clone());
            let is_gift = self.gained.get(&place).is_some_and(|time| now < *time + WINDOW + GRACE);
            let reports = self.history.reports.get(&place.0).into_iter().flatten().flatten();
            let has_new_kernel = BTreeSet::from_iter(reports.map(|one| one.kernel)).len() > 1;
            let is_by_name = ["a.io/extra", "a.io/cpu-only"].contains(&&*key.1)
                || matches!(step, Step::Delete(_));
            match (is_eviction(&key), after) {
                (true, None) => drop(self.evicted.remove(&place)),
                (true, Some(_)) if is_released || self.newcomers.contains(&place.0) => {}
                (true, Some(_)) => {
                    let is_new = self.evicted.insert(place, now).is_none();
                    evicts = evicts || is_new;
                }
                (false, Some(_)) => {
                    self.lost.remove(&place);
                    if matches!(step, Step::Report(_)) {
                        self.gained.insert(place, now);
                    }
                }
                (false, None) if is_released || is_gift || has_new_kernel || is_by_name => {}
                (false, None) => {
                    self.lost.insert(place, now);
                    lost_keys.insert(key);
                }
            }
        }
        // What is noted now may have happened up to a tenth of a long wait ago.
        let counts = |(node, _): &(String, Key), time: &mut Duration| {
            cluster.nodes.contains_key(node) && now + Duration::from_secs(110) < *time + WINDOW
        };
        self.evicted.retain(counts);
        self.lost.retain(counts);
        let evicted = BTreeSet::from_iter(self.evicted.keys().map(|place| &place.0)).len();
        assert!(!evicts || 2 * evicted <= cluster.nodes.len(), "{evicted} nodes are evicted");

        if is_holding_loss(cluster, Some(WINDOW)) {
            self.served = Some(now);
        }
        if self.served.is_some_and(|served| now < served + Duration::from_secs(20)) {
            return self.lost.clear();
        }
        for key in lost_keys {
            let lost = self.lost.keys().filter(|place| place.1 == key).count();
            let had = self.before_step.values().filter(|items| items.contains_key(&key)).count();
            assert!(lost <= 5 || 2 * lost <= cluster.nodes.len().max(had), "{lost} lose {key:?}");
        }
    }

    /// A master that has done all its work leaves nothing that `explain` takes for pending.
    fn check_explain(&self, cluster: &Cluster, rng: &mut Rng) {
        let name = rng.choice(cluster.nodes.keys()).unwrap();
        if self.silent_since.is_empty() {
            let items = cluster.inspected().explain(name, None).unwrap().items;
            let pending = items.iter().find(|item| matches!(item.state, State::Pending { .. }));
            assert_eq!(pending, None, "explain contradicts the master on {name}");
        }
    }

    fn check_whole_answers(&self, latest: Option<&BTreeMap<String, Items>>) {
        if latest == Some(&self.shown) {
            return;
        }
        let History { rules, configs, reports, has_restarted } = &self.history;
        let compiled = |name| {
            let versions = rules[name].iter();
            Vec::from_iter(versions.map(|one| one.and_then(|rules| Object::new(rules).compiled())))
        };
        let [a, b, c] = ["a", "b", "c"].map(compiled);
        let mut known: BTreeMap<Option<Hardware>, BTreeSet<Items>> = BTreeMap::new();
        for (name, items) in &self.shown {
            let items = but_evictions(items);
            let is_decided = reports[name].iter().any(|report| {
                let answers = known.entry(*report).or_insert_with(|| {
                    let sets = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
                    let sets = sets.flat_map(|(a, b)| c.iter().map(move |c| [a, b, c]));
                    let answers = sets.flat_map(|sets| {
                        let sets = Vec::from_iter(sets.into_iter().flatten());
                        configs.iter().map(move |one| decision(&config(*one), &sets, *report))
                    });
                    answers.map(|answer| but_evictions(&answer)).collect()
                });
                answers.contains(&items)
            });
            // An unheard node has only what does not rest on `rule.matched`, which is nothing here.
            let is_unheard = self.newcomers.contains(name) && items.is_empty();
            let before = self.before_step.get(name);
            let is_as_found = *has_restarted
                && items
                    .iter()
                    .all(|(key, value)| before.and_then(|had| had.get(key)) == Some(value));
            assert!(
                is_decided || is_unheard || is_as_found,
                "{name} has no whole answer: {items:?}"
            );
        }
    }
}
