//! Which of many nodes can run an image, and why the others cannot.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{BranchReport, Check, CompatibilityReport, RuleReport};

/// The outcomes of many nodes. It serializes as the JSON of `nfd compat nodes`.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    compatible: BTreeSet<String>,
    /// By the texts of the group's reasons.
    groups: BTreeMap<Vec<String>, Group>,
}

/// The nodes that miss exactly the same things.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// What they miss.
    pub reasons: Vec<Reason>,
    /// Their names.
    pub nodes: BTreeSet<String>,
}

/// One thing that a group of nodes misses.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// What is wanted, and by which rule.
    pub reason: String,
    /// The distinct things that the nodes have instead.
    pub found: BTreeSet<String>,
}

impl Survey {
    /// Adds a node that was checked.
    pub fn add(&mut self, node: &str, report: &CompatibilityReport) {
        if report.is_compatible() {
            self.compatible.insert(node.into());
            return;
        }
        let reasons = report.sets.iter().flat_map(|set| {
            let missed = set.rules.iter().filter(|rule| !rule.is_match);
            missed.flat_map(|rule| reasons(&format!("{}, rule {:?}", set.title(), rule.name), rule))
        });
        self.add_to_group(node, reasons.collect());
    }

    /// Adds a node that is ruled out without a check, such as one of another architecture.
    pub fn exclude(&mut self, node: &str, reason: impl Into<String>) {
        self.add_to_group(node, vec![Reason { reason: reason.into(), found: BTreeSet::new() }]);
    }

    fn add_to_group(&mut self, node: &str, reasons: Vec<Reason>) {
        let key = reasons.iter().map(|one| one.reason.clone()).collect();
        let group = self
            .groups
            .entry(key)
            .or_insert_with(|| Group { reasons: reasons.clone(), ..Group::default() });
        group.nodes.insert(node.into());
        for (known, new) in group.reasons.iter_mut().zip(reasons) {
            known.found.extend(new.found);
        }
    }

    /// The nodes that can run the image.
    pub fn compatible(&self) -> &BTreeSet<String> {
        &self.compatible
    }

    /// The nodes that cannot, the largest group first.
    pub fn incompatible(&self) -> Vec<&Group> {
        let mut groups: Vec<_> = self.groups.values().collect();
        groups.sort_by_key(|group| Reverse(group.nodes.len()));
        groups
    }
}

impl Serialize for Survey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Survey", 2)?;
        fields.serialize_field("compatible", &self.compatible)?;
        fields.serialize_field("incompatible", &self.incompatible())?;
        fields.end()
    }
}

/// The misses that keep a rule from matching. Those beside an alternative that holds do not.
fn reasons(title: &str, rule: &RuleReport) -> Vec<Reason> {
    if let Some(error) = &rule.error {
        return vec![Reason { reason: format!("{title} failed: {error}"), found: BTreeSet::new() }];
    }
    let misses = |title: &str, checks: &[Check]| -> Vec<_> {
        let reason = |check: &Check| Reason {
            reason: format!("{title}: {check}"),
            found: [check.found.to_string()].into(),
        };
        checks.iter().filter(|check| !check.is_match).map(reason).collect()
    };
    let mut reasons = misses(title, &rule.checks);
    if !rule.branches.iter().any(BranchReport::is_match) {
        for (number, branch) in (1..).zip(&rule.branches) {
            reasons.extend(misses(&format!("{title}, alternative {number}"), &branch.checks));
        }
    }
    reasons
}
