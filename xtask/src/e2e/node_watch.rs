//! Every version of a Node, so that a state that lasts only a moment is seen too.

use anyhow::Result;
use nfd_tests::{Process, Scratch, until};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::clients::Clients;

pub struct NodeWatch(Process);

impl NodeWatch {
    /// Returns once it has the present version. It goes on past the Node's deletion.
    pub fn start(cluster: &Clients, node: &str, files: &Scratch) -> Result<Self> {
        let command = cluster.kubectl_command(&["get", "node", node, "--watch", "--output=json"]);
        let watch = Self(Process::spawn(command, files.path())?);
        until("the watch has started", || !watch.versions::<IgnoredAny>().is_empty());
        Ok(watch)
    }

    /// Those so far, oldest first.
    pub fn versions<T: DeserializeOwned>(&self) -> Vec<T> {
        let log = self.0.log();
        serde_json::Deserializer::from_str(&log).into_iter().map_while(Result::ok).collect()
    }
}
