//! What the guards leave in a status, for the next master and for the tools.

use std::collections::BTreeMap;

use nfd_api::{GuardStatus, Hit, Item};
use nfd_features::Digest;

use super::hold::Hold;
use super::{Key, Scope};
use crate::clock::Time;

/// The most holds, and the most counts, in one status.
const MOST_STORED: usize = 600;

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) holds: Vec<StoredHold>,
    pub(crate) recent: BTreeMap<StoredHit, HitNodes>,
}

#[derive(Default)]
pub(crate) struct HitNodes {
    pub(super) count: usize,
    /// The [`digest`] of each, for an eviction. Losses have too many keys to list nodes for each.
    pub(super) digests: String,
}

pub(super) const DIGEST_LENGTH: usize = 8;

pub(super) fn digest(node: &str) -> String {
    let digest = Digest::of(node.as_bytes());
    digest.as_bytes().iter().take(DIGEST_LENGTH / 2).map(|byte| format!("{byte:02x}")).collect()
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
    pub(super) fn count(&mut self, key: &Key, scope: &Scope, at: Time) -> &mut HitNodes {
        let hit = StoredHit { key: key.clone(), scope: scope.clone(), at };
        let nodes = self.recent.entry(hit).or_default();
        nodes.count += 1;
        nodes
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
                Some((
                    hit,
                    HitNodes { count: one.nodes.try_into().ok()?, digests: one.digests.clone() },
                ))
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
        recent.sort_by_key(|(hit, nodes)| (hit.key.is_guarded(), std::cmp::Reverse(nodes.count)));
        for (StoredHit { key, scope, at }, nodes) in recent.into_iter().take(MOST_STORED) {
            let Some(object) = home(key) else { continue };
            let mut one = Hit::default();
            (one.item, one.pool, one.at) = (item(key), pool(scope), at.to_string());
            (one.nodes, one.digests) = (nodes.count as i64, nodes.digests.clone());
            statuses.entry(object).or_default().recent.push(one);
        }
        statuses
    }
}
