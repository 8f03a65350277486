//! The loss guard: what would leave too many of the nodes that have it waits.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use nfd_patcher::NodeState;
use nfd_policy::{Guards, LossDelay, Wanted};

use super::hold::{Hold, grain};
use super::{Key, Memory, Scope, StoredHit, StoredHold};
use crate::clock::Time;
use crate::name::Name;

/// Something that a change takes from a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Loss {
    pub(crate) key: Key,
    /// The rule object that gives it, if one does.
    pub(crate) object: Option<Name>,
}

pub(crate) type Losses = Arc<[Loss]>;

/// A node's wish to let some things go.
pub(crate) struct Claim<'a> {
    pub(crate) node: &'a Name,
    pub(crate) scope: &'a Scope,
    pub(crate) losses: &'a [Loss],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claimant {
    Reports,
    Trial,
}

/// A node, as it counts towards those that have something.
#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    pub(crate) state: &'a NodeState,
    pub(crate) scope: &'a Scope,
}

/// One key that would leave too many nodes of one scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MassLoss {
    pub(crate) key: Key,
    pub(crate) scope: Scope,
    pub(crate) hold: Hold,
    /// The nodes that wait, and those that lost it lately.
    pub(crate) hit: usize,
    pub(crate) standing: Standing,
    /// The rule objects that give it on the nodes that wait.
    pub(crate) objects: BTreeSet<Option<Name>>,
}

/// The longer wait is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    /// It has waited its time, and passes.
    Served,
    HeldUntil(Time),
    HeldForGood,
}

impl MassLoss {
    pub(crate) fn is_held(&self) -> bool {
        self.standing != Standing::Served && self.hold.nodes > 0
    }

    pub(crate) fn stops(&self, claim: &Claim<'_>) -> bool {
        self.is_held()
            && self.scope.contains(claim.scope)
            && claim.losses.iter().any(|loss| loss.key == self.key)
    }
}

struct Recent {
    losses: Losses,
    scope: Scope,
    at: Time,
}

#[derive(Default)]
pub(crate) struct LossGuard {
    /// What each node lost lately, and has not got back.
    recent: BTreeMap<Name, Vec<Recent>>,
    /// One that has been waited out stays for a while, so that the rest of a rollout does not wait anew.
    holds: BTreeMap<(Key, Scope), Hold>,
    /// The holds on reports. A rollback comes node by node and lowers the count, which must not let
    /// through those that it has yet to reach.
    of_reports: BTreeSet<(Key, Scope)>,
    lists: HashSet<Losses>,
}

#[derive(Default)]
struct Tally<'a> {
    waiting: usize,
    hit: HashSet<&'a Name>,
    objects: BTreeSet<&'a Option<Name>>,
}

fn end_of(hold: &Hold, guards: &Guards) -> Option<Time> {
    match guards.loss_delay {
        LossDelay::For(delay) => Some(hold.since.plus(delay.to_std())),
        _ => None,
    }
}

impl LossGuard {
    pub(crate) fn is_on(guards: &Guards) -> bool {
        !matches!(guards.loss_delay, LossDelay::For(delay) if delay.positive().is_none())
    }

    /// One copy of each list, since nodes mostly lose the same things.
    pub(crate) fn share(&mut self, losses: Vec<Loss>) -> Losses {
        if let Some(shared) = self.lists.get(losses.as_slice()) {
            return shared.clone();
        }
        if self.lists.len() == self.lists.capacity() {
            self.lists.retain(|list| Arc::strong_count(list) > 1);
        }
        let shared = Losses::from(losses);
        self.lists.insert(shared.clone());
        shared
    }

    /// The mass losses if all these claims were granted. Nothing is remembered.
    pub(crate) fn judge<'a>(
        &self,
        guards: &Guards,
        now: Time,
        claimant: Claimant,
        claims: &[Claim<'_>],
        fleet: impl Iterator<Item = Holder<'a>> + Clone,
        is_released: impl Fn(&Key) -> bool,
    ) -> Vec<MassLoss> {
        let mut tallies: BTreeMap<(&Key, &Scope), Tally<'_>> = BTreeMap::new();
        tallies.extend(self.holds.keys().map(|(key, scope)| ((key, scope), Tally::default())));
        for claim in claims {
            for scope in claim.scope.and_wider() {
                for loss in claim.losses {
                    let tally = tallies.entry((&loss.key, scope)).or_default();
                    tally.waiting += 1;
                    tally.hit.insert(claim.node);
                    tally.objects.insert(&loss.object);
                }
            }
        }
        tallies.retain(|(key, _), _| Self::is_on(guards) && !is_released(key));
        self.add_recent(guards, now, &mut tallies);

        let mass = tallies.into_iter().filter_map(|((key, scope), tally)| {
            let hit = tally.hit.len();
            let place = (key.clone(), scope.clone());
            let goes_on = claimant == Claimant::Reports
                && tally.waiting > 0
                && self.of_reports.contains(&place);
            // Most losses are too few to be worth counting the others.
            if !goes_on && !guards.is_mass_loss(hit, hit) {
                return None;
            }
            let others = fleet.clone().filter(|node| {
                scope.contains(node.scope)
                    && !tally.hit.contains(node.state.name())
                    && key.is_on(node.state)
            });
            let known = self.holds.get(&place);
            let hold = Hold::renewed(known, now, tally.waiting, hit + others.count());
            (goes_on || guards.is_mass_loss(hit, hold.out_of)).then(|| MassLoss {
                key: key.clone(),
                scope: scope.clone(),
                hold,
                hit,
                standing: match end_of(&hold, guards) {
                    Some(end) if end <= now => Standing::Served,
                    Some(end) => Standing::HeldUntil(end),
                    None => Standing::HeldForGood,
                },
                objects: tally.objects.into_iter().cloned().collect(),
            })
        });
        mass.collect()
    }

    /// What counted when a hold began counts for as long as it lasts.
    fn add_recent<'a>(
        &'a self,
        guards: &Guards,
        now: Time,
        tallies: &mut BTreeMap<(&'a Key, &'a Scope), Tally<'a>>,
    ) {
        if tallies.is_empty() {
            return;
        }
        let began: BTreeMap<(&Key, &Scope), Time> =
            self.holds.iter().map(|((key, scope), hold)| ((key, scope), hold.since)).collect();
        for (node, recent) in self.all_recent() {
            let lapses = recent.at.plus(guards.window.to_std());
            for scope in recent.scope.and_wider() {
                for place in recent.losses.iter().map(|loss| (&loss.key, scope)) {
                    if let Some(tally) = tallies.get_mut(&place)
                        && lapses > began.get(&place).copied().unwrap_or(now)
                    {
                        tally.hit.insert(node);
                    }
                }
            }
        }
    }

    fn all_recent(&self) -> impl Iterator<Item = (&Name, &Recent)> {
        self.recent.iter().flat_map(|(node, list)| list.iter().map(move |recent| (node, recent)))
    }

    /// Takes all of the present mass losses. Any other hold has ended.
    pub(crate) fn remember<'a>(
        &mut self,
        of_reports: &'a [MassLoss],
        of_trials: impl Iterator<Item = &'a MassLoss>,
    ) {
        let held = of_reports.iter().filter(|one| one.is_held());
        self.of_reports = held.map(|one| (one.key.clone(), one.scope.clone())).collect();
        let mass = of_reports.iter().chain(of_trials);
        self.holds.clear();
        for one in mass.filter(|one| one.is_held() || one.standing == Standing::Served) {
            let hold = self.holds.entry((one.key.clone(), one.scope.clone())).or_insert(one.hold);
            hold.nodes = hold.nodes.max(one.hold.nodes);
        }
    }

    /// Notes what a node has been let lose.
    pub(crate) fn record(&mut self, guards: &Guards, now: Time, node: Holder<'_>, losses: Losses) {
        if !losses.is_empty() {
            let recent =
                Recent { losses, scope: node.scope.clone(), at: now.rounded_up(grain(guards)) };
            self.recent.entry(node.state.name().clone()).or_default().push(recent);
        }
    }

    /// What a node is to have again is no longer lost.
    pub(crate) fn regain(&mut self, node: &Name, wanted: &Wanted) {
        let Some(mut list) = self.recent.remove(node) else { return };
        for recent in &mut list {
            let still_lost = recent.losses.iter().filter(|loss| !loss.key.is_in(wanted));
            recent.losses = self.share(still_lost.cloned().collect());
        }
        list.retain(|recent| !recent.losses.is_empty());
        if !list.is_empty() {
            self.recent.insert(node.clone(), list);
        }
    }

    pub(crate) fn forget(&mut self, node: &Name) {
        self.recent.remove(node);
    }

    /// Forgets what no longer counts.
    pub(crate) fn lapse(&mut self, guards: &Guards, now: Time) {
        let window = guards.window.to_std();
        self.holds.retain(|_, hold| {
            hold.nodes > 0 || end_of(hold, guards).is_some_and(|end| end.plus(window) > now)
        });
        let oldest = self.holds.values().map(|hold| hold.since).fold(now, Time::min);
        self.recent.retain(|_, list| {
            list.retain(|recent| recent.at.plus(window) > oldest);
            !list.is_empty()
        });
    }

    /// When time alone next changes something.
    pub(crate) fn next_change(&self, guards: &Guards, now: Time) -> Option<Time> {
        let window = guards.window.to_std();
        let ends = self.holds.values().filter_map(|hold| end_of(hold, guards));
        let lapses = self.all_recent().map(|(_, recent)| recent.at.plus(window));
        let times = ends.flat_map(|end| [end, end.plus(window)]).chain(lapses);
        times.filter(|time| *time > now).min()
    }

    pub(crate) fn holds(&self, key: &Key) -> bool {
        self.holds.keys().any(|(held, _)| held == key)
    }

    pub(crate) fn save(&self, memory: &mut Memory) {
        let holds = self.holds.iter().map(|((key, scope), hold)| StoredHold {
            key: key.clone(),
            scope: scope.clone(),
            hold: *hold,
        });
        memory.holds.extend(holds);
        for (_, Recent { losses, scope, at }) in self.all_recent() {
            for loss in losses.iter() {
                memory.count(&loss.key, scope, *at);
            }
        }
    }

    /// A status has numbers and no names, so any nodes that lack a key stand for those that lost it.
    pub(crate) fn restore<'a>(
        &mut self,
        memory: &Memory,
        fleet: impl Iterator<Item = Holder<'a>> + Clone,
    ) {
        for StoredHold { key, scope, hold } in &memory.holds {
            if key.is_guarded() {
                self.holds.insert((key.clone(), scope.clone()), *hold);
                if hold.nodes > 0 {
                    self.of_reports.insert((key.clone(), scope.clone()));
                }
            }
        }
        if memory.recent.is_empty() {
            return;
        }
        let mut lost: BTreeMap<(&Name, &Scope, Time), Vec<Loss>> = BTreeMap::new();
        let mut taken = HashSet::new();
        for (StoredHit { key, scope, at }, nodes) in &memory.recent {
            let lacking = fleet
                .clone()
                .filter(|node| key.is_guarded() && node.scope == scope && !key.is_on(node.state));
            let names = lacking.map(|node| node.state.name());
            for node in names.filter(|node| taken.insert((*node, key))).take(nodes.count) {
                let loss = Loss { key: key.clone(), object: None };
                lost.entry((node, scope, *at)).or_default().push(loss);
            }
        }
        self.recent.clear();
        for ((node, scope, at), losses) in lost {
            let recent = Recent { losses: self.share(losses), scope: scope.clone(), at };
            self.recent.entry(node.clone()).or_default().push(recent);
        }
    }
}
