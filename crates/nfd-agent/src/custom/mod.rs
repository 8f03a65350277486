//! The custom source: rules that run on the node and give labels.

mod folder;
mod match_on;
mod rule;

use std::collections::BTreeSet;
use std::ffi::OsString;

use nfd_features::Features;
use nfd_rules::{CompiledRule, Evaluation, Expression, Op, Rule};
use nfd_sources::{Host, Labels};

use self::folder::Folder;
pub use self::rule::CustomRule;
use self::rule::{exists, term};
use crate::problems::Problems;

const MELLANOX: &str = "15b3";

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
        let mut evaluation = Evaluation::new(features);
        let (mut labels, mut failures) = (Labels::new(), Vec::new());
        for rule in self.configured.iter().chain(self.folder.rules()) {
            self.inherited.retain(|name, _| !rule.spec().labels.contains_key(name));
            match evaluation.run(rule) {
                Ok(outputs) => {
                    let given = outputs.iter().flat_map(|outputs| outputs.labels.iter());
                    labels.extend(given.map(|(name, value)| (name.to_owned(), value.to_owned())));
                }
                Err(error) => failures.push(format!("custom rule {:?}: {error}", rule.spec().name)),
            }
        }
        self.rule_problems.replace(failures);
        self.inherited.retain(|name, _| !self.folder.is_known() && !labels.contains_key(name));
        labels.extend(self.inherited.clone());
        labels
    }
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
