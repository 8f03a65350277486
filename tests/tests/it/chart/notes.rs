//! What `helm install` prints.

use super::*;

#[test]
fn a_value_that_is_nearly_a_known_one_gets_a_warning() {
    let cluster = Cluster::take();
    let warnings = |values: Value| {
        let mut helm = helm_on(&cluster);
        helm.args(["install", "r", "--dry-run=client", "--values"]);
        helm.arg(cluster.files().write("values.json", values.to_string())).arg(chart());
        let printed = output(&mut helm).unwrap();
        let notes = printed.split_once("\nNOTES:\n").unwrap().1;
        assert!(notes.contains(&format!("helm test r --namespace {NAMESPACE}")), "{notes}");
        Vec::from_iter(notes.lines().filter(|line| line.starts_with("WARNING")).map(str::to_owned))
    };

    let typos = [
        ("GC", "gc"),
        ("master.enableTaint", "master.enableTaints"),
        ("master.replica_count", "master.replicaCount"),
        ("master.networkPolicy.enable", "master.networkPolicy.enabled"),
        ("prometheus.rules.enabel", "prometheus.rules.enable"),
        ("worker.enabled", "worker.enable"),
        ("worker.tolerasions", "worker.tolerations"),
    ];
    let mut values = json!({});
    for (typo, _) in typos {
        *typo.split('.').fold(&mut values, |part, key| &mut part[key]) = json!(true);
    }
    let expected = typos.map(|(typo, meant)| {
        format!("WARNING: the value {typo:?} has no effect. Did you mean {meant:?}?")
    });
    assert_eq!(warnings(values), expected);

    let mut innocent = everything();
    innocent["grpc"] = json!(null);
    innocent["enabled"] = json!(true);
    innocent["gcp"] = json!({"enable": true});
    innocent["größe"] = json!(1);
    innocent["master"]["labels"] = json!({"enabled": "a label"});
    assert_eq!(warnings(innocent), [""; 0]);
}
