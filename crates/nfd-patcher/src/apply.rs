//! Sending a plan.

use nfd_api::{Client, Error, NODES};

use crate::Plan;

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
        for patch in &self.patches {
            if !may_write() {
                break;
            }
            let node = NODES.named(&patch.node);
            let path = if patch.status.is_some() { node.status() } else { node };
            let written = match version.take() {
                None => client.patch_for_version(&path, patch).await?,
                Some(newer) => {
                    let mut patch = patch.clone();
                    patch.metadata.resource_version = newer;
                    client.patch_for_version(&path, &patch).await?
                }
            };
            version = Some(written);
        }
        Ok(version)
    }
}
