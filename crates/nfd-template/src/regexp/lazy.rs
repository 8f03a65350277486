//! Patterns that are compiled when they are used, and stay so only while there is room.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::{Input, meta};

use super::budget::OVERHEAD_BYTES;
use super::{Regexp, RegexpError};

/// What one thread keeps of compiled patterns, and of what their searches have learnt.
const ENGINES_BYTES: usize = 28 << 20;
const SCRATCH_BYTES: usize = 8 << 20;

thread_local! {
    static STORE: RefCell<Store> = RefCell::default();
}

/// A [`Regexp`] that costs nothing until it is used. However many there are, those of one thread
/// take a bounded amount of memory.
#[derive(Debug)]
pub struct LazyRegexp {
    id: u64,
    pattern: Box<str>,
    measure: OnceLock<Measure>,
}

#[derive(Debug)]
struct Measure {
    fault: Option<RegexpError>,
    bytes: usize,
    positions: usize,
}

impl LazyRegexp {
    /// Takes a pattern without looking at it.
    pub fn new(pattern: &str) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = COUNT.fetch_add(1, Ordering::Relaxed);
        Self { id, pattern: pattern.into(), measure: OnceLock::new() }
    }

    /// The pattern as it was written.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// What is wrong with it, if anything is.
    pub fn fault(&self) -> Option<&RegexpError> {
        self.measure().fault.as_ref()
    }

    /// How many bytes it takes to compile.
    pub fn bytes(&self) -> usize {
        self.measure().bytes
    }

    /// What a search may cost, in the steps of a template.
    pub fn steps(&self, text: &str) -> usize {
        // Short searches are a table look-up a byte. Long ones may fall back on a slower engine.
        const FREE_WORK: usize = 512;
        const WORK_PER_STEP: usize = 64;
        let work = text.len().saturating_mul(self.measure().positions);
        1 + work.saturating_sub(FREE_WORK) / WORK_PER_STEP
    }

    /// Whether the pattern is sound, and matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        let search = || STORE.with_borrow_mut(|store| store.search(self.id, text));
        self.fault().is_none()
            && search().unwrap_or_else(|| {
                self.compile();
                search().unwrap_or_default()
            })
    }

    fn measure(&self) -> &Measure {
        self.measure.get_or_init(|| self.compile())
    }

    fn compile(&self) -> Measure {
        let (compiled, bytes) = Regexp::measured(&self.pattern, WhichCaptures::Implicit);
        let bytes = bytes + OVERHEAD_BYTES;
        match compiled {
            Ok(Regexp { engine, positions, .. }) => {
                STORE.with_borrow_mut(|store| store.insert(self.id, engine, bytes));
                Measure { fault: None, bytes, positions }
            }
            Err(fault) => Measure { fault: Some(fault), bytes, positions: 0 },
        }
    }
}

impl Drop for LazyRegexp {
    fn drop(&mut self) {
        // At the end of a thread, the store may have gone first.
        let _ = STORE.try_with(|store| store.borrow_mut().remove(self.id));
    }
}

/// A full store starts over, which costs only time.
#[derive(Default)]
struct Store {
    entries: BTreeMap<u64, Entry>,
    engines_bytes: usize,
    scratch_bytes: usize,
}

struct Entry {
    engine: meta::Regex,
    bytes: usize,
    scratch: Option<Box<meta::Cache>>,
    scratch_bytes: usize,
}

impl Store {
    fn insert(&mut self, id: u64, engine: meta::Regex, bytes: usize) {
        if self.engines_bytes + bytes > ENGINES_BYTES {
            *self = Self::default();
        }
        self.engines_bytes += bytes;
        self.entries.insert(id, Entry { engine, bytes, scratch: None, scratch_bytes: 0 });
    }

    fn remove(&mut self, id: u64) {
        if let Some(entry) = self.entries.remove(&id) {
            self.engines_bytes -= entry.bytes;
            self.scratch_bytes -= entry.scratch_bytes;
        }
    }

    fn search(&mut self, id: u64, text: &str) -> Option<bool> {
        let Entry { engine, scratch, scratch_bytes, .. } = self.entries.get_mut(&id)?;
        let scratch = scratch.get_or_insert_with(|| engine.create_cache().into());
        let found = engine.search_half_with(scratch, &Input::new(text).earliest(true)).is_some();
        self.scratch_bytes -= *scratch_bytes;
        *scratch_bytes = size_of::<meta::Cache>() + scratch.memory_usage();
        self.scratch_bytes += *scratch_bytes;
        if self.scratch_bytes > SCRATCH_BYTES {
            self.scratch_bytes = 0;
            for entry in self.entries.values_mut() {
                (entry.scratch, entry.scratch_bytes) = (None, 0);
            }
        }
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_outlast_the_store_and_leave_nothing_in_it() {
        let pattern = |number| LazyRegexp::new(&format!(r"^\pL{{15}}{number}$"));
        let all = Vec::from_iter((0..60).map(pattern));
        assert!(all.iter().map(LazyRegexp::bytes).sum::<usize>() > ENGINES_BYTES);
        STORE.with_borrow(|store| assert!(store.entries.len() < all.len()));
        assert!(all[0].is_match("abcdefghijklmno0") && !all[0].is_match("abcdefghijklmno1"));
        drop(all);
        STORE.with_borrow(|store| assert_eq!((store.engines_bytes, store.scratch_bytes), (0, 0)));
    }
}
