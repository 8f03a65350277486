//! Keeping the NodeResourceTopology, with `get`, `create` and `update` alone.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use nfd_api::{Client, NAMESPACES, NODE_TOPOLOGIES};
use serde::{Deserialize, Serialize};

use crate::object::Topology;
use crate::scan::FINGERPRINT;
use crate::{Error, Settings};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    #[serde(flatten)]
    topology: Topology,
}

pub(crate) struct Publisher {
    client: Client,
    /// `None` until it has been looked up.
    owners: Option<Vec<OwnerReference>>,
}

impl Publisher {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, owners: None }
    }

    /// Writes the object, unless it says the same already.
    pub(crate) async fn publish(
        &mut self,
        settings: &Settings,
        topology: Topology,
    ) -> Result<(), Error> {
        if self.owners.is_none() {
            self.owners = Some(self.look_up_owners(settings).await?);
        }
        let path = NODE_TOPOLOGIES.named(&settings.node);
        let stored: Option<Object> = match self.client.get(&path).await {
            Err(error) if error.is_not_found() => None,
            other => Some(other?),
        };

        let Object { mut metadata, topology: old, .. } = stored.clone().unwrap_or_default();
        metadata.name = Some(settings.node.clone());
        metadata.owner_references = self.owners.clone().filter(|owners| !owners.is_empty());
        let wanted = Object {
            api_version: "topology.node.k8s.io/v1alpha2".into(),
            kind: "NodeResourceTopology".into(),
            metadata,
            topology: with_others_attributes(topology, old),
        };
        match stored {
            Some(stored) if stored == wanted => return Ok(()),
            Some(_) => self.client.replace(&path, &wanted).await?,
            None => match self.client.create(&NODE_TOPOLOGIES, &wanted).await {
                Err(error) if error.is_not_found() => return Err(Error::NoCrd),
                other => other?,
            },
        };
        tracing::debug!("wrote {path}");
        Ok(())
    }

    async fn look_up_owners(&self, settings: &Settings) -> Result<Vec<OwnerReference>, Error> {
        let Some(name) = &settings.owner_namespace else { return Ok(Vec::new()) };
        match self.client.get_meta(&NAMESPACES.named(name)).await {
            Ok(namespace) => Ok(vec![OwnerReference {
                api_version: "v1".into(),
                kind: "Namespace".into(),
                name: namespace.name,
                uid: namespace.uid,
                ..OwnerReference::default()
            }]),
            Err(error) if error.is_forbidden() || error.is_not_found() => {
                tracing::warn!("the NodeResourceTopology gets no owner: {error}");
                Ok(Vec::new())
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// A stale fingerprint is not kept: the scheduler would wait for it to match for ever.
fn with_others_attributes(mut ours: Topology, mut stored: Topology) -> Topology {
    let is_ours =
        |name: &str| name == FINGERPRINT || ours.attributes.iter().any(|it| it.name == name);
    stored.attributes.retain(|attribute| !is_ours(&attribute.name));
    ours.attributes.append(&mut stored.attributes);
    ours
}
