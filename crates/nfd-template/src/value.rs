//! The values of a render. Each knows its Go type, because templates can tell.

use std::borrow::Cow;

use crate::{
    Version,
    collections::{List, ListType, Map, MapType},
    context::Context,
    error::Result,
    limits::nested,
    time::Time,
};

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Nil,
    Bool(bool),
    /// A `Uint64` holds its bits.
    Int(i64, IntType),
    Float(f64),
    Complex(f64, f64),
    /// Any bytes, as in Go.
    Str(&'a [u8]),
    List(List<'a>),
    Map(&'a Map<'a>),
    Time(&'a Time<'a>),
    /// A version as it was written. `semver` gives a pointer, and its methods plain structs.
    Version {
        original: &'a str,
        pointer: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IntType {
    Int,
    Int64,
    Uint8,
    Uint64,
    Month,
    Weekday,
    Duration,
}

impl<'a> Value<'a> {
    pub fn int(number: i64) -> Self {
        Self::Int(number, IntType::Int)
    }

    pub fn int64(number: i64) -> Self {
        Self::Int(number, IntType::Int64)
    }

    /// The bytes of a string, and none for any other value.
    pub fn bytes(self) -> &'a [u8] {
        if let Self::Str(bytes) = self { bytes } else { b"" }
    }

    /// [`Self::bytes`] as text.
    pub fn text(self) -> Cow<'a, str> {
        crate::text::lossy(self.bytes())
    }

    /// The number of an integer, and zero for any other value.
    pub fn number(self) -> i64 {
        if let Self::Int(number, _) = self { number } else { 0 }
    }

    /// An integer of any type, signed or not.
    pub fn wide(self) -> Option<i128> {
        match self {
            Self::Int(bits, IntType::Uint64) => Some(bits.cast_unsigned().into()),
            Self::Int(number, _) => Some(number.into()),
            _ => None,
        }
    }

    pub fn version(self) -> Option<Version> {
        if let Self::Version { original, .. } = self { Version::parse(original).ok() } else { None }
    }

    pub fn len(self) -> Option<usize> {
        match self {
            Self::Str(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    /// The items of a list, or the values of a map with their keys.
    pub fn children(self) -> impl Iterator<Item = (Option<&'a [u8]>, Self)> {
        let list = if let Self::List(list) = self { Some(list) } else { None };
        let map = if let Self::Map(map) = self { Some(map) } else { None };
        let items = list.into_iter().flat_map(List::iter).map(|item| (None, item));
        items.chain(map.into_iter().flat_map(Map::iter).map(|(key, value)| (Some(key), value)))
    }

    pub fn is_true(self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(truth) => truth,
            Self::Int(number, _) => number != 0,
            Self::Float(number) => number != 0.0,
            Self::Complex(real, imaginary) => real != 0.0 || imaginary != 0.0,
            _ => self.len() != Some(0),
        }
    }

    pub fn is_nil(self) -> bool {
        match self {
            Self::Nil => true,
            Self::List(list) => list.nil,
            // A domain that exists has a feature.
            Self::Map(map) => map.ty == MapType::Domain && map.len() == 0,
            _ => false,
        }
    }

    pub fn type_name(self) -> &'static str {
        self.type_and_kind().0
    }

    pub fn kind(self) -> &'static str {
        self.type_and_kind().1
    }

    fn type_and_kind(self) -> (&'static str, &'static str) {
        let basic = |name| (name, name);
        match self {
            Self::Nil => ("<nil>", "invalid"),
            Self::Bool(_) => basic("bool"),
            Self::Int(_, IntType::Int) => basic("int"),
            Self::Int(_, IntType::Int64) => basic("int64"),
            Self::Int(_, IntType::Uint8) => basic("uint8"),
            Self::Int(_, IntType::Uint64) => basic("uint64"),
            Self::Int(_, IntType::Month) => ("time.Month", "int"),
            Self::Int(_, IntType::Weekday) => ("time.Weekday", "int"),
            Self::Int(_, IntType::Duration) => ("time.Duration", "int64"),
            Self::Float(_) => basic("float64"),
            Self::Complex(..) => basic("complex128"),
            Self::Str(_) => basic("string"),
            Self::List(list) => match list.ty {
                ListType::Any => ("[]interface {}", "slice"),
                ListType::Strings => ("[]string", "slice"),
                ListType::Ints => ("[]int", "slice"),
                ListType::Chunks => ("[][]interface {}", "slice"),
                ListType::Elements => ("[]nodefeaturerule.MatchedElement", "slice"),
            },
            Self::Map(map) => match map.ty {
                MapType::Dict => ("map[string]interface {}", "map"),
                MapType::Strings => ("map[string]string", "map"),
                MapType::Element => ("nodefeaturerule.MatchedElement", "map"),
                MapType::Domain => ("nodefeaturerule.domainMatchedFeatures", "map"),
                MapType::Root => ("nodefeaturerule.matchedFeatures", "map"),
            },
            Self::Time(_) => ("time.Time", "struct"),
            Self::Version { pointer: true, .. } => ("*semver.Version", "ptr"),
            Self::Version { pointer: false, .. } => ("semver.Version", "struct"),
        }
    }

    /// Whether both have the same type and the same content, all the way down.
    pub fn deep_equal(self, other: Self, cx: &Context<'a>, depth: usize) -> Result<bool> {
        cx.scan(self.bytes().len())?;
        if self.type_name() != other.type_name() || self.len() != other.len() {
            return Ok(false);
        }
        let all_equal = |pairs: &mut dyn Iterator<Item = (Self, Self)>| -> Result<bool> {
            for (a, b) in pairs {
                if !a.deep_equal(b, cx, nested(depth)?)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, _), Self::Int(b, _)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Complex(a, i), Self::Complex(b, j)) => (a, i) == (b, j),
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::Version { original: a, .. }, Self::Version { original: b, .. }) => a == b,
            (Self::List(a), Self::List(b)) => {
                a.nil == b.nil && all_equal(&mut a.iter().zip(b.iter()))?
            }
            (Self::Map(a), Self::Map(b)) => {
                let flat =
                    |map: &'a Map<'a>| map.iter().flat_map(|(key, value)| [Self::Str(key), value]);
                std::ptr::eq(a, b) || all_equal(&mut flat(a).zip(flat(b)))?
            }
            _ => false,
        })
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Str(text.as_bytes())
    }
}
