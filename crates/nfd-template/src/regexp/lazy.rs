//! Patterns that are compiled when they are used, and stay so only while there is room.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use nfd_basics::BoundedCache;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::{Input, meta};

use super::budget::OVERHEAD_BYTES;
use super::{Regexp, RegexpError};

/// What one thread keeps of compiled patterns, and of what their searches have learnt.
const ENGINES_BYTES: usize = 28 << 20;
const SCRATCH_BYTES: usize = 8 << 20;

thread_local! {
    static STORE: RefCell<Store> = const { RefCell::new(Store::new()) };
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

/// By the id of a pattern, and weighed in bytes.
struct Store {
    engines: BoundedCache<u64, meta::Regex>,
    scratch: BoundedCache<u64, Box<meta::Cache>>,
}

impl Store {
    const fn new() -> Self {
        Self {
            engines: BoundedCache::new(ENGINES_BYTES),
            scratch: BoundedCache::new(SCRATCH_BYTES),
        }
    }

    fn insert(&mut self, id: u64, engine: meta::Regex, bytes: usize) {
        // Scratch space fits only the engine that made it.
        self.scratch.remove(&id);
        self.engines.insert_weighing(id, engine, bytes);
    }

    fn remove(&mut self, id: u64) {
        self.engines.remove(&id);
        self.scratch.remove(&id);
    }

    fn search(&mut self, id: u64, text: &str) -> Option<bool> {
        let engine = self.engines.get(&id)?;
        let mut scratch = self.scratch.remove(&id).unwrap_or_else(|| engine.create_cache().into());
        let found = engine.search_half_with(&mut scratch, &Input::new(text).earliest(true));
        let bytes = size_of::<meta::Cache>() + scratch.memory_usage();
        self.scratch.insert_weighing(id, scratch, bytes);
        Some(found.is_some())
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
        STORE.with_borrow(|store| assert!(store.engines.weight() <= ENGINES_BYTES));
        assert!(all[0].is_match("abcdefghijklmno0") && !all[0].is_match("abcdefghijklmno1"));
        drop(all);
        STORE.with_borrow(|store| {
            assert_eq!((store.engines.weight(), store.scratch.weight()), (0, 0))
        });
    }
}
