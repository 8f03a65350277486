//! The requests that carry a plan out.

use nfd_api::{Client, Error, NODES};
use nfd_policy::Kind;
use nfd_rules::Taint;
use serde::Serialize;

use crate::plan::Notes;
use crate::{Change, NodeState, Plan};

/// One JSON merge patch. An item and its tracking entry always travel in the same one, so a crash
/// between two patches leaves no orphan.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Patch {
    #[serde(skip)]
    node: String,
    metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Spec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    #[serde(skip_serializing_if = "Notes::is_empty")]
    labels: Notes,
    #[serde(skip_serializing_if = "Notes::is_empty")]
    annotations: Notes,
}

#[derive(Clone, Debug, Serialize)]
struct Spec {
    taints: Vec<Taint>,
}

#[derive(Clone, Debug, Serialize)]
struct Status {
    capacity: Notes,
    allocatable: Notes,
}

impl Patch {
    /// Taints need the main resource and resources need `status`; the rest can go with either.
    /// Taints go first, so that no pod is drawn to a node that is about to repel it.
    pub(crate) fn all(
        node: &NodeState,
        changes: &[Change],
        taints: Option<Vec<Taint>>,
        notes: [Notes; 4],
    ) -> Vec<Self> {
        let of_kind = |kind| -> Notes {
            let changes = changes.iter().filter(|change| change.kind == kind);
            changes.map(|change| (change.name.clone(), change.after.clone())).collect()
        };
        let [label_notes, annotation_notes, resource_notes, taint_notes] = notes;
        let mut annotations = of_kind(Kind::Annotation);
        annotations.extend([label_notes, annotation_notes, taint_notes].into_iter().flatten());
        let first = Self {
            node: node.name.to_string(),
            metadata: Metadata {
                resource_version: node.version.to_string(),
                labels: of_kind(Kind::Label),
                annotations,
            },
            spec: taints.map(|taints| Spec { taints }),
            status: None,
        };

        let resources = of_kind(Kind::ExtendedResource);
        let needs_second = first.spec.is_some() && !resources.is_empty();
        let mut patches = vec![first];
        if needs_second {
            patches.push(Self { node: node.name.to_string(), ..Self::default() });
        }
        if let Some(last) = patches.last_mut() {
            last.metadata.annotations.extend(resource_notes);
            last.status = (!resources.is_empty())
                .then(|| Status { capacity: resources.clone(), allocatable: resources });
        }
        patches.retain(|patch| !patch.is_empty());
        patches
    }

    fn is_empty(&self) -> bool {
        let Metadata { labels, annotations, .. } = &self.metadata;
        labels.is_empty() && annotations.is_empty() && self.spec.is_none() && self.status.is_none()
    }
}

impl Plan {
    /// Sends the plan, and gives the Node's new resource version if anything was sent.
    ///
    /// The API server answers with a conflict if the Node has changed since it was read; read it
    /// and plan again. `may_write` is asked before each request, and a no ends the plan early.
    pub async fn apply(
        &self,
        client: &Client,
        may_write: impl Fn() -> bool,
    ) -> Result<Option<String>, Error> {
        let mut version = None;
        for patch in self.patches.iter().take_while(|_| may_write()) {
            let path = NODES.named(&patch.node);
            let path = if patch.status.is_some() { path.status() } else { path };
            let written = match version.take() {
                None => client.patch_for_version(&path, patch).await?,
                Some(resource_version) => {
                    let metadata = Metadata { resource_version, ..patch.metadata.clone() };
                    client.patch_for_version(&path, &Patch { metadata, ..patch.clone() }).await?
                }
            };
            version = Some(written);
        }
        Ok(version)
    }
}
