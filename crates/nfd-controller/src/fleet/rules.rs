//! NodeFeatureRules or NodeFeatureGroups, compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use nfd_api::{DecodeError, Event, Meta, RulesObject};
use nfd_policy::RuleSet;

use super::Name;
use crate::events::Target;

pub(super) struct Entry<Status> {
    pub(super) target: Target,
    pub(super) generation: i64,
    /// The last version that could be read.
    pub(super) rules: Option<RuleSet>,
    pub(super) unreadable: Option<DecodeError>,
    pub(super) status: Status,
    pub(super) deleted_at: Option<Instant>,
    /// The API server is being asked whether the deletion is real.
    pub(super) confirming: bool,
}

#[derive(Default)]
pub(super) struct RuleStore<Status> {
    /// By name, or by `namespace/name`.
    pub(super) entries: BTreeMap<Name, Entry<Status>>,
    /// The CRD was deleted, so the objects' deletion was nobody's wish for the nodes.
    pub(super) kind_is_gone: bool,
}

fn key(meta: &Meta) -> Name {
    if meta.namespace.is_empty() {
        meta.name.as_str().into()
    } else {
        format!("{}/{}", meta.namespace, meta.name).into()
    }
}

impl<Status> RuleStore<Status> {
    /// The rules that count, those of objects marked as deleted included.
    pub(super) fn sets(&self) -> impl Iterator<Item = (&Name, &RuleSet)> {
        self.entries.iter().filter_map(|(key, entry)| Some((key, entry.rules.as_ref()?)))
    }

    /// Whether some object could never be read, so that its outputs are not known.
    pub(super) fn has_unknown(&self) -> bool {
        self.entries.values().any(|entry| entry.rules.is_none())
    }

    /// Takes an event in, and says whether any rule changed. A deletion only marks its object.
    pub(super) fn apply(
        &mut self,
        kind: &'static str,
        event: Event<RulesObject<Status>>,
        now: Instant,
    ) -> bool {
        match event {
            Event::Listed(objects) => {
                let listed: BTreeSet<Name> =
                    objects.iter().map(|object| key(&object.meta)).collect();
                self.kind_is_gone = false;
                for (_, entry) in self.entries.iter_mut().filter(|(key, _)| !listed.contains(*key))
                {
                    entry.deleted_at = Some(now);
                }
                objects
                    .into_iter()
                    .fold(false, |changed, object| self.insert(kind, object) | changed)
            }
            Event::Applied(object) => self.insert(kind, object),
            Event::Deleted(object) => {
                if let Some(entry) = self.entries.get_mut(&key(&object.meta)) {
                    entry.deleted_at = Some(now);
                }
                false
            }
            _ => false,
        }
    }

    fn insert(&mut self, kind: &'static str, object: RulesObject<Status>) -> bool {
        let RulesObject { meta, rules, status, .. } = object;
        let key = key(&meta);
        let known = self.entries.remove(&key).and_then(|entry| entry.rules);
        // The known rules stay where they are the same, with all that they remember.
        let (rules, unreadable, changed) = match (rules, known) {
            (Ok(new), Some(known)) if new.same_as(&known) => (Some(known), None, false),
            (Ok(new), _) => (Some(new), None, true),
            (Err(error), known) => (known, Some(error), false),
        };
        let target = Target { kind, namespace: meta.namespace, name: meta.name, uid: meta.uid };
        let generation = meta.generation;
        let entry = Entry {
            target,
            generation,
            rules,
            unreadable,
            status,
            deleted_at: None,
            confirming: false,
        };
        self.entries.insert(key, entry);
        changed
    }
}
