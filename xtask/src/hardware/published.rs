//! What a guest's worker has written to the API server.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use nfd_tests::{Api, FEATURES};
use serde::Deserialize;
use serde::de::IgnoredAny;

type Attributes = BTreeMap<String, String>;

pub struct Published<'a> {
    pub api: &'a Api,
    pub node: &'a str,
}

impl Published<'_> {
    pub fn read(&self) -> Result<Spec> {
        let object = self.api.try_get(&format!("{FEATURES}/{}", self.node))?;
        let spec = object.context("there is no NodeFeature")?["spec"].take();
        serde_json::from_value(spec).context("cannot decode the NodeFeature")
    }

    /// The present version and each later one, until the watch runs out of patience.
    /// Polling so large an object would take the processor from the guest.
    pub fn versions(&self) -> Result<impl Iterator<Item = Result<Spec>>> {
        let query = format!("watch=1&resourceVersion=0&fieldSelector=metadata.name={}", self.node);
        Ok(self.api.watch(&format!("{FEATURES}?{query}"))?.map(|mut event| {
            serde_json::from_value(event["object"]["spec"].take()).context("cannot decode an event")
        }))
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
