//! The owner references of the worker's NodeFeature.

use std::collections::BTreeSet;

use nfd_api::{Client, Error, NODES, PODS};
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::OwnerRef;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Owner {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    controller: Option<bool>,
    block_owner_deletion: Option<bool>,
}

impl Owner {
    fn new(api_version: &str, kind: &str, name: &str, uid: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            uid: uid.into(),
            controller: None,
            // To block would need a permission on the owner's finalizers.
            block_owner_deletion: Some(false),
        }
    }
}

/// Looks owners up.
#[derive(Default)]
pub(super) struct Owners {
    daemon_set: Option<Owner>,
    reported: BTreeSet<OwnerRef>,
}

/// An owner, or why there is none.
type Lookup = Result<Owner, String>;

impl Owners {
    pub(super) async fn resolve(
        &mut self,
        client: &Client,
        worker: &Identity,
        wanted: BTreeSet<OwnerRef>,
    ) -> Result<Vec<Owner>, Error> {
        let mut owners = Vec::new();
        for which in wanted {
            let lookup = match which {
                OwnerRef::Node => node(client, worker).await?,
                OwnerRef::Pod => pod(worker),
                // A pod keeps its DaemonSet for life, so one answer is enough.
                OwnerRef::Ds if self.daemon_set.is_some() || self.reported.contains(&which) => {
                    owners.extend(self.daemon_set.clone());
                    continue;
                }
                OwnerRef::Ds => {
                    let lookup = daemon_set(client, worker).await?;
                    self.daemon_set = lookup.as_ref().ok().cloned();
                    lookup
                }
            };
            match lookup {
                Ok(owner) => owners.push(owner),
                Err(why) if self.reported.insert(which) => tracing::warn!("{why}"),
                Err(_) => {}
            }
        }
        Ok(owners)
    }
}

/// Asked every time, since a Node that registers again has a new UID.
async fn node(client: &Client, worker: &Identity) -> Result<Lookup, Error> {
    match client.get_meta(&NODES.named(&worker.node)).await {
        Ok(node) => Ok(Ok(Owner::new("v1", "Node", &node.name, &node.uid))),
        Err(error) if error.is_forbidden() => Ok(Err(
            "the Node cannot own the NodeFeature without the permission to get nodes".into(),
        )),
        Err(error) => Err(error),
    }
}

fn pod(worker: &Identity) -> Lookup {
    let known = worker.pod_name.as_ref().zip(worker.pod_uid.as_ref());
    let (name, uid) =
        known.ok_or("the pod cannot own the NodeFeature without POD_NAME and POD_UID")?;
    Ok(Owner::new("v1", "Pod", name, uid))
}

async fn daemon_set(client: &Client, worker: &Identity) -> Result<Lookup, Error> {
    let none = |why: &str| Ok(Err(format!("no DaemonSet can own the NodeFeature {why}")));
    let Some(name) = &worker.pod_name else { return none("without POD_NAME") };
    let pod = match client.get_meta(&PODS.within(&worker.namespace).named(name)).await {
        Err(error) if error.is_forbidden() => return none("without the permission to get pods"),
        Err(error) if error.is_not_found() => return none(&format!("as there is no pod {name}")),
        other => other?,
    };
    let mut owners = pod.owner_references.iter();
    match owners.find(|it| it.api_version == "apps/v1" && it.kind == "DaemonSet") {
        Some(set) => {
            let owner = Owner::new(&set.api_version, &set.kind, &set.name, &set.uid);
            Ok(Ok(Owner { controller: Some(true), ..owner }))
        }
        None => none(&format!("as none owns the pod {name}")),
    }
}
