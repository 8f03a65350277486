//! What rules see of the Node object.

use std::collections::BTreeSet;

use nfd_features::{AttributeSet, Features};
use nfd_rules::{CompiledRule, NODE_INFO, NODE_LABEL, any_reads_of_node};

/// The features `node.label` and `node.info`. The default stands for a Node that is not known, on
/// which no term about it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeFacts {
    labels: Option<AttributeSet>,
    info: Option<AttributeSet>,
}

impl NodeFacts {
    /// The fields of `status.nodeInfo` that are elements of `node.info`. The others are ids.
    pub const INFO_FIELDS: &[&str] = &[
        "architecture",
        "containerRuntimeVersion",
        "kernelVersion",
        "kubeProxyVersion",
        "kubeletVersion",
        "operatingSystem",
        "osImage",
    ];

    /// Makes the features from the labels that NFD does not track, and from `status.nodeInfo`.
    /// Until a kubelet has filled that in, `node.info` is absent.
    pub fn new(labels: AttributeSet, info: AttributeSet) -> Self {
        let is_fact =
            |(field, value): &(&str, &str)| !value.is_empty() && Self::INFO_FIELDS.contains(field);
        // The set stays shared with other nodes if it can.
        let is_clean = info.iter().all(|pair| is_fact(&pair));
        let info = if is_clean { info } else { info.iter().filter(is_fact).collect() };
        Self { labels: Some(labels), info: Some(info).filter(|info| !info.is_empty()) }
    }

    /// An element of `node.label`.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key)
    }

    /// An element of `node.info`.
    pub fn info(&self, field: &str) -> Option<&str> {
        self.info.as_ref()?.get(field)
    }

    fn sets(&self) -> [(&'static str, Option<&AttributeSet>); 2] {
        [(NODE_LABEL, self.labels.as_ref()), (NODE_INFO, self.info.as_ref())]
    }

    /// Adds the two features to a node's others.
    pub fn add_to(&self, features: &mut Features) {
        let known = self.sets().into_iter().filter_map(|(name, set)| Some((name, set?)));
        features.attributes.extend(known.map(|(name, set)| (name.into(), set.clone())));
    }

    /// Whether one of the rules could tell the two apart.
    pub fn differs_for<'a>(
        &self,
        other: &Self,
        rules: impl Iterator<Item = &'a CompiledRule> + Clone,
    ) -> bool {
        let mut pairs = self.sets().into_iter().zip(other.sets());
        pairs.any(|((feature, ours), (_, theirs))| match ours.zip(theirs) {
            _ if ours == theirs => false,
            Some((ours, theirs)) => {
                let names = ours.iter().chain(theirs.iter()).map(|(name, _)| name);
                let changed = BTreeSet::from_iter(names.filter(|n| ours.get(n) != theirs.get(n)));
                any_reads_of_node(rules.clone(), feature, &Vec::from_iter(changed))
            }
            None => rules.clone().any(CompiledRule::reads_node),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Config, Decision, FeatureReport, Input, Reason, RuleSet, decide_on};

    fn facts(labels: &[(&str, &str)]) -> NodeFacts {
        let info = [("architecture", "arm64"), ("bootID", "1"), ("osImage", "")];
        NodeFacts::new(labels.iter().copied().collect(), info.into_iter().collect())
    }

    fn set(rules: Value) -> RuleSet {
        RuleSet::new("o", serde_json::from_value(rules).unwrap())
    }

    fn decision(rules: Value, facts: NodeFacts, report: &FeatureReport) -> Decision {
        let (config, set) = (Config::default(), set(rules));
        let mut input = Input::new(&config, "n");
        (input.reports, input.rule_sets, input.node_facts) = (vec![report], vec![&set], facts);
        decide_on(&input, |_| ())
    }

    fn has(feature: &str, key: &str) -> Value {
        json!([{"feature": feature, "matchExpressions": {key: {"op": "Exists"}}}])
    }

    fn labels(decision: &Decision) -> Vec<(&str, &str)> {
        decision.wanted.labels.iter().collect()
    }

    #[test]
    fn only_the_node_supplies_its_features() {
        let mut forged = FeatureReport::new("nfd", "n");
        forged.features = serde_json::from_value(json!({
            "flags": {"node.label": {"elements": {"forged": {}}}},
            "attributes": {"node.info": {"elements": {"forged": "1"}}, "node.other": {"elements": {"a": "1"}}},
            "instances": {"node.label": {"elements": [{"attributes": {"forged": "1"}}]}},
        }))
        .unwrap();
        let rules = json!([
            {"labels": {"a.io/forged": "1"}, "matchFeatures": has("node.label", "forged")},
            {"labels": {"a.io/forged": "@node.info.forged"}},
            {"labels": {"a.io/id": "1"}, "matchFeatures": has("node.info", "bootID")},
            {"labels": {"a.io/empty": "1"}, "matchFeatures": has("node.info", "osImage")},
            {"labels": {"a.io/other": "1"}, "matchFeatures": has("node.other", "a")},
            {"labels": {"a.io/arch": "@node.info.architecture"}, "matchFeatures": has("Node.Label", "pool")},
        ]);
        let known = decision(rules.clone(), facts(&[("pool", "a")]), &forged);
        assert_eq!(labels(&known), [("a.io/arch", "arm64"), ("a.io/other", "1")]);
        assert_eq!(labels(&decision(rules, NodeFacts::default(), &forged)), [("a.io/other", "1")]);
    }

    #[test]
    fn a_label_that_a_rule_reads_is_never_taken_over() {
        let by_name =
            json!([{"feature": "node.label", "matchName": {"op": "InRegexp", "value": ["/po"]}}]);
        let printed = "a.io/copy={{ `@node.label` }}.a.io/pool";
        for reader in [
            json!({"matchFeatures": has("node.label", "a.io/pool")}),
            json!({"matchAny": [{"matchFeatures": by_name}]}),
            json!({"labels": {"a.io/copy": "@node.label.a.io/pool"}, "matchFeatures": has("no.such", "a")}),
            json!({"labelsTemplate": printed, "matchFeatures": has("node.info", "architecture")}),
        ] {
            let mut report = FeatureReport::new("nfd", "n");
            report.labels = [("a.io/pool", "ours"), ("a.io/rack", "ours")].into_iter().collect();
            let theirs = facts(&[("a.io/pool", "theirs"), ("a.io/rack", "theirs")]);
            let decision = decision(json!([reader]), theirs, &report);
            let wanted = &decision.wanted.labels;
            assert_eq!(
                (wanted.get("a.io/pool"), wanted.get("a.io/rack")),
                (None, Some("ours")),
                "{reader}"
            );
            assert_eq!(decision.rejected[0].reason, Reason::ReadByRule, "{reader}");
        }
    }

    #[test]
    fn a_group_counts_nothing_before_the_worker_has() {
        let none = json!([{"feature": "pci.device", "matchExpressions": {"_count": {"op": "Lt", "value": ["1"]}}}]);
        let (bare, config) = (set(json!([{"matchFeatures": none}])), Config::default());
        let mut report = FeatureReport::new("vendor", "extra");
        report.features =
            serde_json::from_value(json!({"instances": {"pci.device": {"elements": []}}})).unwrap();
        let mut input = Input::new(&config, "n");
        input.reports = vec![&report];
        for is_unheard in [true, false] {
            input.is_unheard = is_unheard;
            assert_eq!(crate::memberships(&input, &[&bare])[0].is_member, !is_unheard);
        }
    }

    #[test]
    fn reading_a_label_that_nfd_gives_is_noted() {
        let unset = json!([{"feature": "node.label", "matchExpressions": {"a.io/tier": {"op": "DoesNotExist"}}}]);
        let rules = json!([
            {"name": "default", "labels": {"a.io/tier": "low"}, "matchFeatures": unset},
            {"name": "reader", "labels": {"a.io/seen": "1"}, "matchFeatures": has("node.label", "a.io/tier")},
        ]);
        let decision = decision(rules, facts(&[]), &FeatureReport::new("nfd", "n"));
        assert_eq!(labels(&decision), [("a.io/tier", "low")]);
        let noted = decision.tracked_reads.iter().map(|(rule, label)| format!("{rule}: {label}"));
        assert_eq!(Vec::from_iter(noted), [r#"rule "reader" of o: a.io/tier"#]);
    }

    #[test]
    fn only_what_a_rule_reads_makes_a_difference() {
        let by_name = |pattern| json!({"feature": "node.label", "matchName": {"op": "InRegexp", "value": [pattern]}});
        let (before, after) =
            (facts(&[("pool", "a"), ("rack", "1")]), facts(&[("pool", "a"), ("zone", "1")]));
        for (rule, expected) in [
            (json!({"matchFeatures": has("node.label", "pool")}), false),
            (json!({"matchFeatures": has("node.info", "rack")}), false),
            (json!({"matchFeatures": [by_name("^po")]}), false),
            (json!({"matchFeatures": has("node.label", "rack")}), true),
            (json!({"matchFeatures": [by_name("^zo")]}), true),
            (json!({"matchFeatures": [by_name("(")]}), true),
            (json!({"extendedResources": {"a": "@node.label.zone"}}), true),
        ] {
            let set = set(json!([rule]));
            assert_eq!(before.differs_for(&after, set.rules().iter()), expected, "{rule}");
            assert!(before.differs_for(&NodeFacts::default(), set.rules().iter()), "{rule}");
        }
    }
}
