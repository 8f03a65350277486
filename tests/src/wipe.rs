//! Removing what a test left behind. ClusterRoles and their bindings stay: no name is used twice.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::wait::poll;
use crate::{Api, CRDS, ControlPlane, NAMESPACE, NFD, PATIENCE, items, text};

/// The kinds that tests create, as API root and resource.
const KINDS: &[(&str, &str)] = &[
    (NFD, "nodefeatures"),
    (NFD, "nodefeaturesets"),
    (NFD, "nodefeaturerules"),
    (NFD, "nodefeaturegroups"),
    ("/apis/topology.node.k8s.io/v1alpha2", "noderesourcetopologies"),
    ("/apis/coordination.k8s.io/v1", "leases"),
    ("/apis/rbac.authorization.k8s.io/v1", "rolebindings"),
    ("/apis/rbac.authorization.k8s.io/v1", "roles"),
    ("/api/v1", "serviceaccounts"),
    ("/apis/apps/v1", "daemonsets"),
    ("/apis/apps/v1", "deployments"),
    ("/apis/apps/v1", "statefulsets"),
    ("/apis/batch/v1", "cronjobs"),
    ("/apis/batch/v1", "jobs"),
    ("/api/v1", "pods"),
    ("/api/v1", "nodes"),
    ("/api/v1", "configmaps"),
    ("/api/v1", "events"),
];

/// These stay in force for a moment after their deletion, and nothing says when that ends.
const ADMISSION: [&str; 3] = [
    "validatingadmissionpolicybindings",
    "validatingadmissionpolicies",
    "validatingwebhookconfigurations",
];

const MERGE: &str = "application/merge-patch+json";

/// Brings `plane` back to its first state, in which its CRDs were `crds`.
pub(crate) fn wipe(plane: &ControlPlane, crds: &[Value]) -> Result<()> {
    for resource in ADMISSION {
        let found = list(plane, &format!("/apis/admissionregistration.k8s.io/v1/{resource}"))?;
        ensure!(found.is_empty(), "its {resource} could refuse the next test's requests");
    }
    for (root, resource) in KINDS {
        for object in list(plane, &format!("{root}/{resource}"))? {
            let path = match text(&object["metadata"]["namespace"]) {
                "kube-system" | "kube-public" => continue,
                "" => format!("{root}/{resource}"),
                namespace => format!("{root}/namespaces/{namespace}/{resource}"),
            };
            let path = format!("{path}/{}", text(&object["metadata"]["name"]));
            if object["metadata"]["finalizers"].is_array() {
                plane.call("PATCH", &path, MERGE, r#"{"metadata":{"finalizers":null}}"#)?;
            }
            // By default a Job waits for a controller to orphan its pods.
            let at_once = "gracePeriodSeconds=0&propagationPolicy=Background";
            plane.send("DELETE", &format!("{path}?{at_once}"), "", "")?;
        }
    }
    wipe_namespaces(plane)?;
    if crd_versions(plane)? != crds {
        plane.call("DELETE", CRDS, "", "")?;
        poll(PATIENCE, || list(plane, CRDS).ok().filter(Vec::is_empty)).context("CRDs remain")?;
        plane.install_crds()?;
    }
    Ok(())
}

fn wipe_namespaces(api: &Api) -> Result<()> {
    for namespace in list(api, "/api/v1/namespaces")? {
        let name = text(&namespace["metadata"]["name"]);
        let path = format!("/api/v1/namespaces/{name}");
        if name == NAMESPACE {
            api.call("PATCH", &path, MERGE, r#"{"metadata":{"labels":null}}"#)?;
        } else if name != "default" && !name.starts_with("kube-") {
            api.send("DELETE", &path, "", "")?;
            // No controller runs that would finish the deletion.
            let finished = json!({"metadata": {"name": name}, "spec": {"finalizers": []}});
            api.call("PUT", &format!("{path}/finalize"), "", &finished.to_string())?;
        }
    }
    Ok(())
}

/// What changes when a CRD is added, edited, replaced or deleted.
pub(crate) fn crd_versions(api: &Api) -> Result<Vec<Value>> {
    let version = |crd: &Value| json!([crd["metadata"]["uid"], crd["metadata"]["generation"]]);
    Ok(list(api, CRDS)?.iter().map(version).collect())
}

fn list(api: &Api, path: &str) -> Result<Vec<Value>> {
    Ok(items(&api.try_get(path)?.unwrap_or_default()["items"]).to_vec())
}
