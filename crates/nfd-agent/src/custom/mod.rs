//! The custom source: rules that run on the node and give labels.

mod folder;
mod match_on;
mod rule;
mod terms;

use std::collections::BTreeSet;
use std::ffi::OsString;

use nfd_features::{AttributeSet, Features};
use nfd_rules::{CompiledRule, Evaluation, Expression, Op, Rule};
use nfd_sources::{Host, Labels, published_bytes};

use self::folder::Folder;
pub use self::rule::CustomRule;
use self::terms::{exists, term};
use crate::problems::Problems;

const MELLANOX: &str = "15b3";
/// What the labels of all rules may take in the NodeFeature, so that it can be stored.
const LABELS_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct Custom {
    /// The built-in rules, then the config's.
    configured: Vec<CompiledRule>,
    folder: Folder,
    /// Labels from before a restart, while a file that may be their origin cannot be read.
    pub(crate) inherited: Labels,
    pub(crate) unfinished: BTreeSet<OsString>,
    file_problems: Problems,
    rule_problems: Problems,
}

impl Custom {
    pub(crate) fn configure(&mut self, rules: &[CustomRule]) {
        let rules = rdma_rules().into_iter().chain(rules.iter().map(CustomRule::to_rule));
        self.configured = CompiledRule::all(rules);
    }

    /// Reads `custom.d` again, and tells whether the rules may have changed.
    pub(crate) fn reload(&mut self, host: &Host) -> bool {
        let was_known = self.folder.is_known();
        let changed = self.folder.reload(host, &self.unfinished);
        self.file_problems.replace(self.folder.failures().chain(self.folder.warnings()));
        changed || was_known != self.folder.is_known()
    }

    /// How many files and folders of `custom.d` could not be read.
    pub(crate) fn failures(&self) -> usize {
        self.folder.failures().count()
    }

    /// Runs all rules. One that fails gives nothing, and the others go on.
    pub(crate) fn labels(&mut self, features: &Features) -> Labels {
        let files = Vec::from_iter([&self.configured[..]].into_iter().chain(self.folder.rules()));
        let mut evaluation = Evaluation::of_objects(features, files.len());
        let (mut given, mut failures) = (Vec::new(), Vec::new());
        for rules in files {
            evaluation.begin_object(rules.len());
            for rule in rules {
                let Rule { name, labels, .. } = rule.spec();
                for label in labels.keys() {
                    self.inherited.remove(label);
                }

                if let Some(term) = rule.spec().terms().find(|term| term.reads_node()) {
                    failures.push(format!(
                        "custom rule {name:?}: the worker cannot see {}, so no term on it holds; use a NodeFeatureRule",
                        term.feature
                    ));
                }
                match evaluation.run(rule) {
                    Ok(outputs) => given.extend(outputs.map(|outputs| (name, outputs.labels))),
                    Err(error) => failures.push(format!("custom rule {name:?}: {error}")),
                }
            }
        }
        for index in too_many(given.iter().map(|(_, labels)| labels)) {
            let (name, labels) = &mut given[index];
            *labels = AttributeSet::default();
            failures.push(format!(
                "custom rule {name:?}: left out, as one of the largest of rules whose labels take over {} KiB together",
                LABELS_BYTES >> 10
            ));
        }
        let pairs = given.iter().flat_map(|(_, labels)| labels.iter());
        let mut labels = Labels::new();
        labels.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        self.rule_problems.replace(failures);
        self.inherited.retain(|name, _| !self.folder.is_known() && !labels.contains_key(name));
        labels.extend(self.inherited.clone());
        labels
    }
}

/// The positions of the largest sets, without which the others fit.
fn too_many<'a>(sets: impl Iterator<Item = &'a AttributeSet>) -> Vec<usize> {
    let sizes = sets.map(|set| set.iter().map(published_bytes).sum::<usize>());
    let mut sizes = Vec::from_iter(sizes.zip(0..));
    sizes.sort_unstable();
    let mut total = 0;
    let over = sizes.into_iter().filter(|(bytes, _)| {
        total += bytes;
        total > LABELS_BYTES
    });
    over.map(|(_, index)| index).collect()
}

fn rdma_rules() -> [Rule; 2] {
    let adapter = term("pci.device", [("vendor".to_owned(), Expression::new(Op::In, [MELLANOX]))]);
    let modules = term(
        "kernel.loadedmodule",
        ["ib_uverbs", "rdma_ucm"].map(|name| (name.to_owned(), exists())),
    );
    [("rdma.capable", adapter), ("rdma.available", modules)].map(|(label, term)| {
        let mut rule = Rule::default();
        rule.name = label.to_owned();
        rule.labels.insert(label.to_owned(), "true".to_owned());
        rule.match_features.push(term);
        rule
    })
}
