//! `helm test`, with the real scheduler. The test stands in for the kubelet.

use nfd_tests::tools::KUBE_SCHEDULER;
use nfd_tests::{Process, binary, until_eq, until_some};

use super::*;

const NAME: &str = "tested-node-feature-discovery-test";

/// Runs the pod's command with its own account, and reports how that ended.
fn run_pod(cluster: &Cluster, path: &str, pod: &Value) -> Result<String> {
    let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
    let account = text(&spec["serviceAccountName"]);
    let tokens = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token");
    let issued = cluster.create(&tokens, json!({"spec": {}}));
    let token = text(&issued["status"]["token"]);
    until("its role is in force", || cluster.with_token(token).try_get(FEATURES).is_ok());

    let variable = &container["env"][0];
    let field = text(&variable["valueFrom"]["fieldRef"]["fieldPath"]);
    let value = text(field.split('.').fold(pod, |part, key| &part[key]));
    let reference = format!("$({})", text(&variable["name"]));
    let mut command = Command::new(binary(text(&container["command"][0])));
    command
        .args(items(&container["args"]).iter().map(|word| text(word).replace(&reference, value)));
    let printed = output(command.env("KUBECONFIG", cluster.kubeconfig(token, cluster.port())));
    let phase = if printed.is_ok() { "Succeeded" } else { "Failed" };
    cluster.patch(&format!("{path}/status"), json!({"status": {"phase": phase}}));
    printed
}

#[test]
fn it_passes_only_on_a_node_that_has_a_report_and_its_labels() {
    let cluster = Cluster::take();
    let logs = cluster.files().path();
    output(helm_on(&cluster).args(["install", "tested", "--skip-crds"]).arg(chart())).unwrap();
    let mut scheduler = Command::new(KUBE_SCHEDULER.path().unwrap());
    scheduler.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]);
    scheduler.arg(cluster.admin_kubeconfig());
    let _scheduler = Process::spawn(scheduler, logs).unwrap();
    let start_test = || {
        let mut helm = helm_on(&cluster);
        helm.args(["test", "tested"]);
        Process::spawn(helm, logs).unwrap()
    };
    let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{NAME}");
    let scheduled = || {
        let is_due =
            |pod: &Value| pod["spec"]["nodeName"] == "n1" && pod["status"]["phase"] == "Pending";
        until_some("the pod is scheduled", || cluster.find(&path).filter(is_due))
    };

    cluster.add_node("n1");
    let worker = cluster.worker("n1").start();
    let test = start_test();
    let reason =
        || cluster.find(&path).unwrap_or_default()["status"]["conditions"][0]["reason"].clone();
    until_eq(reason, "Unschedulable");
    let master = cluster.master().start();
    let printed = run_pod(&cluster, &path, &scheduled()).unwrap();
    assert!(printed.contains("major="), "{printed}");
    assert!(test.wait().success(), "{}", test.log());
    assert!(
        cluster.find(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{NAME}")).is_none()
    );

    // The labels outlive the report.
    drop((worker, master));
    cluster.delete(FEATURES);
    let test = start_test();
    run_pod(&cluster, &path, &scheduled()).unwrap_err();
    assert!(!test.wait().success());
    output(helm_on(&cluster).args(["uninstall", "tested", "--no-hooks"])).unwrap();
}

#[test]
fn there_is_none_where_it_could_not_pass() {
    let theirs =
        json!({"repository": "registry.k8s.io/nfd/node-feature-discovery", "tag": "v0.19.0"});
    for (values, expected) in [
        (json!({"test": null}), true),
        (json!({"test": {"enable": false}}), false),
        (json!({"master": {"enable": false}}), false),
        (json!({"worker": {"enable": false}}), false),
        (json!({"image": theirs}), false),
        (json!({"worker": {"rbac": {"create": false}}}), false),
    ] {
        let has_pod = render(values.clone()).0.iter().any(|object| object["kind"] == "Pod");
        assert_eq!(has_pod, expected, "{values}");
    }
}
