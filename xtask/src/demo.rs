//! The main job, end to end, on this machine.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use nfd_tests::{ControlPlane, NAMESPACE, PREFIX, RULES, repository, until};

use crate::cargo::{self, Profile};

const NODE: &str = "this-machine";
const RULE: &str = "examples/rule.yaml";
const WIDTH: usize = 100;

/// Needs no signal handler: however this process ends, its children and their files go with it.
pub fn run(keep: bool) -> Result<()> {
    cargo::build(&["nfd-master", "nfd-worker"], Profile::Debug)?;
    eprintln!("Starting etcd and kube-apiserver on loopback");
    let plane = ControlPlane::start()?;
    eprintln!("Installing the CRDs, and registering the Node {NODE}");
    plane.add_namespace(NAMESPACE);
    plane.install_crds()?;
    plane.add_node(NODE);
    let before = plane.labels(NODE);

    eprintln!("Starting nfd-master and nfd-worker, and applying {RULE}");
    let _master = plane.master().start();
    let _worker = plane.worker(NODE).start();
    plane.create_yaml(RULES, &std::fs::read_to_string(repository().join(RULE))?);
    // It needs the worker's features and the rule, so all other labels are there by then.
    until("the Node is labelled", || plane.label(NODE, "example.com/kernel-series").is_some());

    let mut labels = plane.labels(NODE);
    labels.retain(|name, _| !before.contains_key(name));
    println!("\nThis machine got {} labels.\n{}", labels.len(), report(&labels));
    if keep {
        println!("export KUBECONFIG={}", plane.admin_kubeconfig().display());
        println!(
            "\nTry `kubectl get nodefeatures --all-namespaces` in another terminal. Ctrl-C ends the demo."
        );
        loop {
            std::thread::park();
        }
    }
    Ok(())
}

/// Labels under a heading for each source, with the many CPU flags folded into a paragraph.
fn report(labels: &BTreeMap<String, String>) -> String {
    #[derive(Default)]
    struct Group<'a> {
        rows: Vec<(&'a str, &'a str)>,
        cpu_flags: Vec<&'a str>,
    }
    let mut groups: BTreeMap<(bool, &str), Group> = BTreeMap::new();
    for (name, value) in labels {
        let short = name.strip_prefix(PREFIX);
        let source = short.map_or(RULE, |short| short.split('-').next().unwrap_or(short));
        let group = groups.entry((short.is_none(), source)).or_default();
        match short.and_then(|short| short.strip_prefix("cpu-cpuid.")) {
            Some(flag) if value == "true" => group.cpu_flags.push(flag),
            _ => group.rows.push((short.unwrap_or(name), value)),
        }
    }

    let mut text = format!("A name without a slash starts with {PREFIX}\n");
    for ((_, source), Group { rows, cpu_flags }) in groups {
        let _ = writeln!(text, "\n{source}");
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, value) in rows {
            let _ = writeln!(text, "  {name:width$} = {value}");
        }
        if !cpu_flags.is_empty() {
            text.push_str("  cpu-cpuid.FLAG = true, for");
            let mut column = WIDTH;
            for flag in cpu_flags {
                if column + flag.len() >= WIDTH {
                    text.push_str("\n   ");
                    column = 3;
                }
                let _ = write!(text, " {flag}");
                column += 1 + flag.len();
            }
            text.push('\n');
        }
    }
    text
}

#[test]
fn labels_are_grouped_by_source() {
    let labels = [
        ("example.com/inference", "true"),
        ("feature.node.kubernetes.io/cpu-cpuid.AVX", "true"),
        ("feature.node.kubernetes.io/cpu-cpuid.AVX10_VERSION", "1"),
        ("feature.node.kubernetes.io/cpu-cpuid.AVX2", "true"),
        ("feature.node.kubernetes.io/cpu-model.id", "8"),
        ("feature.node.kubernetes.io/kernel-version.major", "6"),
    ];
    let expected = "\
A name without a slash starts with feature.node.kubernetes.io/

cpu
  cpu-cpuid.AVX10_VERSION = 1
  cpu-model.id            = 8
  cpu-cpuid.FLAG = true, for
    AVX AVX2

kernel
  kernel-version.major = 6

examples/rule.yaml
  example.com/inference = true
";
    assert_eq!(report(&labels.map(|(name, value)| (name.into(), value.into())).into()), expected);
}
