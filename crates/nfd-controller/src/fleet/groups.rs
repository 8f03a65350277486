//! NodeFeatureGroups, compiled.

use std::collections::{BTreeMap, BTreeSet};

use nfd_api::{DecodeError, Event, GroupStatus, Meta, RulesObject};
use nfd_policy::{Input, RuleSet};

use crate::events::Target;
use crate::name::Name;

pub(super) struct Group {
    pub(super) target: Target,
    pub(super) generation: i64,
    /// The last version that could be read.
    pub(super) rules: Option<RuleSet>,
    pub(super) unreadable: Option<DecodeError>,
    pub(super) status: GroupStatus,
}

/// By `namespace/name`.
#[derive(Default)]
pub(super) struct Groups(pub(super) BTreeMap<Name, Group>);

fn key(meta: &Meta) -> Name {
    format!("{}/{}", meta.namespace, meta.name).into()
}

impl Groups {
    pub(super) fn sets(&self) -> impl Iterator<Item = (&Name, &RuleSet)> + Clone {
        self.0.iter().filter_map(|(key, group)| Some((key, group.rules.as_ref()?)))
    }

    /// How a node fares in each group.
    pub(super) fn memberships(
        &self,
        input: &Input<'_>,
    ) -> impl Iterator<Item = (&Name, nfd_policy::Membership)> {
        let (keys, sets): (Vec<_>, Vec<_>) = self.sets().unzip();
        keys.into_iter().zip(nfd_policy::memberships(input, &sets))
    }

    /// Takes an event in, and says whether any rule changed.
    pub(super) fn apply(&mut self, event: Event<RulesObject<GroupStatus>>) -> bool {
        match event {
            Event::Listed(objects) => {
                let listed: BTreeSet<Name> = objects.iter().map(|one| key(&one.meta)).collect();
                let count = self.0.len();
                self.0.retain(|key, _| listed.contains(key));
                let mut changed = count != self.0.len();
                for object in objects {
                    if self.insert(object) {
                        changed = true;
                    }
                }
                changed
            }
            Event::Applied(object) => self.insert(object),
            Event::Deleted(object) => self.0.remove(&key(&object.meta)).is_some(),
            _ => false,
        }
    }

    fn insert(&mut self, object: RulesObject<GroupStatus>) -> bool {
        let RulesObject { meta, rules, status, .. } = object;
        let key = key(&meta);
        let known = self.0.remove(&key).and_then(|group| group.rules);
        // The known rules stay where they are the same, with all that they remember.
        let (rules, unreadable, changed) = match (rules, known) {
            (Ok(new), Some(known)) if new.same_as(&known) => (Some(known), None, false),
            (Ok(new), _) => (Some(new), None, true),
            (Err(error), known) => (known, Some(error), false),
        };
        let Meta { namespace, name, uid, generation, .. } = meta;
        let target = Target { kind: "NodeFeatureGroup", namespace, name, uid };
        self.0.insert(key, Group { target, generation, rules, unreadable, status });
        changed
    }
}
