//! A witness to labels that go missing, however briefly.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::objects::string_map;
use crate::{Api, NODES, items, lock, must, text, until};

/// Follows all Nodes in the background until it is dropped, also across an API server's restart.
pub struct LabelWatch {
    api: Api,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    /// By UID, since a Node that is registered anew has lost nothing.
    nodes: HashMap<String, (u64, BTreeMap<String, String>)>,
    lost: Vec<String>,
}

impl Api {
    /// Starts to record every label that disappears from a Node.
    #[track_caller]
    pub fn watch_labels(&self) -> LabelWatch {
        let seen = Arc::default();
        let (api, weak) = (self.clone(), Arc::downgrade(&seen));
        let mut resume_at = Some(must(list(&api, &weak)));
        std::thread::spawn(move || {
            while weak.strong_count() > 0 {
                match follow(&api, &weak, resume_at) {
                    Ok(next) => resume_at = next,
                    Err(_) => std::thread::sleep(Duration::from_millis(100)),
                }
            }
        });
        LabelWatch { api: self.clone(), seen }
    }
}

impl LabelWatch {
    /// Every loss up to this moment, as `node: label`, oldest first.
    #[track_caller]
    pub fn lost(&self) -> Vec<String> {
        let now = self.api.list(NODES);
        until("the watch has caught up", || {
            let seen = lock(&self.seen);
            now.iter().all(|node| {
                let known = seen.nodes.get(text(&node["metadata"]["uid"]));
                known.is_some_and(|(seen, _)| *seen >= version(node))
            })
        });
        lock(&self.seen).lost.clone()
    }

    /// Asserts that no label has disappeared.
    #[track_caller]
    pub fn assert_none_lost(&self) {
        let lost = self.lost();
        assert!(lost.is_empty(), "labels were lost: {lost:?}");
    }
}

/// Runs one short watch, and says where the next resumes: `None` if it has to list first.
fn follow(api: &Api, seen: &Weak<Mutex<Seen>>, resume_at: Option<u64>) -> Result<Option<u64>> {
    let mut at = resume_at.map_or_else(|| list(api, seen), Ok)?;
    for event in api.watch(&format!("{NODES}?watch=1&timeoutSeconds=5&resourceVersion={at}"))? {
        if event["type"] == "ERROR" || event["kind"] == "Status" {
            return Ok(None);
        }
        at = version(&event["object"]);
        record(seen, &event["object"]);
    }
    Ok(Some(at))
}

fn list(api: &Api, seen: &Weak<Mutex<Seen>>) -> Result<u64> {
    let nodes = api.try_get(NODES)?.context("Nodes are not served")?;
    items(&nodes["items"]).iter().for_each(|node| record(seen, node));
    Ok(version(&nodes))
}

fn record(seen: &Weak<Mutex<Seen>>, node: &Value) {
    let Some(seen) = seen.upgrade() else { return };
    let (mut seen, metadata) = (lock(&seen), &node["metadata"]);
    let labels = string_map(&metadata["labels"]);
    let state = (version(node), labels.clone());
    if let Some((_, before)) = seen.nodes.insert(text(&metadata["uid"]).to_owned(), state) {
        let gone = before.keys().filter(|label| !labels.contains_key(*label));
        seen.lost.extend(gone.map(|label| format!("{}: {label}", text(&metadata["name"]))));
    }
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or_default()
}
