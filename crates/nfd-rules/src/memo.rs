//! Remembers answers by the content of the features that they were computed from.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nfd_basics::BoundedCache;
use nfd_features::{AttributeSet, Digest, Feature, FlagSet, InstanceSet};

use crate::budget::Meter;

/// More machine types than most fleets have.
const CAPACITY: usize = 224;
/// What all memos of a process may hold together.
const TOTAL_BYTES: usize = 12 << 20;
/// What took fewer steps is done again about as quickly as it is looked up.
const FEWEST_STEPS: usize = 8;
/// What an entry takes beside its answer.
const MAP_BYTES: usize = 64;

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(crate) struct Memo<V>(Mutex<Answers<V>>);

type Answers<V> = BoundedCache<Digest, Box<Known<V>>>;

#[derive(Debug)]
struct Known<V> {
    answer: V,
    steps: usize,
    /// If the steps ran out: how many there were. With any other number it may end elsewhere.
    ran_out_of: Option<usize>,
    _room: Room,
}

impl<V: Clone> Memo<V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Answers::new(CAPACITY)))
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
        if let Some(known) = self.answers().get(&key)
            && known.ran_out_of.map_or(known.steps <= left, |had| had == left)
        {
            meter.owe(known.steps);
            if known.ran_out_of.is_some() {
                meter.run_out();
            }
            return known.answer.clone();
        }
        let answer = compute();
        let steps = meter.used() - used;
        if steps >= FEWEST_STEPS
            && let Some(bytes) = size(&answer)
            && let Some(room) = self.make_room(MAP_BYTES + size_of::<Known<V>>() + bytes)
        {
            let ran_out_of = meter.has_run_out().then_some(left);
            let known = Known { answer: answer.clone(), steps, ran_out_of, _room: room };
            self.answers().insert(key, known.into());
        }
        answer
    }

    /// Gives up its own answers if the process has no room left.
    fn make_room(&self, bytes: usize) -> Option<Room> {
        Room::take(bytes).or_else(|| {
            self.answers().clear();
            Room::take(bytes)
        })
    }

    fn answers(&self) -> MutexGuard<'_, Answers<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// So many of [`TOTAL_BYTES`], until it is dropped.
#[derive(Debug)]
struct Room(usize);

impl Room {
    fn take(bytes: usize) -> Option<Self> {
        let held_before = HELD_BYTES.fetch_add(bytes, Relaxed);
        let room = Self(bytes);
        if held_before + bytes <= TOTAL_BYTES { Some(room) } else { None }
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, Relaxed);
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
