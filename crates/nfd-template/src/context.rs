//! One render's arena and budgets. Whatever creates a value or does work pays here first.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    collections::BTreeMap,
    ops::Deref,
    sync::Arc,
};

use bumpalo::Bump;
use regex_automata::nfa::thompson::WhichCaptures;

use crate::{
    Regexp, RegexpError,
    collections::{Entry, List, ListType, Map, MapType},
    error::Result,
    limits::{self, Limit},
    regexp, text,
    value::Value,
};

/// How many bytes can be copied, compared or searched in about the time of one step.
const BYTES_PER_STEP: usize = 32;
/// What a list or map costs before it holds anything.
const HEADER_BYTES: usize = size_of::<Map>();

pub(crate) type Compiled = std::result::Result<Arc<Regexp>, RegexpError>;
pub(crate) type Regexps = BTreeMap<Vec<u8>, Compiled>;

pub(crate) struct Context<'a> {
    pub arena: &'a Bump,
    steps_given: usize,
    steps_left: Cell<usize>,
    /// Work that was done and could not be paid for, in steps.
    debt: Cell<usize>,
    bytes_left: Cell<usize>,
    precompiled: &'a Regexps,
    compiled: RefCell<Regexps>,
}

impl<'a> Context<'a> {
    pub fn new(arena: &'a Bump, precompiled: &'a Regexps, steps_given: usize) -> Self {
        let (steps_left, bytes_left) = (Cell::new(steps_given), Cell::new(limits::MEMORY_BYTES));
        let (debt, compiled) = Default::default();
        Self { arena, steps_given, steps_left, debt, bytes_left, precompiled, compiled }
    }

    /// All the work so far in steps, with what it took to fill memory and `other_bytes`.
    pub fn cost(&self, other_bytes: usize) -> usize {
        let bytes = limits::MEMORY_BYTES - self.bytes_left.get() + other_bytes;
        self.steps_given - self.steps_left.get() + self.debt.get() + bytes / BYTES_PER_STEP
    }

    pub fn has_run_out(&self) -> bool {
        self.debt.get() > 0
    }

    pub fn step(&self, steps: usize) -> Result<()> {
        let left = self.steps_left.get().checked_sub(steps);
        self.steps_left.set(left.unwrap_or(0));
        if left.is_none() {
            self.debt.set(1);
            return Err(Limit::Steps.into());
        }
        Ok(())
    }

    /// Pays for one quick pass over some bytes.
    pub fn scan(&self, bytes: usize) -> Result<()> {
        self.step(1 + bytes / BYTES_PER_STEP)
    }

    pub fn allocate(&self, bytes: usize) -> Result<()> {
        self.bytes_left.set(self.bytes_left.get().checked_sub(bytes).ok_or(Limit::Memory)?);
        Ok(())
    }

    /// A string as text, for work that goes character by character and costs a step each.
    pub fn text(&self, value: Value<'a>) -> Result<Cow<'a, str>> {
        self.step(value.bytes().len())?;
        Ok(value.text())
    }

    pub fn string(&self, bytes: impl AsRef<[u8]>) -> Result<Value<'a>> {
        let bytes = bytes.as_ref();
        if bytes.len() > limits::TEXT_BYTES {
            return Err(Limit::Text.into());
        }
        self.allocate(bytes.len())?;
        Ok(Value::Str(self.arena.alloc_slice_copy(bytes)))
    }

    /// The string that `write` writes.
    pub fn build(&self, write: impl FnOnce(&mut Buffer) -> Result<()>) -> Result<Value<'a>> {
        let mut buffer = Buffer::default();
        write(&mut buffer)?;
        self.string(&*buffer)
    }

    /// Gathers items at a step each, and stops as soon as a budget is spent.
    pub fn gather<T>(&self, items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        self.allocate(HEADER_BYTES)?;
        let paid = items.into_iter().map(|item| {
            // Once here, and once when the caller copies it to the arena.
            self.allocate(2 * size_of::<T>())?;
            self.step(1).and(item)
        });
        paid.collect()
    }

    pub fn list(
        &self,
        ty: ListType,
        items: impl IntoIterator<Item = Value<'a>>,
    ) -> Result<List<'a>> {
        self.try_list(ty, items.into_iter().map(Ok))
    }

    pub fn try_list(
        &self,
        ty: ListType,
        items: impl IntoIterator<Item = Result<Value<'a>>>,
    ) -> Result<List<'a>> {
        Ok(List::new(self.arena, ty, self.gather(items)?))
    }

    pub fn map(
        &self,
        ty: MapType,
        entries: impl IntoIterator<Item = Result<Entry<'a>>>,
    ) -> Result<Value<'a>> {
        let entries = self.gather(entries)?;
        self.sort(entries.iter().map(|entry| entry.0))?;
        Ok(Value::Map(Map::new(self.arena, ty, entries)))
    }

    /// Pays for sorting by these keys.
    pub fn sort(&self, keys: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<()> {
        let rounds = keys.len().max(1).ilog2() as usize;
        self.scan(keys.map(|key| (key.len() + BYTES_PER_STEP / 2) * rounds).sum())
    }

    /// A pattern, compiled at most once a render. The outer error is a spent budget.
    pub fn regexp(&self, pattern: &[u8]) -> Result<Compiled> {
        let known = self.precompiled.get(pattern).cloned();
        if let Some(known) = known.or_else(|| self.compiled.borrow().get(pattern).cloned()) {
            return Ok(known);
        }
        let (compiled, bytes) = compile(pattern);
        self.step(bytes / 2).inspect_err(|_| self.debt.set(1 + bytes / 2))?;
        self.allocate(bytes + regexp::SEARCH_CACHE_BYTES)?;
        self.compiled.borrow_mut().insert(pattern.into(), compiled.clone());
        Ok(compiled)
    }
}

/// Compiles a pattern, and says how many bytes of work that was.
pub(crate) fn compile(pattern: &[u8]) -> (Compiled, usize) {
    let (compiled, bytes) = Regexp::measured(&text::lossy(pattern), WhichCaptures::All);
    (compiled.map(Arc::new), pattern.len() + bytes)
}

/// Text being written, which cannot outgrow the size limit.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.repeat(bytes.as_ref(), 1)
    }

    pub fn repeat(&mut self, bytes: &[u8], count: usize) -> Result<()> {
        let length = bytes.len().saturating_mul(count);
        if length > limits::TEXT_BYTES - self.0.len() {
            return Err(Limit::Text.into());
        }
        match count {
            1 => self.0.extend_from_slice(bytes),
            _ if length > 0 => self.0.extend(bytes.repeat(count)),
            _ => {}
        }
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}
