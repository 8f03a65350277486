//! The tables of config keys have every key that the programs read, no other, and the true defaults.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Debug;

use nfd_yaml::Yaml;
use serde::de::value::{Error, MapDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};

use super::{quoted, rows, section};

/// Walks down `path`, and notes the fields of the struct there, if it is one.
struct Probe<'a> {
    path: &'a [&'static str],
    fields: &'a Cell<&'static [&'static str]>,
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some((key, path)) = self.path.split_first() else {
            self.fields.set(fields);
            return self.deserialize_any(visitor);
        };
        visitor.visit_map(MapDeserializer::new([(*key, Probe { path, ..self })].into_iter()))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("a probe has no value"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl IntoDeserializer<'_> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The dotted keys of `T` at or below `path`.
fn keys<T: DeserializeOwned>(path: &[&'static str]) -> BTreeSet<String> {
    let fields = Cell::new(&[][..]);
    let _ = T::deserialize(Probe { path, fields: &fields });
    match fields.get() {
        [] => BTreeSet::from([path.join(".")]),
        fields => fields.iter().flat_map(|field| keys::<T>(&[path, &[field]].concat())).collect(),
    }
}

/// Checks the tables in `sections`, whose rows start with a key and its default.
fn check<T: DeserializeOwned + Default + PartialEq + Debug>(sections: &[(&str, &str)]) {
    let text: String = sections.iter().map(|(page, heading)| section(page, heading)).collect();
    let mut documented = BTreeSet::new();
    for row in rows(&text) {
        let key = row[0].trim_matches('`');
        assert!(documented.insert(key.to_owned()), "{key} is listed twice");
        if let Some(default) = quoted(row[1]).next() {
            let file = key.rsplit('.').fold(default.to_owned(), |v, key| format!("{{{key}: {v}}}"));
            let read = Yaml::parse(key, &file).unwrap().read::<T>().unwrap();
            assert_eq!(read.value, T::default(), "{default} is not the default of {key}");
        }
    }
    let known = keys::<T>(&[]);
    let odd: Vec<_> = known.symmetric_difference(&documented).collect();
    assert!(odd.is_empty(), "only in the code, or only in {sections:?}: {odd:?}");
}

#[test]
fn every_config_key_is_documented_with_its_default() {
    check::<nfd_policy::Config>(&[("master.md", "Config")]);
    check::<nfd_agent::Config>(&[("worker.md", "Config"), ("features.md", "Settings")]);
    check::<nfd_topology::Config>(&[("topology.md", "Config")]);
}
