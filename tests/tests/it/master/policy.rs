//! What the config allows, also when it changes under a running master.

use nfd_tests::{Cluster, NAMESPACE};

use super::*;

#[test]
fn each_setting_takes_effect_on_reload() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let labels = json!({"a.example.com/a": "1", "example.org/b": "1", "x.kubernetes.io/c": "1"});
    cluster.add_features_in(NAMESPACE, "vendor", "n1", json!({"labels": labels}));
    let write = |config: &str| cluster.files().write("reloaded/nfd-master.conf", config);
    let master = cluster.master().arg("-config").arg(write("")).start();

    // The config, and which of these names are then on the node.
    let names = ["/a=", "/b=", "/c=", "/gpu=h100", "/worker=", "/driver=", "/gpus=", "taint"];
    let present = || {
        let outputs = outputs(&cluster, "n1").join("\n");
        names.map(|name| if outputs.contains(name) { 'x' } else { '-' }).iter().collect::<String>()
    };
    for (config, expected) in [
        ("", "xx-xxxx-"),
        ("enableTaints: yes", "xx-xxxxx"),
        ("denyLabelNs: ['*.example.com']", "-x-xxxx-"),
        ("{denyLabelNs: ['*'], extraLabelNs: [example.org, x.kubernetes.io]}", "-xx--xx-"),
        ("labelWhiteList: ^(a|gpu)$", "x--x-xx-"),
        ("restrictions: {disableLabels: true}", "-----xx-"),
        ("restrictions: {disableAnnotations: true}", "xx-xx-x-"),
        ("restrictions: {disableExtendedResources: true}", "xx-xxx--"),
        ("restrictions: {denyNodeFeatureLabels: true}", "---xxxx-"),
    ] {
        write(config);
        until_eq(present, expected);
    }

    write("enableTaints: [");
    master.until_logged("keeping the previous config");
    stays("the old config holds", || present() == "---xxxx-");
    let before = evaluations(&master);
    write("noPublish: true");
    until_eq(|| master.metric("nfd_master_config_last_reload_successful"), Some(1.0));
    until("it has tried the new config", || evaluations(&master) > before);
    stays("nothing is published", || present() == "---xxxx-");
    write("enableTaints: true");
    until_eq(present, "xx-xxxxx");
}

#[test]
fn flags_beat_options_and_options_beat_the_file() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let labels = json!({"flag.io/a": "1", "option.io/a": "1", "file.io/a": "1", "file.io/b": "1"});
    cluster.add_rules("all", always(labels));
    let file = "{denyLabelNs: [file.io], labelWhiteList: b}";
    let file = cluster.files().write("layered.conf", file);
    let options = json!({"denyLabelNs": ["option.io"], "labelWhiteList": "a"});
    let launch = master(&cluster, options).arg("--config").arg(file);
    let _master = launch.args(["-deny-label-ns", "flag.io,other.io", "-logtostderr"]).start();
    until_outputs(&cluster, "n1", ["label file.io/a=1", "label option.io/a=1"]);
}

#[test]
fn the_namespace_selector_follows_namespaces_and_the_config() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_namespace("vendor");
    let trust = |namespace: &str, value: Option<&str>| {
        let patch = json!({"metadata": {"labels": {"trusted": value}}});
        cluster.patch(&format!("/api/v1/namespaces/{namespace}"), patch);
    };
    trust(NAMESPACE, Some("yes"));
    cluster.add_features("n1", json!({"labels": {"own": "1"}}));
    cluster.add_features_in("vendor", "x", "n1", json!({"labels": {"vendor": "1"}}));
    let write = |config: &str| cluster.files().write("selector/nfd-master.conf", config);
    let selective = "restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {trusted: 'yes'}}}";
    let (own, both) = (["label ~/own=1"], ["label ~/own=1", "label ~/vendor=1"]);

    let watch = cluster.watch_labels();
    let _master = cluster.master().arg("-config").arg(write("")).start();
    until_outputs(&cluster, "n1", both);
    write(selective);
    until_outputs(&cluster, "n1", own);
    trust("vendor", Some("yes"));
    until_outputs(&cluster, "n1", both);
    trust("vendor", None);
    until_outputs(&cluster, "n1", own);
    write("");
    until_outputs(&cluster, "n1", both);
    assert!(watch.lost().iter().all(|label| label.ends_with("/vendor")), "{:?}", watch.lost());
}

#[test]
fn without_auto_prefix_bare_labels_come_and_go() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_rules("all", always(json!({"bare": "1", format!("{PREFIX}full"): "1"})));
    let _master = cluster.master().arg("-feature-gates=DisableAutoPrefix=true").start();
    until_outputs(&cluster, "n1", ["label bare=1", "label ~/full=1"]);
    cluster.set_rules("all", json!([]));
    until_outputs(&cluster, "n1", NOTHING);
}

#[test]
fn without_overwriting_foreign_values_stay_and_ours_still_change() {
    let cluster = Cluster::take();
    let set_theirs = |value: Option<&str>| {
        cluster.patch_node("n1", json!({"metadata": {"labels": {"example.com/theirs": value}}}))
    };
    cluster.add_node("n1");
    set_theirs(Some("0"));
    cluster.add_rules("all", always(json!({"example.com/theirs": "1", "ours": "1"})));
    let _master = master(&cluster, json!({"restrictions": {"allowOverwrite": false}})).start();
    until_outputs(&cluster, "n1", ["label example.com/theirs=0", "label ~/ours=1"]);
    assert_eq!(cluster.annotation("n1", &format!("{OWN}feature-labels")).unwrap(), "ours");

    cluster.set_rules("all", always(json!({"example.com/theirs": "2", "ours": "2"})));
    until_outputs(&cluster, "n1", ["label example.com/theirs=0", "label ~/ours=2"]);
    set_theirs(None);
    until_outputs(&cluster, "n1", ["label example.com/theirs=2", "label ~/ours=2"]);
}

#[test]
fn outputs_past_a_cap_are_refused_by_name_and_the_rest_land() {
    let cluster = Cluster::take();
    let many = |count: usize, value: &str| -> Value {
        (0..count).map(|index| (format!("many-{index}"), value)).collect()
    };
    cluster.add_node("n1");
    cluster.add_rules("modest", always(json!({"modest": "1"})));
    cluster.add_rules("greedy", json!([]));
    let limits = json!({"limits": {"outputsPerNode": 10, "bytesPerNode": 4000}});
    let _master = master(&cluster, limits).start();
    let until_refused = |cause: &str, count: usize| {
        let message = &until_status(&cluster, "greedy", "OutputRejected").conditions[0].message;
        assert!(message.contains("many-") && message.contains(cause), "{message}");
        until_eq(|| outputs(&cluster, "n1").len(), count);
        assert!(cluster.label("n1", "modest").is_some());
    };

    cluster.set_rules("greedy", always(many(50, "1")));
    until_refused("outputsPerNode", 10);
    let large = json!([{"name": "large", "annotations": many(5, &"x".repeat(1000))}]);
    cluster.set_rules("greedy", large);
    until_refused("bytesPerNode", 4);

    // Someone else takes all but about two of the 256 KiB of annotations.
    cluster.set_rules("greedy", json!([]));
    until_outputs(&cluster, "n1", ["label ~/modest=1"]);
    let ballast = json!({"example.com/ballast": "x".repeat(254 * 1024)});
    cluster.patch_node("n1", json!({"metadata": {"annotations": ballast}}));
    let annotations = many(3, &"x".repeat(1000));
    let rule = json!({"name": "large", "annotations": annotations, "labels": {"fits": "1"}});
    cluster.set_rules("greedy", json!([rule]));
    until_label(&cluster, "n1", "fits", "1");
    until_event(&cluster, "n1", "OutputRejected", "many-");
}
