//! values.yaml is the chart's reference. It, the schema and the manual name the same keys.

use std::collections::BTreeMap;
use std::fs;

use nfd_tests::{assert_generated, chart, items};
use nfd_yaml::Yaml;
use serde_json::{Map, Value};

use super::{quoted, rows, section};

struct Schema(Value);

impl Schema {
    fn read() -> Self {
        let text = fs::read_to_string(chart().join("values.schema.json")).unwrap();
        Self(serde_json::from_str(&text).unwrap())
    }

    /// The keys that a part of the schema describes, by itself or through its references.
    fn keys(&self, part: &Value) -> Map<String, Value> {
        let target = part["$ref"].as_str().and_then(|path| self.0.pointer(&path[1..]));
        let others = items(&part["allOf"]).iter().chain(target);
        let mut keys: Map<_, _> = others.flat_map(|other| self.keys(other)).collect();
        keys.extend(part["properties"].as_object().cloned().unwrap_or_default());
        keys
    }

    fn has(&self, path: &str) -> bool {
        path.split('.').try_fold(self.0.clone(), |part, key| self.keys(&part).remove(key)).is_some()
    }

    /// A line with the keys of a part, and one for each part below it.
    fn listing(&self, part: &Value, path: &str) -> String {
        let keys = BTreeMap::from_iter(self.keys(part));
        if keys.is_empty() {
            return String::new();
        }
        let names = Vec::from_iter(keys.keys().map(String::as_str)).join(", ");
        let below = keys.iter().map(|(key, part)| self.listing(part, &format!("{path}{key}.")));
        format!("{path:?}: [{names}]\n{}", String::from_iter(below))
    }

    fn assert_agrees(&self, part: &Value, values: &Value, text: &str) {
        let keys = self.keys(part);
        // A part without keys is passed to Kubernetes as it is.
        for key in values.as_object().iter().flat_map(|map| map.keys()) {
            assert!(keys.is_empty() || keys.contains_key(key), "the schema lacks {key}");
        }
        for (key, part) in &keys {
            let mut words = text.split(|c: char| !c.is_alphanumeric());
            assert!(words.any(|word| word == key), "values.yaml does not mention {key}");
            self.assert_agrees(part, &values[key], text);
        }
    }
}

#[test]
fn the_schema_and_values_yaml_have_the_same_keys() {
    let text = fs::read_to_string(chart().join("values.yaml")).unwrap();
    let values = Yaml::parse("values.yaml", &text).unwrap().read::<Value>().unwrap().value;
    let schema = Schema::read();
    schema.assert_agrees(&schema.0, &values, &text);
}

#[test]
fn the_values_that_the_manual_suggests_exist() {
    let (schema, text) = (Schema::read(), section("install.md", "With Helm"));
    let settings = rows(&text).into_iter().flat_map(|row| quoted(row[1]));
    let keys: Vec<_> =
        settings.filter(|text| !text.contains(' ')).filter_map(|s| s.split('=').next()).collect();
    assert!(!keys.is_empty());
    for key in keys {
        assert!(schema.has(key), "the chart has no {key}");
    }
}

#[test]
fn the_generated_names_of_values_are_fresh() {
    let schema = Schema::read();
    let fresh = format!(
        "# Generated from values.schema.json, which templates cannot read, by `cargo xtask codegen`.\n{}",
        schema.listing(&schema.0, "")
    );
    assert_generated("charts/node-feature-discovery/files/value-names.yaml", &fresh);
}
