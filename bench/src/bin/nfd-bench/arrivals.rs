//! Waiting for a label without polling, which would load the API server that sets the pace.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use nfd_tests::{Api, NODES, PREFIX, text};
use serde_json::Value;

/// A watch lasts a minute. This many in a row without news mean that the label will not come.
const SILENT_WATCHES: usize = 10;

/// The nodes that have got a label.
pub struct Arrivals<'a> {
    api: &'a Api,
    selector: String,
    events: Box<dyn Iterator<Item = Value>>,
    pub nodes: HashSet<String>,
}

impl<'a> Arrivals<'a> {
    /// Starts to watch. `label` is a name without the default prefix, or `name=value`.
    pub fn of(api: &'a Api, label: &str) -> Result<Self> {
        let selector = format!("{PREFIX}{label}");
        Ok(Self { api, events: open(api, &selector)?, selector, nodes: HashSet::new() })
    }

    /// Waits until this many nodes have it.
    pub fn until(&mut self, count: usize) -> Result<()> {
        let mut silent = 0;
        while self.nodes.len() < count {
            if let Some(event) = self.events.next() {
                let name = text(&event["object"]["metadata"]["name"]);
                if event["type"] == "ADDED" && self.nodes.insert(name.to_owned()) {
                    silent = 0;
                }
            } else {
                silent += 1;
                let (label, reached) = (&self.selector, self.nodes.len());
                ensure!(silent < SILENT_WATCHES, "{label} reached {reached} of {count} nodes");
                self.events = open(self.api, label)?;
            }
        }
        Ok(())
    }
}

fn open(api: &Api, selector: &str) -> Result<Box<dyn Iterator<Item = Value>>> {
    let query = format!("watch=1&resourceVersion=0&timeoutSeconds=60&labelSelector={selector}");
    Ok(Box::new(api.watch(&format!("{NODES}?{query}"))?))
}
