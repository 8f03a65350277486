//! A quick way to read an object of which little is wanted.
//!
//! It walks maps and plain strings itself, jumps over what is ignored, and leaves every other value
//! to serde_json. It explains no failure: the caller then reads the same bytes with serde_json alone.

use nfd_features::RAW_SET;
use serde::de::{DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::extent::value_length;

/// serde_json's own limit.
const MAX_DEPTH: u8 = 128;

/// Why skimming gave nothing.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Miss {
    #[error("the object is cut off")]
    CutOff,
    #[error("the object has another shape")]
    Shape,
}

impl serde::de::Error for Miss {
    fn custom<T>(_: T) -> Self {
        Self::Shape
    }
}

/// Reads the value at the start of `json`, and says how long it is.
pub(crate) fn skim<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<(T, usize), Miss> {
    let mut skimmer = Skimmer { rest: json, depth: 0 };
    Ok((T::deserialize(&mut skimmer)?, json.len() - skimmer.rest.len()))
}

/// Reads a text that is one value, by skimming if that works.
pub(crate) fn read_whole<'de, T: Deserialize<'de>>(json: &'de [u8]) -> serde_json::Result<T> {
    match skim(json) {
        Ok((value, length)) if json[length..].trim_ascii().is_empty() => Ok(value),
        _ => serde_json::from_slice(json),
    }
}

struct Skimmer<'de> {
    rest: &'de [u8],
    depth: u8,
}

impl<'de> Skimmer<'de> {
    fn peek(&mut self) -> Result<u8, Miss> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.first().copied().ok_or(Miss::CutOff)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Miss> {
        if self.peek()? != byte {
            return Err(Miss::Shape);
        }
        self.rest = &self.rest[1..];
        Ok(())
    }

    fn take_value(&mut self) -> Result<&'de [u8], Miss> {
        self.peek()?;
        let value = self.rest.split_off(..value_length(self.rest).ok_or(Miss::CutOff)?);
        value.filter(|value| !value.is_empty()).ok_or(Miss::Shape)
    }

    /// Takes the next value if it is a string without escapes.
    fn take_plain_string(&mut self) -> Option<&'de str> {
        let [b'"', text @ ..] = self.rest else { return None };
        let end = memchr::memchr2(b'"', b'\\', text)?;
        let (text, [b'"', rest @ ..]) = text.split_at(end) else { return None };
        let text = str::from_utf8(text).ok()?;
        self.rest = rest;
        Some(text)
    }

    fn parse<T>(
        &mut self,
        read: impl FnOnce(&mut Parser<'de>) -> serde_json::Result<T>,
    ) -> Result<T, Miss> {
        let mut parser = Parser::from_slice(self.take_value()?);
        read(&mut parser).and_then(|value| parser.end().map(|()| value)).or(Err(Miss::Shape))
    }
}

type Parser<'de> = serde_json::Deserializer<serde_json::de::SliceRead<'de>>;

macro_rules! left_to_serde_json {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Miss> {
            self.parse(|parser| parser.$method($($argument,)* visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Skimmer<'de> {
    type Error = Miss;

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.expect(b'{')?;
        if self.depth == MAX_DEPTH {
            return Err(Miss::Shape);
        }
        self.depth += 1;
        let map = visitor.visit_map(Members { skimmer: self, is_first: true })?;
        self.depth -= 1;
        self.expect(b'}').map(|()| map)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Miss> {
        self.deserialize_map(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        if self.peek()? == b'n' {
            return self.parse(|parser| <()>::deserialize(parser)).and(visitor.visit_none());
        }
        visitor.visit_some(self)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        match self.take_plain_string() {
            Some(text) => visitor.visit_borrowed_str(text),
            None => visitor.visit_string(self.parse(|parser| String::deserialize(parser))?),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.deserialize_str(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.take_value()?;
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Miss> {
        if name == RAW_SET {
            return visitor.visit_borrowed_bytes(self.take_value()?);
        }
        self.parse(|parser| parser.deserialize_newtype_struct(name, visitor))
    }

    left_to_serde_json! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_unit()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_f32() deserialize_f64() deserialize_bytes() deserialize_byte_buf()
        deserialize_seq() deserialize_tuple(length: usize)
        deserialize_unit_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

struct Members<'a, 'de> {
    skimmer: &'a mut Skimmer<'de>,
    is_first: bool,
}

impl<'de> MapAccess<'de> for Members<'_, 'de> {
    type Error = Miss;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, key: K) -> Result<Option<K::Value>, Miss> {
        if self.skimmer.peek()? == b'}' {
            return Ok(None);
        }
        if !std::mem::take(&mut self.is_first) {
            self.skimmer.expect(b',')?;
        }
        if self.skimmer.peek()? != b'"' {
            return Err(Miss::Shape);
        }
        key.deserialize(&mut *self.skimmer).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, value: V) -> Result<V::Value, Miss> {
        self.skimmer.expect(b':')?;
        value.deserialize(&mut *self.skimmer)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use nfd_features::{Pool, RawFeatures};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;
    use crate::extent::tests::tricky_json;

    #[derive(Debug, PartialEq, Deserialize)]
    struct Sample {
        any: Value,
        text: Option<String>,
        map: Option<BTreeMap<String, Option<String>>>,
    }

    #[test]
    fn sets_come_out_as_they_do_from_serde_json() {
        let json = br#"{"flags":{"a.b": {"elements":{"x]\"":{}}}},"attributes":{"a.c":null}} "#;
        let (skimmed, length) = skim::<RawFeatures>(json).unwrap();
        let features = Pool::default().decode(&skimmed).unwrap();
        assert_eq!((features, length), (serde_json::from_slice(json).unwrap(), json.len() - 1));
    }

    #[test]
    fn what_is_no_map_is_a_miss() {
        for json in [r#"{"a":"b",}"#, r#"{"a" "b"}"#, r#"{,"a":"b"}"#, r#"{"a":}"#, r#"{1:"b"}"#] {
            assert_eq!(skim::<BTreeMap<String, String>>(json.as_bytes()), Err(Miss::Shape));
        }
    }

    #[test]
    fn nesting_is_bounded() {
        #[derive(Deserialize)]
        struct Nest {
            _inner: Option<Box<Nest>>,
        }
        let json = r#"{"_inner":"#.repeat(100_000);
        assert_eq!(skim::<Nest>(json.as_bytes()).err(), Some(Miss::Shape));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn skimming_agrees_with_parsing(
            values in proptest::array::uniform3(tricky_json()),
            (key, text) in (r#"[\\"aé]{0,3}"#, proptest::option::of(r#"[\\"}aé]{0,6}"#)),
        ) {
            let [any, ignored, odd] = values;
            let fits = json!({"any": any, "ignored": ignored, "map": {key: text}, "text": text});
            for object in [fits, json!({"any": 1, "map": odd}), json!({"any": 1, "text": odd})] {
                for json in [format!("{object}"), format!("{object:#}")] {
                    let parsed = serde_json::from_str::<Sample>(&json).ok();
                    let json = json.as_bytes();
                    prop_assert_eq!(skim(json).ok(), parsed.map(|sample| (sample, json.len())));
                    prop_assert!(skim::<Sample>(&json[..json.len() / 2]).is_err());
                }
            }
        }
    }
}
