//! Running one suite.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;

use nfd_inspect::{RuleReport, rules_behind};
use nfd_lint::{Case, Check, Finding, Mismatch, NodeReports, Severity, SuiteFile, SuitePart};
use nfd_policy::{Config, Decision, Input, RuleSet, decide_on};
use nfd_yaml::Yaml;
use serde::Serialize;

use crate::dryrun::{FailedRule, Rejected};
use crate::{findings, input};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteResult {
    pub file: String,
    /// About the suite, and the files that it names.
    pub findings: Vec<Finding>,
    /// One for each case and node.
    pub cases: Vec<CaseResult>,
    pub unmatched_rules: Vec<RuleName>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CaseResult {
    pub name: String,
    pub line: usize,
    pub node: String,
    pub passed: bool,
    pub mismatches: Vec<Explained>,
    pub failed_rules: Vec<FailedRule>,
    pub rejected: Vec<Rejected>,
}

#[derive(Serialize)]
pub struct Explained {
    #[serde(flatten)]
    pub mismatch: Mismatch,
    /// Those that give or could give it, and those that they build on.
    pub rules: Vec<RuleReport>,
}

#[derive(Serialize)]
pub struct RuleName {
    pub object: Arc<str>,
    pub rule: String,
}

/// Runs every case that can be run.
pub fn run(path: &Path, parsed: Result<Yaml, nfd_yaml::Error>, config: &Config) -> SuiteResult {
    let mut result = SuiteResult { file: input::name(path), ..SuiteResult::default() };
    let file = match SuiteFile::read(parsed) {
        Ok(file) => file,
        Err(finding) => return SuiteResult { findings: vec![*finding], ..result },
    };
    result.findings.extend_from_slice(file.findings());
    let mut files = Files { suite: &file, path, findings: &mut result.findings };
    // With a part of the rules, a case could pass or fail for the wrong reason.
    let Some(rules) = files.rules() else { return result };
    files.findings.extend(file.idle_absences(&rules));

    let mut matched = BTreeSet::new();
    for (index, case) in file.suite().cases.iter().enumerate() {
        for mut node in files.nodes(index, case) {
            node.facts = case.node_facts();
            let mut config = config.clone();
            config.namespace = node.config().namespace;
            let input = node.input(&config, &rules);
            let decision = decide_on(&input, |_| ());
            matched.extend(decision.matches.iter().map(|one| (one.object.clone(), one.position)));
            result.cases.push(judge(case, file.line_of(index), &input, &decision));
        }
    }
    if !result.cases.is_empty() {
        for set in rules.iter() {
            for (position, rule) in set.rules().iter().enumerate() {
                if !matched.contains(&(set.name().clone(), position)) {
                    let (object, rule) = (set.name().clone(), rule.spec().name.clone());
                    result.unmatched_rules.push(RuleName { object, rule });
                }
            }
        }
    }
    result
}

fn judge(case: &Case, line: usize, input: &Input<'_>, decision: &Decision) -> CaseResult {
    let explain = |mismatch: Mismatch| Explained {
        rules: rules_behind(input, &mismatch.name, mismatch.origin.as_slice()),
        mismatch,
    };
    let mismatches = Vec::from_iter(case.mismatches(decision).into_iter().map(explain));
    let failed_rules = Vec::from_iter(decision.failed_rules.iter().map(FailedRule::from));
    let rejected = Vec::from_iter(case.rejections(decision).into_iter().map(Rejected::from));
    CaseResult {
        name: case.name.clone(),
        line,
        node: input.node.to_owned(),
        passed: mismatches.is_empty() && failed_rules.is_empty() && rejected.is_empty(),
        mismatches,
        failed_rules,
        rejected,
    }
}

/// Reads the files that a suite names.
struct Files<'a> {
    suite: &'a SuiteFile,
    path: &'a Path,
    findings: &'a mut Vec<Finding>,
}

impl Files<'_> {
    /// All the rules, or none if any is missing or unreadable.
    fn rules(&mut self) -> Option<Vec<RuleSet>> {
        let paths = Vec::from_iter(self.suite.suite().rules.iter().map(|one| self.resolve(one)));
        let mut is_whole = !paths.is_empty();
        for (index, path) in paths.iter().enumerate() {
            let read = input::rule_files(slice::from_ref(path)).map(|files| files.read());
            let cause = match read {
                Err(error) => error.to_string(),
                Ok(rules) if rules.sets.iter().any(|set| !set.rules().is_empty()) => continue,
                Ok(rules) => {
                    self.add(rules.findings);
                    format!("{} holds no rule of a NodeFeatureRule", path.display())
                }
            };
            self.findings.push(self.suite.bad_path(SuitePart::Rules(index), cause));
            is_whole = false;
        }
        let all = input::rule_files(&paths).map(|files| files.read());
        match all {
            Ok(rules) => (self.add(rules.findings) && is_whole).then_some(rules.sets),
            Err(_) if !is_whole => None,
            Err(error) => {
                self.findings.push(self.suite.bad_path(SuitePart::Rules(0), error));
                None
            }
        }
    }

    /// The nodes of a case, or none if any is unreadable or skipped.
    fn nodes(&mut self, index: usize, case: &Case) -> Vec<NodeReports> {
        let path = self.resolve(&case.features);
        let cause = match input::node_files(slice::from_ref(&path)) {
            Err(error) => error.to_string(),
            Ok((nodes, found)) => match self.add(with_errors_for(Check::Object, found)) {
                false => return Vec::new(),
                true if !nodes.is_empty() => return nodes,
                true => format!("{} holds no {}", path.display(), input::FEATURE_FILES),
            },
        };
        self.findings.push(self.suite.bad_path(SuitePart::Features(index), cause));
        Vec::new()
    }

    fn resolve(&self, written: &Path) -> PathBuf {
        let path = self.path.parent().unwrap_or(self.path).join(written);
        // Only the command line can name standard input.
        if input::is_stdin(&path) { Path::new(".").join(path) } else { path }
    }

    /// Keeps each finding once, and tells whether none is an error. A misspelt field is one here,
    /// since the case would run on something else than was meant.
    fn add(&mut self, found: Vec<Finding>) -> bool {
        let mut found = with_errors_for(Check::UnknownField, found);
        let is_sound = findings::errors(&found).next().is_none();
        found.retain(|finding| !self.findings.contains(finding));
        self.findings.extend(found);
        is_sound
    }
}

fn with_errors_for(check: Check, mut found: Vec<Finding>) -> Vec<Finding> {
    for finding in found.iter_mut().filter(|finding| finding.check == check) {
        finding.severity = Severity::Error;
    }
    found
}

#[derive(Serialize)]
pub struct AllResults {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub suites: Vec<SuiteResult>,
}
