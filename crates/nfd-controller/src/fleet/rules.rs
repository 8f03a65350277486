//! The NodeFeatureRules: of each, the version in force and the one that waits to be.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use nfd_api::{DecodeError, RuleStatus, RulesObject};
use nfd_policy::RuleSet;
use nfd_policy::names::{ALLOW_EVICTION, ALLOW_REMOVAL};

use super::setup::Setup;
use crate::clock::Time;
use crate::events::Target;
use crate::guards::Key;
use crate::name::Name;
use crate::revision::{Revision, Trimmed};

/// A NodeFeatureRule whose compiled rules can be shared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleObject {
    /// Its name.
    pub name: Name,
    /// Its rules, and what its annotations allow.
    pub rules: Result<Arc<RuleSet>, DecodeError>,
    /// Its status.
    pub status: RuleStatus,
    /// Its generation.
    pub generation: i64,
    uid: String,
    allowed: Allowed,
}

impl RuleObject {
    /// The object after an edit of `earlier`, or a new one.
    pub fn edited(earlier: Option<&RuleObject>, rules: RuleSet) -> Self {
        let (status, generation, uid) = earlier
            .map(|one| (one.status.clone(), one.generation, one.uid.clone()))
            .unwrap_or_default();
        let (name, generation) = (rules.name().clone(), generation.saturating_add(1));
        let allowed = Allowed::of(&rules);
        Self { name, rules: Ok(rules.into()), status, generation, uid, allowed }
    }
}

impl From<RulesObject<RuleStatus>> for RuleObject {
    fn from(RulesObject { meta, rules, status, .. }: RulesObject<RuleStatus>) -> Self {
        // The annotations count although the spec may not decode.
        let annotated = RuleSet::new("", Vec::new())
            .allowing_evictions(meta.annotations.get(ALLOW_EVICTION))
            .allowing_removals(meta.annotations.get(ALLOW_REMOVAL));
        let (name, rules, allowed) =
            (meta.name.into(), rules.map(Arc::new), Allowed::of(&annotated));
        Self { name, rules, status, generation: meta.generation, uid: meta.uid, allowed }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    /// It went at this time, and counts until its delay is over.
    Deleted(Instant),
    /// The API server is being asked whether the deletion is real.
    Confirming,
    /// That gave no clear answer, and is to be repeated at this time.
    AskAgain(Instant),
    /// It went with its CRD and has not come back. Nobody named it, so its end waits as an edit does.
    Orphaned,
}

pub(super) struct Entry {
    pub(super) target: Target,
    pub(super) generation: i64,
    pub(super) presence: Presence,
    /// Its CRD has been seen gone or going since the object last was seen.
    pub(super) went_with_crd: bool,
    /// None if no version could ever be read.
    pub(super) in_force: Option<Arc<Revision>>,
    /// An edit that has yet to pass the loss guard.
    pub(super) proposed: Option<Arc<Revision>>,
    pub(super) allowed: Allowed,
    pub(super) unreadable: Option<DecodeError>,
    pub(super) status: RuleStatus,
}

/// The keys in an object's annotations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Allowed {
    pub(super) evictions: Vec<String>,
    pub(super) removals: Vec<String>,
}

impl Allowed {
    fn of(set: &RuleSet) -> Self {
        let listed = |keys: &[String]| keys.iter().filter(|key| !key.is_empty()).cloned().collect();
        Self {
            evictions: listed(set.allowed_evictions()),
            removals: listed(set.allowed_removals()),
        }
    }
}

fn no_rules(name: &Name, now: Time) -> Arc<Revision> {
    Revision::first(RuleSet::new(name.clone(), Vec::new()).into(), 0, now).into()
}

/// How far an event reaches. The further is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Nothing,
    /// What waits for a guard, or what is allowed, has changed.
    Proposals,
    RulesInForce,
}

#[derive(Default)]
pub(super) struct RuleStore {
    pub(super) entries: BTreeMap<Name, Entry>,
    /// The CRD was deleted, so the objects' deletion was nobody's wish for the nodes.
    pub(super) kind_is_gone: bool,
}

impl RuleStore {
    pub(super) fn allows_removal(&self, key: &Key) -> bool {
        let mut allowed = self.entries.values().flat_map(|entry| &entry.allowed.removals);
        allowed.any(|written| key.is_named_by(written))
    }

    pub(super) fn allows_eviction(&self, object: &str, key: &str) -> bool {
        self.entries.get(object).is_some_and(|one| one.allowed.evictions.iter().any(|k| k == key))
    }

    pub(super) fn present(&self) -> impl Iterator<Item = (&Name, &Entry)> + Clone {
        self.entries.iter().filter(|(_, entry)| entry.presence == Presence::Present)
    }

    /// Whether the setup has an edit whose status says that it is held.
    pub(super) fn resumes_held_edit(&self, setup: &Setup) -> bool {
        self.entries.iter().any(|(name, entry)| {
            let versions = entry.proposed.as_ref().zip(setup.objects.get(name));
            let stored = entry.status.last_good.as_ref();
            versions.is_some_and(|(proposed, tried)| Arc::ptr_eq(proposed, tried))
                && entry.status.observed_generation == entry.generation
                && stored.is_some_and(|stored| stored.generation != entry.generation)
        })
    }

    pub(super) fn note_crd_outage(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.went_with_crd = true);
    }

    pub(super) fn mark_deleted(&mut self, is_gone: impl Fn(&Name) -> bool, now: Instant) {
        for (_, entry) in self.entries.iter_mut().filter(|(name, _)| is_gone(name)) {
            if entry.presence != Presence::Orphaned {
                entry.presence = Presence::Deleted(now);
            }
        }
    }

    /// Before the master has started, an object without a stored version is in force as it is.
    pub(super) fn insert(&mut self, object: RuleObject, has_started: bool, now: Time) -> Reach {
        let RuleObject { name, rules, status, generation, uid, allowed } = object;
        let target = Target {
            kind: "NodeFeatureRule",
            namespace: String::new(),
            name: name.to_string(),
            uid,
        };
        let known = self.entries.remove(&name);
        let is_known = known
            .as_ref()
            .is_some_and(|entry| entry.allowed == allowed && entry.presence != Presence::Orphaned);
        let mut reach = if is_known { Reach::Nothing } else { Reach::Proposals };
        let (in_force, proposed) = match known {
            Some(entry) if entry.presence == Presence::Orphaned => (entry.in_force, None),
            Some(entry) => (entry.in_force, entry.proposed),
            None if has_started && status.last_good.is_none() => (Some(no_rules(&name, now)), None),
            None => {
                reach = Reach::RulesInForce;
                let stored = status.last_good.as_ref();
                let stored =
                    stored.and_then(|one| Revision::restore(&name, one, rules.as_ref().ok()));
                (stored.map(Arc::new), None)
            }
        };
        let unreadable = rules.as_ref().err().cloned();
        let (presence, went_with_crd) = (Presence::Present, false);
        let mut entry = Entry {
            target,
            generation,
            presence,
            went_with_crd,
            in_force,
            proposed,
            allowed,
            unreadable,
            status,
        };
        reach = reach.max(match rules {
            Ok(set) => entry.propose(set, now),
            // It may be the undoing of the edit that waits, which must then not go through.
            Err(_) => entry.proposed.take().map_or(Reach::Nothing, |_| Reach::Proposals),
        });
        self.entries.insert(name, entry);
        reach
    }
}

impl Entry {
    /// The version in force, less what the proposed one removes by name.
    pub(super) fn trimmed(&self) -> Option<Trimmed> {
        if self.presence == Presence::Orphaned {
            return None;
        }
        let proposed = self.proposed.as_ref()?;
        self.in_force.as_ref().filter(|old| !old.was_pruned_to(proposed))?.trimmed_to(&proposed.set)
    }

    pub(super) fn orphan(&mut self, now: Time) {
        self.presence = Presence::Orphaned;
        self.proposed = Some(no_rules(&self.target.name.as_str().into(), now));
    }

    /// Known rules stay where they are the same, with all that they remember.
    fn propose(&mut self, set: Arc<RuleSet>, now: Time) -> Reach {
        let mut changed = false;
        let Some(in_force) = &mut self.in_force else {
            self.in_force = Some(Revision::first(set, self.generation, now).into());
            return Reach::RulesInForce;
        };
        let same = if in_force.has_rules_of(&set) {
            changed = self.proposed.take().is_some();
            Some(in_force)
        } else if self.proposed.as_ref().is_some_and(|proposed| proposed.has_rules_of(&set)) {
            self.proposed.as_mut()
        } else {
            self.proposed = Some(in_force.edited(set, self.generation, now).into());
            changed = true;
            None
        };
        if let Some(revision) = same.filter(|revision| revision.generation != self.generation) {
            Arc::make_mut(revision).generation = self.generation;
        }
        if changed { Reach::Proposals } else { Reach::Nothing }
    }

    /// Goes on from where the last leader stopped, if its status is about today's rules.
    pub(super) fn adopt_stored(&mut self, now: Time) {
        let Some(latest) = self.proposed.as_ref().or(self.in_force.as_ref()) else { return };
        let (set, generation) = (latest.set.clone(), latest.generation);
        if self.status.observed_generation == self.generation
            && let Some(last_good) = &self.status.last_good
            && let Some(stored) = Revision::restore(set.name(), last_good, Some(&set))
        {
            let waits = !stored.has_rules_of(&set) && self.unreadable.is_none();
            self.proposed = waits.then(|| stored.edited(set, generation, now).into());
            self.in_force = Some(stored.into());
        } else if self.unreadable.is_some() && generation == 0 && self.status.matched_nodes > 0 {
            // The last leader had room for rules that this master has never read.
            self.in_force = None;
        }
    }
}
