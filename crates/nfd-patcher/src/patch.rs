//! The requests that carry a plan out.

use std::collections::BTreeMap;

use nfd_policy::Kind;
use nfd_rules::Taint;
use serde::Serialize;

use crate::{Change, NodeState};

/// The keys of one map with their new values, or `None` to remove them.
pub(crate) type KeyChanges = BTreeMap<String, Option<String>>;

/// One JSON merge patch. An item and its tracking entry always travel in the same one, so a crash
/// between two patches leaves no orphan.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Patch {
    #[serde(skip)]
    #[cfg_attr(not(feature = "apply"), expect(dead_code))]
    pub(crate) node: String,
    pub(crate) metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<Spec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<Status>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) resource_version: String,
    #[serde(skip_serializing_if = "KeyChanges::is_empty")]
    labels: KeyChanges,
    #[serde(skip_serializing_if = "KeyChanges::is_empty")]
    annotations: KeyChanges,
}

#[derive(Clone, Debug, Serialize)]
struct Spec {
    taints: Vec<Taint>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Status {
    capacity: KeyChanges,
    allocatable: KeyChanges,
}

impl Patch {
    /// Taints need the main resource and resources need `status`; the rest can go with either.
    /// Taints go first, so that no pod is drawn to a node that is about to repel it.
    pub(crate) fn all(
        node: &NodeState,
        changes: &[Change],
        taints: Option<Vec<Taint>>,
        notes: [KeyChanges; 4],
    ) -> Vec<Self> {
        let of_kind = |kind| -> KeyChanges {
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
