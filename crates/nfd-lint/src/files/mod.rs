//! Rule files.

mod object;

use std::collections::BTreeMap;

use nfd_policy::RuleSet;
use nfd_policy::names::{ALLOW_EVICTION, ALLOW_REMOVAL};
use nfd_yaml::{ErrorKind, Yaml};

pub(crate) use self::object::{ObjectKind, RuleObject};
use crate::finding::warning;
use crate::findings::Findings;
use crate::objects::{Place, objects, text};
use crate::{Check, Finding, Severity};

/// How many broken documents of one file are stepped over. Each costs one more parse.
const MAX_BROKEN_DOCUMENTS: usize = 10;

/// Any number of files with NodeFeatureRules, NodeFeatureGroups and other objects.
#[derive(Debug, Default)]
pub struct RuleFiles {
    parsed: Vec<Yaml>,
    broken: Findings,
}

/// The rules of some files, ready to run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rules {
    /// The NodeFeatureRules, by name. Of two with one name the later counts, as if both were applied.
    pub sets: Vec<RuleSet>,
    /// The NodeFeatureGroups, by namespace and name. Here too the later of two counts.
    pub groups: Vec<Group>,
    /// An error for each file, object or rule that could not be read and is left out, and warnings
    /// about what a cluster would take differently.
    pub findings: Vec<Finding>,
}

/// A NodeFeatureGroup, ready to run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Group {
    /// Its namespace, if the file gives one.
    pub namespace: Option<String>,
    /// Its name and rules.
    pub rules: RuleSet,
}

/// What reading found, with its places.
pub(crate) struct Contents<'a> {
    pub(crate) objects: Vec<RuleObject<'a>>,
    /// About what is left out.
    pub(crate) unreadable: Findings,
    /// About what was read all the same.
    pub(crate) odd: Findings,
}

impl RuleFiles {
    /// Adds a file. One that does not parse is a finding, and its other documents still count.
    pub fn add(&mut self, mut parsed: Result<Yaml, nfd_yaml::Error>) {
        for _ in 0..=MAX_BROKEN_DOCUMENTS {
            let error = match parsed {
                Ok(yaml) => return self.parsed.push(yaml),
                Err(error) => error,
            };
            self.broken.push(Finding::unreadable(&error, None));
            let (ErrorKind::Syntax(_), Some(text)) = (error.kind(), error.text()) else { return };
            let Some(rest) = without_document(text, error.location().span.start) else { return };
            parsed = Yaml::parse(&error.location().file, rest);
        }
    }

    /// Compiles the NodeFeatureRules and NodeFeatureGroups.
    pub fn read(&self) -> Rules {
        let Contents { objects, unreadable, odd } = self.contents();
        let mut findings = unreadable.into_vec();
        findings.extend(
            odd.into_vec().into_iter().map(|one| Finding { severity: Severity::Warning, ..one }),
        );
        let compile = |object: &RuleObject<'_>| {
            let annotations = object.place.get("metadata").node.get("annotations");
            let rules = object.rules.iter().map(|(rule, _)| rule.clone()).collect();
            RuleSet::new(object.place.object_name(), rules)
                .allowing_evictions(annotations.and_then(|all| text(all, ALLOW_EVICTION)))
                .allowing_removals(annotations.and_then(|all| text(all, ALLOW_REMOVAL)))
        };
        let mut groups = BTreeMap::new();
        for object in objects.iter().filter(|one| one.kind == ObjectKind::Group) {
            let namespace = text(object.place.get("metadata").node, "namespace");
            groups.insert((namespace, object.place.object_name()), object);
        }
        let groups = groups.into_iter().map(|((namespace, _), object)| Group {
            namespace: namespace.map(str::to_owned),
            rules: compile(object),
        });
        let sets = in_run_order(&objects).into_iter().map(compile).collect();
        Rules { sets, groups: groups.collect(), findings }
    }

    pub(crate) fn contents(&self) -> Contents<'_> {
        let mut contents = Contents {
            objects: Vec::new(),
            unreadable: self.broken.clone(),
            odd: Findings::default(),
        };
        for yaml in &self.parsed {
            for node in objects(yaml) {
                contents.add(Place::of_object(yaml, node));
            }
        }
        contents.mark_replaced();
        contents
    }
}

impl Contents<'_> {
    fn mark_replaced(&mut self) {
        let mut latest = BTreeMap::new();
        let named = self.objects.iter_mut().filter(|one| !one.place.object_name().is_empty());
        for object in named.filter(|one| one.kind == ObjectKind::Rule).rev() {
            let name = object.place.object_name();
            let Some(later) = latest.insert(name, object.place) else { continue };
            object.replaced = true;
            let (file, line) = (later.yaml.name(), later.get("metadata").get("name").node.line());
            self.odd.push(object.place.get("metadata").get("name").finding(warning(
                Check::Duplicate,
                format_args!("the object of the same name at {file}:{line} replaces this one"),
                "rename one, unless they are for different clusters",
            )));
        }
    }
}

/// The NodeFeatureRules that a cluster would hold, in the order in which they would run.
pub(crate) fn in_run_order<'a, 'y>(objects: &'a [RuleObject<'y>]) -> Vec<&'a RuleObject<'y>> {
    let mut kept: Vec<_> =
        objects.iter().filter(|one| one.kind == ObjectKind::Rule && !one.replaced).collect();
    kept.sort_by_key(|one| one.place.object_name());
    kept
}

/// The text with the document around `offset` emptied, and every other line where it was.
fn without_document(text: &str, offset: usize) -> Option<String> {
    // A fault found at a separator, such as an open bracket, belongs to the document before it.
    let (before, after) = text.split_at(text.floor_char_boundary(offset.saturating_sub(1)));
    let start = before.rfind("\n---").map_or(0, |at| at + 1);
    let end = after.find("\n---").map_or(text.len(), |at| before.len() + at);
    let mut rest = text.to_owned();
    let blank = text[start..end].matches('\n').collect::<String>();
    rest.replace_range(start..end, &blank);
    (rest.len() < text.len()).then_some(rest)
}
