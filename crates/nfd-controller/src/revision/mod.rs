//! One version of a rule object, with what it remembers of the versions before.

mod edit;
mod rules;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use nfd_policy::{Room, RuleSet, StandIn};
use nfd_rules::{CompiledRule, Effect, Rule, Taint};

pub(crate) use self::edit::Trimmed;
use self::edit::counterparts;
use self::rules::{specs, stand_in};
pub(crate) use self::stored::Shelf;
use crate::clock::Time;

/// How many earlier versions of one rule are kept. The oldest stays, since it is the proven one.
const MOST_STAND_INS: usize = 3;
const MOST_REPLACED: usize = 8;

#[derive(Clone)]
pub(crate) struct Revision {
    pub(crate) set: Arc<RuleSet>,
    /// The last generation of the object that had these rules.
    pub(crate) generation: i64,
    /// By position, and for each rule the newest first.
    pub(crate) stand_ins: Vec<StandIn>,
    /// When each rule last changed.
    changed_at: Vec<Time>,
    /// The taints that went in an edit which brought a `NoExecute` one, as `key:Effect`.
    pub(crate) replaced_taints: Vec<String>,
}

impl Revision {
    /// A version without a past.
    pub(crate) fn first(set: Arc<RuleSet>, generation: i64, now: Time) -> Self {
        let changed_at = vec![now; set.rules().len()];
        Self { set, generation, stand_ins: Vec::new(), changed_at, replaced_taints: Vec::new() }
    }

    pub(crate) fn has_rules_of(&self, set: &RuleSet) -> bool {
        specs(&self.set).eq(specs(set))
    }

    /// The version that follows this one.
    pub(crate) fn edited(&self, set: Arc<RuleSet>, generation: i64, now: Time) -> Self {
        let mut next = Self::first(set.clone(), generation, now);
        let old = Vec::from_iter(specs(&self.set));
        for (position, (rule, earlier)) in
            specs(&set).zip(counterparts(&self.set, &set)).enumerate()
        {
            let Some(earlier) = earlier else { continue };
            let mut stand_ins = Vec::new();
            if old[earlier] == rule {
                next.changed_at[position] = self.changed_at[earlier];
            } else if Room::has_room_for_history(old[earlier]) {
                let rule = old[earlier].clone();
                stand_ins.extend(stand_in(set.name(), rule, position, self.generation));
            }
            let inherited = self.stand_ins_at(earlier);
            // Going back to an earlier version drops the ones that came after it.
            for one in inherited {
                if one.rule().spec() == rule {
                    stand_ins.clear();
                } else {
                    stand_ins.push(one.clone());
                }
            }
            if stand_ins.len() > MOST_STAND_INS {
                stand_ins.drain(MOST_STAND_INS - 1..stand_ins.len() - 1);
            }
            stand_ins.iter_mut().for_each(|one| one.position = position);
            next.stand_ins.append(&mut stand_ins);
        }
        next.replaced_taints = self.replaced_by(&set);
        next
    }

    fn replaced_by(&self, new: &RuleSet) -> Vec<String> {
        let names = |set| -> BTreeSet<String> { taints(set).map(Taint::name).collect() };
        let (before, after) = (names(&self.set), names(new));
        let evicting = Vec::from_iter(taints(new).filter(|one| one.effect == Effect::NoExecute));
        let brings_one = evicting.iter().any(|taint| !before.contains(&taint.name()));
        let mut replaced = Vec::new();
        if !evicting.is_empty() {
            replaced.extend(&self.replaced_taints);
        }
        if brings_one {
            replaced.extend(&before);
        }
        replaced.retain(|name| !after.contains(*name));
        replaced.into_iter().take(MOST_REPLACED).cloned().collect()
    }

    pub(crate) fn stand_ins_at(&self, position: usize) -> &[StandIn] {
        let start = self.stand_ins.partition_point(|one| one.position < position);
        let end = self.stand_ins.partition_point(|one| one.position <= position);
        &self.stand_ins[start..end]
    }

    /// The rule at a position, or its stand-in of a generation.
    pub(crate) fn rule(&self, position: usize, stand_in: Option<i64>) -> Option<&Rule> {
        let found = self.stand_ins_at(position).iter().find(|one| Some(one.generation) == stand_in);
        found.map(StandIn::rule).or(self.set.rules().get(position)).map(CompiledRule::spec)
    }

    /// Every rule that may run, in order.
    pub(crate) fn all_rules(&self) -> impl Iterator<Item = &CompiledRule> + Clone {
        self.set.rules().iter().enumerate().flat_map(|(position, own)| {
            let stand_ins = self.stand_ins_at(position).iter();
            [own].into_iter().chain(stand_ins.map(StandIn::rule))
        })
    }

    /// When a rule that gives this taint last changed.
    pub(crate) fn taint_changed_at(&self, key: &str) -> Option<Time> {
        let gives = |rule: &Rule| rule.taints.iter().any(|taint| taint.key == key);
        let rules = specs(&self.set).zip(&self.changed_at);
        rules.filter(|(rule, _)| gives(rule)).map(|(_, time)| *time).max()
    }
}

fn taints(set: &RuleSet) -> impl Iterator<Item = &Taint> {
    specs(set).flat_map(|rule| &rule.taints)
}
