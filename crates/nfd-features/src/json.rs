//! The serde form, as a NodeFeature stores it. `null` and a missing field read as empty.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{AttributeSet, Attributes, FeatureMap, Features, FlagSet, InstanceSet};

/// A string that borrows from the input where it can.
#[derive(Deserialize, Default)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl AsRef<str> for Text<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// A map's entries in input order, without the cost of building a map.
pub(crate) struct Entries<'a, V>(pub(crate) Vec<(Text<'a>, V)>);

impl<V> Default for Entries<'_, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Entries<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EntriesVisitor<'a, V>(PhantomData<Entries<'a, V>>);

        impl<'de: 'a, 'a, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<'a, V> {
            type Value = Entries<'a, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_none<E>(self) -> Result<Self::Value, E> {
                Ok(Entries::default())
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Entries::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
                inner.deserialize_map(self)
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some(entry) = map.next_entry()? {
                    entries.push(entry);
                }
                Ok(Entries(entries))
            }
        }

        deserializer.deserialize_option(EntriesVisitor(PhantomData))
    }
}

type Pairs<'a> = Entries<'a, Option<Text<'a>>>;

impl<'a> Pairs<'a> {
    fn into_pairs(self) -> impl Iterator<Item = (Text<'a>, Text<'a>)> {
        self.0.into_iter().map(|(name, value)| (name, value.unwrap_or_default()))
    }
}

#[derive(Serialize, Deserialize, Default)]
struct Elements<T: Default> {
    #[serde(default)]
    elements: T,
}

#[derive(Serialize, Deserialize)]
struct Instance<T> {
    attributes: Option<T>,
}

fn elements<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::<Elements<T>>::deserialize(deserializer)?.unwrap_or_default().elements)
}

impl<'de> Deserialize<'de> for FlagSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names: Entries<'de, IgnoredAny> = elements(deserializer)?;
        Ok(names.0.into_iter().map(|(name, _)| name).collect())
    }
}

impl<'de> Deserialize<'de> for AttributeSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(elements::<Pairs<'de>, D>(deserializer)?.into_pairs().collect())
    }
}

impl<'de> Deserialize<'de> for InstanceSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let instances: Option<Vec<Instance<Pairs<'de>>>> = elements(deserializer)?;
        let instances = instances.unwrap_or_default().into_iter();
        Ok(instances.map(|one| one.attributes.unwrap_or_default().into_pairs()).collect())
    }
}

impl AttributeSet {
    /// Reads a plain map of strings, such as an object's labels, for `#[serde(deserialize_with)]`.
    pub fn deserialize_map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Pairs::deserialize(deserializer)?.into_pairs().collect())
    }

    /// Writes a plain map of strings, for `#[serde(serialize_with)]`.
    pub fn serialize_map<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Serialize for FlagSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Present {}
        struct Names<'a>(&'a FlagSet);

        impl Serialize for Names<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|name| (name, Present {})))
            }
        }

        Elements { elements: Some(Names(self)) }.serialize(serializer)
    }
}

impl Serialize for AttributeSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Elements { elements: Some(self.view()) }.serialize(serializer)
    }
}

impl Serialize for InstanceSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let elements: Vec<_> = self.iter().map(|one| Instance { attributes: Some(one) }).collect();
        Elements { elements }.serialize(serializer)
    }
}

#[derive(Serialize, Deserialize)]
struct Kinds<F, A, I> {
    flags: Option<F>,
    attributes: Option<A>,
    instances: Option<I>,
}

impl Serialize for Features {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Kinds {
            flags: Some(&self.flags),
            attributes: Some(&self.attributes),
            instances: Some(&self.instances),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        type Maps = Kinds<FeatureMap<FlagSet>, FeatureMap<AttributeSet>, FeatureMap<InstanceSet>>;
        Ok(Option::<Maps>::deserialize(deserializer)?.map_or_else(Self::default, |kinds| Self {
            flags: kinds.flags.unwrap_or_default(),
            attributes: kinds.attributes.unwrap_or_default(),
            instances: kinds.instances.unwrap_or_default(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_round_trips() {
        let json = concat!(
            r#"{"flags":{"cpu.cpuid":{"elements":{"AVX":{},"SHA":{}}}},"#,
            r#""attributes":{"system.dmiid":{"elements":{"vendor":"A \"B\""}}},"#,
            r#""instances":{"pci.device":{"elements":[{"attributes":{"class":"0302"}},{"attributes":{}}]}}}"#,
        );
        let features: Features = serde_json::from_str(json).unwrap();
        assert_eq!(features.attributes["system.dmiid"].get("vendor"), Some(r#"A "B""#));
        assert_eq!(serde_json::to_string(&features).unwrap(), json);
    }

    #[test]
    fn null_is_empty_but_the_feature_exists() {
        let json =
            r#"{"flags":null,"attributes":{"a.b":{"elements":null}},"instances":{"a.c":{}}}"#;
        let features: Features = serde_json::from_str(json).unwrap();
        assert_eq!(features.names(), ["a.b", "a.c"]);
        assert!(features.attributes["a.b"].is_empty() && features.instances["a.c"].is_empty());
    }
}
