//! Reading rule objects only as far as a master has room for them.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use nfd_policy::{Room, RuleSet};
use nfd_rules::{CompiledRule, Rule};
use serde::de::Error as _;
use serde_json::value::RawValue;

use crate::decoders::{group_object, lenient_status, rule_object};
use crate::unknown_fields::Limited;
use crate::{
    Condition, DecodeError, Decoder, Event, GroupDecoder, GroupSpec, GroupStatus, Meta,
    RuleDecoder, RuleSpec, RuleStatus, RulesObject,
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

/// What an object's status says that the last master made of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Record {
    Read,
    Unreadable,
    None,
}

/// On the first list, objects without a record get no more than this, until all with one are read.
const UNRECORDED_BYTES: usize = 1 << 20;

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
        match event {
            Event::Listed(objects) => return self.follow_list(objects),
            Event::Deleted(object) => self.forget(&key(&object.meta)),
            _ => {}
        }
        self.could_read_more()
    }

    /// The same for a list alone.
    pub fn follow_list(&mut self, objects: &[RulesObject<Status>]) -> bool {
        self.has_listed = true;
        let listed: BTreeSet<String> = objects.iter().map(|one| key(&one.meta)).collect();
        let known = self.room.names().chain(self.waiting.keys().map(String::as_str));
        for key in Vec::from_iter(known.filter(|key| !listed.contains(*key)).map(str::to_owned)) {
            self.forget(&key);
        }
        self.could_read_more()
    }

    fn forget(&mut self, key: &str) {
        self.room.release(key);
        self.read.remove(key);
        self.waiting.remove(key);
    }

    fn could_read_more(&self) -> bool {
        self.waiting.iter().any(|(key, size)| {
            self.room.check(key, *size).is_ok() && Room::check_process(*size).is_ok()
        })
    }

    fn compile(
        &mut self,
        meta: &Meta,
        rules: Vec<Rule>,
        record: Record,
    ) -> Result<RuleSet, DecodeError> {
        let key = key(meta);
        let is_same = |set: &&RuleSet| set.rules().iter().map(CompiledRule::spec).eq(&rules);
        if let Some(known) = self.read.get(&key).filter(is_same) {
            return Ok(known.clone());
        }
        // Held here, a version that the master has let go of could keep its own undoing out.
        self.read.remove(&key);
        let size = Room::size_of(&rules);
        if let Err(cause) = self.admit(&key, size, record) {
            self.waiting.insert(key, size);
            return Err(serde_json::Error::custom(cause).into());
        }
        let set = RuleSet::new(&*meta.name, rules);
        self.read.insert(key, set.clone());
        Ok(set)
    }

    /// The first list keeps the last master's choice, or a culprit could take another's place.
    fn admit(&mut self, key: &str, size: usize, record: Record) -> Result<(), String> {
        let fits_anyway = record == Record::None && self.room.taken() + size <= UNRECORDED_BYTES;
        let verdict = Room::check_process(size).and_then(|()| match record {
            _ if self.has_listed || fits_anyway => self.room.take(key, size).map(|()| true),
            Record::Read => self.room.restore(key, size).map(|()| true),
            _ => self.room.check(key, size).map(|()| false),
        });
        match verdict {
            Ok(true) => Ok(()),
            Ok(false) => {
                Err("there is no room for it beside the objects that were in force".into())
            }
            Err(no_room) => Err(no_room.to_string()),
        }
    }
}

impl Record {
    fn of(ready: &Condition, meta: &Meta) -> Self {
        match ready.reason.as_str() {
            _ if ready.observed_generation != meta.generation => Self::None,
            "Unreadable" => Self::Unreadable,
            _ => Self::Read,
        }
    }
}

impl Decoder for WithinRoom<RuleStatus> {
    type Spec<'a> = Limited<RuleSpec>;
    type Status<'a> = Option<&'a RawValue>;
    type Output = RulesObject<RuleStatus>;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(Limited<RuleSpec>, Option<&RawValue>), DecodeError>,
    ) -> Self::Output {
        self.waiting.remove(&key(&meta));
        let status: RuleStatus = lenient_status(body.as_ref().ok().and_then(|(_, status)| *status));
        let record = status.conditions.first().map_or(Record::None, |one| Record::of(one, &meta));
        let spec = body.map(|(Limited(spec), _)| spec);
        rule_object(meta, spec, status, |meta, rules| self.compile(meta, rules, record))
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
    type Spec<'a> = Limited<GroupSpec>;
    type Status<'a> = Option<&'a RawValue>;
    type Output = RulesObject<GroupStatus>;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(Limited<GroupSpec>, Option<&RawValue>), DecodeError>,
    ) -> Self::Output {
        self.waiting.remove(&key(&meta));
        let status: GroupStatus =
            lenient_status(body.as_ref().ok().and_then(|(_, status)| *status));
        let record = match status.conditions.first() {
            Some(ready) => Record::of(ready, &meta),
            // Upstream's CRD keeps the members alone.
            None if status.nodes.is_empty() => Record::None,
            None => Record::Read,
        };
        let body = body.map(|(Limited(spec), status)| (spec, status));
        group_object(meta, body, |meta, rules| self.compile(meta, rules, record))
    }

    fn decode_without_spec(
        &mut self,
        meta: Meta,
        error: DecodeError,
        status: Option<&RawValue>,
    ) -> Self::Output {
        self.waiting.remove(&key(&meta));
        GroupDecoder.decode_without_spec(meta, error, status)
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

    fn evaluated() -> Value {
        json!({"conditions": [{"reason": "Evaluated"}]})
    }

    #[test]
    fn what_was_in_force_comes_first_at_a_start_whatever_its_name() {
        let mut groups = WithinRoom::<GroupStatus>::default();
        let mut list = || {
            let all = [("new", 2000, 0), ("small", 250, 1), ("small2", 250, 1), ("wide", 3800, 1)];
            let list = Vec::from(all.map(|(name, kibibytes, members)| {
                let rules = [json!({"varsTemplate": "x".repeat(kibibytes << 10)})];
                let status = json!({"nodes": vec![json!({"name": "n"}); members]});
                let spec = json!({"featureGroupRules": rules});
                let object = json!({"metadata": {"name": name}, "spec": spec, "status": status});
                groups.decode_json(object.to_string().as_bytes()).unwrap()
            }));
            (Vec::from_iter(list.iter().map(|one| one.rules.is_ok())), groups.follow_list(&list))
        };
        let expected = (vec![false, true, true, true], false);
        assert_eq!([list(), list()], [expected.clone(), expected]);
    }

    #[test]
    fn too_many_rules_are_counted_and_not_built() {
        let mut rules = vec![json!({}); RuleSet::MOST_RULES];
        rules.extend([json!({"name": ["no name"]}), json!({})]);
        let object = json!({"metadata": {"name": "o"}, "spec": {"rules": rules}}).to_string();
        let refusal = Rules::default().decode_json(object.as_bytes()).unwrap().rules.unwrap_err();
        assert!(refusal.to_string().contains("it has 5002 rules"), "{refusal}");
    }

    #[test]
    fn what_was_refused_stays_so_over_a_restart_and_is_read_once_there_is_room() {
        let (mut rules, none) = (Rules::default(), Value::Null);
        let unreadable = json!({"conditions": [{"reason": "Unreadable"}]});
        let list = vec![
            read(&mut rules, "a", 8, unreadable.clone()),
            read(&mut rules, "b", 8, evaluated()),
        ];
        assert_eq!(Vec::from_iter(list.iter().map(|one| one.rules.is_ok())), [false, true]);
        assert!(!rules.follow(&Event::Listed(list)));
        let refusal = read(&mut rules, "a", 8, unreadable.clone()).rules.unwrap_err().to_string();
        assert!(refusal.starts_with("its rules take 8197 KiB, and 8187 KiB are left"), "{refusal}");

        let [once, again] = [(); 2].map(|()| read(&mut rules, "b", 8, none.clone()));
        let compiled = |object: &RulesObject<_>| object.rules.as_ref().unwrap().rules().as_ptr();
        assert_eq!(compiled(&once), compiled(&again));

        assert!(rules.follow(&Event::Deleted(once)));
        let list = vec![read(&mut rules, "a", 8, unreadable)];
        assert!(list[0].rules.is_ok());
        assert!(!rules.follow(&Event::Listed(list)));
    }
}
