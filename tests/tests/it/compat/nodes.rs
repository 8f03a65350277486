//! Which nodes of a cluster can run an image.

use nfd_tests::Cluster;
use serde_json::{Value, json};

use super::servers::Registry;
use super::{Desk, specs};

fn gpu(vendor: &str) -> Value {
    json!({"pci.device": {"elements": [{"attributes": {"class": "0302", "vendor": vendor}}]}})
}

#[test]
fn nodes_are_grouped_by_what_they_miss() {
    let (desk, cluster) = (Desk::new(), Cluster::take());
    for (name, architecture, kernel) in [
        ("gpu-1", "amd64", "6.8.0"),
        ("gpu-2", "amd64", "6.1.0"),
        ("old-1", "amd64", "5.15.0"),
        ("old-2", "amd64", "5.4.0"),
        ("edge-1", "arm64", "6.8.0"),
        ("new-1", "amd64", ""),
    ] {
        cluster.add_node(name);
        cluster.patch_node(name, json!({"metadata": {"labels": {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture}}}));
        if !kernel.is_empty() {
            let attributes = json!({"kernel.version": {"elements": {"full": kernel}}});
            cluster.add_features(name, json!({"features": {"attributes": attributes}}));
            // The GPU comes in a second object, so the two must be merged.
            cluster.add_features_in(
                "default",
                &format!("{name}-gpu"),
                name,
                json!({"features": {"instances": gpu("10de")}}),
            );
        }
    }
    cluster.add_features("deleted", json!({"features": {"instances": gpu("1002")}}));
    let user = cluster.user_with(json!([{"apiGroups": ["", "nfd.k8s-sigs.io"], "resources": ["nodes", "nodefeatures"], "verbs": ["list"]}]));
    let nodes = |flags: &str| {
        desk.compat(
            &format!("nodes --kubeconfig {} --tags gpu {flags}", user.kubeconfig().display()),
            "",
        )
    };

    let registry = Registry::start(&desk, &[]);
    let image = registry.push_index(&desk, &["amd64", "s390x"]);
    let of_image = format!("--plain-http --image {image}");
    nodes(&of_image).ends(2, "has no compatibility spec");
    desk.attach(&image, &specs::example(), "--platform linux/amd64").ends(0, "Attached");
    let ran = nodes(&of_image).ends(1, "2 nodes can run it: gpu-1, gpu-2");
    assert!(specs::manual().contains(&ran.stdout), "{}", ran.stdout);

    let from_file = nodes("--spec spec.yaml --output-json").ends(1, "").json();
    assert_eq!(from_file["compatible"], json!(["edge-1", "gpu-1", "gpu-2"]));
    assert_eq!(from_file["incompatible"][0]["nodes"], json!(["old-1", "old-2"]));
    nodes("--spec spec.yaml -l kubernetes.io/arch=arm64").ends(0, "1 node can run it: edge-1");
    nodes("--spec spec.yaml -l no=such").ends(2, "found no node");
}
