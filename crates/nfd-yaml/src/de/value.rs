//! The deserializer of one value.

use std::any::type_name;

use serde::de::{DeserializeSeed, Deserializer, Error as _, Unexpected, Visitor};

use super::access;
use super::attempt::{Attempt, Fault, Field, Lesson};
use crate::scalar::{self, Number};
use crate::{Kind, Node, WarningKind, duration, text};

#[derive(Clone, Copy)]
pub(super) struct Value<'a, 'de> {
    pub(super) node: Node<'de>,
    /// The same value in earlier layers, lowest first.
    pub(super) below: &'a [Node<'de>],
    pub(super) attempt: &'a Attempt,
    /// The struct field that this is the value of.
    pub(super) field: Option<Field>,
    /// Whether a type that asks for anything gets text for numbers and booleans.
    pub(super) as_text: bool,
}

impl<'a, 'de> Value<'a, 'de> {
    pub(super) fn new(node: Node<'de>, attempt: &'a Attempt) -> Self {
        Self { node, below: &[], attempt, field: None, as_text: false }
    }

    pub(super) fn child(self, node: Node<'de>) -> Self {
        Self { node, below: &[], field: None, ..self }
    }

    /// Hands this value to its type. A fault that starts here is located, and may teach a lesson.
    pub(super) fn feed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value, Fault> {
        let Attempt { lessons, learned, guesses, .. } = self.attempt;
        let wants_text = Lesson::WantsText(type_name::<S>());
        if !lessons.is_empty() && lessons.contains(&wants_text) {
            self.as_text = true;
        }
        let guessed = guesses.get();
        seed.deserialize(self).map_err(|fault| {
            if fault.location.is_none() {
                learned.set(match self.field {
                    Some(field) if self.node.is_null() => Some(Lesson::SkipNull(field)),
                    _ => (guesses.get() > guessed).then_some(wants_text),
                });
            }
            self.locate(fault)
        })
    }

    fn locate(self, mut fault: Fault) -> Fault {
        fault.location.get_or_insert_with(|| Box::new(self.node.location()));
        fault
    }

    fn mismatch(self, wanted: &str) -> Fault {
        let written = text::shorten(self.node.written());
        let found = match self.node.kind() {
            Kind::Null => Unexpected::Unit,
            Kind::Bool | Kind::Number => Unexpected::Other(&written),
            Kind::String => Unexpected::Str(self.node.written()),
            Kind::List => Unexpected::Seq,
            Kind::Map => Unexpected::Map,
        };
        Fault::expected(wanted, found)
    }

    /// Whether this is a null that reads as `""`, `0` or `false`. A field keeps its default instead.
    fn is_zero(self) -> bool {
        self.node.is_null() && self.field.is_none()
    }

    fn number(self) -> Option<Number> {
        if self.node.kind() == Kind::Number { scalar::number(self.node.written()) } else { None }
    }

    fn boolean(self) -> Option<bool> {
        if self.node.kind() == Kind::Bool { scalar::boolean(self.node.written()) } else { None }
    }

    fn integer<T: TryFrom<i64> + TryFrom<u64>>(self, min: i128, max: i128) -> Result<T, Fault> {
        let number = if self.is_zero() { Some(Number::Signed(0)) } else { self.number() };
        let fitted = match number.map(Number::whole_if_possible) {
            Some(Number::Signed(number)) => T::try_from(number).ok(),
            Some(Number::Unsigned(number)) => T::try_from(number).ok(),
            _ => return Err(self.mismatch("a whole number")),
        };
        fitted.ok_or_else(|| self.mismatch(&format!("a whole number from {min} to {max}")))
    }

    /// The layers of a map or struct that are not null, lowest first.
    fn maps(self, null_clears: bool) -> Result<Vec<Node<'de>>, Fault> {
        let mut maps = Vec::new();
        for &node in self.below.iter().chain([&self.node]) {
            let layer = self.child(node);
            match node.kind() {
                Kind::Map => maps.push(node),
                Kind::Null if null_clears => maps.clear(),
                Kind::Null => {}
                _ if node.identity() == self.node.identity() => return Err(self.mismatch("a map")),
                _ => return Err(layer.locate(layer.mismatch("a map"))),
            }
            node.overridden()
                .for_each(|(loser, winner)| self.attempt.warn_duplicate(loser, winner));
        }
        Ok(maps)
    }
}

fn visit_number<'de, V: Visitor<'de>>(number: Number, visitor: V) -> Result<V::Value, Fault> {
    match number {
        Number::Signed(number) if number >= 0 => visitor.visit_u64(number.unsigned_abs()),
        Number::Signed(number) => visitor.visit_i64(number),
        Number::Unsigned(number) => visitor.visit_u64(number),
        Number::Float(number) => visitor.visit_f64(number),
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $int:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.integer::<$int>(<$int>::MIN.into(), <$int>::MAX.into())?)
        }
    )*};
}

macro_rules! same_as {
    ($target:ident: $($method:ident($($unused:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Fault> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_, 'de> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let guess = || self.attempt.guesses.update(|count| count + 1);
        match self.node.kind() {
            Kind::Null => visitor.visit_unit(),
            Kind::List => self.deserialize_seq(visitor),
            Kind::Map => self.deserialize_map(visitor),
            Kind::Bool if !self.as_text => {
                guess();
                self.deserialize_bool(visitor)
            }
            _ => match self.number() {
                Some(number) if !self.as_text && number.prints_as(self.node.written()) => {
                    guess();
                    visit_number(number, visitor)
                }
                _ => self.deserialize_str(visitor),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let value = self.boolean().or(self.is_zero().then_some(false));
        visitor.visit_bool(value.ok_or_else(|| self.mismatch("true or false, without quotes"))?)
    }

    integers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let number = self.number().or(self.is_zero().then_some(Number::Float(0.0)));
        visit_number(number.ok_or_else(|| self.mismatch("a number"))?, visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let string = self.node.as_str().or(self.is_zero().then_some(""));
        let string = string.ok_or_else(|| self.mismatch("a string"))?;
        if matches!(self.node.kind(), Kind::Bool | Kind::Number) {
            self.attempt.warn(self.node, || WarningKind::Unquoted {
                written: self.node.written().to_owned(),
                read_as: string.to_owned(),
            });
        }
        visitor.visit_borrowed_str(string)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.node.is_null() {
            return visitor.visit_none();
        }
        let after_null = self.below.rsplit(|node| node.is_null()).next().unwrap_or_default();
        visitor.visit_some(Self { below: after_null, ..self })
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.node.is_null() { visitor.visit_unit() } else { Err(self.mismatch("nothing")) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.number() {
            // A duration must tell `1e9`, a number, from `"1e9"`, which lacks a unit.
            Some(number) if name == duration::SERDE_NAME => visit_number(number, visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if !matches!(self.node.kind(), Kind::List | Kind::Null) {
            return Err(self.mismatch("a list"));
        }
        let mut items = access::Items { list: self, rest: self.node.items() };
        let value = visitor.visit_seq(&mut items)?;
        match items.rest.len() {
            0 => Ok(value),
            extra => Err(Fault::custom(format_args!("expected a list that is {extra} shorter"))),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        access::visit_map(self, &self.maps(true)?, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let maps = self.maps(false)?;
        if maps.is_empty() && self.field.is_some() {
            return Err(self.mismatch("a map"));
        }
        access::visit_struct(self, &maps, fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.node.as_str() {
            Some(name) => visitor.visit_enum(serde::de::value::BorrowedStrDeserializer::new(name)),
            None if self.node.entries().len() == 1 => {
                let entries = access::Entries::new(self, self.node.entries());
                visitor.visit_enum(serde::de::value::MapAccessDeserializer::new(entries))
            }
            None => Err(self.mismatch(&format!("one of {}", variants.join(", ")))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    same_as!(deserialize_f64: deserialize_f32());
    same_as!(deserialize_unit: deserialize_unit_struct(&'static str));
    same_as!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));
    same_as!(deserialize_str: deserialize_char() deserialize_string() deserialize_identifier());
    same_as!(deserialize_str: deserialize_bytes() deserialize_byte_buf());
}
