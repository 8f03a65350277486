//! What a change of NodeFeatureGroups would do to their members.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nfd_api::{GroupStatus, NODE_FEATURE_GROUPS, RulesObject};
use nfd_policy::{Input, Membership, Room, RuleSet, memberships};
use serde::Serialize;

use crate::diff::check_room;
use crate::{Action, ClusterView, Error, Reader};

/// What happens to one NodeFeatureGroup. All lists of nodes are sorted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupChange {
    /// `namespace/name`.
    pub name: String,
    /// What happens.
    pub action: Action,
    /// How many members it has afterwards.
    pub node_count: usize,
    /// The nodes that become members.
    pub joining: Vec<Arc<str>>,
    /// The nodes that stop being members.
    pub leaving: Vec<Arc<str>>,
    /// The nodes on which one of its rules would newly fail, by the cause.
    pub failures: BTreeMap<String, Vec<Arc<str>>>,
}

impl Reader<'_> {
    /// What would happen if these groups were applied, each in its namespace or else in that of the
    /// kubeconfig's context, and if those named `namespace/name` were deleted.
    pub async fn diff_groups(
        &self,
        fleet: &ClusterView,
        apply: Vec<(Option<String>, RuleSet)>,
        delete: &[String],
    ) -> Result<Vec<GroupChange>, Error> {
        if apply.is_empty() && delete.is_empty() {
            return Ok(Vec::new());
        }
        let apply = apply.into_iter().map(|(namespace, set)| {
            let namespace = namespace.as_deref().unwrap_or(self.client.default_namespace());
            (format!("{namespace}/{}", set.name()), set)
        });
        let present = self.list_rules::<GroupStatus>(&NODE_FEATURE_GROUPS).await?;
        fleet.diff_groups(&present, &apply.collect(), delete)
    }
}

impl ClusterView {
    fn diff_groups(
        &self,
        present: &[RulesObject<GroupStatus>],
        apply: &BTreeMap<String, RuleSet>,
        delete: &[String],
    ) -> Result<Vec<GroupChange>, Error> {
        let key = |one: &RulesObject<_>| format!("{}/{}", one.meta.namespace, one.meta.name);
        let present = BTreeMap::from_iter(present.iter().map(|one| (key(one), one)));
        if let Some(name) = delete.iter().find(|name| !present.contains_key(*name)) {
            return Err(Error::NoGroup(name.clone()));
        }
        let readable =
            present.iter().filter_map(|(key, one)| Some((key, one.rules.as_ref().ok()?)));
        let before = BTreeMap::from_iter(readable);
        let kept = before.iter().filter(|(name, _)| !delete.contains(name));
        let applied = apply.iter().map(|(name, set)| (name.as_str(), set));
        check_room(Room::for_groups(), kept.map(|(name, set)| (name.as_str(), *set)), applied)?;
        let mut after = before.clone();
        after.extend(apply);
        after.retain(|name, _| !delete.contains(name));

        let touched = BTreeSet::from_iter(apply.keys().chain(delete));
        let mut changes = Vec::from_iter(touched.into_iter().map(|name| {
            let action = match (before.get(name), after.get(name)) {
                (_, None) => Action::Deleted,
                (Some(old), Some(new)) if old.same_as(new) => Action::Unchanged,
                _ if present.contains_key(name) => Action::Configured,
                _ => Action::Created,
            };
            let (joining, leaving, failures) = Default::default();
            GroupChange { name: name.clone(), action, node_count: 0, joining, leaving, failures }
        }));
        for (name, node) in &self.nodes {
            let input = self.plain_input(name, node, &self.rules);
            let (mut old, mut new) = (evaluate(&input, &before), evaluate(&input, &after));
            for change in &mut changes {
                let (old, new) = (old.remove(&change.name), new.remove(&change.name));
                // Where the group or the features cannot be read, the status is all that is known.
                let mut listed =
                    present.get(&change.name).into_iter().flat_map(|one| &one.status.nodes);
                let is_listed =
                    (old.is_none() || node.is_hidden) && listed.any(|one| one.name == **name);
                let was_member = is_listed || old.as_ref().is_some_and(|old| old.is_member);
                let is_member =
                    new.as_ref().is_some_and(|new| new.is_member || node.is_hidden && is_listed);
                if is_member {
                    change.node_count += 1;
                }
                match (was_member, is_member) {
                    (false, true) => change.joining.push(name.clone()),
                    (true, false) => change.leaving.push(name.clone()),
                    _ => {}
                }
                if let Some(cause) = failure(new).filter(|new| failure(old).as_ref() != Some(new)) {
                    change.failures.entry(cause).or_default().push(name.clone());
                }
            }
        }
        Ok(changes)
    }
}

fn evaluate<'a>(
    node: &Input<'_>,
    groups: &BTreeMap<&'a String, &RuleSet>,
) -> BTreeMap<&'a String, Membership> {
    let sets = Vec::from_iter(groups.values().copied());
    groups.keys().copied().zip(memberships(node, &sets)).collect()
}

fn failure(membership: Option<Membership>) -> Option<String> {
    membership?.failure.map(|one| format!("rule {:?} fails: {}", one.rule, one.error))
}
