//! The fleet's timing and ordering, on a clock that the test moves.

mod hardware;

use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::{Decoder, Event, NodeFeatureDecoder, NodeFeatureObject, RuleDecoder};
use nfd_features::Pool;
use nfd_patcher::{NodeDecoder, NodeState};
use nfd_policy::Config;
use nfd_policy::names::{ALLOW_EVICTION, NODE_NAME};
use serde_json::{Value, json};

use crate::events::Cause;
use crate::{Fleet, Job, Settings, Write};

const NOTHING: [&str; 0] = [];

struct Rig {
    fleet: Fleet,
    now: Instant,
    version: u64,
    can_publish: bool,
}

fn decode<D: Decoder>(mut decoder: D, object: Value) -> D::Output {
    decoder.decode_json(object.to_string().as_bytes()).unwrap()
}

fn features(node: &str, spec: Value) -> NodeFeatureObject {
    let metadata = json!({"namespace": "nfd", "name": node, "labels": {NODE_NAME: node}});
    decode(NodeFeatureDecoder::default(), json!({"metadata": metadata, "spec": spec}))
}

fn asking_for(node: &str, value: impl ToString) -> NodeFeatureObject {
    features(node, json!({"labels": {"a.io/x": value.to_string()}}))
}

impl Rig {
    fn new() -> Self {
        let mut config = Config::default();
        (config.namespace, config.enable_taints) = ("nfd".into(), true);
        let fleet = Fleet::new(Arc::new(config), &Settings::default(), Pool::default());
        Self { fleet, now: Instant::now(), version: 0, can_publish: true }
    }

    /// Nodes that have, and track, the label `a.io/x` if a value is given.
    fn synced(nodes: &[(&str, Option<&str>)], objects: Vec<NodeFeatureObject>) -> Self {
        let mut rig = Self::new();
        let nodes = nodes.iter().map(|(name, label)| rig.node(name, "uid", *label)).collect();
        rig.fleet.on_nodes(Event::Listed(nodes), rig.now);
        rig.fleet.on_features(Event::Listed(objects), rig.now);
        rig.fleet.on_nodes(Event::Watching, rig.now);
        rig.fleet.on_features(Event::Watching, rig.now);
        assert!(rig.next().is_none(), "nothing may be written before the rules are listed");
        rig.fleet.on_rules(Event::Listed(vec![]), rig.now);
        rig.fleet.on_rules(Event::Watching, rig.now);
        rig.fleet.advance(rig.now);
        rig
    }

    fn node(&mut self, name: &str, uid: &str, label: Option<&str>) -> NodeState {
        self.version += 1;
        let mut metadata =
            json!({"name": name, "uid": uid, "resourceVersion": self.version.to_string()});
        if let Some(value) = label {
            metadata["labels"] = json!({"a.io/x": value});
            metadata["annotations"] = json!({"nfd.node.kubernetes.io/feature-labels": "a.io/x"});
        }
        decode(NodeDecoder::new(&Config::default(), Pool::default()), json!({"metadata": metadata}))
    }

    fn see_node(&mut self, name: &str, uid: &str, label: Option<&str>) {
        let node = self.node(name, uid, label);
        self.fleet.on_nodes(Event::Applied(node), self.now);
    }

    fn see_rules(&mut self, annotations: Value, rules: Value) {
        let object = json!({"metadata": {"name": "r", "annotations": annotations}, "spec": {"rules": rules}});
        self.fleet.on_rules(Event::Applied(decode(RuleDecoder, object)), self.now);
    }

    fn next(&mut self) -> Option<Job> {
        while self.fleet.advance(self.now) {}
        let job = self.fleet.next_job(self.now);
        if matches!(job, Some(Job::CheckPublishing)) {
            self.fleet.on_publishing_checked(Ok(self.can_publish), self.now);
            return self.next();
        }
        job
    }

    /// Carries out all writes that are due, as `node: changes`. The Node watch echoes `a.io/x`.
    fn writes(&mut self) -> Vec<String> {
        let mut done = Vec::new();
        while let Some(job) = self.next() {
            let Job::Write(write) = job else { panic!("unexpected {job:?}") };
            let Write { node, plan, .. } = &write;
            done.extend(plan.changes.iter().map(|change| format!("{node}: {change}")));
            self.fleet.on_written(&write, Ok(Some((self.version + 1).to_string())), self.now);
            if let Some(change) = plan.changes.iter().find(|change| change.name == "a.io/x") {
                self.see_node(node, "uid", change.after.as_deref());
            }
        }
        done
    }

    fn writes_after(&mut self, seconds: f64) -> Vec<String> {
        self.now += Duration::from_secs_f64(seconds);
        self.writes()
    }
}

#[test]
fn a_workers_features_outlive_its_object_for_the_grace_period() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![asking_for("n", 1)]);
    assert_eq!(rig.writes_after(1000.0), NOTHING);
    rig.fleet.on_features(Event::Listed(vec![]), rig.now);
    assert_eq!(rig.writes_after(299.0), NOTHING);
    assert_eq!(rig.writes_after(2.0), ["n: -label a.io/x"]);
}

#[test]
fn a_labelled_node_without_an_object_at_start_loses_nothing_for_as_long() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![]);
    assert_eq!(rig.writes_after(299.0), NOTHING);
    assert_eq!(rig.writes_after(2.0), ["n: -label a.io/x"]);
}

#[test]
fn no_grace_period_runs_while_nobody_can_publish() {
    let mut third_party = asking_for("m", 1);
    third_party.namespace = "vendor".into();
    let objects = vec![asking_for("n", 1), features("m", json!({})), third_party];
    let mut rig = Rig::synced(&[("m", Some("1")), ("n", Some("1"))], objects);
    rig.writes();
    rig.can_publish = false;
    rig.fleet.on_features(Event::Listed(vec![features("m", json!({}))]), rig.now);
    assert_eq!([rig.writes_after(1.0), rig.writes_after(1000.0)], [NOTHING; 2]);
    rig.can_publish = true;
    assert_eq!([rig.writes_after(2.0), rig.writes_after(299.0)], [NOTHING; 2]);
    assert_eq!(rig.writes_after(2.0), ["m: -label a.io/x", "n: -label a.io/x"]);
}

#[test]
fn a_grace_period_stands_still_while_a_watch_is_down() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![]);
    assert_eq!(rig.writes_after(100.0), NOTHING);
    rig.fleet.streams.set_open(super::Stream::Features, false, rig.now);
    assert_eq!([rig.writes(), rig.writes_after(1000.0)], [NOTHING; 2]);
    rig.fleet.on_features(Event::Watching, rig.now);
    assert_eq!([rig.writes_after(1.0), rig.writes_after(199.0)], [NOTHING; 2]);
    assert_eq!(rig.writes_after(2.0), ["n: -label a.io/x"]);
}

#[test]
fn a_grace_period_starts_only_once_everything_is_listed() {
    let mut rig = Rig::new();
    let node = rig.node("n", "uid", Some("1"));
    rig.fleet.on_nodes(Event::Listed(vec![node]), rig.now);
    rig.fleet.on_nodes(Event::Watching, rig.now);
    rig.fleet.on_rules(Event::Watching, rig.now);
    assert_eq!(rig.writes_after(1000.0), NOTHING);
    rig.fleet.on_features(Event::Watching, rig.now);
    assert_eq!([rig.writes(), rig.writes_after(299.0)], [NOTHING; 2]);
    assert_eq!(rig.writes_after(2.0), ["n: -label a.io/x"]);
}

#[test]
fn asking_for_a_job_evaluates_nothing() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![asking_for("n", 1)]);
    rig.writes();
    rig.fleet.on_features(Event::Applied(asking_for("n", 2)), rig.now);
    rig.fleet.check_all();
    assert!(rig.fleet.next_job(rig.now).is_none() && rig.fleet.has_backlog(rig.now));
    assert_eq!(rig.writes(), ["n: ~label a.io/x=2"]);
}

#[test]
fn kept_features_do_not_pass_to_a_rebuilt_machine() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![asking_for("n", 1)]);
    rig.fleet.on_features(Event::Deleted(asking_for("n", 1)), rig.now);
    rig.see_node("n", "another uid", None);
    assert_eq!(rig.writes(), NOTHING);
}

#[test]
fn an_object_that_cannot_be_read_keeps_its_last_value() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![asking_for("n", 1)]);
    rig.fleet.on_features(Event::Applied(features("n", json!({"labels": []}))), rig.now);
    assert_eq!(rig.writes_after(1000.0), NOTHING);
    rig.see_node("n", "uid", None);
    assert_eq!(rig.writes(), ["n: +label a.io/x=1"]);
}

#[test]
fn churn_merges_and_the_last_value_wins() {
    let mut rig = Rig::synced(&[("n", None)], vec![]);
    let mut writes = Vec::new();
    for value in 0..300 {
        rig.fleet.on_features(Event::Applied(asking_for("n", value)), rig.now);
        writes.extend(rig.writes_after(10.0 / 300.0));
    }
    writes.extend(rig.writes_after(1.0));
    assert!((10..=15).contains(&writes.len()), "{writes:?}");
    assert_eq!(
        (&*writes[0], &*writes[writes.len() - 1]),
        ("n: +label a.io/x=0", "n: ~label a.io/x=299")
    );
}

#[test]
fn one_nodes_change_overtakes_a_pass() {
    let mut rig = Rig::synced(&[("a", None), ("b", None), ("c", None)], vec![]);
    rig.see_rules(json!({}), json!([{"labels": {"a.io/x": "1"}}]));
    assert!(matches!(rig.next(), Some(Job::Write(write)) if &*write.node == "a"));
    rig.fleet
        .on_features(Event::Applied(features("c", json!({"labels": {"a.io/y": "1"}}))), rig.now);
    assert!(matches!(rig.next(), Some(Job::Write(write)) if &*write.node == "c"));
}

#[test]
fn a_fight_slows_to_one_write_a_minute_but_real_changes_do_not() {
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![asking_for("n", 1)]);
    rig.writes();
    let mut fight_for = |seconds| {
        let rounds = (0..seconds).map(|_| {
            rig.see_node("n", "uid", Some("theirs"));
            rig.writes_after(1.0).len()
        });
        rounds.sum::<usize>()
    };
    assert_eq!((fight_for(30), fight_for(180)), (5, 3));
    assert!(
        rig.fleet
            .notices
            .iter()
            .all(|one| one.cause == Cause::Contested && one.message.contains("a.io/x"))
    );
    assert!(!rig.fleet.notices.is_empty());

    rig.fleet.on_features(Event::Applied(asking_for("n", 2)), rig.now);
    assert_eq!(rig.writes(), ["n: ~label a.io/x=2"]);
}

#[test]
fn a_deleted_rule_counts_until_its_delay_is_over_and_the_deletion_confirmed() {
    let mut rig = Rig::synced(&[("n", None)], vec![]);
    rig.see_rules(json!({}), json!([{"labels": {"a.io/x": "1"}}]));
    rig.writes();
    rig.fleet.on_rules(Event::Listed(vec![]), rig.now);
    assert_eq!(rig.writes_after(4.9), NOTHING);

    rig.now += Duration::from_millis(200);
    assert!(matches!(rig.next(), Some(Job::ConfirmDeletion(name)) if &*name == "r"));
    assert_eq!(rig.writes(), NOTHING);
    rig.fleet.on_deletion_checked("r", Ok(false), rig.now);
    assert_eq!(rig.writes(), ["n: -label a.io/x"]);
}

#[test]
fn a_mass_eviction_waits_for_the_rule_to_allow_it() {
    let mut rig = Rig::synced(&[("a", None), ("b", None), ("c", None)], vec![]);
    let rules =
        json!([{"labels": {"a.io/x": "1"}, "taints": [{"key": "a.io/t", "effect": "NoExecute"}]}]);
    rig.see_rules(json!({}), rules.clone());
    assert_eq!(rig.writes(), ["a", "b", "c"].map(|node| format!("{node}: +label a.io/x=1")));
    assert_eq!(
        rig.fleet.overview(rig.now).unwrap().rules[0].problems[0].cause,
        Cause::EvictionHeld
    );

    rig.see_rules(json!({ALLOW_EVICTION: "a.io/other"}), rules.clone());
    assert_eq!(rig.writes(), NOTHING);
    rig.see_rules(json!({ALLOW_EVICTION: "a.io/other, a.io/t"}), rules);
    assert_eq!(
        rig.writes(),
        ["a", "b", "c"].map(|node| format!("{node}: +taint a.io/t:NoExecute"))
    );
}

fn evict_if(feature: &str) -> Value {
    json!([{"matchFeatures": [{"feature": feature}], "taints": [{"key": "a.io/t", "effect": "NoExecute"}]}])
}

fn with_gpu(node: &str) -> NodeFeatureObject {
    let features_json = json!({"flags": {"a.gpu": {"elements": {}}}});
    features(node, json!({"labels": {"a.io/x": "1"}, "features": features_json}))
}

#[test]
fn workers_that_return_one_by_one_do_not_slip_past_the_guard() {
    let names = ["a", "b", "c", "d"];
    let mut rig = Rig::synced(&names.map(|name| (name, Some("1"))), vec![]);
    rig.see_rules(json!({}), evict_if("a.gpu"));
    for name in names {
        rig.fleet.on_features(Event::Applied(with_gpu(name)), rig.now);
        assert_eq!(rig.writes(), NOTHING);
    }
}

#[test]
fn nodes_that_join_do_not_release_a_held_taint() {
    let names = ["a", "b", "c"];
    let mut rig = Rig::synced(&names.map(|name| (name, Some("1"))), names.map(with_gpu).into());
    rig.see_rules(json!({}), evict_if("a.gpu"));
    assert_eq!(rig.writes(), NOTHING);
    ["d", "e", "f", "g"].into_iter().for_each(|name| rig.see_node(name, "uid", None));
    assert_eq!(rig.writes(), NOTHING);
}

#[test]
fn without_a_watch_the_same_drift_is_mended_each_time() {
    let mut rig = Rig::synced(&[("n", None)], vec![asking_for("n", 1)]);
    rig.fleet.on_node_watch_denied(rig.now);
    for _ in 0..3 {
        let Some(Job::Write(write)) = rig.next() else { panic!("the label is not restored") };
        rig.version += 1;
        rig.fleet.on_written(&write, Ok(Some(rig.version.to_string())), rig.now);
        let drifted = rig.node("n", "uid", None);
        rig.fleet.on_nodes(Event::Listed(vec![drifted]), rig.now);
    }
}

#[test]
fn an_object_of_an_earlier_node_does_not_end_the_grace_period() {
    let mut object = asking_for("n", 1);
    object.node_uid = Some("earlier uid".into());
    let mut rig = Rig::synced(&[("n", Some("1"))], vec![object]);
    assert_eq!(rig.writes_after(299.0), NOTHING);
    assert_eq!(rig.writes_after(2.0), ["n: -label a.io/x"]);
}

#[tokio::test]
async fn without_a_watch_a_look_up_that_gets_no_answer_is_repeated_after_a_pause() {
    let (client, _listener) = crate::testing::unanswered_client().await;
    let timeout = client.get_meta(&nfd_api::NODES.named("new")).await.unwrap_err();
    let mut rig = Rig::synced(&[], vec![]);
    rig.fleet.on_node_watch_denied(rig.now);
    assert!(rig.next().is_none());
    rig.fleet.on_features(Event::Applied(asking_for("new", 1)), rig.now);

    let Some(Job::Read(name)) = rig.next() else { panic!("the node is not looked up") };
    rig.fleet.on_read(&name, Err(timeout), rig.now);
    assert!(rig.next().is_none());
    assert!(rig.fleet.next_wake(rig.now).unwrap() <= rig.now + Duration::from_secs(1));
    rig.now += Duration::from_secs(1);
    assert!(matches!(rig.next(), Some(Job::Read(again)) if again == name));
    let node = rig.node("new", "uid", None);
    rig.fleet.on_read(&name, Ok(node), rig.now);
    assert!(matches!(rig.next(), Some(Job::Write(write)) if write.node == name));
}

#[test]
fn a_deleted_rule_gets_its_delay_anew_when_rules_can_be_listed_again() {
    let mut rig = Rig::synced(&[("n", None)], vec![]);
    rig.see_rules(json!({}), json!([{"labels": {"a.io/x": "1"}}]));
    rig.writes();
    rig.fleet.on_rules(Event::Listed(vec![]), rig.now);
    rig.now += Duration::from_secs(1000);
    rig.fleet.on_rules(Event::Listed(vec![]), rig.now);
    assert_eq!(rig.writes_after(4.9), NOTHING);
    rig.see_rules(json!({}), json!([{"labels": {"a.io/x": "1"}}]));
    assert_eq!(rig.writes_after(1000.0), NOTHING);
}

#[test]
fn a_fleet_that_grows_leaves_rules_a_smaller_share_of_each_node() {
    let mut rig = Rig::synced(&[("n", None)], vec![asking_for("n", 1)]);
    let notes = (0..100).map(|number| (format!("a.io/{number}"), json!("x".repeat(1000))));
    let terms = json!([{"feature": "a.b"}]);
    rig.see_rules(
        json!({}),
        json!([{"annotations": serde_json::Map::from_iter(notes), "matchFeatures": terms}]),
    );
    let spec = json!({"features": {"flags": {"a.b": {"elements": {}}}}});
    rig.fleet.on_features(Event::Applied(features("n", spec)), rig.now);
    for (nodes, expected) in [(1, 100), (129, 91), (600, 22)] {
        (1..nodes).for_each(|number| rig.see_node(&format!("other-{number}"), "uid", None));
        while rig.fleet.advance(rig.now) {}
        let outcome = rig.fleet.nodes["n"].outcome.as_ref().unwrap();
        assert_eq!(outcome.wanted.annotations.len(), expected, "{nodes} nodes");
    }
}

#[test]
fn every_failing_object_is_noted_but_only_so_many_at_length() {
    let mut rig = Rig::synced(&[("n", None)], vec![asking_for("n", 1)]);
    let labels = (0..5).map(|number| (format!("{} {number}", "x".repeat(100)), json!("1")));
    let rules = json!([{"labels": serde_json::Map::from_iter(labels)}]);
    for number in 0..100 {
        let rules = rules.to_string().replace("x ", &format!("{number} "));
        let rules: Value = serde_json::from_str(&rules).unwrap();
        let object = json!({"metadata": {"name": format!("r{number}")}, "spec": {"rules": rules}});
        rig.fleet.on_rules(Event::Applied(decode(RuleDecoder, object)), rig.now);
    }
    while rig.fleet.advance(rig.now) {}
    let problems = &rig.fleet.nodes["n"].outcome.as_ref().unwrap().summary.problems;
    assert_eq!(problems.chunk_by(|a, b| a.concerns == b.concerns).count(), 100);
    let bytes: usize = problems.iter().map(|one| one.subject.len() + one.detail.len()).sum();
    assert!((16_000..22_000).contains(&bytes), "{bytes}");
}
