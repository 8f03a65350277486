//! Feature files: NodeFeatures, the output of `nfd export features`, or what snapshots give.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use nfd_features::{AttributeSet, Features, Pool};
use nfd_policy::names::{NODE_NAME, node_of};
use nfd_policy::{Config, Decision, FeatureReport, Input, NodeFacts, RuleSet, decide_on};
use nfd_yaml::Yaml;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::finding::{error, warning};
use crate::objects::{Place, may_be_ours, objects, text};
use crate::sets::SetFiles;
use crate::{Check, Finding, Severity};

/// All that is said about one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeReports {
    /// The node's name.
    pub name: String,
    /// Its NodeFeatures.
    pub reports: Vec<FeatureReport>,
    /// What rules see of its Node object. No file of features supplies that.
    pub facts: NodeFacts,
}

impl NodeReports {
    /// A node with these NodeFeatures.
    pub fn new(name: impl Into<String>, reports: Vec<FeatureReport>) -> Self {
        Self { name: name.into(), reports, facts: NodeFacts::default() }
    }

    /// What a master with this config and these rule objects goes by.
    pub fn input<'a>(&'a self, config: &'a Config, rule_sets: &'a [RuleSet]) -> Input<'a> {
        let mut input = Input::new(config, &self.name);
        input.reports.extend(&self.reports);
        input.rule_sets.extend(rule_sets);
        input.node_facts = self.facts.clone();
        input
    }

    /// What a master with [`config`](Self::config) and these rule objects would give the node.
    pub fn decide(&self, rule_sets: &[RuleSet]) -> Decision {
        decide_on(&self.input(&self.config(), rule_sets), |_| ())
    }

    /// The config of a master with its defaults and taints on. It is taken to run in the namespace
    /// of the NodeFeature that is named after the node, as the worker's is.
    pub fn config(&self) -> Config {
        let mut config = Config::default();
        config.enable_taints = true;
        let workers = self.reports.iter().find(|report| *report.name == self.name);
        config.namespace = workers.map(|report| report.namespace.to_string()).unwrap_or_default();
        config
    }
}

/// Any number of files with the features of any number of nodes.
#[derive(Debug, Default)]
pub struct NodeFiles {
    nodes: BTreeMap<String, Vec<FeatureReport>>,
    /// NodeFeatures that do not name their node, each with the warning to give if it is skipped.
    unlabelled: Vec<(FeatureReport, Finding)>,
    machines: BTreeMap<String, Namesakes>,
    sets: SetFiles,
    findings: Vec<Finding>,
}

/// The exports and snapshots of one name.
#[derive(Debug, Default)]
struct Namesakes {
    earlier: usize,
    latest_features: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    features: Features,
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    labels: AttributeSet,
}

impl NodeFiles {
    /// Adds a file. Objects of other kinds are skipped.
    pub fn add(&mut self, parsed: Result<Yaml, nfd_yaml::Error>) {
        let yaml = match parsed {
            Ok(yaml) => yaml,
            Err(error) => return self.findings.push(Finding::unreadable(&error, None)),
        };
        for node in objects(&yaml) {
            let place = Place::of_object(&yaml, node);
            if let Err(cause) = self.add_object(place) {
                self.findings.push(place.unreadable(&cause));
            }
        }
    }

    /// Adds the features and labels that discovery found in a snapshot, or why it could not run.
    pub fn add_snapshot(
        &mut self,
        file: &str,
        found: Result<(Features, AttributeSet), impl Display>,
    ) {
        match found {
            Ok((features, labels)) => {
                let mut report = FeatureReport::new("", self.machine_name(&features, file));
                (report.features, report.labels) = (features, labels);
                self.add_machine(report);
            }
            Err(cause) => {
                let fault = error(Check::Syntax, cause, "take it again with `nfd snapshot`");
                self.findings.push(fault.of_file(file));
            }
        }
    }

    /// Two exports are two machines, or one on two days. Merged, they would count each device twice.
    /// Nameless documents of one file that repeat no feature are parts of one.
    fn machine_name(&mut self, features: &Features, file: &str) -> String {
        let name = features.attributes.get("system.name").and_then(|set| set.get("nodename"));
        let name = name.filter(|name| !name.is_empty()).unwrap_or(file);
        let Namesakes { earlier, latest_features } = self.machines.entry(name.into()).or_default();
        let given = features.names();
        if given.iter().any(|feature| latest_features.contains(*feature)) {
            *earlier += 1;
            latest_features.clear();
        }
        latest_features.extend(given.into_iter().map(str::to_owned));
        if *earlier == 0 { name.to_owned() } else { format!("{name} #{} ({file})", *earlier + 1) }
    }

    fn add_machine(&mut self, report: FeatureReport) {
        self.nodes.entry(report.name.to_string()).or_default().push(report);
    }

    /// The nodes by name, with an error for each file or object that is left out, and warnings.
    ///
    /// The master ignores a NodeFeature without the label that names its node. So does this, unless
    /// no object has the label: then each stands for the node of its own name.
    pub fn finish(mut self) -> (Vec<NodeReports>, Vec<Finding>) {
        let labels_are_used = !self.nodes.is_empty();
        for (report, skipped) in self.unlabelled {
            if labels_are_used {
                self.findings.push(skipped);
            } else {
                self.nodes.entry(report.name.to_string()).or_default().push(report);
            }
        }
        let pool = Pool::default();
        self.nodes.retain(|name, reports| {
            let completed = self.sets.complete(name, reports, &pool);
            completed.map_err(|finding| self.findings.push(*finding)).is_ok()
        });
        let nodes = self.nodes.into_iter().map(|(name, reports)| NodeReports::new(name, reports));
        (nodes.collect(), self.findings)
    }

    fn add_object(&mut self, place: Place<'_>) -> Result<(), nfd_yaml::Error> {
        let object = place.node;
        let spec = place.get("spec");
        match text(object, "kind") {
            Some(kind) if kind.eq_ignore_ascii_case("NodeFeature") => {}
            Some(kind) if kind.eq_ignore_ascii_case("NodeFeatureSet") => {
                self.sets.add_set(place);
                return Ok(());
            }
            None if ["flags", "attributes", "instances"].iter().any(|key| place.has(key)) => {
                let features: Features = self.read(place)?;
                let name = self.machine_name(&features, place.yaml.name());
                let mut report = FeatureReport::new("", name);
                report.features = features;
                self.sets.note(&report, place);
                self.add_machine(report);
                return Ok(());
            }
            _ if may_be_ours(object) && (spec.has("features") || spec.has("labels")) => {}
            _ => return Ok(()),
        }

        let metadata = place.get("metadata").node;
        let namespace = text(metadata, "namespace").unwrap_or("default");
        let mut report = FeatureReport::new(namespace, place.object_name());
        if !spec.is_null() {
            let Spec { features, labels } = self.read(spec)?;
            (report.features, report.labels) = (features, labels);
        }
        self.sets.note(&report, place.key("metadata"));
        let node_name = |map| text(metadata.get(map)?, NODE_NAME);
        match node_of(node_name("labels"), node_name("annotations")) {
            Some(node) => self.nodes.entry(node.to_owned()).or_default().push(report),
            None => {
                let help = format_args!("add the label {NODE_NAME}");
                let fault = warning(Check::Object, "skipped, since it names no node", help);
                self.unlabelled.push((report, place.key("metadata").finding(fault)));
            }
        }
        Ok(())
    }

    fn read<T: DeserializeOwned>(&mut self, place: Place<'_>) -> Result<T, nfd_yaml::Error> {
        let reading = place.node.read::<T>()?;
        for odd in reading.warnings.iter().filter(|one| !one.kind.is_only_spelling()) {
            let finding = place.claim(Finding::odd(odd, place.yaml));
            self.findings.push(Finding { severity: Severity::Warning, ..finding });
        }
        Ok(reading.value)
    }
}
