//! The machines that differ from most of their pool.

use std::collections::{BTreeMap, BTreeSet};

use nfd_features::Features;
use serde::Serialize;

use crate::device::NONE;
use crate::facts::{Topic, is_same_memory, memory_bytes};
use crate::profile::{Subject, Value, profile};
use crate::units::memory_size;

/// The nodes that have one odd value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outlier {
    /// What is odd, as `accelerators` or `BIOS`.
    pub subject: String,
    /// What these nodes have.
    pub value: String,
    /// Their names, in the order in which they were given.
    pub nodes: Vec<String>,
    /// What most have.
    pub usual: String,
    /// How many have that.
    pub usual_count: usize,
    /// How many report on the subject.
    pub node_count: usize,
}

/// What more than half of the machines that report on a subject have.
struct Norm {
    value: Value,
    count: usize,
    voters: usize,
}

/// The nodes that have each odd value of each subject.
type Oddities<'a> = BTreeMap<(&'a Subject<'a>, String), (&'a Norm, Vec<String>)>;

/// Finds them in one pool. A subject on which no value has a majority gives none.
///
/// Each machine is read twice, so that no more than one's profile is in memory at a time.
pub fn outliers(pool: &[(&str, &Features)]) -> Vec<Outlier> {
    let memory = median_memory(pool);
    let norms = norms(pool, memory);
    let set_by_most = norms.iter().filter(|(_, norm)| norm.value.key != NONE);
    let set_by_most =
        Vec::from_iter(set_by_most.filter_map(|(one, _)| Some((one, feature_of(one)?))));

    let mut odd = Oddities::new();
    for (name, features) in pool {
        let mut profile = levelled(features, memory);
        for (setting, _) in set_by_most.iter().filter(|one| features.attributes.contains_key(one.1))
        {
            profile.entry((*setting).clone()).or_insert_with(|| Value::plain(NONE));
        }
        for (subject, Value { key, text, hint }) in profile {
            let norm = norms.get_key_value(&subject).filter(|(_, norm)| norm.value.key != key);
            let Some((subject, norm)) = norm else { continue };
            let text = hint.map_or(text.clone(), |hint| format!("{text} ({hint})"));
            odd.entry((subject, text)).or_insert((norm, Vec::new())).1.push((*name).to_owned());
        }
    }
    drop_personal_settings(&mut odd);
    let found = odd.into_iter().map(|((subject, value), (norm, nodes))| Outlier {
        subject: subject.to_string(),
        value,
        nodes,
        usual: norm.value.text.clone(),
        usual_count: norm.count,
        node_count: norm.voters,
    });
    found.collect()
}

fn norms<'a>(pool: &[(&str, &'a Features)], memory: Option<u64>) -> BTreeMap<Subject<'a>, Norm> {
    let mut votes: BTreeMap<Subject<'a>, BTreeMap<String, (String, usize)>> = BTreeMap::new();
    let mut with_feature: BTreeMap<&str, usize> = BTreeMap::new();
    for (_, features) in pool {
        for (subject, Value { key, text, .. }) in levelled(features, memory) {
            votes.entry(subject).or_default().entry(key).or_insert((text, 0)).1 += 1;
        }
        features.attributes.keys().for_each(|name| *with_feature.entry(name).or_default() += 1);
    }
    let norms = votes.into_iter().filter_map(|(subject, mut votes)| {
        let cast: usize = votes.values().map(|(_, count)| count).sum();
        // A machine that has a setting's feature and not the setting has it unset.
        let voters =
            feature_of(&subject).and_then(|name| with_feature.get(name)).map_or(cast, |all| *all);
        votes.entry(NONE.into()).or_insert((NONE.into(), 0)).1 += voters - cast;
        let (key, (text, count)) = votes.into_iter().find(|(_, (_, count))| 2 * count > voters)?;
        Some((subject, Norm { value: Value { key, text, hint: None }, count, voters }))
    });
    norms.collect()
}

/// Where most machines have some setting that most others lack, as when a serial number is part of
/// its name, having one is not odd.
fn drop_personal_settings<'a>(odd: &mut Oddities<'a>) {
    let of_rare = |subject: &Subject<'a>, norm: &Norm| {
        if norm.value.key == NONE { feature_of(subject) } else { None }
    };
    let mut holders: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for ((subject, _), (norm, nodes)) in &*odd {
        if let Some(feature) = of_rare(subject, norm) {
            holders.entry(feature).or_default().extend(nodes.iter().cloned());
        }
    }
    odd.retain(|(subject, _), (norm, _)| {
        of_rare(subject, norm).is_none_or(|feature| 2 * holders[feature].len() <= norm.voters)
    });
}

/// The feature that holds a setting.
fn feature_of<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    match subject {
        Subject::Fact(Topic::Setting { feature, .. }) => Some(feature),
        _ => None,
    }
}

/// If most have about the same, this is it.
fn median_memory(pool: &[(&str, &Features)]) -> Option<u64> {
    let mut sizes = Vec::from_iter(pool.iter().filter_map(|(_, features)| memory_bytes(features)));
    sizes.sort_unstable();
    sizes.get(sizes.len() / 2).copied()
}

/// The profile, with the pool's memory in place of one that is about the same.
fn levelled(features: &Features, usual: Option<u64>) -> BTreeMap<Subject<'_>, Value> {
    let mut profile = profile(features);
    if let Some((own, usual)) = memory_bytes(features).zip(usual)
        && is_same_memory(own, usual)
    {
        profile.insert(Subject::Fact(Topic::Memory), Value::plain(memory_size(usual)));
    }
    profile
}
