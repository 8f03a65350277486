//! What a change of rules would do to the fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nfd_controller::RuleObject;
use nfd_policy::{Decision, Kind, Origin, Room, RuleSet};
use nfd_rules::{CompiledRule, Effect, Taint};
use serde::Serialize;

use crate::forecast::Forecast;
use crate::{ClusterView, Error, HeldEviction, HeldLoss, Master, Step, Withheld};

/// The result of [`ClusterView::diff`]. All lists of nodes are sorted.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diff {
    /// The master whose config is assumed.
    pub master: Master,
    /// What happens to each rule object.
    pub objects: Vec<ObjectChange>,
    /// How many nodes there are.
    pub node_count: usize,
    /// How many of them change.
    pub changed_node_count: usize,
    /// What the master would write.
    pub changes: Vec<ChangeGroup>,
    /// What the rules newly ask for, and the master would not write.
    pub withheld: Vec<ChangeGroup>,
    /// How to release what the eviction guard would hold back.
    pub held_evictions: Vec<HeldEviction>,
    /// What the loss guard would hold back, and how to release it.
    pub held_losses: Vec<HeldLoss>,
    /// Rules that would newly fail, and outputs that would newly be rejected or overridden.
    pub problems: Vec<Problem>,
    /// Nodes that do not yet have what the present rules give them. That is not part of `changes`.
    pub unsettled_nodes: Vec<Arc<str>>,
    /// Nodes with a NodeFeature that is gone or unreadable. The master may still know their last features.
    pub nodes_missing_features: Vec<Arc<str>>,
    /// NodeFeatures that name a node and do not count.
    pub ignored: Vec<String>,
}

/// What happens to one NodeFeatureRule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ObjectChange {
    /// Its name.
    pub name: Arc<str>,
    /// What happens.
    pub action: Action,
    /// Its rules afterwards.
    pub rules: Vec<RuleMatches>,
}

/// What can happen to an object, in kubectl's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// It is new.
    Created,
    /// It replaces a different one.
    Configured,
    /// It replaces an equal one.
    Unchanged,
    /// It goes.
    Deleted,
}

/// How many nodes a rule matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuleMatches {
    /// The rule's name.
    pub name: String,
    /// The number of nodes.
    pub node_count: usize,
}

/// One change, and all the nodes that get exactly that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChangeGroup {
    /// The change.
    #[serde(flatten)]
    pub step: Step,
    /// It is a new `NoExecute` taint.
    pub evicts: bool,
    /// It is a taint that the worker's pods on some of these nodes do not tolerate.
    pub blocks_worker: bool,
    /// The nodes.
    pub nodes: Vec<Arc<str>>,
}

/// Something that goes wrong in the same way on some nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Whose rule or output it is.
    pub origin: Origin,
    /// What goes wrong.
    pub message: String,
    /// The nodes.
    pub nodes: Vec<Arc<str>>,
    /// What sort of thing that is.
    pub kind: ProblemKind,
}

/// The sorts of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A rule fails.
    Failed,
    /// The master refuses an output.
    Rejected,
    /// A later output of the same name wins.
    Overridden,
}

impl Diff {
    /// Whether the new rules would make no difference to any node.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.withheld.is_empty() && self.problems.is_empty()
    }

    /// What the master would write, at once or when a hold or a pause ends.
    pub fn eventual_changes(&self) -> impl Iterator<Item = &ChangeGroup> {
        let is_put_off = |one: &&ChangeGroup| {
            !matches!(one.step.withheld, Some(Withheld::Foreign | Withheld::AnnotationsFull))
        };
        self.changes.iter().chain(self.withheld.iter().filter(is_put_off))
    }
}

impl ClusterView {
    /// What the master would do if these rule objects were applied and those deleted.
    pub fn diff(&self, apply: Vec<RuleSet>, delete: &[String]) -> Result<Diff, Error> {
        let mut touched: BTreeSet<Arc<str>> = apply.iter().map(|set| set.name().clone()).collect();
        for name in delete {
            let (name, _) = (self.rules.get_key_value(name.as_str()))
                .ok_or_else(|| Error::NoRules(name.clone()))?;
            touched.insert(name.clone());
        }
        let kept = self.rules.iter().filter(|(name, _)| !delete.iter().any(|one| **one == ***name));
        let kept = kept.filter_map(|(name, object)| Some((&**name, object.rules.as_deref().ok()?)));
        check_room(Room::for_rules(), kept, apply.iter().map(|set| (&**set.name(), set)))?;
        let (present, mut future) = (Forecast::new(self), Forecast::new(self));
        future.change(self.as_applied(apply), delete);

        let mut steps: BTreeMap<Step, Vec<Arc<str>>> = BTreeMap::new();
        let mut problems: BTreeMap<(Origin, String, ProblemKind), Vec<Arc<str>>> = BTreeMap::new();
        let mut matches: BTreeMap<Origin, usize> = BTreeMap::new();
        let (mut changed_node_count, mut unsettled_nodes) = (0, Vec::new());
        let mut nodes_missing_features = Vec::new();
        let is_taken = |step: &Step| step.withheld.is_none();
        for (name, node) in &self.nodes {
            let (before, after) = (present.on(name, node), future.on(name, node));
            if before.steps.iter().any(is_taken) {
                unsettled_nodes.push(name.clone());
            }
            if before.features_missing {
                nodes_missing_features.push(name.clone());
            }
            let new_steps = &after.steps - &before.steps;
            changed_node_count += usize::from(new_steps.iter().any(is_taken));
            for step in new_steps {
                steps.entry(step).or_default().push(name.clone());
            }
            for problem in &problems_in(&after.decision) - &problems_in(&before.decision) {
                problems.entry(problem).or_default().push(name.clone());
            }
            for origin in BTreeSet::from_iter(after.decision.matched_rules) {
                *matches.entry(origin).or_default() += 1;
            }
        }

        let (changes, withheld): (Vec<_>, Vec<_>) = (steps.into_iter())
            .map(|(step, nodes)| self.group(step, nodes))
            .partition(|group| is_taken(&group.step));
        let mut held_evictions = future.held_evictions();
        held_evictions.retain(|held| withheld.iter().any(|one| one.step.is_about(&held.key)));
        let holds_a_loss = withheld.iter().any(|one| one.step.withheld == Some(Withheld::LossHeld));
        let held_losses = if holds_a_loss { future.held_losses() } else { Vec::new() };
        Ok(Diff {
            master: self.master.clone(),
            objects: touched
                .into_iter()
                .map(|name| self.object(name, &future.rules, &matches))
                .collect(),
            node_count: self.nodes.len(),
            changed_node_count,
            changes,
            withheld,
            held_evictions,
            held_losses,
            problems: (problems.into_iter())
                .map(|((origin, message, kind), nodes)| Problem { origin, message, nodes, kind })
                .collect(),
            unsettled_nodes,
            nodes_missing_features,
            ignored: self.nodes.values().flat_map(|node| node.ignored.clone()).collect(),
        })
    }

    fn group(&self, step: Step, nodes: Vec<Arc<str>>) -> ChangeGroup {
        let taint = step.new_taint();
        ChangeGroup {
            evicts: step.evicts(),
            blocks_worker: taint.is_some_and(|taint| {
                nodes.iter().any(|node| self.workers.blocked_by(&taint, node))
            }),
            step,
            nodes,
        }
    }

    fn object(
        &self,
        name: Arc<str>,
        rules: &BTreeMap<Arc<str>, RuleObject>,
        matches: &BTreeMap<Origin, usize>,
    ) -> ObjectChange {
        let future = rules.get(&name).and_then(|object| object.rules.as_ref().ok());
        let action = match (self.rules.get(&name), future) {
            (_, None) => Action::Deleted,
            (None, _) => Action::Created,
            (Some(old), Some(new)) if old.rules.as_ref().is_ok_and(|old| old.same_as(new)) => {
                Action::Unchanged
            }
            _ => Action::Configured,
        };
        let rules = future.into_iter().flat_map(|set| set.rules()).map(|rule| {
            let rule = &rule.spec().name;
            let origin = Origin::Rule { object: name.clone(), rule: rule.as_str().into() };
            RuleMatches {
                name: rule.clone(),
                node_count: matches.get(&origin).copied().unwrap_or(0),
            }
        });
        ObjectChange { rules: rules.collect(), name, action }
    }
}

impl Step {
    pub(crate) fn new_taint(&self) -> Option<Taint> {
        if self.kind != Kind::Taint || self.after == self.before {
            return None;
        }
        let (key, effect) = self.name.rsplit_once(':')?;
        let value = self.after.as_ref()?;
        Some(Taint::new(key, value, effect.to_owned().into()))
    }

    pub(crate) fn evicts(&self) -> bool {
        self.new_taint().is_some_and(|taint| taint.effect == Effect::NoExecute)
    }

    pub(crate) fn is_about(&self, taint_key: &str) -> bool {
        self.new_taint().is_some_and(|taint| taint.key == taint_key)
    }
}

/// Fails if a master would not read one of the applied objects beside those that are kept.
pub(crate) fn check_room<'a>(
    mut room: Room,
    kept: impl Iterator<Item = (&'a str, &'a RuleSet)>,
    applied: impl IntoIterator<Item = (&'a str, &'a RuleSet)>,
) -> Result<(), Error> {
    let size = |set: &RuleSet| Room::size_of(set.rules().iter().map(CompiledRule::spec));
    let kept = BTreeMap::from_iter(kept.map(|(name, set)| (name, size(set))));
    // These have fitted already.
    kept.iter().for_each(|(name, size)| _ = room.restore(name, *size));
    // A master reads what waits as soon as another object has shrunk.
    let mut applied = Vec::from_iter(applied.into_iter().map(|(name, set)| (name, set, size(set))));
    applied.sort_by_key(|(name, _, size)| kept.get(name).is_none_or(|old| size > old));
    applied.into_iter().try_for_each(|(name, set, size)| {
        let fits = Room::check_count(set.rules().len()).and_then(|()| room.take(name, size));
        fits.map_err(|cause| Error::NoRoom(name.to_owned(), cause))
    })
}

fn problems_in(decision: &Decision) -> BTreeSet<(Origin, String, ProblemKind)> {
    let failed = decision.failed_rules.iter().map(|one| {
        let origin = Origin::Rule { object: one.object.clone(), rule: one.rule.clone() };
        let meanwhile = one.stand_in.map(|generation| {
            format!("; generation {generation} of it would stay in force until an edit mends it")
        });
        (
            origin,
            format!("fails: {}{}", one.error, meanwhile.unwrap_or_default()),
            ProblemKind::Failed,
        )
    });
    let rejected = (decision.rejected.iter())
        .map(|one| (&one.output, format!("is rejected: {}", one.reason), ProblemKind::Rejected));
    let overridden = (decision.overridden.iter())
        .map(|one| (&one.output, format!("is overridden by {}", one.by), ProblemKind::Overridden));
    let lost = rejected.chain(overridden).map(|(output, fate, kind)| {
        (output.origin.clone(), format!("{} {} {fate}", output.kind, output.name), kind)
    });
    failed.chain(lost).collect()
}
