//! Reading a suite. What would make it check less than it seems to is an error.

use std::fmt::Display;
use std::path::PathBuf;

use nfd_policy::names::with_prefix;
use nfd_policy::syntax::check_key;
use nfd_policy::{Kind, NodeFacts, RuleSet, mention};
use nfd_rules::Effect;
use nfd_yaml::{WarningKind, Yaml};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::compare::Expectation;
use super::{Case, Suite};
use crate::finding::{error, warning};
use crate::findings::Findings;
use crate::objects::Place;
use crate::{Check, Finding, Severity};

/// A suite, and where its parts are written.
#[derive(Debug)]
pub struct SuiteFile {
    yaml: Yaml,
    suite: Suite,
    /// Where in the file's list each case of `suite` is.
    positions: Vec<usize>,
    findings: Vec<Finding>,
}

/// A path in a [`Suite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SuitePart {
    /// This item of `rules`.
    Rules(usize),
    /// The `features` of this case.
    Features(usize),
}

/// The cases are read one by one, so that each fails alone.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    rules: Vec<PathBuf>,
    cases: Vec<IgnoredAny>,
    #[serde(rename = "$schema")]
    _schema: IgnoredAny,
}

impl SuiteFile {
    /// Whether a file is meant to be a suite, even one with a misspelt key.
    pub fn is_suite(yaml: &Yaml) -> bool {
        let has = |key| yaml.root().get(key).is_some();
        has("cases") || has("rules") && !has("kind")
    }

    /// Reads a file. It fails only if that did not parse; other faults are [findings](Self::findings).
    pub fn read(parsed: Result<Yaml, nfd_yaml::Error>) -> Result<Self, Box<Finding>> {
        let yaml = parsed.map_err(|cause| Finding::unreadable(&cause, None))?;
        let (mut suite, mut positions) = (Suite::default(), Vec::new());
        let mut found = Findings::default();
        let root = Place::of_object(&yaml, yaml.root());
        if let Some(second) = yaml.documents().nth(1) {
            let fault = error(Check::Schema, "a suite is one document", "put this in its own file");
            found.add(Place::of_object(&yaml, second), fault);
        }
        if !Self::is_suite(&yaml) {
            let help = "a suite has the keys `rules` and `cases`";
            found.add(root, error(Check::Schema, "this is no suite", help));
        } else if let Some(Outline { rules, cases, .. }) = read(root, &mut found) {
            for (key, is_empty) in [("rules", rules.is_empty()), ("cases", cases.is_empty())] {
                if is_empty {
                    let message = format_args!("the suite has no {key}, so it checks nothing");
                    let help = format_args!("list at least one under `{key}`");
                    found.add(root.key(key), error(Check::Schema, message, help));
                }
            }
            suite.rules = rules;
            for (position, place) in root.items("cases").enumerate() {
                if let Some(case) = read_case(place, &mut found) {
                    suite.cases.push(case);
                    positions.push(position);
                }
            }
        }
        let findings = found.into_vec();
        Ok(Self { yaml, suite, positions, findings })
    }

    /// The suite, less the cases that have an error.
    pub fn suite(&self) -> &Suite {
        &self.suite
    }

    /// What is wrong with the file.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The line on which a case of [`suite`](Self::suite) starts.
    pub fn line_of(&self, case: usize) -> usize {
        self.case(case).node.line()
    }

    /// An error about a path that leads to nothing of use.
    pub fn bad_path(&self, part: SuitePart, message: impl Display) -> Finding {
        let root = self.root();
        let place = match part {
            SuitePart::Rules(index) => root.items("rules").nth(index).unwrap_or(root),
            SuitePart::Features(case) => self.case(case).get("features"),
        };
        place.finding(error(Check::Schema, message, "paths are relative to the suite's folder"))
    }

    /// A warning for each name that is only ever expected to be absent, and that no rule speaks
    /// of. A misspelt one would pass on every node.
    pub fn idle_absences(&self, rules: &[RuleSet]) -> Vec<Finding> {
        let expected = Vec::from_iter(self.suite.cases.iter().map(Case::expectations));
        let is_known = |one: &Expectation<'_>| {
            let (key, name) = (taint_parts(one).0, with_prefix(&one.written));
            let mut specs = rules.iter().flat_map(RuleSet::rules).map(|rule| rule.spec());
            specs.any(|rule| {
                let mut taints = rule.taints.iter();
                mention(rule, &name).is_some() || taints.any(|taint| taint.key == with_prefix(key))
            }) || (expected.iter().flatten())
                .any(|other| other.value.is_some() && with_prefix(&other.written) == name)
        };
        let mut found = Findings::default();
        for (case, expectations) in expected.iter().enumerate() {
            for one in expectations.iter().filter(|one| one.value.is_none() && !is_known(one)) {
                let message = format_args!("no rule names {}, so it is always absent", one.written);
                let fault = warning(Check::NeverMatches, message, "check the spelling");
                found.add(place_of(one, self.case(case)), fault);
            }
        }
        found.into_vec()
    }

    fn root(&self) -> Place<'_> {
        Place::of_object(&self.yaml, self.yaml.root())
    }

    fn case(&self, index: usize) -> Place<'_> {
        let (root, position) = (self.root(), self.positions.get(index));
        position.and_then(|position| root.items("cases").nth(*position)).unwrap_or(root)
    }
}

/// Gives the value even if the reading found errors, such as unknown fields.
fn read<T: DeserializeOwned>(place: Place<'_>, found: &mut Findings) -> Option<T> {
    let reading = place.node.read::<T>().map_err(|cause| found.push(place.unreadable(&cause)));
    let reading = reading.ok()?;
    for odd in reading.warnings.iter().filter(|one| !one.kind.is_only_spelling()) {
        let mut finding = Finding { severity: Severity::Error, ..Finding::odd(odd, place.yaml) };
        if matches!(odd.kind, WarningKind::Unquoted { .. }) {
            finding.message = odd.kind.to_string();
        }
        found.push(finding);
    }
    Some(reading.value)
}

fn read_case(place: Place<'_>, found: &mut Findings) -> Option<Case> {
    let mut own = Findings::default();
    let case = read::<Case>(place, &mut own);
    if let Some(case) = &case {
        check_case(case, place, &mut own);
    }
    let own = own.into_vec();
    let is_sound = own.is_empty();
    found.extend(own);
    if is_sound { case } else { None }
}

fn check_case(case: &Case, place: Place<'_>, found: &mut Findings) {
    let expected = case.expectations();
    if expected.is_empty() && !Kind::ALL.into_iter().any(|kind| case.lists_all(kind)) {
        let help = "name an output, or write `exact: true` if the rules must give nothing";
        found.add(place.key("expect"), error(Check::Schema, "the case expects nothing", help));
    }
    for kind in Kind::ALL.into_iter().filter(|kind| !expected.is_empty() && !case.lists_all(*kind))
    {
        let name = section(kind);
        if place.get("expect").has(name) && expected.iter().all(|one| one.kind != kind) {
            let message = format_args!("`{name}` is empty, so it checks nothing");
            let help = "leave it out, or write `exact: true` if the rules must give nothing else";
            found.add(place.get("expect").key(name), error(Check::Schema, message, help));
        }
    }
    for field in case.node_info.keys().filter(|it| !NodeFacts::INFO_FIELDS.contains(&it.as_str())) {
        let message = format_args!("node.info has no element {field:?}");
        let help = format_args!("it has {}", NodeFacts::INFO_FIELDS.join(", "));
        found.add(place.get("nodeInfo").key(field), error(Check::UnknownField, message, help));
    }
    for one in &expected {
        let (key, effect) = taint_parts(one);
        let message = match (check_key(key), effect.map(|name| Effect::from(name.to_owned()))) {
            (Err(cause), _) => format!("no {} can have the name {key:?}: {cause}", one.kind),
            (_, Some(Effect::Unknown(name))) => format!("no taint can have the effect {name:?}"),
            _ => continue,
        };
        let help = match one.kind {
            Kind::Taint => {
                "write `key:Effect: value`, with NoSchedule, PreferNoSchedule or NoExecute"
            }
            _ => "write `name: value`",
        };
        found.add(place_of(one, place), error(Check::Output, message, help));
    }
}

/// The name, and apart from it a taint's effect.
fn taint_parts<'a>(one: &'a Expectation<'_>) -> (&'a str, Option<&'a str>) {
    match one.written.rsplit_once(':') {
        Some((key, effect)) if one.kind == Kind::Taint => (key, Some(effect)),
        _ => (&one.written, None),
    }
}

fn place_of<'a>(one: &Expectation<'_>, case: Place<'a>) -> Place<'a> {
    case.get("expect").get(section(one.kind)).key(&one.written)
}

fn section(kind: Kind) -> &'static str {
    match kind {
        Kind::Label => "labels",
        Kind::Annotation => "annotations",
        Kind::ExtendedResource => "extendedResources",
        Kind::Taint => "taints",
    }
}
