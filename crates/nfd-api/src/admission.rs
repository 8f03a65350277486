//! Reading rule objects only as far as a master has room for them.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use nfd_policy::{NoRoom, Room, RuleSet};
use nfd_rules::{CompiledRule, Rule};
use serde::de::Error as _;
use serde_json::value::RawValue;

use crate::decoders::{group_object, lenient_status, rule_object};
use crate::{
    DecodeError, Decoder, Event, GroupSpec, GroupStatus, Meta, RuleDecoder, RuleSpec, RuleStatus,
    RulesObject,
};

/// Decodes the NodeFeatureRules or NodeFeatureGroups of one list or watch. An object for which
/// there is no [`Room`] is unreadable, and rules that are known are shared and not compiled again.
#[derive(Debug)]
pub struct WithinRoom<Status> {
    room: Room,
    /// The last version of each object that was read.
    read: BTreeMap<String, RuleSet>,
    /// The size of each that was refused.
    waiting: BTreeMap<String, usize>,
    has_listed: bool,
    status: PhantomData<Status>,
}

fn key(meta: &Meta) -> String {
    format!("{}/{}", meta.namespace, meta.name)
}

impl Default for WithinRoom<RuleStatus> {
    fn default() -> Self {
        Self::of(Room::for_rules())
    }
}

impl Default for WithinRoom<GroupStatus> {
    fn default() -> Self {
        Self::of(Room::for_groups())
    }
}

impl<Status> WithinRoom<Status> {
    fn of(room: Room) -> Self {
        let (read, waiting) = Default::default();
        Self { room, read, waiting, has_listed: false, status: PhantomData }
    }

    /// Takes each event of its watch. Says whether a new list would read an object that was refused.
    pub fn follow(&mut self, event: &Event<RulesObject<Status>>) -> bool {
        let gone = match event {
            Event::Listed(objects) => {
                self.has_listed = true;
                let listed: BTreeSet<String> = objects.iter().map(|one| key(&one.meta)).collect();
                let known = self.read.keys().chain(self.waiting.keys());
                known.filter(|key| !listed.contains(*key)).cloned().collect()
            }
            Event::Deleted(object) => vec![key(&object.meta)],
            _ => Vec::new(),
        };
        for key in gone {
            self.room.release(&key);
            self.read.remove(&key);
            self.waiting.remove(&key);
        }
        self.waiting.iter().any(|(key, size)| self.check(key, *size).is_ok())
    }

    fn check(&self, key: &str, size: usize) -> Result<(), NoRoom> {
        self.room.check(key, size).and_then(|()| Room::check_process(size))
    }

    fn compile(
        &mut self,
        meta: &Meta,
        rules: Vec<Rule>,
        was_unreadable: bool,
    ) -> Result<RuleSet, DecodeError> {
        let key = key(meta);
        let is_same = |set: &&RuleSet| set.rules().iter().map(CompiledRule::spec).eq(&rules);
        if let Some(known) = self.read.get(&key).filter(is_same) {
            return Ok(known.clone());
        }
        let size = Room::size_of(&rules);
        // The first list keeps the last master's choice, or the culprit could take another's place.
        let verdict = if was_unreadable && !self.has_listed {
            Err("the last master did not read it, so the other objects come first".to_owned())
        } else {
            let taken = self.check(&key, size).and_then(|()| self.room.take(&key, size));
            taken.map_err(|no_room| no_room.to_string())
        };
        if let Err(cause) = verdict {
            self.waiting.insert(key, size);
            return Err(serde_json::Error::custom(cause).into());
        }
        let set = RuleSet::new(&*meta.name, rules);
        self.read.insert(key, set.clone());
        Ok(set)
    }
}

impl Decoder for WithinRoom<RuleStatus> {
    type Spec<'a> = RuleSpec;
    type Status<'a> = Option<&'a RawValue>;
    type Output = RulesObject<RuleStatus>;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(RuleSpec, Option<&RawValue>), DecodeError>,
    ) -> Self::Output {
        self.waiting.remove(&key(&meta));
        let status: RuleStatus = lenient_status(body.as_ref().ok().and_then(|(_, status)| *status));
        let was_unreadable = status.observed_generation == meta.generation
            && status.conditions.iter().any(|condition| condition.reason == "Unreadable");
        let spec = body.map(|(spec, _)| spec);
        rule_object(meta, spec, status, |meta, rules| self.compile(meta, rules, was_unreadable))
    }

    fn decode_without_spec(
        &mut self,
        meta: Meta,
        error: DecodeError,
        status: Option<&RawValue>,
    ) -> Self::Output {
        self.waiting.remove(&key(&meta));
        RuleDecoder.decode_without_spec(meta, error, status)
    }
}

impl Decoder for WithinRoom<GroupStatus> {
    type Spec<'a> = GroupSpec;
    type Status<'a> = Option<&'a RawValue>;
    type Output = RulesObject<GroupStatus>;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(GroupSpec, Option<&RawValue>), DecodeError>,
    ) -> Self::Output {
        self.waiting.remove(&key(&meta));
        group_object(meta, body, |meta, rules| self.compile(meta, rules, false))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    type Rules = WithinRoom<RuleStatus>;

    /// An object whose rules take a little over so many MiB.
    fn read(
        rules: &mut Rules,
        name: &str,
        mebibytes: usize,
        status: Value,
    ) -> RulesObject<RuleStatus> {
        let spec = json!({"rules": [{"labelsTemplate": "x".repeat(mebibytes << 20)}]});
        let object = json!({"metadata": {"name": name}, "spec": spec, "status": status});
        rules.decode_json(object.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn what_was_refused_stays_so_over_a_restart_and_is_read_once_there_is_room() {
        let (mut rules, none) = (Rules::default(), Value::Null);
        let unreadable = json!({"conditions": [{"reason": "Unreadable"}]});
        let list = vec![
            read(&mut rules, "a", 8, unreadable.clone()),
            read(&mut rules, "b", 8, none.clone()),
        ];
        assert_eq!(Vec::from_iter(list.iter().map(|one| one.rules.is_ok())), [false, true]);
        assert!(!rules.follow(&Event::Listed(list)));
        let refusal = read(&mut rules, "a", 8, unreadable.clone()).rules.unwrap_err().to_string();
        assert!(refusal.starts_with("its rules take 8194 KiB, and 8190 KiB are left"), "{refusal}");

        let [once, again] = [(); 2].map(|()| read(&mut rules, "b", 8, none.clone()));
        let compiled = |object: &RulesObject<_>| object.rules.as_ref().unwrap().rules().as_ptr();
        assert_eq!(compiled(&once), compiled(&again));

        assert!(rules.follow(&Event::Deleted(once)));
        let list = vec![read(&mut rules, "a", 8, unreadable)];
        assert!(list[0].rules.is_ok());
        assert!(!rules.follow(&Event::Listed(list)));
    }
}
