//! The sources, the catalog and `docs/features.md` say the same.

use std::collections::{BTreeMap, BTreeSet};

use nfd_features::Features;
use nfd_sources::{CATALOG, Config, FeatureInfo, FeatureKind, Labels};

use crate::tree::{PPC64LE, S390X, Tree, discover};

const PAGE: &str = include_str!("../../../../docs/features.md");

/// Kinds and fixed element names, by feature.
type Table = BTreeMap<String, (String, BTreeSet<String>)>;

/// All that the two servers have, with each processor that adds something.
fn everything() -> (Features, Labels) {
    let (mut features, mut labels) = discover(&Tree::trainer().host(), "", &Config::default());
    for processor in ["", PPC64LE, S390X] {
        let tree = Tree::server();
        tree.put(processor);
        tree.put("sys/class/net/eth0/phys_port_name = pf0vf0");
        let found = discover(&tree.host(), "", &Config::default());
        features.merge(&found.0);
        labels.extend(found.1);
    }
    (features, labels)
}

/// The cells of each row of the tables under a heading.
fn rows(heading: &str) -> impl Iterator<Item = Vec<&'static str>> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(&format!("{heading}\n")));
    let rows = section.unwrap_or_default().lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(str::trim).collect())
}

fn quoted(cell: &str) -> impl Iterator<Item = String> {
    cell.split('`').skip(1).step_by(2).map(str::to_owned)
}

fn catalog() -> Table {
    let entry = |feature: &FeatureInfo| {
        let kinds: Vec<_> =
            feature.kinds.iter().map(|kind| format!("{kind:?}").to_lowercase()).collect();
        let elements = feature.elements.unwrap_or_default().iter().map(|name| name.to_string());
        (feature.name.to_owned(), (kinds.join(", "), elements.collect()))
    };
    CATALOG.iter().map(entry).collect()
}

#[test]
fn the_catalog_lists_what_the_sources_give() {
    let (features, _) = everything();
    let entry = |name: &str| {
        let feature = features.get(name);
        let kinds = [
            feature.flags.map(|_| "flags"),
            feature.attributes.map(|_| "attributes"),
            feature.instances.map(|_| "instances"),
        ];
        let sets = feature
            .instances
            .into_iter()
            .flat_map(|set| set.iter())
            .chain(feature.attributes.map(|set| set.view()));
        let is_fixed = FeatureInfo::find(name).is_some_and(|feature| feature.elements.is_some());
        let elements = sets.flat_map(|set| set.iter()).map(|(name, _)| name.to_owned());
        let elements = if is_fixed { elements.collect() } else { Default::default() };
        (name.to_owned(), (kinds.into_iter().flatten().collect::<Vec<_>>().join(", "), elements))
    };
    assert_eq!(features.names().into_iter().map(entry).collect::<Table>(), catalog());
}

#[test]
fn the_catalog_is_in_order_and_identifies_instances_by_their_own_elements() {
    assert!(CATALOG.is_sorted_by(|one, next| one.name < next.name));
    for feature in CATALOG {
        let has_instances = feature.kinds.contains(&FeatureKind::Instances);
        assert_eq!(!feature.identity.is_empty(), has_instances, "{}", feature.name);
        let is_element = |name| feature.elements.is_none_or(|all| all.contains(name));
        assert!(feature.identity.iter().all(is_element), "{}", feature.name);
    }
}

#[test]
fn the_page_lists_the_catalog() {
    let entry =
        |row: Vec<&str>| (quoted(row[0]).collect(), (row[1].to_owned(), quoted(row[2]).collect()));
    assert_eq!(rows("Features").map(entry).collect::<Table>(), catalog());
}

#[test]
fn the_page_lists_the_labels() {
    let matches = |pattern: &str, label: &str| match pattern.split_once('<') {
        Some((start, rest)) => {
            label.starts_with(start)
                && rest.split_once('>').is_some_and(|(_, end)| label.ends_with(end))
        }
        None => pattern == label,
    };
    let patterns: Vec<_> = rows("Labels").flat_map(|row| quoted(row[0])).collect();
    let (_, labels) = everything();
    let labels: Vec<_> =
        labels.keys().filter_map(|name| name.strip_prefix("feature.node.kubernetes.io/")).collect();
    for label in &labels {
        assert!(
            patterns.iter().any(|pattern| matches(pattern, label)),
            "{label} is not on the page"
        );
    }
    for pattern in &patterns {
        assert!(labels.iter().any(|label| matches(pattern, label)), "no source gives {pattern}");
    }
}
