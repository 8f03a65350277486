//! The eviction guard: a node gets a `NoExecute` taint only once that is granted here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use nfd_policy::Guards;

use super::hold::{Hold, grain};
use super::memory::{DIGEST_LENGTH, digest};
use super::{Holder, Key, Memory, Scope, StoredHit, StoredHold};
use crate::clock::Time;
use crate::name::Name;

/// A `NoExecute` taint that a node should newly get.
pub(crate) struct Eviction<'a> {
    pub(crate) node: &'a Name,
    pub(crate) scope: &'a Scope,
    pub(crate) key: &'a str,
    /// The rule object that gives it.
    pub(crate) object: &'a Name,
    pub(crate) kind: EvictionKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EvictionKind {
    Guarded,
    /// The object allows it on any number of nodes.
    Allowed,
    /// The node is kept as it was found, and will ask afterwards. It counts for its own key.
    Later,
}

/// How many nodes each scope has.
#[derive(Default)]
pub(crate) struct Census<'a>(BTreeMap<&'a Scope, Count>);

#[derive(Clone, Copy, Default)]
struct Count {
    nodes: usize,
    /// They count as hit, or they would get a taint one by one as their workers return.
    unknown: usize,
}

impl<'a> Census<'a> {
    pub(crate) fn add(&mut self, narrowest: &'a Scope, is_unknown: bool) {
        for scope in narrowest.and_wider() {
            let count = self.0.entry(scope).or_default();
            count.nodes += 1;
            if is_unknown {
                count.unknown += 1;
            }
        }
    }

    fn of(&self, scope: &Scope) -> Count {
        self.0.get(scope).copied().unwrap_or_default()
    }
}

/// One taint that is held back in one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HeldTaint {
    pub(crate) key: String,
    pub(crate) scope: Scope,
    /// The nodes that would have been hit within the window.
    pub(crate) hit: usize,
    /// The size of the scope today.
    pub(crate) size: usize,
    pub(crate) objects: BTreeSet<Name>,
}

struct Grant {
    key: String,
    scope: Scope,
    /// When the taint was first seen on the node.
    landed: Option<Time>,
}

#[derive(Default)]
pub(crate) struct EvictionGuard {
    grants: BTreeMap<Name, Vec<Grant>>,
    holds: BTreeMap<(String, Scope), Hold>,
    held: Vec<HeldTaint>,
}

impl EvictionGuard {
    pub(crate) fn is_idle(&self) -> bool {
        self.grants.is_empty() && self.holds.is_empty()
    }

    pub(crate) fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    pub(crate) fn is_granted(&self, node: &str, key: &str) -> bool {
        let mut grants = self.grants.get(node).into_iter().flatten();
        grants.any(|grant| grant.key == key && grant.landed.is_none())
    }

    pub(crate) fn held(&self) -> &[HeldTaint] {
        &self.held
    }

    /// Brings the grants up to date, by whether each taint is still to be written to its node, and
    /// whether the node has it.
    pub(crate) fn follow(
        &mut self,
        guards: &Guards,
        now: Time,
        is_due: impl Fn(&Name, &str) -> bool,
        is_on_node: impl Fn(&Name, &str) -> bool,
    ) {
        let oldest = self.holds.values().map(|hold| hold.since).fold(now, Time::min);
        self.grants.retain(|node, grants| {
            grants.retain_mut(|grant| {
                if grant.landed.is_none() && is_due(node, &grant.key) {
                    return true;
                }
                let landed = *grant.landed.get_or_insert(now.rounded_up(grain(guards)));
                is_on_node(node, &grant.key) && landed.plus(guards.window.to_std()) > oldest
            });
            !grants.is_empty()
        });
    }

    /// Grants what it can of all the evictions that wait, and returns the nodes that got a grant.
    pub(crate) fn judge(
        &mut self,
        guards: &Guards,
        now: Time,
        waiting: &[Eviction<'_>],
        census: &Census<'_>,
    ) -> Vec<Name> {
        let of_kind = |kind| waiting.iter().filter(move |one| one.kind == kind);
        let later = |key: &str, scope: &Scope| {
            let later = of_kind(EvictionKind::Later)
                .filter(|one| one.key == key && scope.contains(one.scope));
            Vec::from_iter(later.map(|one| one.node))
        };
        let mut granted = Vec::from_iter(of_kind(EvictionKind::Allowed).map(|one| self.grant(one)));
        let mut by_key: BTreeMap<&str, Vec<&Eviction<'_>>> = BTreeMap::new();
        of_kind(EvictionKind::Guarded).for_each(|one| by_key.entry(one.key).or_default().push(one));
        // Small ones first and held ones last, so that a large one keeps no other out.
        let mut by_key = Vec::from_iter(by_key);
        by_key
            .sort_by_key(|(key, all)| (self.holds.keys().any(|(held, _)| held == key), all.len()));

        let mut earlier = std::mem::take(&mut self.holds);
        self.held.clear();
        for (key, mut evictions) in by_key {
            let pools: BTreeSet<&Scope> = evictions.iter().map(|one| one.scope).collect();
            let pools = pools.into_iter().filter(|scope| scope.pool().is_some());
            for scope in [&Scope::Cluster].into_iter().chain(pools) {
                let known = earlier.remove(&(key.to_owned(), scope.clone()));
                let within = evictions.iter().filter(|one| scope.contains(one.scope));
                let count = census.of(scope);
                let hold = Hold::renewed(known.as_ref(), now, within.clone().count(), count.nodes);
                let mut hit = self.recently_hit(guards, now, scope, hold.since);
                hit.extend(within.clone().map(|one| one.node).chain(later(key, scope)));
                let hit = (hit.len() + count.unknown).min(count.nodes);
                if hold.nodes > 0 && guards.is_mass_eviction(hit, hold.out_of) {
                    let objects = within.map(|one| one.object.clone()).collect();
                    evictions.retain(|one| !scope.contains(one.scope));
                    let (key, scope) = (key.to_owned(), scope.clone());
                    self.holds.insert((key.clone(), scope.clone()), hold);
                    self.held.push(HeldTaint { key, scope, hit, size: count.nodes, objects });
                }
            }
            granted.extend(evictions.into_iter().map(|one| self.grant(one)));
        }
        // Whether the cause of such a hold has gone is not known yet.
        earlier.retain(|(key, scope), _| {
            census.of(scope).unknown > 0 || !later(key, scope).is_empty()
        });
        self.holds.append(&mut earlier);
        granted
    }

    /// The nodes that were hit within the window, or within the one before a hold began.
    fn recently_hit(
        &self,
        guards: &Guards,
        now: Time,
        scope: &Scope,
        since: Time,
    ) -> HashSet<&Name> {
        let counts = |landed: Time| {
            let lapses = landed.plus(guards.window.to_std());
            lapses > now || lapses > since && landed <= since.rounded_up(grain(guards))
        };
        let hit = self.grants.iter().filter(|(_, grants)| {
            grants.iter().any(|one| scope.contains(&one.scope) && one.landed.is_none_or(counts))
        });
        hit.map(|(node, _)| node).collect()
    }

    fn grant(&mut self, eviction: &Eviction<'_>) -> Name {
        let grants = self.grants.entry(eviction.node.clone()).or_default();
        grants.retain(|grant| grant.key != eviction.key);
        grants.push(Grant {
            key: eviction.key.into(),
            scope: eviction.scope.clone(),
            landed: None,
        });
        eviction.node.clone()
    }

    pub(crate) fn forget(&mut self, node: &Name) {
        self.grants.remove(node);
    }

    /// Takes back the grants that have not been used, so that they are judged anew.
    pub(crate) fn revoke(&mut self) {
        self.grants.values_mut().for_each(|grants| grants.retain(|one| one.landed.is_some()));
    }

    /// When time alone next changes something.
    pub(crate) fn next_change(&self, guards: &Guards, now: Time) -> Option<Time> {
        let landed = self.grants.values().flatten().filter_map(|grant| grant.landed);
        landed.map(|time| time.plus(guards.window.to_std())).filter(|time| *time > now).min()
    }

    pub(crate) fn save(&self, memory: &mut Memory) {
        let holds = self.holds.iter().map(|((key, scope), hold)| StoredHold {
            key: Key::evicting(key),
            scope: scope.clone(),
            hold: *hold,
        });
        memory.holds.extend(holds);
        for (node, grants) in &self.grants {
            for Grant { key, scope, landed } in grants {
                let Some(at) = landed else { continue };
                memory.count(&Key::evicting(key), scope, *at).digests += &digest(node);
            }
        }
    }

    pub(crate) fn restore<'a>(&mut self, memory: &Memory, fleet: impl Iterator<Item = Holder<'a>>) {
        for StoredHold { key, scope, hold } in &memory.holds {
            self.holds.extend(key.as_evicting().map(|key| ((key.into(), scope.clone()), *hold)));
        }
        if memory.recent.is_empty() {
            return;
        }
        self.grants.clear();
        let names = fleet.map(|node| node.state.name());
        let names: HashMap<Vec<u8>, &Name> =
            names.map(|name| (digest(name).into(), name)).collect();
        for (StoredHit { key, scope, at }, nodes) in &memory.recent {
            let Some(taint) = key.as_evicting() else { continue };
            for node in
                nodes.digests.as_bytes().chunks(DIGEST_LENGTH).filter_map(|one| names.get(one))
            {
                let grant = Grant { key: taint.into(), scope: scope.clone(), landed: Some(*at) };
                self.grants.entry((*node).clone()).or_default().push(grant);
            }
        }
    }
}
