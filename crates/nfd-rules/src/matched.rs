//! The feature `rule.matched`, kept so that reading a few of its keys costs the same at any size.

use std::collections::HashMap;

use nfd_features::AttributeSet;

use crate::budget::{BYTES_PER_STEP, Meter};

/// What it takes to put one attribute into a set.
const STEPS_PER_ATTRIBUTE: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Matched {
    /// Later ones win.
    sets: Vec<AttributeSet>,
    /// What it takes to join them all.
    steps_to_join: usize,
    /// Which of the first `indexed` sets has each key last.
    index: HashMap<Box<str>, usize>,
    indexed: usize,
    /// The first `joined` sets as one.
    whole: AttributeSet,
    joined: usize,
}

impl Matched {
    pub(crate) fn push(&mut self, set: &AttributeSet) {
        if !set.is_empty() {
            self.steps_to_join += STEPS_PER_ATTRIBUTE * set.len() + set.text_len() / BYTES_PER_STEP;
            self.sets.push(set.clone());
        }
    }

    pub(crate) fn whole(&mut self) -> AttributeSet {
        if self.joined < self.sets.len() {
            let sets = [&self.whole].into_iter().chain(&self.sets[self.joined..]);
            self.whole = sets.flat_map(AttributeSet::iter).collect();
            self.joined = self.sets.len();
        }
        self.whole.clone()
    }

    /// The attributes with these keys, or all.
    pub(crate) fn part(&mut self, keys: Option<&[String]>, meter: &Meter) -> AttributeSet {
        let Some(keys) = keys else {
            return if meter.pay(self.steps_to_join) {
                self.whole()
            } else {
                AttributeSet::default()
            };
        };
        for (at, set) in self.sets.iter().enumerate().skip(self.indexed) {
            self.index.extend(set.iter().map(|(key, _)| (key.into(), at)));
        }
        self.indexed = self.sets.len();
        let found = keys
            .iter()
            .filter_map(|key| Some((key, self.sets[*self.index.get(key.as_str())?].get(key)?)));
        let steps = |value: &str| STEPS_PER_ATTRIBUTE + value.len() / BYTES_PER_STEP;
        found.take_while(|(_, value)| meter.pay(steps(value))).collect()
    }
}
