//! What the chart renders, and what the API server makes of it.

mod helm_test;
mod monitoring;
mod notes;

use std::process::Command;

use anyhow::Result;
use nfd_tests::tools::HELM;
use nfd_tests::{
    Cluster, FEATURES, NAMESPACE, SETS, Scratch, assert_generated, chart, items, output, text,
    until,
};
use nfd_yaml::Yaml;
use serde_json::{Value, json};

fn template(release: &str, values: &Value, flags: &[&str]) -> Result<String> {
    let files = Scratch::new()?;
    let mut helm = Command::new(HELM.path()?);
    helm.args(["template", release, "--namespace", NAMESPACE]).arg(chart()).args(flags);
    output(helm.arg("--values").arg(files.write("values.json", values.to_string())))
}

/// helm, for the release's namespace on a test's cluster.
fn helm_on(cluster: &Cluster) -> Command {
    let mut helm = Command::new(HELM.path().unwrap());
    helm.env("KUBECONFIG", cluster.admin_kubeconfig()).args(["--namespace", NAMESPACE]);
    helm.env("KUBECACHEDIR", cluster.files().path().join("helm-cache"));
    helm
}

struct Rendered(Vec<Value>);

fn render(values: Value) -> Rendered {
    let yaml = Yaml::parse("rendered", template("r", &values, &[]).unwrap().as_bytes()).unwrap();
    let objects = yaml.documents().map(|document| document.read::<Value>().unwrap().value);
    Rendered(objects.filter(Value::is_object).collect())
}

impl Rendered {
    fn object(&self, kind: &str, suffix: &str) -> &Value {
        let name = format!("r-node-feature-discovery{suffix}");
        let found = self.0.iter().find(|o| o["kind"] == kind && o["metadata"]["name"] == *name);
        found.unwrap_or_else(|| panic!("no {kind} {name}"))
    }

    fn pod(&self, kind: &str, suffix: &str) -> &Value {
        &self.object(kind, suffix)["spec"]["template"]["spec"]
    }
}

fn everything() -> Value {
    let (enable, enabled) = (json!({"enable": true}), json!({"enabled": true}));
    json!({
        "unknown": {"keys": "are allowed"},
        "featureGates": {"NodeFeatureGroupAPI": true},
        "startupTaint": "example.com/not-ready",
        "master": {"enableTaints": true, "instance": "a", "podDisruptionBudget": enable, "networkPolicy": enabled},
        "worker": {"ownerRefs": ["node"], "mountUsrSrc": true, "compactFeatures": true, "admissionPolicy": enable, "networkPolicy": enabled},
        "gc": {"podDisruptionBudget": {"enable": true, "maxUnavailable": 1}, "networkPolicy": enabled},
        "topologyUpdater": {"enable": true, "createCRDs": true, "networkPolicy": enabled},
        "grpc": {"enable": true, "workers": true, "tls": {"certManager": false}},
        "prometheus": {"dashboard": enable},
    })
}

fn collection(object: &Value) -> String {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]).to_lowercase());
    let root = if version == "v1" { "api" } else { "apis" };
    let namespace =
        object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/"));
    let plural = format!("{kind}s").replace("policys", "policies");
    format!("/{root}/{version}/{}{plural}", namespace.unwrap_or_default())
}

#[test]
fn lints() {
    output(Command::new(HELM.path().unwrap()).args(["lint", "--strict"]).arg(chart())).unwrap();
}

#[test]
fn the_api_server_accepts_every_object() {
    let objects = render(everything()).0;
    assert!(objects.iter().any(|object| object["kind"] == "CustomResourceDefinition"));
    let cluster = Cluster::take();
    // A pod is admitted only once its account exists.
    let pod = objects.iter().find(|object| object["kind"] == "Pod").unwrap();
    let account = json!({"metadata": {"name": pod["spec"]["serviceAccountName"]}});
    let accounts = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts");
    let create = |object: &Value| {
        let path = format!("{}?dryRun=All&fieldValidation=Strict", collection(object));
        cluster.create(&path, object.clone());
    };
    objects.iter().filter(|object| *object != pod).for_each(create);
    cluster.create(&accounts, account);
    create(pod);
}

/// Selectors cannot be changed, and a renamed object is deleted and made anew.
#[test]
fn names_and_selectors_are_those_of_an_upstream_release() {
    let all = render(everything());
    for (kind, role) in [
        ("Deployment", "master"),
        ("Deployment", "gc"),
        ("DaemonSet", "worker"),
        ("DaemonSet", "topology-updater"),
    ] {
        assert_eq!(
            all.object(kind, &format!("-{role}"))["spec"]["selector"]["matchLabels"],
            json!({"app.kubernetes.io/name": "node-feature-discovery", "app.kubernetes.io/instance": "r", "role": role}),
        );
    }
    for suffix in ["", "-worker", "-gc", "-topology-updater", "-prune"] {
        let binding = all.object("ClusterRoleBinding", suffix);
        assert_eq!(
            binding["roleRef"]["name"],
            all.object("ClusterRole", suffix)["metadata"]["name"]
        );
        assert_eq!(
            binding["subjects"][0]["name"],
            all.object("ServiceAccount", suffix)["metadata"]["name"]
        );
    }
}

#[test]
fn empty_and_stray_values_mean_what_they_do_upstream() {
    let all = render(json!({"master": {
        "replicaCount": null,
        "dnsPolicy": "",
        "startupProbe": {"failureThreshold": null},
        "livenessProbe": {"successThreshold": 2},
        "readinessProbe": {"successThreshold": 2},
    }}));
    let (pod, replicas) = (all.pod("Deployment", "-master"), |all: &Rendered| {
        all.object("Deployment", "-master")["spec"]["replicas"].clone()
    });
    let master = &pod["containers"][0];
    let bare = json!({"httpGet": {"path": "/healthz", "port": "http"}});
    assert_eq!([&master["startupProbe"], &master["livenessProbe"]], [&bare; 2]);
    assert_eq!(master["readinessProbe"]["successThreshold"], 2);
    assert!(pod["dnsPolicy"].is_null());
    assert_eq!(replicas(&all), 1);
    assert_eq!(replicas(&render(json!({"master": {"replicaCount": 0}}))), 0);
}

#[test]
fn only_upstreams_image_may_replace_a_groups_status() {
    let theirs =
        json!({"repository": "registry.k8s.io/nfd/node-feature-discovery", "tag": "v0.19.0"});
    for (image, expected) in [(json!({}), false), (theirs, true)] {
        let all = render(json!({"image": image}));
        let mut verbs = items(&all.object("ClusterRole", "")["rules"])
            .iter()
            .flat_map(|rule| items(&rule["verbs"]));
        assert_eq!(verbs.any(|verb| verb == "update"), expected);
    }
}

#[test]
fn the_monitor_stays_in_the_releases_namespace_and_follows_the_pods() {
    let all = render(json!({"namespaceOverride": "other", "prometheus": {"enable": true}}));
    let monitor = all.object("PodMonitor", "");
    assert_eq!(monitor["metadata"]["namespace"], NAMESPACE);
    assert_eq!(monitor["spec"]["namespaceSelector"]["matchNames"], json!(["other"]));
}

#[test]
fn every_pod_is_locked_down() {
    let all = render(everything());
    let pods = all.0.iter().flat_map(|object| [&object["spec"]["template"], object]);
    let containers = Vec::from_iter(pods.flat_map(|pod| items(&pod["spec"]["containers"])));
    assert_eq!(containers.len(), 6);
    for container in containers {
        let context = &container["securityContext"];
        assert_eq!(context["readOnlyRootFilesystem"], true);
        assert_eq!(context["allowPrivilegeEscalation"], false);
        assert_eq!(context["capabilities"]["drop"], json!(["ALL"]));
        assert_eq!(context["runAsNonRoot"] == true, container["name"] != "topology-updater");
    }
}

#[test]
fn the_master_cannot_lock_itself_out() {
    let tolerates_all =
        |pod: &Value| items(&pod["tolerations"]).contains(&json!({"operator": "Exists"}));
    for (master, expected) in [
        (json!({}), (false, true)),
        (json!({"enableTaints": true, "tolerations": []}), (true, true)),
        (json!({"config": {"enableTaints": true}}), (true, true)),
        (json!({"extraArgs": ["-enable-taints"]}), (true, true)),
        (json!({"tolerateAllTaints": true}), (true, true)),
        (json!({"enableTaints": true, "tolerateAllTaints": false}), (false, false)),
    ] {
        let all = render(json!({"master": master}));
        let actual = (
            tolerates_all(all.pod("Deployment", "-master")),
            tolerates_all(all.pod("Job", "-prune")),
        );
        assert_eq!(actual, expected, "{master}");
    }
}

#[test]
fn the_startup_taint_reaches_the_master_and_every_pod_tolerates_it() {
    const KEY: &str = "startup-taint.cluster-autoscaler.kubernetes.io/nfd";
    let own = json!({"key": "gpu", "operator": "Exists"});
    for (value, config, expected) in [
        (json!(""), json!(null), None),
        (json!(null), json!({"noPublish": true}), None),
        (json!(KEY), json!(null), Some(KEY)),
        (json!(KEY), json!({"noPublish": true}), Some(KEY)),
        (json!(""), json!({"startupTaint": KEY}), Some(KEY)),
    ] {
        let all = render(json!({
            "startupTaint": value,
            "master": {"config": config, "tolerations": [own], "tolerateAllTaints": false},
            "worker": {"tolerations": [own]},
            "topologyUpdater": {"enable": true},
        }));
        let file = text(&all.object("ConfigMap", "-master-conf")["data"]["nfd-master.conf"]);
        let written = Yaml::parse("config", file).unwrap().read::<Value>().unwrap().value;
        assert_eq!(written["startupTaint"].as_str(), expected);
        assert_eq!(written["noPublish"], config["noPublish"]);

        let added = expected.map(|key| json!({"key": key, "operator": "Exists"}));
        for (kind, role, given) in [
            ("Deployment", "-master", Some(&own)),
            ("Job", "-prune", Some(&own)),
            ("DaemonSet", "-worker", Some(&own)),
            ("Deployment", "-gc", None),
            ("DaemonSet", "-topology-updater", None),
        ] {
            let wanted: Vec<_> = given.into_iter().chain(&added).cloned().collect();
            assert_eq!(items(&all.pod(kind, role)["tolerations"]), wanted, "{role}");
        }
    }
}

#[test]
fn one_master_writes_at_a_time_and_may_use_its_lease() {
    for (master, lease) in [
        (json!({}), "nfd-master.nfd.kubernetes.io"),
        (json!({"instance": "GPU_1"}), "gpu-1.nfd-master.nfd.kubernetes.io"),
        (json!({"instance": "a", "replicaCount": 2}), "nfd-master.nfd.kubernetes.io"),
        (json!({"instance": "a", "config": {"leaderElection": {"leaseName": "mine"}}}), "mine"),
    ] {
        let all = render(json!({"master": master}));
        let deployment = all.object("Deployment", "-master");
        assert_eq!(deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"], 0);
        assert_eq!(
            all.pod("Deployment", "-master")["containers"][0]["args"][0],
            "-enable-leader-election"
        );
        assert_eq!(all.object("Role", "-master")["rules"][1]["resourceNames"], json!([lease]));
        let config = text(&all.object("ConfigMap", "-master-conf")["data"]["nfd-master.conf"]);
        assert_eq!(config.contains(lease), !lease.starts_with("nfd-master"), "{config}");
    }
}

#[test]
fn host_mounts_move_and_turn_off() {
    let mounts =
        json!({"boot": "", "lib": false, "usrLib": "/opt/lib", "featuresD": "/var/features"});
    let all = render(json!({"worker": {"hostMounts": mounts}}));
    let volumes = items(&all.pod("DaemonSet", "-worker")["volumes"]);
    let paths: Vec<_> =
        volumes.iter().filter_map(|volume| volume["hostPath"]["path"].as_str()).collect();
    assert_eq!(paths, ["/etc/os-release", "/sys", "/opt/lib", "/proc/swaps", "/var/features"]);
}

#[test]
fn the_folder_of_the_kubelets_socket_is_mounted() {
    for (path, folder, name) in [
        (None, "/var/lib/kubelet/pod-resources", "kubelet.sock"),
        (Some("/data/resources/k.sock"), "/data/resources", "k.sock"),
    ] {
        let values = json!({"enable": true, "kubeletPodResourcesSockPath": path});
        let all = render(json!({"topologyUpdater": values}));
        let pod = all.pod("DaemonSet", "-topology-updater");
        let volume = items(&pod["volumes"]).iter().find(|it| it["hostPath"]["path"] == folder);
        let updater = &pod["containers"][0];
        let mut mounts = items(&updater["volumeMounts"]).iter();
        let mount = mounts.find(|mount| mount["name"] == volume.unwrap()["name"]).unwrap();
        let flag = format!("-podresources-socket={}/{name}", text(&mount["mountPath"]));
        assert!(items(&updater["args"]).contains(&json!(flag)), "{updater}");
    }
}

#[test]
fn certificates_fill_the_secrets_that_the_pods_mount() {
    let all = render(json!({"grpc": {"enable": true, "workers": true}}));
    for (kind, role) in [("Deployment", "-master"), ("DaemonSet", "-worker")] {
        let certificate = &all.object("Certificate", &format!("{role}-cert"))["spec"];
        let volumes = items(&all.pod(kind, role)["volumes"]);
        assert!(
            volumes
                .iter()
                .any(|volume| volume["secret"]["secretName"] == *text(&certificate["secretName"]))
        );
        assert_eq!(
            certificate["issuerRef"]["name"],
            all.object("Issuer", "-ca")["metadata"]["name"]
        );
    }
    let host = &all.object("Certificate", "-master-cert")["spec"]["dnsNames"][0];
    let server = json!(format!("-server={}:8080", text(host)));
    assert!(items(&all.pod("DaemonSet", "-worker")["containers"][0]["args"]).contains(&server));
}

#[test]
fn values_that_cannot_work_are_refused() {
    let shared = json!({"name": "shared"});
    for (values, reason) in [
        (
            json!({"image": {"repository": "mirror.example/k8s.io/nfd/node-feature-discovery"}}),
            "--reuse-values",
        ),
        (json!({"master": {"port": 70000}}), "port"),
        (json!({"prometheus": {"rules": {"enable": true}}}), "prometheus.rules.selector"),
        (
            json!({"prometheus": {"enable": true, "rules": {"enable": true, "disabled": ["NoLeader"]}}}),
            "the alerts are NFDNoLeader",
        ),
        (json!({"startupTaint": "example.com/new:NoSchedule"}), "startupTaint"),
        (json!({"startupTaint": "a", "master": {"config": {"startupTaint": "b"}}}), "Set only"),
        (
            json!({"startupTaint": "a", "image": {"repository": "registry.k8s.io/nfd/node-feature-discovery", "tag": "v0.19.0"}}),
            "never lift",
        ),
        (json!({"master": {"resyncPeriod": "1 hour"}}), "resyncPeriod"),
        (json!({"worker": {"ownerRefs": ["deployment"]}}), "ownerRefs"),
        (json!({"worker": {"hostMounts": {"sys": "sys"}}}), "hostMounts"),
        (json!({"featureGates": {"NodeFeatureAPI": false}}), "grpc.enable"),
        (json!({"grpc": {"enable": true}, "master": {"replicaCount": 2}}), "replicaCount 1"),
        (
            json!({"gc": {"serviceAccount": shared}, "worker": {"serviceAccount": shared, "admissionPolicy": {"enable": true}}}),
            "would stop nfd-gc",
        ),
    ] {
        let error = template("r", &values, &[]).unwrap_err().to_string();
        assert!(error.contains(reason), "{values}: {error}");
    }
}

#[test]
fn the_admission_policy_keeps_a_worker_to_its_own_node() {
    let all =
        render(json!({"worker": {"admissionPolicy": {"enable": true}, "compactFeatures": true}}));
    let cluster = Cluster::take();
    for kind in [
        "ServiceAccount",
        "Role",
        "RoleBinding",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ] {
        let object = all.object(kind, "-worker");
        cluster.create(&collection(object), object.clone());
    }
    let (core, account) =
        (format!("/api/v1/namespaces/{NAMESPACE}"), "r-node-feature-discovery-worker");
    let worker_on = |node: &str| {
        cluster.add_node(node);
        let spec = json!({"nodeName": node, "serviceAccountName": account, "containers": [{"name": "c", "image": "i"}]});
        cluster.create(&format!("{core}/pods"), json!({"metadata": {"name": node}, "spec": spec}));
        let request =
            json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": node}}});
        let issued = cluster.create(&format!("{core}/serviceaccounts/{account}/token"), request);
        cluster.with_token(text(&issued["status"]["token"]))
    };
    let (long, other) = (&*"l".repeat(70), &*"o".repeat(70));
    let (short_worker, long_worker) = (worker_on("n1"), worker_on(long));
    let is_refused =
        |reply: nfd_tests::Reply| reply.body.contains("only the NodeFeature of its own node");

    cluster.add_features("n2", json!({}));
    let delete =
        || short_worker.send("DELETE", &format!("{FEATURES}/n2?dryRun=All"), "", "").unwrap();
    until("the policy is in force", || is_refused(delete()));
    for (worker, name, label, annotation, allowed) in [
        (&short_worker, "n1", "n1", None, true),
        (&short_worker, "n1", "", None, true),
        (&short_worker, "n3", "", None, false),
        (&short_worker, "n3", "n3", None, false),
        (&short_worker, "n3", "n1", None, false),
        (&short_worker, "n1", "n3", None, false),
        (&short_worker, "n1", "n3", Some("n1"), false),
        (&short_worker, "n1", "n1", Some(other), false),
        (&long_worker, long, "long-hash", Some(long), true),
        (&long_worker, long, "n3", None, false),
    ] {
        const KEY: &str = "nfd.node.kubernetes.io/node-name";
        let metadata = json!({"name": name, "labels": (!label.is_empty()).then(|| json!({KEY: label})), "annotations": annotation.map(|node| json!({KEY: node}))});
        let object = json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature", "metadata": metadata, "spec": {}});
        let reply = worker
            .send(
                "POST",
                &format!("{FEATURES}?dryRun=All"),
                "application/json",
                &object.to_string(),
            )
            .unwrap();
        assert_eq!((reply.status == 201, is_refused(reply)), (allowed, !allowed), "{metadata}");
    }

    let digest = "0123456789abcdef".repeat(2);
    let set = |metadata: &Value| json!({"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureSet", "metadata": metadata, "spec": {}});
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "n1", "uid": "1"});
    for (metadata, status) in [
        (json!({"name": nfd_api::SIGN}), 403),
        (json!({"name": digest, "finalizers": ["example.com/stay"]}), 403),
        (json!({"name": digest, "ownerReferences": [owner]}), 403),
        (json!({"name": digest}), 201),
    ] {
        let reply =
            short_worker.send("POST", SETS, "application/json", &set(&metadata).to_string());
        assert_eq!(reply.unwrap().status, status, "{metadata}");
    }
    let deletion = short_worker.send("DELETE", &format!("{SETS}/{digest}"), "", "").unwrap();
    assert!(deletion.body.contains("may only create NodeFeatureSets"), "{deletion:?}");
}

#[test]
fn one_value_turns_the_compact_form_on_with_its_permissions() {
    let core = |more: Value| json!({"config": {"core": more}});
    for (mut worker, is_on) in [
        (json!({}), false),
        (core(json!(null)), false),
        (json!({"compactFeatures": true}), true),
        (json!({"compactFeatures": true, "config": {"core": {"sleepInterval": "5s"}}}), true),
        (core(json!({"compactFeatures": true})), true),
    ] {
        worker["admissionPolicy"] = json!({"enable": true});
        let all = render(json!({"worker": worker}));
        let file = text(&all.object("ConfigMap", "-worker-conf")["data"]["nfd-worker.conf"]);
        assert_eq!(file.contains("compactFeatures: true"), is_on, "{worker}");
        assert_eq!(file.contains("sleepInterval"), worker.to_string().contains("sleepInterval"));
        for role in ["-master", "-worker"] {
            let mut rules = items(&all.object("Role", role)["rules"]).iter();
            let may_create = |rule: &Value| {
                rule["resources"][0] == "nodefeaturesets" && rule["verbs"][0] == "create"
            };
            assert_eq!(rules.any(may_create), is_on, "{worker}");
        }
        let policy = all.object("ValidatingAdmissionPolicy", "-worker");
        assert_eq!(policy.to_string().contains("nodefeaturesets"), is_on);
    }
}

#[test]
fn the_generated_manifests_are_fresh() {
    let namespace = format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {NAMESPACE}\n");
    let values = json!({"fullnameOverride": "nfd"});
    for (file, start, flag) in [
        ("nfd.yaml", &*namespace, "--no-hooks"),
        ("prune.yaml", "", "--show-only=templates/prune.yaml"),
    ] {
        let rendered = template("nfd", &values, &[flag]).unwrap();
        let of_helm = ["# Source:", "helm.sh/", "app.kubernetes.io/managed-by"];
        let lines: Vec<_> = rendered
            .lines()
            // Only a hook has annotations on its objects, and all of them are Helm's.
            .filter(|line| !line.trim().is_empty() && *line != "  annotations:")
            .filter(|line| !of_helm.iter().any(|start| line.trim_start().starts_with(start)))
            .collect();
        let fresh = format!(
            "# Generated from the chart by `cargo xtask codegen`.\n{start}{}\n",
            lines.join("\n")
        );
        assert_generated(&format!("deploy/{file}"), &fresh);
    }
}
