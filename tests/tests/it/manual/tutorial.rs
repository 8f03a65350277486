//! Follows the tutorial on a cluster that is set up as the demo's is.

use nfd_tests::{Cluster, until};

use super::shell::{Shell, blocks};
use super::{page, sections};

const NODE: &str = "this-machine";

#[test]
fn the_tutorial_s_label_survives_its_typo() {
    let cluster = Cluster::take();
    cluster.add_node(NODE);
    let _daemons = (cluster.master().start(), cluster.worker(NODE).start());
    until("the node is labelled", || cluster.label(NODE, "kernel-version.major").is_some());
    let major = cluster.label(NODE, "kernel-version.major");
    let is_labelled = || cluster.label(NODE, "example.com/linux") == major;

    let shell = Shell::on(&cluster);
    let sections = sections(&page("tutorial.md"));
    let steps = sections.iter().filter(|(heading, _)| heading != "Start the demo");
    let mut steps = steps.flat_map(|(_, text)| blocks(text));
    let mut next_prints = |wanted: &[&str]| {
        let printed = shell.run(&format!("cd\n{}", steps.next().expect("another step")));
        assert!(wanted.iter().all(|text| printed.contains(text)), "{wanted:?} in {printed}");
    };

    next_prints(&["major"]);
    next_prints(&["0 errors"]);
    next_prints(&["2 passed, 0 failed"]);
    next_prints(&["+ label example.com/linux=", "that is a change", "rule \"recent\" of kernel"]);
    until("the rule gives its label", is_labelled);
    next_prints(&["versions", "Generation 1 of it stays in force"]);
    assert!(is_labelled());
    next_prints(&["condition met"]);
    assert!(is_labelled());
    assert_eq!(steps.next(), None);
}
