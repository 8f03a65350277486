//! Walking lists, maps and structs, across layers.

use std::any::type_name;
use std::collections::BTreeMap;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};

use super::attempt::{Fault, Lesson};
use super::value::Value;
use crate::{Node, WarningKind};

pub(super) struct Items<'a, 'de, I> {
    pub(super) list: Value<'a, 'de>,
    pub(super) rest: I,
}

impl<'de, I: ExactSizeIterator<Item = Node<'de>>> SeqAccess<'de> for Items<'_, 'de, I> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.rest.next().map(|item| self.list.child(item).feed(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

fn no_key() -> Fault {
    Fault::custom("a value was asked for before its key")
}

pub(super) struct Entries<'a, 'de, I> {
    map: Value<'a, 'de>,
    rest: I,
    value: Option<Node<'de>>,
}

impl<'a, 'de, I> Entries<'a, 'de, I> {
    pub(super) fn new(map: Value<'a, 'de>, rest: I) -> Self {
        Self { map, rest, value: None }
    }
}

impl<'de, I: ExactSizeIterator<Item = (Node<'de>, Node<'de>)>> MapAccess<'de>
    for Entries<'_, 'de, I>
{
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = Some(value);
        Value { as_text: true, ..self.map.child(key) }.feed(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.map.child(self.value.take().ok_or_else(no_key)?).feed(seed)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

pub(super) fn visit_map<'de, V: Visitor<'de>>(
    map: Value<'_, 'de>,
    layers: &[Node<'de>],
    visitor: V,
) -> Result<V::Value, Fault> {
    if let [only] = layers {
        return visitor.visit_map(Entries::new(map, only.entries()));
    }
    let entries = layers.iter().flat_map(|layer| layer.entries());
    let mut merged = BTreeMap::new();
    merged.extend(entries.map(|entry| (entry.0.name(), entry)));
    visitor.visit_map(Entries::new(map, merged.into_values()))
}

/// One key of a struct, with its value in each layer.
struct Member<'de> {
    key: Node<'de>,
    field: Option<&'static str>,
    values: Vec<Node<'de>>,
}

struct Members<'a, 'de> {
    owner: Value<'a, 'de>,
    owner_type: &'static str,
    rest: std::vec::IntoIter<Member<'de>>,
    current: Option<Member<'de>>,
}

impl<'de> MapAccess<'de> for Members<'_, 'de> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        self.current = self.rest.next();
        let Some(member) = &self.current else { return Ok(None) };
        let name = member.field.unwrap_or(member.key.name());
        let key = seed.deserialize(BorrowedStrDeserializer::<Fault>::new(name));
        key.map(Some)
            .map_err(|fault| Fault { location: Some(member.key.location().into()), ..fault })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let member = self.current.take().ok_or_else(no_key)?;
        let (&node, below) = member.values.split_last().ok_or_else(no_key)?;
        let field = member.field.map(|name| (self.owner_type, name));
        Value { node, below, field, ..self.owner }.feed(seed)
    }
}

pub(super) fn visit_struct<'de, V: Visitor<'de>>(
    owner: Value<'_, 'de>,
    layers: &[Node<'de>],
    fields: &'static [&'static str],
    visitor: V,
) -> Result<V::Value, Fault> {
    let (attempt, owner_type) = (owner.attempt, type_name::<V>());
    let mut known: Vec<Member<'de>> = Vec::new();
    let mut unknown = Vec::new();
    for layer in layers {
        let mut matched = Vec::new();
        for (key, value) in layer.entries() {
            let name = key.name();
            let exact = fields.iter().find(|field| **field == name);
            match exact.or_else(|| fields.iter().find(|field| field.eq_ignore_ascii_case(name))) {
                Some(&field) => matched.push((field, key, value)),
                None => {
                    let nearest = || nearest(name, fields);
                    attempt.warn(key, || WarningKind::UnknownKey {
                        key: name.into(),
                        nearest: nearest(),
                    });
                    unknown.push(Member { key, field: None, values: vec![value] });
                }
            }
        }
        for (field, key, value) in in_order_of_effect(matched, owner) {
            if value.is_null() && attempt.lessons.contains(&Lesson::SkipNull((owner_type, field))) {
                continue;
            }
            match known.iter_mut().find(|member| member.field == Some(field)) {
                Some(member) => member.values.push(value),
                None => known.push(Member { key, field: Some(field), values: vec![value] }),
            }
        }
    }
    known.append(&mut unknown);
    visitor.visit_map(Members { owner, owner_type, rest: known.into_iter(), current: None })
}

type Match<'de> = (&'static str, Node<'de>, Node<'de>);

/// Kubernetes sorts a map's keys before it fills a struct, which decides between two spellings of
/// one field.
fn in_order_of_effect<'de>(mut matched: Vec<Match<'de>>, owner: Value<'_, 'de>) -> Vec<Match<'de>> {
    if matched.iter().all(|(field, key, _)| *field == key.name()) {
        return matched;
    }
    matched.sort_by_key(|&(field, key, _)| (field, key.name()));
    for (index, &(field, key, _)) in matched.iter().enumerate() {
        match matched.get(index + 1) {
            Some(&(next, winner, _)) if next == field => owner.attempt.warn_duplicate(key, winner),
            _ if field != key.name() => owner.attempt.warn(key, || WarningKind::KeyCase { field }),
            _ => {}
        }
    }
    matched
}

fn nearest(key: &str, fields: &[&'static str]) -> Option<&'static str> {
    if key.len() > 64 {
        return None;
    }
    let key = key.to_ascii_lowercase();
    let likeness = |field: &str| strsim::jaro_winkler(&key, &field.to_ascii_lowercase());
    let scored = fields.iter().map(|&field| (likeness(field), field));
    scored
        .filter(|(score, _)| *score > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, field)| field)
}
