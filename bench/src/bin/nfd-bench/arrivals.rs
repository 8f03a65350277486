//! Waiting for a label without polling, which would load the API server that sets the pace.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nfd_tests::{Api, NODES, PREFIX, text};
use serde_json::Value;

/// This long without news means that the label will not come. Watches are no measure of that,
/// since a busy API server can end many in a row at once.
const SILENCE: Duration = Duration::from_secs(600);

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
        let mut last_news = Instant::now();
        while self.nodes.len() < count {
            if let Some(event) = self.events.next() {
                let name = text(&event["object"]["metadata"]["name"]);
                if event["type"] == "ADDED" && self.nodes.insert(name.to_owned()) {
                    last_news = Instant::now();
                }
            } else {
                let (label, reached) = (&self.selector, self.nodes.len());
                ensure!(
                    last_news.elapsed() < SILENCE,
                    "{label} reached {reached} of {count} nodes"
                );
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
