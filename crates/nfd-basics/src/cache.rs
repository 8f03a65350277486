//! A map that forgets everything when it is full.

use std::borrow::Borrow;
use std::collections::BTreeMap;

/// Remembers values up to a total weight. A full cache starts over, which costs only time.
#[derive(Clone, Debug)]
pub struct BoundedCache<Key, Value> {
    entries: BTreeMap<Key, (Value, usize)>,
    weight: usize,
    capacity: usize,
}

impl<Key: Ord, Value> BoundedCache<Key, Value> {
    /// An empty cache, with room for this weight.
    pub const fn new(capacity: usize) -> Self {
        Self { entries: BTreeMap::new(), weight: 0, capacity }
    }

    /// The value of a key, unless it has been forgotten.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&Value>
    where
        Key: Borrow<Q>,
    {
        self.entries.get(key).map(|(value, _)| value)
    }

    /// Stores a value of weight 1.
    pub fn insert(&mut self, key: Key, value: Value) {
        self.insert_weighing(key, value, 1);
    }

    /// Stores a value. One that outweighs the capacity is kept alone.
    pub fn insert_weighing(&mut self, key: Key, value: Value, weight: usize) {
        self.remove(&key);
        if self.weight.saturating_add(weight) > self.capacity {
            self.clear();
        }
        self.weight += weight;
        self.entries.insert(key, (value, weight));
    }

    /// Takes a value out.
    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        let (value, weight) = self.entries.remove(key)?;
        self.weight -= weight;
        Some(value)
    }

    /// Forgets everything.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.weight = 0;
    }

    /// The weight of all that it holds.
    pub fn weight(&self) -> usize {
        self.weight
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_starts_over_and_keeps_the_newest() {
        let mut cache = BoundedCache::new(2);
        for (key, value) in [("a", 1), ("b", 2), ("b", 3)] {
            cache.insert(key, value);
        }
        assert_eq!((cache.get("a"), cache.get("b")), (Some(&1), Some(&3)));
        cache.insert("c", 4);
        assert_eq!((cache.get("a"), cache.get("c"), cache.weight()), (None, Some(&4), 1));

        cache.insert_weighing("huge", 5, usize::MAX);
        assert_eq!((cache.get("c"), cache.get("huge")), (None, Some(&5)));
        assert_eq!((cache.remove(&"huge"), cache.weight()), (Some(5), 0));
    }
}
