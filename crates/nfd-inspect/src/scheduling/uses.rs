//! Who depends on a label, resource or taint today.

use std::collections::BTreeSet;

use nfd_policy::RuleSet;
use nfd_policy::names::with_prefix;
use nfd_rules::{NODE_LABEL, RULE_MATCHED, any_reads_of_node};
use serde::Serialize;

use super::decode::spell_amount;
use super::placement::{Operator, Requirement};
use super::tally::Tally;
use super::{PodSource, Survey, WorkloadKind, WorkloadName};
use crate::name_query::NameQuery;

/// The features in which rules read labels.
const LABEL_FEATURES: [&str; 2] = [RULE_MATCHED, NODE_LABEL];

/// The result of [`Reader::uses`](crate::Reader::uses).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Uses {
    /// The workloads.
    pub workloads: Survey<Use>,
    /// The rules that read it.
    pub rules: Vec<RuleUse>,
}

/// One way in which one workload depends on a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Use {
    /// Who depends on it.
    pub workload: WorkloadName,
    /// Where in its pods' spec.
    pub by: Reliance,
    /// What stands there.
    pub needs: String,
    /// How many unfinished pods have that.
    pub pod_count: usize,
}

/// The part of a pod's spec that names a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Reliance {
    /// `nodeSelector`.
    NodeSelector,
    /// Required node affinity.
    RequiredAffinity,
    /// Preferred node affinity.
    PreferredAffinity,
    /// The `topologyKey` of a spread constraint, or of an affinity between pods.
    TopologyKey,
    /// A request or a limit.
    Resource,
    /// A toleration of this very key.
    Toleration,
}

/// A rule that reads a label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RuleUse {
    /// `NodeFeatureRule` or `NodeFeatureGroup`.
    pub kind: &'static str,
    /// The object's name; a group's is `namespace/name`.
    pub object: String,
    /// The rule's name.
    pub rule: String,
    /// The feature through which it reads the label.
    pub feature: String,
}

#[derive(Clone)]
pub(super) struct Dependents<'a> {
    asked: &'a NameQuery,
    tally: Tally<(Reliance, String), usize>,
}

impl<'a> Dependents<'a> {
    pub(super) fn new(asked: &'a NameQuery) -> Self {
        Self { asked, tally: Tally::new() }
    }

    pub(super) fn add(&mut self, source: &PodSource) {
        let PodSource { placement, preferred, topology_keys, resources, tolerations, .. } = source;
        let mut found = BTreeSet::new();
        let terms = placement.terms.iter().map(|term| (Reliance::RequiredAffinity, term));
        let lists = [
            (Reliance::NodeSelector, &placement.selector),
            (Reliance::PreferredAffinity, preferred),
        ];
        for (by, list) in terms.chain(lists) {
            let concerned = list.iter().filter(|one| self.concerns(one));
            found.extend(concerned.map(|one| (by, one.to_string())));
        }
        for key in topology_keys.iter().filter(|key| self.is_key(key)) {
            found.insert((Reliance::TopologyKey, key.clone()));
        }
        for (name, amount) in resources.iter().filter(|(name, _)| self.is_key(name)) {
            found.insert((Reliance::Resource, format!("{name}={}", spell_amount(name, *amount))));
        }
        for toleration in tolerations.iter().filter(|one| self.is_key(one.key())) {
            found.insert((Reliance::Toleration, toleration.to_string()));
        }
        if found.is_empty() || source.has_ended {
            return;
        }
        let Some(rows) = self.tally.rows(source) else { return };
        for way in found {
            let pod_count = rows.entry(way).or_default();
            if source.kind == WorkloadKind::Pod {
                *pod_count += 1;
            }
        }
    }

    pub(super) fn finish(self) -> Survey<Use> {
        self.tally.finish(|workload, (by, needs), pod_count| Use { workload, by, needs, pod_count })
    }

    pub(super) fn rules(&self, kind: &'static str, object: &str, set: &RuleSet) -> Vec<RuleUse> {
        let mut found = Vec::new();
        let spellings = [self.asked.key(), &with_prefix(self.asked.key())];
        for compiled in set.rules() {
            let rule = compiled.spec();
            for feature in LABEL_FEATURES {
                let terms = rule.terms().filter(|term| term.feature.eq_ignore_ascii_case(feature));
                let tested = terms.flat_map(|term| {
                    let keys = term.match_expressions.iter().flat_map(|tests| tests.keys());
                    keys.chain(term.match_name.iter().flat_map(|test| &test.value))
                });
                let values = rule.labels.values().chain(rule.extended_resources.values());
                let copied = values.filter_map(|value| {
                    value.strip_prefix('@')?.strip_prefix(feature)?.strip_prefix('.')
                });
                if tested.map(String::as_str).chain(copied).any(|key| self.is_key(key))
                    || feature == NODE_LABEL && any_reads_of_node([compiled], feature, &spellings)
                {
                    let (object, rule) = (object.to_owned(), rule.name.clone());
                    found.push(RuleUse { kind, object, rule, feature: feature.to_owned() });
                }
            }
        }
        found
    }

    /// A selector that forgot the default prefix is worth seeing too.
    fn is_key(&self, key: &str) -> bool {
        !key.is_empty() && with_prefix(key) == with_prefix(self.asked.key())
    }

    fn concerns(&self, requirement: &Requirement) -> bool {
        let lists_values = matches!(requirement.operator, Operator::In | Operator::NotIn);
        let value = if lists_values { self.asked.value.as_ref() } else { None };
        requirement.label_key().is_some_and(|key| self.is_key(key))
            && value.is_none_or(|value| requirement.values.contains(value))
    }
}
