//! What a guest's worker has written to the API server.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use anyhow::{Context, Result};
use nfd_tests::{Api, FEATURES};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

type Attributes = BTreeMap<String, String>;

pub struct Published<'a> {
    pub api: &'a Api,
    pub node: &'a str,
}

impl Published<'_> {
    pub fn read(&self) -> Result<Spec> {
        let object = self.api.try_get(&format!("{FEATURES}/{}", self.node))?;
        // It has no label until it is filled.
        let object = object.filter(|object| object["metadata"]["labels"].is_object());
        let spec = object.context("there is no NodeFeature")?["spec"].take();
        serde_json::from_value(spec).context("cannot decode the NodeFeature")
    }

    /// Polling so large an object would take the processor from the guest.
    pub fn follow(&self) -> Result<History> {
        let query = format!("watch=1&resourceVersion=0&fieldSelector=metadata.name={}", self.node);
        let mut events = self.api.watch(&format!("{FEATURES}?{query}"))?;
        let (sender, coming) = channel();
        std::thread::spawn(move || {
            events.try_for_each(|event| sender.send(Version::of(event)).ok())
        });
        let first = coming.recv().context("there is no NodeFeature")??;
        Ok(History { seen: vec![first], coming })
    }
}

/// Every version since [`Published::follow`], until the watch runs out of patience.
pub struct History {
    pub seen: Vec<Version>,
    coming: Receiver<Result<Version>>,
}

pub struct Version {
    pub arrived: Instant,
    pub spec: Spec,
}

impl Version {
    fn of(mut event: Value) -> Result<Self> {
        let arrived = Instant::now();
        let spec = serde_json::from_value(event["object"]["spec"].take());
        Ok(Self { arrived, spec: spec.context("cannot decode an event")? })
    }
}

impl History {
    /// The version that the last search has ended on.
    pub fn current(&self) -> &Version {
        &self.seen[self.seen.len() - 1]
    }

    /// Goes on to the first version that is `wanted`, which may be the current one.
    pub fn advance_to(&mut self, wanted: impl Fn(&Spec) -> bool) -> Result<()> {
        while !wanted(&self.current().spec) {
            self.seen.push(self.coming.recv().context("no further version has come")??);
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct Spec {
    features: Features,
    labels: Attributes,
}

#[derive(Deserialize)]
struct Features {
    flags: BTreeMap<String, Set<BTreeMap<String, IgnoredAny>>>,
    attributes: BTreeMap<String, Set<Attributes>>,
    instances: BTreeMap<String, Set<Vec<Instance>>>,
}

#[derive(Deserialize)]
struct Set<T> {
    elements: Option<T>,
}

#[derive(Deserialize)]
struct Instance {
    attributes: Attributes,
}

impl Spec {
    pub fn has_flag(&self, feature: &str, name: &str) -> bool {
        elements(&self.features.flags, feature).is_some_and(|flags| flags.contains_key(name))
    }

    /// Whether a label is set, with or without the default prefix.
    pub fn has_label(&self, name: &str) -> bool {
        self.labels.keys().any(|label| label.rsplit('/').next() == Some(name))
    }

    /// The values of some attributes, as one line.
    pub fn attributes(&self, feature: &str, names: &str) -> String {
        line(elements(&self.features.attributes, feature).unwrap_or(&Attributes::new()), names)
    }

    /// One such line for each instance, sorted.
    pub fn instances(&self, feature: &str, names: &str) -> Vec<String> {
        let instances = elements(&self.features.instances, feature).into_iter().flatten();
        let mut lines: Vec<_> = instances.map(|it| line(&it.attributes, names)).collect();
        lines.sort();
        lines
    }
}

fn elements<'a, T>(sets: &'a BTreeMap<String, Set<T>>, feature: &str) -> Option<&'a T> {
    sets.get(feature)?.elements.as_ref()
}

/// Names and values are separated by spaces, and a missing value is `-`.
fn line(attributes: &Attributes, names: &str) -> String {
    let values = names.split(' ').map(|name| attributes.get(name).map_or("-", String::as_str));
    values.collect::<Vec<_>>().join(" ")
}
