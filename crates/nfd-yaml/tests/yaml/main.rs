//! The crate through its public API.
#![allow(clippy::unwrap_used)]

mod durations;
mod files;
mod properties;
mod reading;

use nfd_yaml::Yaml;
use serde::de::DeserializeOwned;

fn read<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> Result<T, String> {
    let reading = Yaml::parse("f", text).and_then(|yaml| yaml.read());
    reading.map(|reading| reading.value).map_err(|error| error.to_string())
}
