//! Sharing: each distinct set is parsed once and stored once.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde::Deserialize;

use crate::json::Entries;
use crate::packed::{Digest, Packed};
use crate::raw::RawSet;
use crate::set_id::{Kind, SetId};
use crate::{AttributeSet, FeatureMap, FeatureName, Features, FlagSet, InstanceSet};

/// Dead entries are swept once a table has doubled, but not below this size.
const MIN_SWEEP: usize = 256;

/// Features whose sets are still JSON text. [`Pool::decode`] finishes them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RawFeatures<'a> {
    #[serde(borrow)]
    flags: Entries<'a, RawSet<'a>>,
    #[serde(borrow)]
    attributes: Entries<'a, RawSet<'a>>,
    #[serde(borrow)]
    instances: Entries<'a, RawSet<'a>>,
}

impl RawFeatures<'_> {
    /// Keeps only the features whose name passes the test.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        for sets in [&mut self.flags, &mut self.attributes, &mut self.instances] {
            sets.0.retain(|(name, _)| keep(name.as_ref()));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Json(SetId),
    Content(Digest),
}

/// Hands out one shared copy of each distinct set. It keeps no set alive, and its clones are one pool.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    sets: HashMap<Key, Weak<Packed>>,
    names: HashSet<FeatureName>,
    sweep_at: usize,
}

impl Pool {
    /// Parses the sets that are not in use already, and shares the others.
    pub fn decode(&self, raw: &RawFeatures<'_>) -> Result<Features, serde_json::Error> {
        let mut tables = self.tables();
        Ok(Features {
            flags: tables.decode_kind(&raw.flags, Kind::Flags, FlagSet)?,
            attributes: tables.decode_kind(&raw.attributes, Kind::Attributes, AttributeSet)?,
            instances: tables.decode_kind(&raw.instances, Kind::Instances, InstanceSet)?,
        })
    }

    /// Replaces each set with the shared copy of its content.
    pub fn share(&self, features: &mut Features) {
        let flags = features.flags.values_mut().map(|set| &mut set.0);
        let attributes = features.attributes.values_mut().map(|set| &mut set.0);
        let instances = features.instances.values_mut().map(|set| &mut set.0);
        let mut tables = self.tables();
        for packed in flags.chain(attributes).chain(instances) {
            *packed = tables.shared(packed);
        }
    }

    /// The shared copy of these attributes.
    pub fn share_attributes(&self, set: &AttributeSet) -> AttributeSet {
        AttributeSet(self.tables().shared(&set.0))
    }

    /// The shared copy of these flags.
    pub fn share_flags(&self, set: &FlagSet) -> FlagSet {
        FlagSet(self.tables().shared(&set.0))
    }

    /// The set with this id if it is in use, with the shared copy of its feature's name.
    pub(crate) fn find(&self, name: &str, id: SetId) -> Option<(FeatureName, Arc<Packed>)> {
        let mut tables = self.tables();
        let set = tables.live(Key::Json(id))?;
        Some((tables.name(name), set))
    }

    pub(crate) fn parse(&self, id: SetId, json: &[u8]) -> Result<Arc<Packed>, serde_json::Error> {
        self.tables().decode_set(id, json)
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tables {
    fn decode_kind<Set>(
        &mut self,
        sets: &Entries<'_, RawSet<'_>>,
        kind: Kind,
        wrap: fn(Arc<Packed>) -> Set,
    ) -> Result<FeatureMap<Set>, serde_json::Error> {
        let mut decoded = FeatureMap::new();
        for (name, RawSet(json)) in &sets.0 {
            let packed = self.decode_set(SetId { kind, digest: Digest::of(json) }, json)?;
            decoded.insert(self.name(name.as_ref()), wrap(packed));
        }
        Ok(decoded)
    }

    fn decode_set(&mut self, id: SetId, json: &[u8]) -> Result<Arc<Packed>, serde_json::Error> {
        if let Some(packed) = self.live(Key::Json(id)) {
            return Ok(packed);
        }
        let packed = match id.kind {
            Kind::Flags => parse::<FlagSet>(json)?.0,
            Kind::Attributes => parse::<AttributeSet>(json)?.0,
            Kind::Instances => parse::<InstanceSet>(json)?.0,
        };
        Ok(self.remember(Key::Json(id), &packed))
    }

    fn shared(&mut self, packed: &Arc<Packed>) -> Arc<Packed> {
        let key = Key::Content(packed.digest);
        self.live(key).unwrap_or_else(|| self.remember(key, packed))
    }

    fn live(&self, key: Key) -> Option<Arc<Packed>> {
        self.sets.get(&key).and_then(Weak::upgrade)
    }

    fn remember(&mut self, key: Key, packed: &Arc<Packed>) -> Arc<Packed> {
        self.sweep_if_due();
        self.sets.insert(key, Arc::downgrade(packed));
        packed.clone()
    }

    fn name(&mut self, name: &str) -> FeatureName {
        self.names.get(name).cloned().unwrap_or_else(|| {
            self.sweep_if_due();
            let name = FeatureName::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    fn sweep_if_due(&mut self) {
        if self.sets.len() + self.names.len() >= self.sweep_at {
            self.sets.retain(|_, set| set.strong_count() > 0);
            self.names.retain(|name| Arc::strong_count(name) > 1);
            self.sweep_at = MIN_SWEEP.max(2 * (self.sets.len() + self.names.len()));
        }
    }
}

/// Checking the whole text at once is much cheaper than checking each string in it.
fn parse<Set: for<'de> Deserialize<'de>>(json: &[u8]) -> Result<Set, serde_json::Error> {
    serde_json::from_str(str::from_utf8(json).map_err(serde::de::Error::custom)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(pool: &Pool, json: &str) -> Features {
        pool.decode(&serde_json::from_str(json).unwrap()).unwrap()
    }

    #[test]
    fn equal_sets_are_stored_once_and_kinds_stay_apart() {
        let json = r#"{"flags":{"a.b":{"elements":{"k":null}}},"attributes":{"a.b":{"elements":{"k":null}}}}"#;
        let pool = Pool::default();
        let (first, second) = (decode(&pool, json), decode(&pool, json));

        assert!(Arc::ptr_eq(&first.attributes["a.b"].0, &second.attributes["a.b"].0));
        assert_eq!(second, serde_json::from_str(json).unwrap());
    }

    #[test]
    fn sets_and_names_go_with_their_last_user() {
        let pool = Pool::default();
        for turn in 0..10 * MIN_SWEEP {
            decode(
                &pool,
                &format!(r#"{{"flags":{{"a.f{turn}":{{"elements":{{"k{turn}":{{}}}}}}}}}}"#),
            );
        }
        let tables = pool.tables();
        assert!(tables.sets.len() + tables.names.len() <= MIN_SWEEP);
    }
}
