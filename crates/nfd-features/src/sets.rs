//! The three kinds of set.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use crate::packed::{Digest, Packed, Packer};

/// Every decoded object starts from empty sets, and building one costs a hash.
static EMPTY: LazyLock<Arc<Packed>> = LazyLock::new(|| Arc::new(Packer::default().finish()));

/// Names that are present or absent, such as loaded kernel modules. Sorted, and cheap to clone.
#[derive(Clone)]
pub struct FlagSet(pub(crate) Arc<Packed>);

/// Names with one value each, such as kernel config options. Sorted, and cheap to clone.
///
/// When it is collected from pairs, the last of equal names stays.
#[derive(Clone)]
pub struct AttributeSet(pub(crate) Arc<Packed>);

/// A list of things that have attributes, such as PCI devices. Cheap to clone.
#[derive(Clone)]
pub struct InstanceSet(pub(crate) Arc<Packed>);

/// A view of one instance's attributes, or of an [`AttributeSet`].
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    packed: &'a Packed,
    start: usize,
    end: usize,
}

macro_rules! identified_by_content {
    ($($set:ty),*) => {$(
        impl $set {
            /// Identifies the content, in constant time.
            pub fn digest(&self) -> Digest {
                self.0.digest
            }

            /// Whether the set has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The length of all names and values together, in bytes.
            pub fn text_len(&self) -> usize {
                self.0.text_len()
            }
        }

        impl Default for $set {
            fn default() -> Self {
                Self(EMPTY.clone())
            }
        }

        impl PartialEq for $set {
            fn eq(&self, other: &Self) -> bool {
                self.digest() == other.digest()
            }
        }

        impl Eq for $set {}

        impl Hash for $set {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.digest().hash(state);
            }
        }

        impl fmt::Debug for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_list().entries(self.iter()).finish()
            }
        }
    )*};
}

identified_by_content!(FlagSet, AttributeSet, InstanceSet);

impl FlagSet {
    /// The number of flags.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the flag is present.
    pub fn contains(&self, name: &str) -> bool {
        self.0.find(0..self.len(), 1, name).is_some()
    }

    /// The flags, in byte order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.0.string(index))
    }
}

impl<S: AsRef<str>> FromIterator<S> for FlagSet {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let names: Vec<S> = names.into_iter().collect();
        let mut packer = Packer::default();
        packer.push_names(names.iter().map(S::as_ref).collect());
        Self(Arc::new(packer.finish()))
    }
}

impl AttributeSet {
    /// The set in the form that an instance's attributes have.
    pub fn view(&self) -> Attributes<'_> {
        Attributes { packed: &self.0, start: 0, end: self.0.len() }
    }

    /// The number of attributes.
    pub fn len(&self) -> usize {
        self.view().len()
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.view().get(name)
    }

    /// Names and values, in the byte order of the names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> + Clone {
        self.view().iter()
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for AttributeSet {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut packer = Packer::default();
        packer.push_pairs(pairs);
        Self(Arc::new(packer.finish()))
    }
}

impl InstanceSet {
    /// The number of instances.
    pub fn len(&self) -> usize {
        self.0.groups()
    }

    /// The instance at a position.
    pub fn get(&self, index: usize) -> Option<Attributes<'_>> {
        (index < self.len()).then(|| self.instance(index))
    }

    /// The instances, in the order they were given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Attributes<'_>> + Clone {
        (0..self.len()).map(|index| self.instance(index))
    }

    fn instance(&self, index: usize) -> Attributes<'_> {
        let strings = self.0.group(index);
        Attributes { packed: &self.0, start: strings.start, end: strings.end }
    }
}

/// Collects instances, each given as its pairs of name and value.
impl<P, K, V> FromIterator<P> for InstanceSet
where
    P: IntoIterator<Item = (K, V)>,
    K: AsRef<str>,
    V: AsRef<str>,
{
    fn from_iter<I: IntoIterator<Item = P>>(instances: I) -> Self {
        let mut packer = Packer::default();
        for pairs in instances {
            packer.push_pairs(pairs);
            packer.end_group();
        }
        Self(Arc::new(packer.finish()))
    }
}

impl<'a> Attributes<'a> {
    /// The number of attributes.
    pub fn len(self) -> usize {
        (self.end - self.start) / 2
    }

    /// Whether there are no attributes.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The value of an attribute.
    pub fn get(self, name: &str) -> Option<&'a str> {
        self.packed.find(self.start..self.end, 2, name).map(|key| self.packed.string(key + 1))
    }

    /// Names and values, in the byte order of the names.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> + Clone {
        let packed = self.packed;
        (self.start..self.end).step_by(2).map(|key| (packed.string(key), packed.string(key + 1)))
    }
}

impl PartialEq for Attributes<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Attributes<'_> {}

impl fmt::Debug for Attributes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sets_differ_when_only_the_boundaries_do() {
        assert_ne!(AttributeSet::from_iter([("a", "bc")]), AttributeSet::from_iter([("ab", "c")]));
        assert_ne!(
            InstanceSet::from_iter([vec![("a", "1"), ("b", "2")]]),
            InstanceSet::from_iter([vec![("a", "1")], vec![("b", "2")]]),
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn sets_behave_as_sorted_maps(pairs in vec(("[aé]{0,3}", "[xy]{0,2}"), 0..12), key in "[aé]{0,3}") {
            let map: BTreeMap<&str, &str> = pairs.iter().map(|(k, v)| (k.as_str(), v.as_str())).collect();
            let attributes: AttributeSet = pairs.iter().cloned().collect();
            let flags: FlagSet = pairs.iter().map(|(name, _)| name).collect();
            let instances = InstanceSet::from_iter([pairs.clone(), vec![], pairs.clone()]);

            prop_assert!(attributes.iter().eq(map.clone()));
            prop_assert_eq!(attributes.get(&key), map.get(key.as_str()).copied());
            prop_assert!(flags.iter().eq(map.keys().copied()));
            prop_assert_eq!(flags.contains(&key), map.contains_key(key.as_str()));
            prop_assert_eq!(instances.get(2), Some(attributes.view()));
            prop_assert_eq!(instances.get(2).unwrap().get(&key), attributes.get(&key));
            prop_assert_eq!(instances.get(3), None);
        }
    }
}
