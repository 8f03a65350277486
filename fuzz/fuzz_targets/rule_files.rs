//! Any bytes are read and checked as a rule file and as a feature file, and what was read runs.

#![no_main]

use nfd_lint::{NodeFiles, NodeReports, RuleFiles};
use nfd_policy::{Config, decide};
use nfd_yaml::Yaml;

const NODE: &str = r#"
flags: {cpu.cpuid: {elements: {AVX: {}}}}
attributes: {kernel.version: {elements: {major: "6", full: 6.8.0-31}}}
instances: {pci.device: {elements: [{attributes: {vendor: 10de, class: "0302"}}]}}
"#;

fn nodes(bytes: &[u8]) -> Vec<NodeReports> {
    let mut files = NodeFiles::default();
    files.add(Yaml::parse("fuzz", bytes));
    files.finish().0
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut files = RuleFiles::default();
    files.add(Yaml::parse("fuzz", bytes));
    for finding in files.lint(&Config::default()).findings {
        assert!(finding.source.is_none_or(|source| source.text.get(source.span).is_some()));
    }
    let rules = files.read();
    for node in nodes(bytes).into_iter().chain(nodes(NODE.as_bytes())) {
        let [first, again] =
            [(); 2].map(|()| decide(&node.config(), &node.name, &node.reports, &rules.sets));
        assert_eq!(first.wanted, again.wanted);
    }
});
