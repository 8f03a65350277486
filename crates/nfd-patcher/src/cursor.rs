//! Looks names up in a sorted set in one walk, instead of with a search for each.

use std::cmp::Ordering;
use std::iter::Peekable;

pub(crate) struct Cursor<I: Iterator>(Peekable<I>);

impl<'a, V, I: Iterator<Item = (&'a str, V)>> Cursor<I> {
    pub(crate) fn new(sorted: I) -> Self {
        Self(sorted.peekable())
    }

    /// Each name must come after the one before.
    pub(crate) fn seek(&mut self, name: &str) -> Option<V> {
        loop {
            match self.0.peek()?.0.cmp(name) {
                Ordering::Less => drop(self.0.next()),
                Ordering::Equal => return self.0.next().map(|(_, value)| value),
                Ordering::Greater => return None,
            }
        }
    }
}
