use std::collections::BTreeMap;

use nfd_api::Decoder;
use serde_json::{Value, json};

use super::pod::{CandidateDecoder, PodFit};
use super::tally::MOST_WORKLOADS;
use super::uses::Dependents;
use super::{Harm, Hit, Impact, PodSource, PodSourceDecoder, Survey, WorkloadKind};
use crate::name_query::NameQuery;
use crate::tests::{decode, fleet, object, set, worker};

/// What a change of one rule hits, on a node `a` that has what the old rule gives and a tainted `b`.
fn hits(old: &Value, new: &Value, sources: impl IntoIterator<Item = PodSource>) -> Survey<Hit> {
    let tracked = |key: &str| {
        let names = old[key].as_object().into_iter().flat_map(|map| map.keys().cloned());
        Vec::from_iter(names).join(",")
    };
    let annotations = json!({
        "nfd.node.kubernetes.io/feature-labels": tracked("labels"),
        "nfd.node.kubernetes.io/extended-resources": tracked("extendedResources"),
    });
    let or_none = |key: &str| old.get(key).cloned().unwrap_or(json!({}));
    let a = json!({
        "metadata": {"name": "a", "labels": or_none("labels"), "annotations": annotations},
        "status": {"capacity": or_none("extendedResources"), "allocatable": or_none("extendedResources")},
    });
    let rules = |outputs: &Value| {
        let mut rule = outputs.clone();
        rule["matchFeatures"] = json!([{"feature": "x.y"}]);
        json!([rule])
    };
    let marked = json!({"features": {"flags": {"x.y": {"elements": {"z": {}}}}}});
    let features = [worker("a", marked), worker("b", json!({}))];
    let reserved = json!({"taints": [{"key": "reserved", "effect": "NoSchedule"}]});
    let nodes = [a, json!({"metadata": {"name": "b"}, "spec": reserved})];
    let fleet = fleet(&nodes, &features, &[object("o", json!({}), &rules(old))]);
    let diff = fleet.diff(set("o", &rules(new)), &[]).unwrap();
    let mut impact = Impact::new(&fleet, &diff);
    sources.into_iter().for_each(|source| impact.add(&source));
    impact.finish()
}

fn sources(objects: &[(WorkloadKind, Value)]) -> Vec<PodSource> {
    let mut decoder = PodSourceDecoder::default();
    let decoded = objects.iter().map(|(kind, object)| {
        decoder.kind = *kind;
        decoder.decode_json(object.to_string().as_bytes()).unwrap().unwrap()
    });
    decoded.collect()
}

fn template(spec: &Value) -> Vec<PodSource> {
    let object = json!({"metadata": {"name": "t"}, "spec": {"template": {"spec": spec}}});
    sources(&[(WorkloadKind::DaemonSet, object)])
}

fn pod(name: &str, node: Option<&str>, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    json!({"metadata": {"name": name}, "spec": spec})
}

fn pods(objects: impl IntoIterator<Item = Value>) -> Vec<PodSource> {
    sources(&Vec::from_iter(objects.into_iter().map(|object| (WorkloadKind::Pod, object))))
}

fn owned(mut object: Value, kind: &str, name: &str) -> Value {
    object["metadata"]["ownerReferences"] = json!([{"kind": kind, "name": name}]);
    object
}

/// Terms are split at `|`, and requirements, each `key Operator values…`, at `&`.
fn affinity(terms: &str) -> Value {
    let term = |text: &str| {
        let mut term: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for words in text.split('&').map(|one| Vec::from_iter(one.split_whitespace())) {
            let [key, operator, values @ ..] = &words[..] else { continue };
            let list = if *key == "metadata.name" { "matchFields" } else { "matchExpressions" };
            term.entry(list)
                .or_default()
                .push(json!({"key": key, "operator": operator, "values": values}));
        }
        json!(term)
    };
    let required = json!({"nodeSelectorTerms": Vec::from_iter(terms.split('|').map(term))});
    let tolerations = json!([{"key": "reserved", "operator": "Exists"}]);
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}, "tolerations": tolerations})
}

fn requests(amounts: Value) -> Value {
    json!({"containers": [{"resources": {"requests": amounts}}]})
}

#[test]
fn every_operator_is_hit_by_the_change_that_makes_it_false() {
    let old = json!({"labels": {"a.io/goes": "1", "a.io/moves": "5", "a.io/stays": "1"}});
    let new = json!({"labels": {"a.io/comes": "1", "a.io/moves": "7", "a.io/stays": "1"}});
    for (terms, expected) in [
        ("a.io/goes In 1", "a.io/goes=1"),
        ("a.io/goes In 2", ""),
        ("a.io/goes Exists", "a.io/goes"),
        ("a.io/goes Gt 0", "a.io/goes>0"),
        ("a.io/goes NotIn 2", ""),
        ("a.io/goes DoesNotExist", ""),
        ("a.io/comes DoesNotExist", "!a.io/comes"),
        ("a.io/comes NotIn 1 2", "a.io/comes notin (1,2)"),
        ("a.io/comes NotIn 2", ""),
        ("a.io/comes Exists", ""),
        ("a.io/moves In 4 5", "a.io/moves in (4,5)"),
        ("a.io/moves In 5 7", ""),
        ("a.io/moves NotIn 7", "a.io/moves!=7"),
        ("a.io/moves Exists", ""),
        ("a.io/moves Lt 7", "a.io/moves<7"),
        ("a.io/moves Gt 4", ""),
        ("a.io/goes Exists & a.io/stays Exists", "a.io/goes"),
        ("a.io/goes Exists & a.io/never Exists", ""),
        ("a.io/goes Exists | a.io/stays Exists", ""),
        ("a.io/goes Exists | a.io/comes Exists", ""),
        ("a.io/goes Exists | a.io/never Exists |", "a.io/goes"),
        ("a.io/goes Exists | a.io/moves In 5", "a.io/goes a.io/moves=5"),
        ("a.io/goes Exists & metadata.name In a", "a.io/goes"),
        ("a.io/goes Exists & metadata.name NotIn a", ""),
        ("a.io/goes Exists | metadata.name In a", ""),
    ] {
        let spec = affinity(terms);
        let placed = pods([pod("p", Some("a"), spec.clone())]);
        let waiting = pods([pod("p", None, spec.clone())]);
        for sources in [template(&spec), placed, waiting] {
            let needs = hits(&old, &new, sources).found.into_iter().map(|hit| match hit.harm {
                Harm::Selector { needs, .. } if hit.nodes == ["a".into()] && !hit.held => needs,
                other => panic!("{other:?}"),
            });
            assert_eq!(Vec::from_iter(needs).join(" "), expected, "{terms}");
        }
    }
    let left = |terms| hits(&old, &new, template(&affinity(terms))).found[0].nodes_left;
    assert_eq!([left("a.io/goes Exists"), left("a.io/comes DoesNotExist")], [Some(0), Some(1)]);
}

#[test]
fn a_workload_is_hit_exactly_where_it_did_fit_and_no_longer_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let keys = ["a.io/x", "a.io/y"];
    type Holds = fn(Option<u8>) -> bool;
    let tests: [(&str, Holds); 6] = [
        ("In 1", |value| value == Some(1)),
        ("NotIn 1", |value| value != Some(1)),
        ("Exists", |value| value.is_some()),
        ("DoesNotExist", |value| value.is_none()),
        ("Gt 1", |value| value == Some(2)),
        ("Lt 1", |value| value == Some(0)),
    ];
    for _ in 0..300 {
        let [old, new] = [(); 2].map(|()| keys.map(|_| Some(random.u8(..4)).filter(|it| *it < 3)));
        let terms =
            [(); 2].map(|()| [(); 2].map(|()| (random.usize(..2), tests[random.usize(..6)])));
        let fits = |values: [Option<u8>; 2]| {
            terms.iter().any(|term| term.iter().all(|(key, (_, holds))| holds(values[*key])))
        };
        let labels = |values: [Option<u8>; 2]| {
            let given =
                keys.iter().zip(values).filter_map(|(key, it)| Some((key, it?.to_string())));
            json!({"labels": BTreeMap::from_iter(given)})
        };
        let text = terms
            .map(|term| term.map(|(key, (test, _))| format!("{} {test}", keys[key])).join("&"));
        let found = hits(&labels(old), &labels(new), template(&affinity(&text.join("|")))).found;
        assert_eq!(!found.is_empty(), fits(old) && !fits(new), "{text:?} from {old:?} to {new:?}");
    }
}

#[test]
fn a_taint_evicts_by_the_first_toleration_that_matches() {
    let taint = |effect| json!({"taints": [{"key": "a.io/t", "value": "v", "effect": effect}]});
    let timed = |seconds| json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
    let lasting = json!({"key": "a.io/t", "value": "v"});
    for (tolerations, expected) in [
        (json!([]), Some(None)),
        (json!([{"key": "a.io/t", "value": "w"}]), Some(None)),
        (json!([{"operator": "Exists", "effect": "NoSchedule"}]), Some(None)),
        (json!([timed(0)]), Some(None)),
        (json!([timed(60), lasting]), Some(Some(60))),
        (json!([lasting, timed(60)]), None),
        (json!([{"operator": "Exists"}]), None),
    ] {
        let placed = pods([pod("p", Some("a"), json!({"tolerations": tolerations}))]);
        let harm = hits(&json!({}), &taint("NoExecute"), placed).found.pop().map(|hit| hit.harm);
        let eviction =
            |after_seconds| Harm::Eviction { taint: "a.io/t=v:NoExecute".into(), after_seconds };
        assert_eq!(harm, expected.map(eviction), "{tolerations}");
    }
    let here = || pod("p", Some("a"), json!({}));
    let mut ended = here();
    ended["status"] = json!({"phase": "Succeeded"});
    let spared = [
        ended,
        owned(here(), "Node", "a"),
        pod("q", Some("b"), json!({})),
        pod("r", None, json!({})),
    ];
    assert_eq!(hits(&json!({}), &taint("NoExecute"), pods(spared)).found, []);
    assert_eq!(hits(&json!({}), &taint("NoSchedule"), pods([here()])).found, []);
}

#[test]
fn a_pod_needs_what_the_scheduler_adds_up() {
    let asks = |n: &str| json!({"resources": {"requests": {"r": n}, "limits": {"r": "99"}}});
    let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"r": "1"}}});
    for (spec, expected) in [
        (json!({"containers": [asks("1"), asks("500m")]}), Some(1500)),
        (json!({"containers": [{"resources": {"limits": {"r": "2"}}}]}), Some(2000)),
        (json!({"containers": [{}], "initContainers": [asks("3"), asks("2")]}), Some(3000)),
        (json!({"containers": [asks("2")], "initContainers": [sidecar]}), Some(3000)),
        (json!({"containers": [asks("1")], "initContainers": [sidecar, asks("4")]}), Some(5000)),
        (json!({"containers": [asks("1")], "initContainers": [asks("4"), sidecar]}), Some(4000)),
        (json!({"containers": [asks("1")], "overhead": {"r": "1"}}), Some(2000)),
        (json!({"containers": [asks("1")], "resources": {"requests": {"r": "4"}}}), Some(4000)),
        (json!({"containers": [asks("0")]}), None),
    ] {
        assert_eq!(template(&spec)[0].resources.get("r").copied(), expected, "{spec}");
    }
}

#[test]
fn a_resource_hits_when_it_goes_or_no_longer_suffices() {
    let gpus = |count: &str| json!({"extendedResources": {"a.io/gpu": count}});
    let spec = requests(json!({"a.io/gpu": "2", "cpu": "1"}));
    for (new, is_hit) in
        [(json!({}), true), (gpus("0"), true), (gpus("1"), true), (gpus("2"), false)]
    {
        for sources in [template(&spec), pods([pod("p", Some("a"), spec.clone())])] {
            let harm = hits(&gpus("4"), &new, sources).found.pop().map(|hit| hit.harm);
            let expected = Harm::Resource { resource: "a.io/gpu".into(), needs: "2".into() };
            assert_eq!(harm, is_hit.then_some(expected), "{new}");
        }
    }
    assert_eq!(hits(&gpus("1"), &json!({}), template(&spec)).found, []);
}

#[test]
fn pods_are_summed_up_by_what_a_person_would_edit() {
    use WorkloadKind::{CronJob, DaemonSet, Job, Pod};

    let spec = json!({"nodeSelector": {"a.io/x": "1"}});
    let placed = |kind, name| (Pod, owned(pod("p", Some("a"), spec.clone()), kind, name));
    let made = |name, spec: &Value| json!({"metadata": {"name": name}, "spec": {"template": {"spec": spec}}});
    let mut replica = placed("ReplicaSet", "web-5d9c");
    replica.1["metadata"]["labels"] = json!({"pod-template-hash": "5d9c"});
    let mut done = made("done", &spec);
    done["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
    let objects = [
        (DaemonSet, made("agent", &affinity("a.io/x In 1"))),
        (CronJob, json!({"metadata": {"name": "night"}, "spec": {"jobTemplate": made("", &spec)}})),
        (Job, owned(made("night-1", &spec), "CronJob", "night")),
        (Job, done),
        (Pod, owned(pod("p", Some("a"), affinity("metadata.name In a")), "DaemonSet", "agent")),
        (Pod, owned(pod("q", Some("b"), affinity("metadata.name In b")), "DaemonSet", "agent")),
        (Pod, pod("lone", Some("a"), spec.clone())),
        placed("Job", "night-1"),
        placed("RayCluster", "ray"),
        replica.clone(),
        replica,
    ];
    let found = hits(&json!({"labels": {"a.io/x": "1"}}), &json!({}), sources(&objects)).found;
    assert_eq!(
        Vec::from_iter(found.iter().map(|hit| format!("{} {}", hit.workload, hit.pod_count))),
        [
            "CronJob /night 1",
            "DaemonSet /agent 1",
            "Deployment /web 2",
            "Pod /lone 1",
            "RayCluster /ray 1"
        ]
    );
}

#[test]
fn past_the_limit_pods_are_counted_and_lone_ones_leave_room_for_owners() {
    let lone = (0..MOST_WORKLOADS + 5).map(|index| pod(&format!("p{index}"), Some("a"), json!({})));
    let jobs = lone.clone().enumerate().map(|(index, pod)| owned(pod, "Job", &index.to_string()));
    let evict = json!({"taints": [{"key": "a.io/t", "effect": "NoExecute"}]});
    let Survey { found, omitted, .. } = hits(&json!({}), &evict, pods(lone.chain(jobs)));
    let jobs = found.iter().filter(|hit| hit.workload.kind == "Job").count();
    assert_eq!((found.len(), jobs, omitted), (2 * MOST_WORKLOADS, MOST_WORKLOADS, 10));
}

#[test]
fn a_node_whose_taint_keeps_a_workload_off_is_not_left_for_it() {
    let new = json!({"labels": {"a.io/x": "1"}});
    let mut spec = affinity("a.io/x DoesNotExist");
    let left = |spec: &Value| hits(&json!({}), &new, template(spec)).found[0].nodes_left;
    assert_eq!(left(&spec), Some(1));
    spec["tolerations"] = json!([]);
    assert_eq!(left(&spec), Some(0));
}

#[test]
fn a_rule_uses_a_label_that_its_pattern_matches() {
    let term =
        json!({"feature": "node.label", "matchName": {"op": "InRegexp", "value": ["^a.io/p"]}});
    let rules = set("o", &json!([{"matchFeatures": [term]}]));
    let count = |key| Dependents::new(&NameQuery::parse(key)).rules("", "o", &rules[0]).len();
    assert_eq!([count("a.io/pool"), count("a.io/rack")], [1, 0]);
}

#[test]
fn a_key_is_found_wherever_a_pod_can_name_it() {
    const KEY: &str = "feature.node.kubernetes.io/k";
    let mut spec = affinity(&format!("{KEY} NotIn 2 & a.io/k Exists | {KEY} Exists"));
    let preference = json!({"matchExpressions": [{"key": KEY, "operator": "In", "values": ["3"]}]});
    spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{"preference": preference}]);
    spec["nodeSelector"] = json!({KEY: "1"});
    spec["topologySpreadConstraints"] = json!([{"topologyKey": KEY}]);
    spec["initContainers"] = json!([{"resources": {"limits": {KEY: "4"}}}]);
    spec["tolerations"] = json!([{"operator": "Exists"}, {"key": KEY, "effect": "NoExecute", "tolerationSeconds": 5}]);
    let uses = |text| {
        let asked = NameQuery::parse(text);
        let mut dependents = Dependents::new(&asked);
        dependents.add(&template(&spec)[0]);
        let found = dependents.finish().found.into_iter();
        Vec::from_iter(found.map(|one| format!("{:?} {}", one.by, one.needs.replace(KEY, "k"))))
            .join(", ")
    };
    let rest = "TopologyKey k, Resource k=4, Toleration k:NoExecute for 5s";
    let all = "NodeSelector k=1, RequiredAffinity k, RequiredAffinity k!=2, PreferredAffinity k=3";
    assert_eq!(uses("k"), format!("{all}, {rest}"));
    assert_eq!(uses("k=1"), format!("NodeSelector k=1, RequiredAffinity k, {rest}"));
    assert_eq!(uses("b.io/k"), "");
}

#[test]
fn a_waiting_pod_is_shown_the_nodes_that_miss_least() {
    let node = |name, labels: Value, spec: Value| json!({"metadata": {"name": name, "labels": labels}, "spec": spec, "status": {"allocatable": {"memory": "4Gi"}}});
    let good = json!({"gpu": "1", "zone": "b"});
    let nodes = [
        node("busy", good.clone(), json!({})),
        node("cordoned", good.clone(), json!({"unschedulable": true})),
        node("far", json!({}), json!({})),
        node("other", json!({"gpu": "2", "zone": "a"}), json!({})),
        node("roomy", good, json!({"taints": [{"key": "t", "effect": "PreferNoSchedule"}]})),
    ];
    let mut spec = affinity("zone In a | zone In b");
    spec["nodeSelector"] = json!({"gpu": "1"});
    spec["containers"] = requests(json!({"memory": "2Gi"}))["containers"].take();
    let all =
        pods([pod("p", None, spec), pod("q", Some("busy"), requests(json!({"memory": "3Gi"})))]);
    let mut fitting = PodFit::new(&all[0], decode(CandidateDecoder::default(), &nodes));
    all.iter().for_each(|other| fitting.add(other));
    let found = fitting.finish();

    assert_eq!(found.fitting_nodes, ["roomy".into()]);
    assert_eq!(
        Vec::from_iter(found.demands.iter().map(|one| (&*one.needs, one.nodes.len()))),
        [
            ("gpu=1", 3),
            ("zone=a", 1),
            ("zone=b", 3),
            ("memory=2Gi", 4),
            ("only tolerated taints", 4)
        ]
    );
    let near =
        found.near_misses.iter().map(|one| (&*one.nodes[0], one.misses[0].has.as_deref().unwrap()));
    assert_eq!(
        Vec::from_iter(near),
        [
            ("other", "\"2\""),
            ("busy", "1Gi of 4Gi free"),
            ("cordoned", "node.kubernetes.io/unschedulable:NoSchedule"),
        ]
    );
}
