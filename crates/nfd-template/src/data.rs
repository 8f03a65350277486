//! What a template is rendered on.

use std::{collections::BTreeMap, ops::Range};

use bumpalo::Bump;

use crate::{
    collections::{List, ListType, Map, MapType},
    value::Value,
};

/// The matched elements that a template sees as `.domain.feature`.
#[derive(Debug, Clone, Default)]
pub struct Data {
    /// Each element is a range of `attributes`.
    domains: BTreeMap<String, BTreeMap<String, Vec<Range<usize>>>>,
    /// Each name and value is a range of `text`, which saves two allocations an attribute.
    attributes: Vec<[Range<usize>; 2]>,
    text: Vec<u8>,
}

impl Data {
    /// Appends elements, each given as its names and values, to `.domain.feature`.
    /// The list exists afterwards even if there are none.
    pub fn add<'s>(
        &mut self,
        domain: &str,
        feature: &str,
        elements: impl IntoIterator<Item = impl IntoIterator<Item = (&'s str, &'s str)>>,
    ) {
        let list =
            self.domains.entry(domain.into()).or_default().entry(feature.into()).or_default();
        for element in elements {
            let first = self.attributes.len();
            self.attributes.extend(element.into_iter().map(|(name, value)| {
                [name, value].map(|part| {
                    self.text.extend_from_slice(part.as_bytes());
                    self.text.len() - part.len()..self.text.len()
                })
            }));
            list.push(first..self.attributes.len());
        }
    }

    pub(crate) fn to_value<'a>(&'a self, arena: &'a Bump) -> Value<'a> {
        let element = |attributes: &Range<usize>| {
            let entries = self.attributes[attributes.clone()].iter().cloned();
            let entries =
                entries.map(|[name, value]| (&self.text[name], Value::Str(&self.text[value])));
            Value::Map(Map::new(arena, MapType::Element, entries))
        };
        let domains = self.domains.iter().map(|(domain, features)| {
            let features = features.iter().map(|(feature, elements)| {
                let list = List::new(arena, ListType::Elements, elements.iter().map(element));
                (feature.as_bytes(), Value::List(list.nil_if_empty()))
            });
            (domain.as_bytes(), Value::Map(Map::new(arena, MapType::Domain, features)))
        });
        Value::Map(Map::new(arena, MapType::Root, domains))
    }
}
