//! What the guards leave in a status, for the next master and for the tools.

use std::collections::BTreeMap;

use nfd_api::{GuardStatus, Hit, Item};

use super::{Hold, Key, Scope};
use crate::clock::Time;

/// The most holds, and the most counts, in one status.
const MOST_STORED: usize = 600;

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) holds: Vec<StoredHold>,
    /// With the number of nodes.
    pub(crate) recent: BTreeMap<StoredHit, usize>,
}

pub(crate) struct StoredHold {
    pub(crate) key: Key,
    pub(crate) scope: Scope,
    pub(crate) hold: Hold,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StoredHit {
    pub(crate) key: Key,
    pub(crate) scope: Scope,
    pub(crate) at: Time,
}

impl Memory {
    pub(super) fn count(&mut self, key: &Key, scope: &Scope, at: Time) {
        let hit = StoredHit { key: key.clone(), scope: scope.clone(), at };
        *self.recent.entry(hit).or_default() += 1;
    }

    /// Leaves out what cannot be read. No time can lie after `latest`.
    pub(crate) fn read<'a>(statuses: impl Iterator<Item = &'a GuardStatus>, latest: Time) -> Self {
        let key = |item: &Item| Key::new(item.kind, &item.name);
        let time = |text: &str| text.parse::<Time>().ok().map(|time| time.min(latest));
        let mut memory = Self::default();
        for status in statuses {
            memory.holds.extend(status.holds.iter().filter_map(|one| {
                let (nodes, out_of) = (one.nodes.try_into().ok()?, one.out_of.try_into().ok()?);
                let hold = Hold { since: time(&one.since)?, nodes, out_of };
                Some(StoredHold { key: key(&one.item), scope: Scope::named(&one.pool), hold })
            }));
            memory.recent.extend(status.recent.iter().filter_map(|one| {
                let scope = Scope::named(&one.pool);
                let hit = StoredHit { key: key(&one.item), scope, at: time(&one.at)? };
                Some((hit, one.nodes.try_into().ok()?))
            }));
        }
        memory
    }

    /// Splits it by the object in whose status each key belongs.
    pub(crate) fn write<Object: Ord>(
        &self,
        mut home: impl FnMut(&Key) -> Option<Object>,
    ) -> BTreeMap<Object, GuardStatus> {
        let item = |key: &Key| {
            let mut item = Item::default();
            (item.kind, item.name) = (key.kind, key.name.to_string());
            item
        };
        let pool = |scope: &Scope| scope.pool().map(|name| name.to_string()).unwrap_or_default();
        let mut statuses: BTreeMap<Object, GuardStatus> = BTreeMap::new();
        for StoredHold { key, scope, hold } in self.holds.iter().take(MOST_STORED) {
            let Some(object) = home(key) else { continue };
            let mut one = nfd_api::Hold::default();
            (one.item, one.pool, one.since) = (item(key), pool(scope), hold.since.to_string());
            (one.nodes, one.out_of) = (hold.nodes as i64, hold.out_of as i64);
            statuses.entry(object).or_default().holds.push(one);
        }
        let mut recent = Vec::from_iter(&self.recent);
        recent.sort_by_key(|(hit, nodes)| (hit.key.is_guarded(), std::cmp::Reverse(**nodes)));
        for (StoredHit { key, scope, at }, nodes) in recent.into_iter().take(MOST_STORED) {
            let Some(object) = home(key) else { continue };
            let mut one = Hit::default();
            (one.item, one.pool, one.at) = (item(key), pool(scope), at.to_string());
            one.nodes = *nodes as i64;
            statuses.entry(object).or_default().recent.push(one);
        }
        statuses
    }
}
