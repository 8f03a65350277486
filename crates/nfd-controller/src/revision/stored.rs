//! A revision as a rule object's status holds it.

use std::sync::Arc;

use nfd_api::LastGood;
use nfd_policy::RuleSet;
use nfd_rules::Rule;
use serde::{Deserialize, Serialize};

use super::Revision;
use super::rules::{specs, stand_in};
use crate::clock::Time;

/// A larger one could make its object too large to edit. It is kept in memory alone.
const MOST_BYTES: usize = 256 * 1024;

/// What is left for the stored revisions of all objects. A master holds several copies of each.
pub(crate) struct Shelf(usize);

impl Shelf {
    const BYTES: usize = 4 << 20;
    /// Only revisions up to this size may use the last quarter.
    const MODEST_BYTES: usize = 16 * 1024;

    pub(crate) fn new() -> Self {
        Self(Self::BYTES)
    }

    pub(crate) fn store(&mut self, revision: &Revision) -> Option<LastGood> {
        let stored = revision.store()?;
        let size = stored.rules.len();
        let kept_back = if size <= Self::MODEST_BYTES { 0 } else { Self::BYTES / 4 };
        self.0 = self.0.checked_sub(size).filter(|left| *left >= kept_back)?;
        Some(stored)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    rules: Vec<Position>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replaced_taints: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Position {
    own: Version,
    changed_at: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<Earlier>,
}

#[derive(Serialize, Deserialize)]
struct Earlier {
    generation: i64,
    version: Version,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    rule: Rule,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unknown_field: Option<String>,
}

impl Version {
    fn of(rule: &Rule) -> Self {
        Self { rule: rule.clone(), unknown_field: rule.unknown_field.clone() }
    }

    fn into_rule(mut self) -> Rule {
        self.rule.unknown_field = self.unknown_field;
        self.rule
    }
}

impl Revision {
    pub(crate) fn store(&self) -> Option<LastGood> {
        let rules = specs(&self.set).zip(&self.changed_at).enumerate();
        let rules = rules.map(|(position, (rule, changed_at))| {
            let stand_ins = self.stand_ins_at(position).iter();
            let earlier = stand_ins.map(|one| Earlier {
                generation: one.generation,
                version: Version::of(one.rule().spec()),
            });
            Position { own: Version::of(rule), changed_at: *changed_at, earlier: earlier.collect() }
        });
        let stored =
            Stored { rules: rules.collect(), replaced_taints: self.replaced_taints.clone() };
        let mut last_good = LastGood::default();
        last_good.generation = self.generation;
        last_good.rules = serde_json::to_string(&stored).ok()?;
        (last_good.rules.len() <= MOST_BYTES).then_some(last_good)
    }

    /// Shares `spec` if that has the same rules.
    pub(crate) fn restore(
        object: &Arc<str>,
        last_good: &LastGood,
        spec: Option<&Arc<RuleSet>>,
    ) -> Option<Self> {
        // A later release may have left a field that narrows a match.
        let mut is_known = true;
        let mut json = serde_json::Deserializer::from_str(&last_good.rules);
        let stored: Stored = serde_ignored::deserialize(&mut json, |_| is_known = false).ok()?;
        if !is_known {
            return None;
        }

        let (mut rules, mut stand_ins, mut times) = (Vec::new(), Vec::new(), Vec::new());
        for (position, Position { own, changed_at, earlier }) in
            stored.rules.into_iter().enumerate()
        {
            rules.push(own.into_rule());
            times.push(changed_at);
            stand_ins.extend(earlier.into_iter().filter_map(|Earlier { generation, version }| {
                stand_in(object, version.into_rule(), position, generation)
            }));
        }
        let same = spec.filter(|set| specs(set).eq(&rules)).cloned();
        Some(Self {
            set: same.unwrap_or_else(|| RuleSet::new(object.clone(), rules).into()),
            generation: last_good.generation,
            stand_ins,
            changed_at: times,
            replaced_taints: stored.replaced_taints,
        })
    }
}
