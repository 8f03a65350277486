use std::collections::BTreeSet;

use nfd_api::GuardStatus;
use nfd_policy::Guards;
use serde_json::json;

use super::*;
use crate::clock::Time;
use crate::name::Name;

#[test]
fn however_evictions_arrive_no_scope_loses_more_than_its_share() {
    let guards = Guards::default();
    let scopes = [Scope::Cluster, Scope::named("a"), Scope::named("b")];
    let object = Name::from("o");
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let nodes =
            (0..rng.u8(1..40)).map(|at| (Name::from(at.to_string()), &scopes[rng.usize(..3)]));
        let nodes = Vec::from_iter(nodes);
        let mut census = Census::default();
        nodes.iter().for_each(|(_, scope)| census.add(scope, false));

        let (mut guard, mut wishes) = (EvictionGuard::default(), BTreeSet::new());
        for _ in 0..20 {
            let key = ["x", "y", "z"][rng.usize(..3)];
            wishes.extend((0..rng.u8(1..6)).map(|_| (rng.usize(..nodes.len()), key)));
            let waiting = wishes.iter().filter(|(at, key)| !guard.is_granted(&nodes[*at].0, key));
            let waiting = Vec::from_iter(waiting.map(|(at, key)| {
                let (node, scope) = &nodes[*at];
                Eviction { node, scope, key, object: &object, kind: EvictionKind::Guarded }
            }));
            guard.judge(&guards, Time::MIN, &waiting, &census);

            for one in waiting.iter().filter(|one| !guard.is_granted(one.node, one.key)) {
                let mut held = guard.held().iter();
                assert!(held.any(|held| held.key == one.key && held.scope.contains(one.scope)));
            }
            for scope in &scopes {
                let within = nodes.iter().filter(|node| scope.contains(node.1));
                let is_hit =
                    |node: &Name| ["x", "y", "z"].iter().any(|key| guard.is_granted(node, key));
                let hit = within.clone().filter(|node| is_hit(&node.0)).count();
                assert!(hit <= 2.max(within.count() / 2), "seed {seed}: {hit} in {scope:?}");
            }
        }
    }
}

#[test]
fn a_stored_entry_that_makes_no_sense_is_left_out_and_the_rest_is_written_alike() {
    let (item, time) = (json!({"kind": "label", "name": "a.io/x"}), "2027-01-15T08:00:00Z");
    let hold = json!({"item": item, "pool": "p=1", "nodes": 7, "outOf": 9, "since": time});
    let hit = json!({"item": item, "nodes": 2, "at": time});
    let status = |json| serde_json::from_value::<GuardStatus>(json).unwrap();
    let odd = status(json!({
        "holds": [{"item": item, "since": "soon"}, hold, {"outOf": -1, "since": time}],
        "recent": [hit, {"nodes": -2, "at": time}],
    }));
    let written = Memory::read([&odd].into_iter(), time.parse().unwrap()).write(|_| Some(()));
    assert_eq!(written[&()], status(json!({"holds": [hold], "recent": [hit]})));
}
