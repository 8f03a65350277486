//! Lists and maps. They live in the render's arena, so one that contains itself leaks nothing and a
//! deep one is dropped without recursion.

use std::{cell::RefCell, ops::Range};

use bumpalo::{Bump, collections::Vec};

use crate::{context::Context, error::Result, value::Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListType {
    Any,
    Strings,
    Ints,
    Chunks,
    Elements,
}

/// A window on a run of values that other lists may share.
#[derive(Clone, Copy)]
pub(crate) struct List<'a> {
    items: &'a RefCell<Vec<'a, Value<'a>>>,
    start: u32,
    end: u32,
    pub ty: ListType,
    /// Go's nil slice: empty, but `null` in JSON.
    pub nil: bool,
}

impl<'a> List<'a> {
    pub fn new(arena: &'a Bump, ty: ListType, items: impl IntoIterator<Item = Value<'a>>) -> Self {
        let items = Vec::from_iter_in(items, arena);
        Self {
            start: 0,
            end: items.len() as u32,
            items: arena.alloc(RefCell::new(items)),
            ty,
            nil: false,
        }
    }

    pub fn nil_if_empty(self) -> Self {
        Self { nil: self.len() == 0, ..self }
    }

    pub fn len(self) -> usize {
        self.window().len()
    }

    fn window(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator {
        self.window().map(|index| self.items.borrow()[index])
    }

    pub fn get(self, index: usize) -> Option<Value<'a>> {
        self.items.borrow()[self.window()].get(index).copied()
    }

    pub fn slice(self, from: usize, to: usize) -> Option<Self> {
        (from <= to && to <= self.len()).then(|| Self {
            start: self.start + from as u32,
            end: self.start + to as u32,
            ..self
        })
    }

    /// This list and one more item. A list that ends its run grows in place, which no other window
    /// can see, so appending in a loop costs linear time and memory.
    pub fn appended(self, item: Value<'a>, cx: &Context<'a>) -> Result<Self> {
        if self.ty != ListType::Any || self.window().end != self.items.borrow().len() {
            return cx.list(ListType::Any, self.iter().chain([item]));
        }
        let mut items = self.items.borrow_mut();
        make_room(&mut items, cx)?;
        items.push(item);
        Ok(Self { end: self.end + 1, nil: false, ..self })
    }

    /// Sorts strings in place.
    pub fn sort(self) {
        self.items.borrow_mut()[self.window()].sort_unstable_by_key(|item| item.bytes());
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MapType {
    Dict,
    Strings,
    Element,
    Domain,
    Root,
}

pub(crate) type Entry<'a> = (&'a [u8], Value<'a>);

/// A map in key order, shared by reference as Go's are.
pub(crate) struct Map<'a> {
    entries: RefCell<Vec<'a, Entry<'a>>>,
    pub ty: MapType,
}

impl<'a> Map<'a> {
    /// Of entries with the same key, the last wins.
    pub fn new(
        arena: &'a Bump,
        ty: MapType,
        entries: impl IntoIterator<Item = Entry<'a>>,
    ) -> &'a Self {
        let mut entries = Vec::from_iter_in(entries, arena);
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by_key(|entry| entry.0);
        }
        arena.alloc(Self { entries: RefCell::new(entries), ty })
    }

    pub fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'a>> {
        (0..self.len()).map_while(|index| self.entries.borrow().get(index).copied())
    }

    fn find(&self, key: &[u8]) -> std::result::Result<usize, usize> {
        self.entries.borrow().binary_search_by_key(&key, |entry| entry.0)
    }

    pub fn get(&self, key: &[u8]) -> Option<Value<'a>> {
        self.find(key).ok().map(|index| self.entries.borrow()[index].1)
    }

    /// Sets or, given `None`, removes a key.
    pub fn set(&self, key: &'a [u8], value: Option<Value<'a>>, cx: &Context<'a>) -> Result<()> {
        let place = self.find(key);
        let mut entries = self.entries.borrow_mut();
        match (place, value) {
            (Ok(index), Some(value)) => entries[index].1 = value,
            (Ok(index), None) => {
                cx.scan(entries.len() - index)?;
                entries.remove(index);
            }
            (Err(index), Some(value)) => {
                cx.scan(entries.len() - index)?;
                make_room(&mut entries, cx)?;
                entries.insert(index, (key, value));
            }
            (Err(_), None) => {}
        }
        Ok(())
    }
}

/// Pays for the doubling that one more item would cause.
fn make_room<T>(items: &mut Vec<'_, T>, cx: &Context<'_>) -> Result<()> {
    if items.len() == items.capacity() {
        let extra = items.len().max(4);
        cx.allocate((items.len() + extra) * size_of::<T>())?;
        items.reserve_exact(extra);
    }
    Ok(())
}
