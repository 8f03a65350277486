//! What a case expects, against what the master would do.

use nfd_policy::names::with_prefix;
use nfd_policy::{Decision, Kind, Origin, Output, Quantity, Rejected};
use serde::Serialize;

use super::{Case, ExpectedTaints};

/// One output that is not as a case expects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// What it is.
    pub kind: Kind,
    /// Its full name; for a taint, `key:Effect` or the key alone.
    pub name: String,
    /// The expected value, or none if it must be absent.
    pub wanted: Option<String>,
    /// The value that the node would get, if any.
    pub actual: Option<String>,
    /// Who gives that value.
    pub origin: Option<Origin>,
}

/// One entry of `expect`.
pub(super) struct Expectation<'a> {
    pub(super) kind: Kind,
    /// As written, but for a listed taint.
    pub(super) written: String,
    pub(super) value: Option<&'a str>,
}

impl Expectation<'_> {
    fn name(&self) -> String {
        let is_taint = self.kind == Kind::Taint;
        if is_taint { self.written.clone() } else { with_prefix(&self.written).into_owned() }
    }

    fn is_about(&self, output: &Output) -> bool {
        let taint_key = output.name.rsplit_once(':').map(|(key, _)| key);
        let name = with_prefix(&self.written);
        self.kind == output.kind
            && (output.name == name || output.name == self.written || taint_key == Some(&name))
    }

    fn is_met_by(&self, Output { kind, value, .. }: &Output) -> bool {
        let Some(wanted) = self.value else { return false };
        let amount = if *kind == Kind::ExtendedResource { Quantity::parse(wanted) } else { None };
        wanted == value || amount.is_some() && amount == Quantity::parse(value)
    }
}

impl Case {
    /// What differs from the decision, by kind and name.
    pub fn mismatches(&self, decision: &Decision) -> Vec<Mismatch> {
        let (expected, outputs) = (self.expectations(), Vec::from_iter(decision.outputs()));
        let differing = |output: &Output, wanted: Option<&str>| Mismatch {
            kind: output.kind,
            name: output.name.clone(),
            wanted: wanted.map(str::to_owned),
            actual: Some(output.value.clone()),
            origin: Some(output.origin.clone()),
        };
        let mut found = Vec::new();
        for one in &expected {
            let given = Vec::from_iter(outputs.iter().filter(|output| one.is_about(output)));
            if given.is_empty() && one.value.is_some() {
                let (kind, name, wanted) = (one.kind, one.name(), one.value.map(str::to_owned));
                found.push(Mismatch { kind, name, wanted, actual: None, origin: None });
            }
            let wrong = given.into_iter().filter(|output| !one.is_met_by(output));
            found.extend(wrong.map(|output| differing(output, one.value)));
        }
        // A worker's own labels are many, and are not what a suite tests.
        let unlisted = outputs.iter().filter(|output| {
            self.lists_all(output.kind)
                && is_from_rule(output)
                && !expected.iter().any(|one| one.is_about(output))
        });
        found.extend(unlisted.map(|output| differing(output, None)));
        found.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        found.dedup();
        found
    }

    /// The outputs of rules that the master would refuse, less those that the case expects to be
    /// absent and those that the master's config turns away on purpose.
    pub fn rejections<'a>(&self, decision: &'a Decision) -> Vec<&'a Rejected> {
        let expected = self.expectations();
        let is_surprise = |Rejected { output, reason, .. }: &&Rejected| {
            let is_as_expected = match expected.iter().find(|one| one.is_about(output)) {
                Some(one) => one.value.is_none(),
                None => reason.is_configured(),
            };
            is_from_rule(output) && !is_as_expected
        };
        decision.rejected.iter().filter(is_surprise).collect()
    }

    /// Whether the rules must give nothing else of this kind.
    pub(super) fn lists_all(&self, kind: Kind) -> bool {
        let no_taints = Some(ExpectedTaints::Listed(Vec::new()));
        self.exact || self.expect.exact || kind == Kind::Taint && self.expect.taints == no_taints
    }

    pub(super) fn expectations(&self) -> Vec<Expectation<'_>> {
        let expect = &self.expect;
        let (by_name, listed) = match &expect.taints {
            Some(ExpectedTaints::ByName(map)) => (Some(map), &[][..]),
            Some(ExpectedTaints::Listed(list)) => (None, &list[..]),
            None => (None, &[][..]),
        };
        let maps = [&expect.labels, &expect.annotations, &expect.extended_resources];
        let named =
            Kind::ALL.into_iter().zip(maps.into_iter().chain(by_name)).flat_map(|(kind, map)| {
                map.iter().map(move |(name, value)| Expectation {
                    kind,
                    written: name.clone(),
                    value: value.as_deref(),
                })
            });
        let listed = listed.iter().map(|taint| Expectation {
            kind: Kind::Taint,
            written: taint.name().trim_end_matches(':').to_owned(),
            value: Some(&taint.value),
        });
        named.chain(listed).collect()
    }
}

fn is_from_rule(output: &Output) -> bool {
    matches!(output.origin, Origin::Rule { .. })
}
