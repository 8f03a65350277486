//! Publishing the fleet's NodeFeatures with the worker's own code.

use anyhow::Result;
use nfd_agent::{CoreConfig, Found, Identity, NodeFeaturePublisher, Publisher};
use nfd_api::{API_VERSION, NodeFeature, SIGN};
use nfd_bench::{Machines, node_name};
use nfd_tests::{ControlPlane, NAMESPACE, Role, SETS};
use serde_json::json;

use crate::parallel::for_each;

/// Each node has a connection of its own, as its worker would.
pub fn publish(
    plane: &ControlPlane,
    machines: &Machines,
    nodes: usize,
    config: &CoreConfig,
) -> Result<()> {
    let sign = json!({"apiVersion": API_VERSION, "kind": "NodeFeatureSet", "metadata": {"name": SIGN}, "spec": {}});
    plane.create(SETS, sign);
    let user = plane.compact_user(Role::Worker);
    for_each(nodes, |index| {
        let spec = serde_json::from_str::<NodeFeature>(&machines.node_feature(index))?.spec;
        let (mut found, mut worker) = (Found::default(), Identity::default());
        (found.features, found.labels) = (spec.features, spec.labels);
        (worker.node, worker.namespace) = (node_name(index), NAMESPACE.into());
        let mut publisher = NodeFeaturePublisher::new(worker, Some(user.kubeconfig()));
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            publisher.recall().await?;
            Ok(publisher.publish(&found, config).await?)
        })
    })
}
