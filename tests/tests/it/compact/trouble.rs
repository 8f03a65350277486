//! Sets that are missing, spoilt or never the same.

use super::*;

const WAITING: &str = "nfd_master_nodefeatures_awaiting_sets";

/// The node `n`, labelled from a compact object by a master and a worker that have both ended.
fn labelled(cluster: &Cluster) -> (Machine<'_>, String) {
    add_rules(cluster);
    add_sign(cluster);
    let machine = Machine::new(cluster, "n", ON);
    machine.publish_once();
    let _master = master(cluster).start();
    machine.until_label("deep", "y");
    let set = machine.set().unwrap();
    (machine, set)
}

/// The data of a sound set with other values.
fn other_data(cluster: &Cluster) -> Value {
    let other = Machine::new(cluster, "other", ON);
    other.set_kernel("m");
    other.publish_once();
    let data = cluster.get(&other.set().unwrap())["spec"]["data"].take();
    cluster.delete(&format!("{FEATURES}/other"));
    cluster.delete(&format!("{NODES}/other"));
    data
}

#[test]
fn a_restarted_master_takes_a_missing_or_false_set_for_unknown_until_the_worker_restores_it() {
    let cluster = Cluster::take();
    let (machine, set) = labelled(&cluster);
    let (good, other) = (cluster.get(&set)["spec"].take(), other_data(&cluster));
    let part =
        json!({"features": {"attributes": {"kernel.config": {"elements": {"VENDOR": "y"}}}}});
    cluster.add_features_in(NAMESPACE, "vendor", "n", part);
    let before = version(&cluster, "n");

    for data in [None, Some(other), Some(json!("not gzip"))] {
        cluster.delete(&set);
        if let Some(data) = &data {
            add_set(&cluster, &set, data);
        }
        // Nothing but the unknown set may keep the labels.
        let options = "-options={nodeFeatureGracePeriod: 0s, guards: {lossDelay: 0s}}";
        let master = master(&cluster).arg(options).start();
        until_eq(|| master.metric("nfd_master_nodes_unheard"), Some(1.0));
        assert_eq!(master.metric(WAITING), Some(1.0));
        stays("the node is left alone", || version(&cluster, "n") == before);

        machine.publish_once();
        assert_eq!(cluster.get(&set)["spec"], good);
        until_eq(|| master.metric("nfd_master_nodes_unheard"), Some(0.0));
        assert_eq!((master.metric(WAITING), version(&cluster, "n")), (Some(0.0), before.clone()));
    }
}

#[test]
fn a_running_master_keeps_the_last_features_until_a_new_set_is_there() {
    let cluster = Cluster::take();
    let (machine, _) = labelled(&cluster);
    let old = machine.object()["spec"].take();
    machine.set_kernel("m");
    machine.publish_once();
    let (new, set) = (machine.object()["spec"].take(), machine.set().unwrap());
    let data = cluster.get(&set)["spec"]["data"].take();
    cluster.delete(&set);
    let publish = |spec| cluster.patch(&format!("{FEATURES}/n"), json!({"spec": spec}));
    publish(old);

    let master = master(&cluster).start();
    let before = version(&cluster, "n");
    publish(new);
    until_eq(|| master.metric(WAITING), Some(1.0));
    until_caught_up(&cluster);
    stays("the node is left alone", || version(&cluster, "n") == before);
    add_set(&cluster, &set, &data);
    machine.until_label("deep", "m");
}

#[test]
fn a_worker_without_a_timer_restores_a_set_that_went_as_it_began_to_use_it() {
    let cluster = Cluster::take();
    let (machine, set) = labelled(&cluster);
    machine.root.write(CONFIG, "core: {compactFeatures: true, sleepInterval: 0s}");
    let _worker = machine.worker().start();
    cluster.delete(&set);
    until("it is back", || cluster.find(&set).is_some());
}

#[test]
fn a_taken_name_that_cannot_be_freed_costs_only_the_saving() {
    let cluster = Cluster::take();
    let (machine, set) = labelled(&cluster);
    let other = other_data(&cluster);
    let edit = json!({"spec": {"data": other}}).to_string();
    let reply = cluster.send("PATCH", &set, "application/merge-patch+json", &edit).unwrap();
    assert!(reply.body.contains("a set cannot be changed"), "{reply:?}");
    cluster.delete(&set);
    add_set(&cluster, &set, &other);
    cluster.patch(&set, json!({"metadata": {"finalizers": ["example.com/stay"]}}));

    let newcomer = Machine::new(&cluster, "new", ON);
    let (before, _master) = (version(&cluster, "n"), master(&cluster).start());
    let workers = [&machine, &newcomer].map(|one| one.worker().start());
    newcomer.until_label("deep", "y");
    assert_eq!((machine.set(), newcomer.set()), (None, None));
    until_another_round(|| discoveries(&workers[1]));
    stays("it does not fight", || workers[1].user.count("delete", "nodefeaturesets") == 1);
    assert_eq!(workers[1].log().matches("plain form").count(), 1, "{}", workers[1].log());

    cluster.patch(&set, json!({"metadata": {"finalizers": null}}));
    until_eq(|| newcomer.set(), Some(set));
    assert_eq!(version(&cluster, "n"), before);
}

#[test]
fn a_restarted_worker_reads_back_what_it_cannot_discover() {
    let cluster = Cluster::take();
    let (machine, _) = labelled(&cluster);
    let before = machine.object()["spec"].take();
    std::fs::remove_file(machine.root.path().join("boot/config-6.1.0")).unwrap();
    machine.publish_once();
    assert_eq!(machine.object()["spec"], before);
}

#[test]
fn a_worker_that_can_neither_discover_nor_read_back_a_feature_waits_for_its_set() {
    let cluster = Cluster::take();
    let (machine, set) = labelled(&cluster);
    let (before, data) =
        (machine.object()["spec"].take(), cluster.get(&set)["spec"]["data"].take());
    std::fs::remove_file(machine.root.path().join("boot/config-6.1.0")).unwrap();
    cluster.delete(&set);
    let worker = machine.worker().spawn();
    worker.until_logged("kernel.config is not found and its NodeFeatureSet");
    assert_eq!(machine.object()["spec"], before);
    add_set(&cluster, &set, &data);
    worker.until_logged("publishing works again");
    assert_eq!(machine.object()["spec"], before);
}

#[test]
fn the_tools_give_no_answer_without_the_right_to_read_sets() {
    let cluster = Cluster::take();
    labelled(&cluster);
    let list = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list"]});
    let user = cluster.user_with(json!([
        list("", &["nodes"]),
        list(nfd_api::GROUP, &["nodefeatures", "nodefeaturerules"])
    ]));
    let mut command = Command::new(binary("kubectl-nfd"));
    command.args(["diff", "--delete", "deep"]).env("KUBECONFIG", user.kubeconfig());
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains("nodefeaturesets"), "{said}");
}

#[test]
fn a_feature_that_keeps_changing_leaves_few_sets_behind() {
    let cluster = Cluster::take();
    add_sign(&cluster);
    let machine = Machine::new(&cluster, "n", ON);
    for number in 0..100 {
        machine.root.write(&format!("sys/class/net/veth{number}/operstate"), "up\n");
    }
    let worker = machine.worker().start();
    for round in 0..7 {
        let before = machine.object()["spec"].take();
        machine.set_kernel(&round.to_string());
        until("it has published", || machine.object()["spec"] != before);
    }
    assert_eq!((machine.set(), cluster.list(SETS).len()), (None, 6 + 1));
    worker.until_logged("changes too often");
}
