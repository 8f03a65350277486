//! What each user has asked of the API server, from its audit log.

use std::path::Path;

use serde_json::{Value, json};

use crate::{must, text};

/// One request that the API server has answered, or one watch that it has begun.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// As RBAC names it: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// As RBAC names it, such as `nodes` or `nodes/status`. Empty for discovery.
    pub resource: String,
    /// The object's name, if it is about one.
    pub name: String,
    /// The path and query.
    pub uri: String,
    /// The HTTP status of the answer.
    pub status: u64,
}

impl Request {
    /// Whether it opens a watch or asks for the current version, as each watch does every 40 s.
    pub fn is_watch_upkeep(&self) -> bool {
        self.verb == "watch" || self.verb == "list" && self.uri.ends_with("?limit=1")
    }

    /// Whether it creates the master's sign, or a set and was refused before its name was read.
    fn is_sign(&self) -> bool {
        self.resource == "nodefeaturesets" && matches!(&*self.name, "" | "master-reads-v1")
    }

    /// Whether it tried to change something other than a Lease, an Event or the master's sign.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.verb, "get" | "list" | "watch")
            && !matches!(&*self.resource, "leases" | "events")
            && !self.is_sign()
    }
}

pub(crate) fn policy() -> Value {
    let accounts = ["system:serviceaccounts"];
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "Metadata", "userGroups": accounts, "verbs": ["watch"], "omitStages": ["ResponseComplete"]},
            {"level": "Metadata", "userGroups": accounts},
        ],
    })
}

pub(crate) fn requests(log: &Path, username: &str) -> Vec<Request> {
    let quoted = format!("\"username\":\"{username}\"");
    let log = must(std::fs::read(log));
    String::from_utf8_lossy(&log)
        .lines()
        .filter(|line| line.contains(&quoted))
        // The last line may be half written.
        .filter_map(|line| serde_json::from_str(line).ok())
        .map(|event: Value| {
            let object = &event["objectRef"];
            let resource =
                format!("{}/{}", text(&object["resource"]), text(&object["subresource"]));
            Request {
                verb: text(&event["verb"]).to_owned(),
                resource: resource.trim_end_matches('/').to_owned(),
                name: text(&object["name"]).to_owned(),
                uri: text(&event["requestURI"]).to_owned(),
                status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            }
        })
        .collect()
}
