//! A set that is still JSON text.

use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A deserializer that is asked for a newtype of this name may answer with the value's own bytes,
/// unchecked. They are checked when they are parsed, which most never are.
pub const RAW_SET: &str = "nfd_features::RawSet";

pub(crate) struct RawSet<'a>(pub(crate) &'a [u8]);

impl<'de: 'a, 'a> Deserialize<'de> for RawSet<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_SET, Bytes).map(RawSet)
    }
}

struct Bytes;

impl<'de> Visitor<'de> for Bytes {
    type Value = &'de [u8];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_borrowed_bytes<E>(self, json: &'de [u8]) -> Result<Self::Value, E> {
        Ok(json)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        Ok(<&RawValue>::deserialize(inner)?.get().as_bytes())
    }
}
