//! The features that the built-in sources can give.

use crate::SourceName;

/// A built-in feature. A host may lack it, and any of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FeatureInfo {
    /// `domain.feature`.
    pub name: &'static str,
    /// The kinds of set that go by the name.
    pub kinds: &'static [FeatureKind],
    /// The names of all its elements, or `None` if the host chooses them.
    pub elements: Option<&'static [&'static str]>,
    /// The elements that tell which thing an instance is. A change of any other is a change of that
    /// thing, and not one going and another coming. Empty for a feature without instances.
    pub identity: &'static [&'static str],
    /// What the labels that follow from it start with, after `<source>-`.
    pub(crate) labels: &'static [&'static str],
}

/// A kind of set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeatureKind {
    /// Names that are present or absent.
    Flags,
    /// Names with a value.
    Attributes,
    /// A list of things with attributes.
    Instances,
}

impl FeatureInfo {
    /// The built-in feature of this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        CATALOG.iter().find(|feature| feature.name == name)
    }

    pub(crate) const fn new(name: &'static str, kinds: &'static [FeatureKind]) -> Self {
        Self { name, kinds, elements: None, identity: &[], labels: &[] }
    }

    pub(crate) const fn flags(name: &'static str) -> Self {
        Self::new(name, &[FeatureKind::Flags])
    }

    pub(crate) const fn attributes(name: &'static str) -> Self {
        Self::new(name, &[FeatureKind::Attributes])
    }

    pub(crate) const fn instances(name: &'static str, identity: &'static [&'static str]) -> Self {
        Self { identity, ..Self::new(name, &[FeatureKind::Instances]) }
    }

    pub(crate) const fn of(self, elements: &'static [&'static str]) -> Self {
        Self { elements: Some(elements), ..self }
    }

    pub(crate) const fn labels(self, labels: &'static [&'static str]) -> Self {
        Self { labels, ..self }
    }
}

/// Every built-in feature, by name.
pub const CATALOG: &[FeatureInfo] = &gather::<{ count() }>();

// What follows runs in the compiler, which has no iterators and cannot sort.

const fn count() -> usize {
    let (mut count, mut sources) = (0, SourceName::EVERY);
    while let [source, rest @ ..] = sources {
        count += source.descriptor().features.len();
        sources = rest;
    }
    count
}

const fn gather<const COUNT: usize>() -> [FeatureInfo; COUNT] {
    let mut all = [FeatureInfo::flags(""); COUNT];
    let (mut filled, mut sources) = (0, SourceName::EVERY);
    while let [source, rest @ ..] = sources {
        let mut features = source.descriptor().features;
        while let [feature, rest @ ..] = features {
            let mut place = filled;
            while place > 0 && precedes(feature.name.as_bytes(), all[place - 1].name.as_bytes()) {
                all[place] = all[place - 1];
                place -= 1;
            }
            all[place] = *feature;
            (filled, features) = (filled + 1, rest);
        }
        sources = rest;
    }
    all
}

const fn precedes(one: &[u8], other: &[u8]) -> bool {
    match (one, other) {
        ([a, one @ ..], [b, other @ ..]) if *a == *b => precedes(one, other),
        ([a, ..], [b, ..]) => *a < *b,
        (_, other) => !other.is_empty(),
    }
}
