//! Remembers answers by the content of the features that they were computed from.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nfd_features::{AttributeSet, Digest, Feature, FlagSet, InstanceSet};

use crate::budget::Meter;

/// More machine types than most fleets have. A full memo starts over, which costs only time.
const CAPACITY: usize = 224;
/// What all memos of a process may hold together.
const TOTAL_BYTES: usize = 12 << 20;
/// What took fewer steps is done again about as quickly as it is looked up.
const FEWEST_STEPS: usize = 8;

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(crate) struct Memo<V>(Mutex<Answers<V>>);

#[derive(Debug)]
struct Answers<V> {
    by_input: BTreeMap<Digest, Box<Known<V>>>,
    bytes: usize,
}

#[derive(Debug)]
struct Known<V> {
    answer: V,
    steps: usize,
    /// If the steps ran out: how many there were. With any other number it may end elsewhere.
    ran_out_of: Option<usize>,
}

impl<V: Clone> Memo<V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Answers { by_input: BTreeMap::new(), bytes: 0 }))
    }

    /// The answer for these inputs, at the same price whether or not it is known. It is stored if
    /// `size` gives the bytes that it points to.
    pub(crate) fn answer<'a>(
        &self,
        inputs: impl IntoIterator<Item = Feature<'a>>,
        meter: &Meter,
        compute: impl FnOnce() -> V,
        size: impl FnOnce(&V) -> Option<usize>,
    ) -> V {
        let (key, used, left) = (fingerprint(inputs), meter.used(), meter.left());
        if let Some(known) = self.answers().by_input.get(&key)
            && known.ran_out_of.map_or(known.steps <= left, |had| had == left)
        {
            meter.owe(known.steps);
            known.ran_out_of.inspect(|_| meter.run_out());
            return known.answer.clone();
        }
        let answer = compute();
        let steps = meter.used() - used;
        if let Some(bytes) = size(&answer).filter(|_| steps >= FEWEST_STEPS) {
            let ran_out_of = meter.has_run_out().then_some(left);
            self.answers().insert(key, Known { answer: answer.clone(), steps, ran_out_of }, bytes);
        }
        answer
    }

    fn answers(&self) -> MutexGuard<'_, Answers<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<V> Answers<V> {
    fn insert(&mut self, key: Digest, known: Known<V>, more_bytes: usize) {
        const MAP_BYTES: usize = 64;
        let bytes = MAP_BYTES + size_of::<Known<V>>() + more_bytes;
        let has_room = || HELD_BYTES.load(Relaxed) + bytes <= TOTAL_BYTES;
        if self.by_input.len() >= CAPACITY || !has_room() {
            self.clear();
        }
        if has_room() {
            HELD_BYTES.fetch_add(bytes, Relaxed);
            self.bytes += bytes;
            self.by_input.insert(key, known.into());
        }
    }

    fn clear(&mut self) {
        self.by_input.clear();
        HELD_BYTES.fetch_sub(std::mem::take(&mut self.bytes), Relaxed);
    }
}

impl<V> Drop for Answers<V> {
    fn drop(&mut self) {
        self.clear();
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
