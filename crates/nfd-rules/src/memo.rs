//! Remembers answers by the content of the features that they were computed from.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nfd_features::{AttributeSet, Digest, Feature, FlagSet, InstanceSet};

/// More machine types than most fleets have. A full memo starts over, which costs only time.
const CAPACITY: usize = 224;

#[derive(Debug)]
pub(crate) struct Memo<V>(Mutex<HashMap<Digest, V>>);

impl<V: Clone> Memo<V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// The answer for these inputs. It is stored if `worth_keeping`.
    pub(crate) fn answer<'a>(
        &self,
        inputs: impl IntoIterator<Item = Feature<'a>>,
        compute: impl FnOnce() -> V,
        worth_keeping: impl FnOnce(&V) -> bool,
    ) -> V {
        let key = fingerprint(inputs);
        if let Some(known) = self.answers().get(&key) {
            return known.clone();
        }
        let answer = compute();
        if worth_keeping(&answer) {
            let mut answers = self.answers();
            if answers.len() >= CAPACITY {
                answers.clear();
            }
            answers.insert(key, answer.clone());
        }
        answer
    }

    fn answers(&self) -> MutexGuard<'_, HashMap<Digest, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fingerprint<'a>(inputs: impl IntoIterator<Item = Feature<'a>>) -> Digest {
    let mut bytes = Vec::with_capacity(64);
    for feature in inputs {
        for digest in [
            feature.flags.map(FlagSet::digest),
            feature.attributes.map(AttributeSet::digest),
            feature.instances.map(InstanceSet::digest),
        ] {
            bytes.push(u8::from(digest.is_some()));
            bytes.extend_from_slice(digest.as_ref().map_or(&[], Digest::as_bytes));
        }
    }
    Digest::of(&bytes)
}
