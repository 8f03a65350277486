//! The guards, where rules read the Node, count, or print resources from a template.

use std::time::Duration;

use nfd_inspect::{State, Withheld};
use nfd_policy::LossDelay;

use crate::cluster::Cluster;
use crate::world::{GRACE, HEALTHY, Hardware, Object, Rules, WINDOW};

const POOLS: Rules = Rules::Written(
    r#"[
    {"name": "train", "labels": {"a.io/train": "1"},
     "matchFeatures": [{"feature": "node.label", "matchExpressions": {"pool": {"op": "In", "value": ["train"]}}}]},
    {"name": "special", "vars": {"special": "1"},
     "matchFeatures": [{"feature": "node.label", "matchExpressions": {"special": {"op": "Exists"}}}]},
    {"name": "general", "labels": {"a.io/general": "1"},
     "matchFeatures": [{"feature": "rule.matched", "matchExpressions": {"special": {"op": "DoesNotExist"}}}]},
    {"name": "open", "labels": {"a.io/open": "1"},
     "matchFeatures": [{"feature": "node.label", "matchExpressions": {"closed": {"op": "DoesNotExist"}}}]},
    {"name": "drain", "taints": [{"key": "a.io/drain", "effect": "NoExecute"}],
     "matchFeatures": [{"feature": "node.label", "matchExpressions": {"drain": {"op": "Exists"}}}]}
]"#,
);

const DRAIN: Rules = Rules::Written(
    r#"[{"name": "drain", "taints": [{"key": "a.io/drain", "effect": "NoExecute"}],
        "matchFeatures": [{"feature": "node.label", "matchExpressions": {"drain": {"op": "Exists"}}}]}]"#,
);

macro_rules! slots {
    ($part:literal, $template:literal) => {
        Rules::Written(concat!(
            r#"[{"name": "slots", "extendedResourcesTemplate": ""#,
            $template,
            r#"", "matchFeatures": [{"feature": "hw.part", "matchExpressions": {""#,
            $part,
            r#"": {"op": "Exists"}}}]}]"#
        ))
    };
}
const SLOTS: Rules = slots!("nic", "{{ range .hw.part }}a.io/slots-{{ .Name }}=4{{ end }}");

impl Cluster {
    /// Every node has been in the pool `train` for long.
    fn with(rules: Rules) -> Self {
        let mut cluster = Self::started(|_| ());
        cluster.relabel("n", "pool", Some("train"));
        cluster.edit(rules);
        cluster.wait(2 * WINDOW);
        cluster
    }

    /// Changes all nodes whose names start so, before any master looks.
    fn relabel_unseen(&mut self, start: &str, key: &'static str, value: Option<&'static str>) {
        for (name, mut node) in
            self.nodes.clone().into_iter().filter(|one| one.0.starts_with(start))
        {
            node.labels.remove(key);
            node.labels.extend(value.map(|value| (key, value)));
            self.put_node(&name, node);
        }
    }

    fn relabel(&mut self, start: &str, key: &'static str, value: Option<&'static str>) {
        self.relabel_unseen(start, key, value);
        self.settle();
    }
}

#[test]
fn a_mass_relabel_is_held_under_every_master_and_its_undoing_costs_no_write() {
    for (key, wrong, right, label) in [
        ("pool", Some("trian"), Some("train"), "train"),
        ("closed", Some("1"), None, "open"),
        ("special", Some("1"), None, "general"),
    ] {
        for is_seen in [true, false] {
            let mut cluster = Cluster::with(POOLS);
            let writes = cluster.writes;
            cluster.relabel_unseen("n", key, wrong);
            if is_seen {
                cluster.settle();
            }
            for interrupt in [Cluster::restart, Cluster::fail_over] {
                interrupt(&mut cluster);
                cluster.settle();
                assert_eq!(cluster.having(label), 14, "{key}");
            }
            assert!(cluster.ready("d").starts_with("LossHeld"), "{}", cluster.ready("d"));
            let explained = cluster.inspected().explain("n2", Some(&format!("a.io/{label}")));
            let state = &explained.unwrap().items[0].state;
            assert!(
                matches!(state, State::Withheld { reason: Withheld::LossHeld, .. }),
                "{state:?}"
            );
            cluster.relabel("n", key, right);
            cluster.wait(2 * WINDOW);
            assert_eq!(cluster.writes, writes, "{key}");
        }
    }
}

#[test]
fn a_relabel_node_by_node_stops_half_way_until_the_delay_is_over() {
    let mut cluster = Cluster::with(POOLS);
    // Backwards, since `n1` also starts other names.
    for name in Vec::from_iter(cluster.nodes.keys().rev().cloned()) {
        cluster.relabel(&name, "pool", None);
    }
    assert_eq!(cluster.having("train"), 7);
    cluster.wait(WINDOW);
    cluster.settle();
    assert_eq!(cluster.having("train"), 0);
}

#[test]
fn a_few_nodes_move_at_once_and_a_fresh_canary_ends_at_once() {
    let mut cluster = Cluster::with(POOLS);
    cluster.relabel("n1", "pool", Some("web"));
    assert_eq!(cluster.having("train"), 9);

    let mut cluster = Cluster::started(|_| ());
    cluster.edit(POOLS);
    cluster.relabel("n", "pool", Some("train"));
    assert_eq!(cluster.having("train"), 14);
    cluster.relabel("n", "pool", None);
    assert_eq!(cluster.having("train"), 0);
}

#[test]
fn a_mass_relabel_evicts_nobody_but_a_scale_up_may_come_labelled() {
    let mut cluster = Cluster::with(POOLS);
    cluster.relabel("n", "drain", Some("1"));
    cluster.wait(2 * WINDOW);
    assert_eq!(cluster.having("drain:NoExecute"), 0);
    assert!(cluster.ready("d").starts_with("EvictionHeld"), "{}", cluster.ready("d"));
    cluster.relabel("n", "drain", None);

    (0..14).for_each(|index| cluster.join(&format!("m{index}")));
    cluster.settle();
    cluster.relabel("m", "drain", Some("1"));
    assert_eq!(cluster.having("drain:NoExecute"), 14);
}

#[test]
fn old_nodes_without_a_worker_are_no_scale_up_after_a_restart() {
    let mut cluster = Cluster::started(|_| ());
    ["a", "b", "c"].into_iter().for_each(|name| cluster.delete_object(name));
    cluster.edit(DRAIN);
    (0..28).for_each(|index| cluster.join(&format!("m{index}")));
    cluster.wait(2 * GRACE);
    cluster.restart();
    cluster.settle();
    cluster.relabel("m", "drain", Some("1"));
    assert_eq!(cluster.having("drain:NoExecute"), 0);
}

#[test]
fn nor_are_they_if_they_are_relabelled_while_no_master_runs() {
    let mut cluster = Cluster::started(|_| ());
    ["a", "b", "c"].into_iter().for_each(|name| cluster.delete_object(name));
    cluster.edit(DRAIN);
    (0..28).for_each(|index| cluster.join(&format!("m{index}")));
    cluster.wait(2 * GRACE);
    cluster.relabel_unseen("m", "drain", Some("1"));
    cluster.restart();
    cluster.settle();
    cluster.roll_out("m", |_| Some(HEALTHY));
    assert_eq!(cluster.having("drain:NoExecute"), 0);
}

#[test]
fn a_slow_scale_up_gets_the_taints_of_its_hardware_whatever_else_reads_the_node() {
    let mut cluster = Cluster::started(|_| ());
    // It would label the silent nodes.
    cluster.delete_object("b");
    cluster.edit(DRAIN);
    (0..28).for_each(|index| cluster.join(&format!("m{index}")));
    cluster.wait(2 * GRACE);
    cluster.restart();
    cluster.settle();
    cluster.roll_out("m", |_| Some(Hardware { sick: true, ..HEALTHY }));
    assert_eq!(cluster.having("sick:NoExecute"), 28);
}

#[test]
fn a_relabel_while_no_master_runs_evicts_nobody_through_a_var() {
    let mut cluster = Cluster::started(|_| ());
    ["a", "b", "c"].into_iter().for_each(|name| cluster.delete_object(name));
    cluster.edit(Rules::Written(
        r#"[{"name": "marked", "vars": {"marked": "1"},
        "matchFeatures": [{"feature": "node.label", "matchExpressions": {"drain": {"op": "Exists"}}}]},
        {"name": "drain", "taints": [{"key": "a.io/drain", "effect": "NoExecute"}],
        "matchFeatures": [{"feature": "rule.matched", "matchExpressions": {"marked": {"op": "Exists"}}}]}]"#,
    ));
    (0..28).for_each(|index| cluster.join(&format!("m{index}")));
    cluster.wait(2 * GRACE);
    cluster.relabel_unseen("m", "drain", Some("1"));
    cluster.restart();
    cluster.settle();
    (0..28).for_each(|index| cluster.report(&format!("m{index}"), Some(HEALTHY)));
    cluster.settle();
    assert_eq!(cluster.having("drain:NoExecute"), 0);
    assert!(cluster.ready("d").starts_with("EvictionHeld"), "{}", cluster.ready("d"));
}

#[test]
fn what_nodes_lose_by_leaving_a_pool_counts_in_that_pool() {
    let mut cluster = Cluster::started(|config| config.guards.pool_labels = vec!["pool".into()]);
    cluster.edit(POOLS);
    (0..8).for_each(|index| cluster.join(&format!("m{index}")));
    cluster.roll_out("m", |_| Some(HEALTHY));
    cluster.relabel("n", "pool", Some("train"));
    cluster.relabel("m", "pool", Some("web"));
    cluster.edit(Rules::Written(
        r#"[{"name": "pool", "labels": {"a.io/pooled": "1"},
        "matchFeatures": [{"feature": "node.label", "matchExpressions": {"pool": {"op": "Exists"}}}]}]"#,
    ));
    cluster.wait(2 * WINDOW);
    cluster.relabel("m", "pool", None);
    cluster.adjust_config = |config| {
        config.guards.pool_labels = vec!["pool".into()];
        config.guards.loss_delay = LossDelay::Never;
    };
    cluster.reload(false);
    cluster.settle();
    assert_eq!(cluster.having("pooled"), 14 + 8);
    assert!(cluster.ready("d").contains("in the pool pool=web"), "{}", cluster.ready("d"));
}

#[test]
fn a_count_that_falls_is_no_recovery() {
    macro_rules! even {
        ($test:literal) => {
            concat!(
                r#"[{"name": "even", "labels": {"a.io/even": "1"}, "matchFeatures": [{"feature": "hw.part",
                "matchName": {"op": "Exists"}, "matchExpressions": {"_count": "#,
                $test,
                "}}]}]"
            )
        };
    }
    let all = [
        even!(r#"{"op": "NotIn", "value": ["1"]}"#),
        even!(r#"{"op": "In", "value": ["0", "2"]}"#),
        even!(r#"{"op": "InRegexp", "value": ["^[02]$"]}"#),
    ];
    for (rules, is_seen) in all.into_iter().flat_map(|rules| [(rules, true), (rules, false)]) {
        let mut cluster = Cluster::with(Rules::Written(rules));
        cluster.delete_object("c");
        cluster.settle();
        cluster.wait(2 * WINDOW);
        for index in 2..14 {
            cluster.report(&format!("n{index}"), Some(Hardware { nic: false, ..HEALTHY }));
        }
        if is_seen {
            cluster.settle();
        }
        for interrupt in [Cluster::restart, Cluster::fail_over] {
            interrupt(&mut cluster);
            cluster.settle();
            assert_eq!(cluster.having("even"), 12, "{rules}");
            assert!(cluster.ready("d").starts_with("LossHeld"), "{}", cluster.ready("d"));
        }
    }
}

#[test]
fn a_shortage_ends_at_once_and_a_silent_node_has_none() {
    let mut cluster = Cluster::with(Rules::Written(
        r#"[{"name": "short", "labels": {"a.io/short": "1"}, "matchFeatures": [{"feature": "hw.part",
        "matchName": {"op": "Exists"}, "matchExpressions": {"_count": {"op": "Lt", "value": ["3"]}}}]}]"#,
    ));
    cluster.join("silent");
    cluster.wait(2 * GRACE);
    assert_eq!(cluster.having("short"), 14);
    cluster.roll_out("n", |_| Some(Hardware { sick: true, ..HEALTHY }));
    assert_eq!(cluster.having("short"), 0);
}

#[test]
fn templated_resources_are_guarded_as_templated_labels_are() {
    let wrong_part = slots!("nci", "{{ range .hw.part }}a.io/slots-{{ .Name }}=4{{ end }}");
    let broken = slots!("nic", "{{ range .hw.parts }}a.io/slots-{{ .Name }}=4{{ end }}");
    for (mistake, reason) in [(wrong_part, "LossHeld"), (broken, "RuleFailed")] {
        let mut cluster = Cluster::with(SLOTS);
        cluster.edit(mistake);
        cluster.restart();
        cluster.settle();
        assert_eq!(cluster.having("slots-nic"), 14, "{reason}");
        assert!(cluster.ready("d").starts_with(reason), "{}", cluster.ready("d"));
    }

    let mut cluster = Cluster::with(SLOTS);
    cluster.edit(slots!("nic", ""));
    assert_eq!(cluster.having("slots-nic"), 0, "it was removed by name");
}

#[test]
fn a_template_that_a_crd_drops_is_not_removed_by_name() {
    let mut cluster = Cluster::with(SLOTS);
    cluster.put_object(Object { rules: slots!("nic", ""), ..cluster.objects["d"].clone() });
    cluster.wait(WINDOW - Duration::from_secs(60));
    assert_eq!(cluster.having("slots-nic"), 14);
}

#[test]
fn a_held_edit_does_not_go_through_behind_a_version_that_cannot_be_read() {
    let mut cluster = Cluster::with(SLOTS);
    cluster.edit(slots!("nci", "{{ range .hw.part }}a.io/slots-{{ .Name }}=4{{ end }}"));
    cluster.edit(Rules::Written(r#"[{"name": ["no name"]}]"#));
    cluster.wait(2 * WINDOW);
    assert_eq!(cluster.having("slots-nic"), 14);
}
