//! The diff of a Node against what is wanted on it. No I/O.

use nfd_features::AttributeSet;
use nfd_policy::{Config, Kind, Quantity, Wanted};
use nfd_rules::Taint;

use crate::cursor::Cursor;
use crate::patch::{KeyChanges, Patch};
use crate::tracking::{self, SHARED_TAINTS};
use crate::{Change, NodeState, SkipReason, Skipped};

/// The API server's limit on all of an object's annotations, keys included.
const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
/// If annotations run out of room, what scheduling rests on is served first.
const BY_URGENCY: [Kind; 4] = [Kind::Taint, Kind::ExtendedResource, Kind::Label, Kind::Annotation];

/// What makes a plan more careful than usual.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The node's features are not known yet: remove nothing, and evict nothing. If the rules miss
    /// any of them, change no value and add no taint either.
    pub features_missing: bool,
    /// The keys of `NoExecute` taints not to add. A tracked taint of such a key stays.
    pub held_evictions: Vec<String>,
    /// Other tracked taints that stay, as `key:Effect`, because a held one is to replace them.
    pub replaced_taints: Vec<String>,
    /// The node's worker has reported, so the start-up taint goes once all else is written.
    pub has_reported: bool,
}

/// What it takes to bring one Node to the wanted state.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// What changes, by kind and name. A plan may also just mend the tracking annotations.
    pub changes: Vec<Change>,
    /// What is wanted and not set.
    pub skipped: Vec<Skipped>,
    /// The start-up taint is left for the next plan, since resources are written after taints.
    pub has_sequel: bool,
    pub(crate) patches: Vec<Patch>,
}

impl Plan {
    /// Whether there is nothing to send.
    pub fn is_empty(&self) -> bool {
        self.patches.is_empty()
    }
}

/// Plans the writes to a Node. Only tracked items and the start-up taint are ever removed, and a
/// paused node gets none.
pub fn plan(config: &Config, node: &NodeState, wanted: &Wanted, options: &Options) -> Plan {
    let obsolete = tracking::obsolete_keys(&tracking::domain(config));
    Planner::new(config, node, options).finish(wanted, obsolete)
}

/// Plans the removal of everything tracked, and of this installation's own annotations.
pub fn plan_prune(config: &Config, node: &NodeState) -> Plan {
    let domain = tracking::domain(config);
    let keys = node.content.bookkeeping.iter().map(|(key, _)| key);
    let tracking_keys = Kind::ALL.map(|kind| tracking::key(&domain, kind));
    let own =
        keys.filter(|key| key.starts_with(&*domain) && !tracking_keys.iter().any(|one| one == key));
    Planner::new(config, node, &Options::default())
        .finish(&Wanted::default(), own.map(str::to_owned))
}

struct Planner<'a> {
    config: &'a Config,
    node: &'a NodeState,
    options: &'a Options,
    /// How many more bytes of annotations the Node can take.
    room: usize,
    /// The wanted values may be just what the rules give for want of features.
    is_doubtful: bool,
    plan: Plan,
    /// Taints that move from the shared tracking annotation to this instance's.
    adopted: Vec<String>,
}

impl<'a> Planner<'a> {
    fn new(config: &'a Config, node: &'a NodeState, options: &'a Options) -> Self {
        let room = MAX_ANNOTATION_BYTES.saturating_sub(node.content.annotation_bytes);
        Self {
            config,
            node,
            options,
            room,
            is_doubtful: false,
            plan: Plan::default(),
            adopted: Vec::new(),
        }
    }

    fn finish(mut self, wanted: &Wanted, obsolete: impl IntoIterator<Item = String>) -> Plan {
        let node = self.node;
        if node.is_paused() || node.content.unreadable.is_some() {
            return Plan::default();
        }
        self.is_doubtful = self.options.features_missing && wanted.lacks_features;
        let bookkeeping = &node.content.bookkeeping;
        let named_taints: AttributeSet =
            wanted.taints.iter().map(|one| (one.name(), &one.value)).collect();
        let by_kind =
            [&wanted.labels, &wanted.annotations, &wanted.extended_resources, &named_taints];
        let mut own_annotations: [KeyChanges; 4] = Default::default();
        for kind in BY_URGENCY {
            let order = if kind == Kind::Taint { &*wanted.taint_order } else { &[] };
            own_annotations[kind as usize].extend(self.section(
                kind,
                by_kind[kind as usize],
                order,
            ));
        }
        own_annotations[Kind::Taint as usize].extend(self.shared_taints_less_adopted());
        let obsolete = obsolete.into_iter().filter(|key| bookkeeping.get(key).is_some());
        own_annotations[Kind::Annotation as usize].extend(obsolete.map(|key| (key, None)));

        self.lift_startup_taint(&named_taints);
        self.plan.changes.sort();
        let taints = new_taints(node.taints(), &wanted.taints, &self.plan.changes);
        self.plan.patches = Patch::all(node, &self.plan.changes, taints, own_annotations);
        self.plan
    }

    fn lift_startup_taint(&mut self, wanted: &AttributeSet) {
        if !self.options.has_reported {
            return;
        }
        let Some(key) = self.config.startup_taint.get() else { return };
        let writes_resources =
            self.plan.changes.iter().any(|change| change.kind == Kind::ExtendedResource);
        // One that a rule gives, or gave, is that rule's business.
        let foreign = self.node.section(Kind::Taint).theirs.iter();
        let lifted = foreign.filter(|(name, _)| key_of(name) == key && wanted.get(name).is_none());
        for (name, value) in lifted {
            if writes_resources {
                self.plan.has_sequel = true;
                return;
            }
            let (kind, name, before) = (Kind::Taint, name.into(), Some(value.into()));
            self.plan.changes.push(Change { kind, name, before, after: None, takes_over: false });
        }
    }

    /// Whether a tracked item stays although it is not wanted.
    fn stays(&self, kind: Kind, name: &str) -> bool {
        let Options { features_missing, held_evictions, replaced_taints, .. } = self.options;
        if kind != Kind::Taint {
            return *features_missing;
        }
        let is_replaced = held_evictions.iter().any(|key| key == key_of(name))
            || replaced_taints.iter().any(|replaced| replaced == name);
        // Turning taints off needs no features, and may be what lets the worker back on.
        self.config.enable_taints && (*features_missing || is_replaced)
    }

    /// Records the changes to one kind, and gives the change to its tracking annotation.
    /// `order` is how upstream would list the taints; it alone is no reason to write.
    fn section(
        &mut self,
        kind: Kind,
        wanted: &AttributeSet,
        order: &[String],
    ) -> Option<(String, Option<String>)> {
        let section = self.node.section(kind);
        let key = tracking::key(&tracking::domain(self.config), kind);
        let listed = self.node.content.bookkeeping.get(&key);
        // The usual case. Resources have an allocatable to compare too, and taints list their values.
        if matches!(kind, Kind::Label | Kind::Annotation)
            && section.ours == *wanted
            && section.tracked.len() == wanted.len()
            && listed.is_none() == wanted.is_empty()
        {
            return None;
        }
        let mut key_cost = if listed.is_some() { 0 } else { key.len() };
        let mut entries = Vec::with_capacity(wanted.len());

        let mut in_wanted = Cursor::new(wanted.iter());
        for name in section.tracked.iter().filter(|name| in_wanted.seek(name).is_none()) {
            let value = section.ours.get(name);
            if self.stays(kind, name) {
                entries.extend(value.map(|value| tracking::entry(kind, name, value)));
            } else if value.is_some() || self.node.content.allocatable.get(name).is_some() {
                self.room += value.map_or(0, |value| footprint(kind, name, value) - 1);
                let before = Some(value.unwrap_or_default().to_owned());
                self.plan.changes.push(Change {
                    kind,
                    name: name.into(),
                    before,
                    after: None,
                    takes_over: false,
                });
            }
        }
        let mut in_ours = Cursor::new(section.ours.iter());
        for (name, value) in wanted.iter() {
            let ours = in_ours.seek(name);
            let kept = match self.set(kind, name, value, ours, key_cost) {
                Ok(()) => {
                    key_cost = 0;
                    Some(value)
                }
                Err(reason) => {
                    self.plan.skipped.push(Skipped { kind, name: name.into(), reason });
                    ours
                }
            };
            entries.extend(kept.map(|value| tracking::entry(kind, name, value)));
        }

        // Two sorted runs, with and without the default prefix, which a stable sort only merges.
        entries.sort();
        let is_current = match listed {
            Some(list) => !entries.is_empty() && tracking::entries(kind, list) == entries,
            None => entries.is_empty(),
        };
        if !order.is_empty() {
            entries.sort_by_cached_key(|entry| {
                let name = tracking::listed_taint(entry);
                order.iter().position(|one| *one == name)
            });
        }
        if is_current {
            return None;
        }
        let list = (!entries.is_empty()).then(|| entries.join(","));
        Some((key, list))
    }

    /// Records the change, if any, that gives one item its wanted value.
    fn set(
        &mut self,
        kind: Kind,
        name: &str,
        value: &str,
        ours: Option<&str>,
        key_cost: usize,
    ) -> Result<(), SkipReason> {
        if ours.is_some_and(|ours| self.is_same(kind, name, ours, value)) {
            return Ok(());
        }
        let theirs = self.node.section(kind).theirs.get(name);
        let adopts = kind == Kind::Taint && self.is_in_shared_list(name);
        let takes_over = theirs.is_some() && !adopts;
        if takes_over && !self.config.restrictions.allow_overwrite {
            return Err(SkipReason::Foreign);
        }
        if kind == Kind::Taint && theirs != Some(value) && self.is_held(name) {
            return Err(SkipReason::Held);
        }
        let present = ours.or(theirs);
        if self.is_doubtful && present.map_or(kind == Kind::Taint, |present| present != value) {
            return Err(SkipReason::Held);
        }
        let freed = ours.map_or(0, |ours| footprint(kind, name, ours));
        let needed = key_cost + footprint(kind, name, value);
        self.room = (self.room + freed).checked_sub(needed).ok_or(SkipReason::AnnotationsFull)?;
        if adopts {
            self.adopted.push(name.to_owned());
        }
        let before = if kind == Kind::Annotation { ours } else { present };
        if !(adopts && before == Some(value)) {
            let (before, after) = (before.map(str::to_owned), Some(value.to_owned()));
            self.plan.changes.push(Change { kind, name: name.into(), before, after, takes_over });
        }
        Ok(())
    }

    fn is_same(&self, kind: Kind, name: &str, present: &str, wanted: &str) -> bool {
        if kind != Kind::ExtendedResource {
            return present == wanted;
        }
        // A missing allocatable is no drift: upstream leaves it to the kubelet to fill in.
        let allocatable = self.node.content.allocatable.get(name).unwrap_or(present);
        [present, allocatable].iter().all(|one| Quantity::parse(one) == Quantity::parse(wanted))
    }

    fn is_held(&self, taint_name: &str) -> bool {
        taint_name.strip_suffix(":NoExecute").is_some_and(|key| {
            self.options.features_missing
                || self.options.held_evictions.iter().any(|held| held == key)
        })
    }

    fn shared_taints(&self) -> Vec<&'a str> {
        if self.config.instance.is_empty() {
            return Vec::new();
        }
        let list = self.node.content.bookkeeping.get(SHARED_TAINTS);
        tracking::entries(Kind::Taint, list.unwrap_or_default())
    }

    fn is_in_shared_list(&self, name: &str) -> bool {
        self.shared_taints().iter().any(|entry| tracking::listed_taint(entry) == name)
    }

    /// Left in the shared list, an adopted taint would be removed by the master that owns that list.
    fn shared_taints_less_adopted(&self) -> Option<(String, Option<String>)> {
        if self.adopted.is_empty() {
            return None;
        }
        let mut left = self.shared_taints();
        left.retain(|entry| !self.adopted.contains(&tracking::listed_taint(entry)));
        let list = (!left.is_empty()).then(|| left.join(","));
        Some((SHARED_TAINTS.into(), list))
    }
}

fn key_of(taint_name: &str) -> &str {
    taint_name.rsplit_once(':').map_or(taint_name, |(key, _)| key)
}

/// The bytes of annotations that an item takes, with the comma after its tracking entry.
fn footprint(kind: Kind, name: &str, value: &str) -> usize {
    let own = if kind == Kind::Annotation { name.len() + value.len() } else { 0 };
    own + tracking::entry(kind, name, value).len() + 1
}

/// The Node's whole list of taints after the changes, if they touch it.
fn new_taints(present: &[Taint], wanted: &[Taint], changes: &[Change]) -> Option<Vec<Taint>> {
    let touched = |taint: &Taint| {
        let name = taint.name();
        changes
            .iter()
            .any(|one| one.kind == Kind::Taint && one.name == name && one.before != one.after)
    };
    let kept = present.iter().filter(|taint| !touched(taint));
    let taints: Vec<Taint> =
        kept.chain(wanted.iter().filter(|taint| touched(taint))).cloned().collect();
    (taints != present).then_some(taints)
}
