//! How much memory the rules themselves may take in a master.
//!
//! Sizes are estimated and not measured, so the master and the tools agree.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nfd_rules::{Expression, Rule, Term};

const MIB: usize = 1 << 20;
pub(crate) const MOST_RULES: usize = 5000;
/// An object up to this size may use the last fifth of a room, so a runaway one shuts none out.
const MODEST_BYTES: usize = 256 << 10;
/// What a process may hold with all earlier versions, deleted objects and events that wait.
const MOST_HELD_BYTES: usize = 44 * MIB;

/// Past this, earlier versions of rules are not kept, so that they leave room for edits.
const MOST_HELD_WITH_HISTORY: usize = 36 * MIB;

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The sizes of the objects of one kind that a master has read.
#[derive(Clone, Debug)]
pub struct Room {
    most: usize,
    taken: usize,
    sizes: BTreeMap<String, usize>,
}

/// Why an object's rules are not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoRoom {
    /// The other objects have left too little.
    #[error(
        "its rules take {} KiB, and {} KiB are left of the {} KiB for all objects of its kind",
        size.div_ceil(1024), left >> 10, most >> 10
    )]
    Taken {
        /// The object's bytes.
        size: usize,
        /// The bytes that it could have.
        left: usize,
        /// The bytes that objects of its size may have together.
        most: usize,
    },
    /// The process holds too many rules.
    #[error("the master holds {} MiB of rules with their earlier versions", MOST_HELD_BYTES / MIB)]
    EarlierVersions,
    /// The object has this many rules, which is more than
    /// [`RuleSet::MOST_RULES`](crate::RuleSet::MOST_RULES).
    #[error("it has {0} rules, and an object may have {MOST_RULES}")]
    TooMany(usize),
}

impl Room {
    /// For NodeFeatureRules.
    pub fn for_rules() -> Self {
        Self { most: 20 * MIB, taken: 0, sizes: BTreeMap::new() }
    }

    /// For NodeFeatureGroups. Those may be tenants', and so take nothing from the rules.
    pub fn for_groups() -> Self {
        Self { most: 5 * MIB, ..Self::for_rules() }
    }

    /// About how many bytes an object with these rules takes, rather more than less.
    pub fn size_of<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> usize {
        4096 + rules.into_iter().map(rule_size).sum::<usize>()
    }

    /// Whether an object may have so many rules.
    pub fn check_count(rules: usize) -> Result<(), NoRoom> {
        if rules > MOST_RULES { Err(NoRoom::TooMany(rules)) } else { Ok(()) }
    }

    /// Whether an object could have this size, in place of the one that it has.
    pub fn check(&self, name: &str, size: usize) -> Result<(), NoRoom> {
        let own = self.sizes.get(name).copied().unwrap_or(0);
        let most = if size <= MODEST_BYTES { self.most } else { self.most / 5 * 4 };
        let left = most.saturating_sub(self.taken - own).max(own);
        if size > left { Err(NoRoom::Taken { size, left, most }) } else { Ok(()) }
    }

    /// Whether this process can compile rules of this size, beside all that it holds.
    pub fn check_process(size: usize) -> Result<(), NoRoom> {
        let most = if size <= MODEST_BYTES { MOST_HELD_BYTES + 4 * MIB } else { MOST_HELD_BYTES };
        if HELD_BYTES.load(Relaxed) + size > most { Err(NoRoom::EarlierVersions) } else { Ok(()) }
    }

    /// Whether this process can keep one more earlier version of a rule.
    pub fn has_room_for_history(rule: &Rule) -> bool {
        HELD_BYTES.load(Relaxed) + rule_size(rule) <= MOST_HELD_WITH_HISTORY
    }

    /// The objects that have some of it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sizes.keys().map(String::as_str)
    }

    /// The bytes that all objects have.
    pub fn taken(&self) -> usize {
        self.taken
    }

    /// Gives back the size that an object had under the last master. Objects come by name then, and
    /// not in the order in which they fitted, so the room stretches by a fifth.
    pub fn restore(&mut self, name: &str, size: usize) -> Result<(), NoRoom> {
        if size > self.most / 5 * 4 || self.taken + size > self.most / 5 * 6 {
            self.check(name, size)?;
        }
        self.set(name, size);
        Ok(())
    }

    /// Gives an object this size, if it fits.
    pub fn take(&mut self, name: &str, size: usize) -> Result<(), NoRoom> {
        self.check(name, size)?;
        self.set(name, size);
        Ok(())
    }

    fn set(&mut self, name: &str, size: usize) {
        self.release(name);
        self.sizes.insert(name.to_owned(), size);
        self.taken += size;
    }

    /// Frees what an object has.
    pub fn release(&mut self, name: &str) {
        self.taken -= self.sizes.remove(name).unwrap_or(0);
    }
}

/// Counts compiled rules for as long as it lives.
#[derive(Debug)]
pub(crate) struct Held(usize);

impl Held {
    pub(crate) fn new(rules: &[Rule]) -> Self {
        let size = Room::size_of(rules);
        HELD_BYTES.fetch_add(size, Relaxed);
        Self(size)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, Relaxed);
    }
}

// Most texts are kept both as written and compiled, and a map has room for eleven entries at least.
// A test compares these numbers with what is allocated.

fn rule_size(rule: &Rule) -> usize {
    let maps = [&rule.labels, &rule.vars, &rule.annotations, &rule.extended_resources];
    let map_size = |map: &BTreeMap<String, String>| {
        640 + map.iter().map(|(key, value)| 128 + 2 * (key.len() + value.len())).sum::<usize>()
    };
    let taints = rule.taints.iter().map(|taint| 384 + taint.key.len() + taint.value.len());
    768 + 2 * rule.name.len()
        + maps.into_iter().filter(|map| !map.is_empty()).map(map_size).sum::<usize>()
        + rule.templates().map(|(_, source)| source.len()).sum::<usize>()
        + taints.sum::<usize>()
        + 64 * rule.match_any.len()
        + rule.terms().map(term_size).sum::<usize>()
        + rule.unknown_field.as_ref().map_or(0, String::len)
}

fn term_size(term: &Term) -> usize {
    let keyed = term.match_expressions.as_ref().map_or(0, |expressions| {
        let sizes = expressions.iter().map(|(key, one)| 320 + 3 * key.len() + expression_size(one));
        900 + sizes.sum::<usize>()
    });
    448 + 3 * term.feature.len() + keyed + term.match_name.as_ref().map_or(0, expression_size)
}

fn expression_size(expression: &Expression) -> usize {
    let values = expression.value.iter().map(|value| 160 + 2 * value.len());
    2 * (expression.op.as_str().len() + expression.value_type.as_str().len())
        + values.sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_objects_leave_a_fifth_to_modest_ones() {
        let mut room = Room::for_rules();
        room.take("a", 10 * MIB).unwrap();
        let refusal = NoRoom::Taken { size: 7 * MIB, left: 6 * MIB, most: 16 * MIB };
        assert_eq!(room.take("b", 7 * MIB), Err(refusal));
        room.take("b", 6 * MIB).unwrap();
        let fitting = (0..).take_while(|n| room.take(&n.to_string(), MODEST_BYTES).is_ok()).count();
        assert_eq!(fitting, 16);
    }

    #[test]
    fn an_object_that_does_not_grow_always_fits_and_a_refusal_changes_nothing() {
        let mut room = Room::for_groups();
        room.take("large", 4 * MIB).unwrap();
        room.take("modest", MODEST_BYTES).unwrap();
        assert!(room.take("large", 4 * MIB + 1).is_err());
        assert!(room.take("other", MIB).is_err());
        room.take("large", 4 * MIB).unwrap();
        room.release("large");
        room.take("other", 3 * MIB).unwrap();
    }
}
