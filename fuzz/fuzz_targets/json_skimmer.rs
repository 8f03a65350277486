//! Any bytes are skimmed without a panic, and valid JSON to what serde_json makes of it.

#![no_main]

// The skimmer is private to its crate.
#[path = "../../crates/nfd-api/src/extent.rs"]
mod extent;
#[path = "../../crates/nfd-api/src/skim.rs"]
mod skim;

use std::collections::BTreeMap;

use nfd_features::{Pool, RawFeatures};
use serde::Deserialize;
use serde_json::Value;

/// Has a field for each of the skimmer's ways to read one, and ignores the rest.
#[derive(Debug, PartialEq, Deserialize)]
struct Object {
    metadata: Option<Box<Object>>,
    name: Option<String>,
    generation: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    items: Option<Vec<Object>>,
    #[serde(default)]
    status: Value,
}

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let length = extent::value_length(json);
    assert!(length.is_none_or(|length| length <= json.len()));
    let object = skim::read_whole::<Object>(json).ok();
    let features = |raw: RawFeatures| Pool::default().decode(&raw).ok();
    let skimmed = skim::read_whole(json).ok().and_then(features);

    // What is passed over is not checked, so only valid JSON has to read alike.
    if serde_json::from_slice::<Value>(json).is_err() {
        return;
    }
    assert_eq!(object, serde_json::from_slice(json).ok());
    assert_eq!(skimmed, serde_json::from_slice(json).ok().and_then(features));
    let value = json.trim_ascii();
    assert_eq!(extent::value_length(&[value, b",\"]}"].concat()), Some(value.len()));
    assert_eq!(extent::value_length(&value[..value.len() - 1]), None);
});
