//! What an edit does to each rule, and what it takes out by name.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use nfd_policy::names::without_prefix;
use nfd_policy::{RuleSet, key_texts};
use nfd_rules::Rule;

use super::Revision;
use super::rules::{specs, stand_in};

/// How many old rules of its name a rule is compared with.
const MOST_NAMESAKES: usize = 64;

/// For each new rule, the position of the old one that it is a version of: the one of its name,
/// or else one whose name has gone and with which it shares a key or its matchers.
pub(super) fn counterparts(old: &RuleSet, new: &RuleSet) -> Vec<Option<usize>> {
    let old = Vec::from_iter(specs(old));
    let mut by_name: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (position, rule) in old.iter().enumerate() {
        by_name.entry(&rule.name).or_default().push_back(position);
    }
    let mut found = vec![None; new.rules().len()];
    // Names need not be unique, so rules that are the same pair up first.
    for must_be_equal in [true, false] {
        for (rule, found) in specs(new).zip(&mut found).filter(|(_, found)| found.is_none()) {
            let Some(free) = by_name.get_mut(rule.name.as_str()) else { continue };
            let index = free
                .iter()
                .take(MOST_NAMESAKES)
                .position(|one| !must_be_equal || old[*one] == rule);
            *found = index.and_then(|index| free.remove(index));
        }
    }
    let mut gone = BTreeSet::from_iter(by_name.into_values().flatten());
    let (mut by_key, mut by_matchers) =
        (HashMap::<_, VecDeque<_>>::new(), HashMap::<_, VecDeque<_>>::new());
    for &at in &gone {
        keys(old[at]).into_iter().for_each(|key| by_key.entry(key).or_default().push_back(at));
        by_matchers.entry(matchers(old[at])).or_default().push_back(at);
    }
    for (rule, found) in specs(new).zip(&mut found).filter(|(_, found)| found.is_none()) {
        let first_free = |positions: &mut VecDeque<usize>| {
            while positions.front().is_some_and(|at| !gone.contains(at)) {
                positions.pop_front();
            }
            positions.front().copied()
        };
        let sharing = keys(rule).into_iter().filter_map(|key| first_free(by_key.get_mut(&key)?));
        *found = sharing.min().or_else(|| {
            rule.terms().next()?;
            first_free(by_matchers.get_mut(&matchers(rule))?)
        });
        if let Some(at) = found {
            gone.remove(at);
        }
    }
    found
}

/// The same for rules whose matchers are.
fn matchers(rule: &Rule) -> Option<String> {
    serde_json::to_string(&(&rule.match_features, &rule.match_any)).ok()
}

/// The keys that a rule lists, and the parts of keys that its templates spell out.
fn keys(rule: &Rule) -> BTreeSet<String> {
    let maps = [&rule.labels, &rule.vars, &rule.annotations, &rule.extended_resources];
    let listed = maps.into_iter().flat_map(|map| map.keys()).map(String::as_str);
    let spelled =
        rule.templates().flat_map(|(_, text)| key_texts(text).map(move |range| &text[range]));
    let names = listed.chain(spelled).map(|name| without_prefix(name).to_owned());
    names.chain(rule.taints.iter().map(|taint| taint.name())).collect()
}

/// An old version less what an edit takes out of it by name.
pub(crate) struct Trimmed {
    pub(crate) revision: Arc<Revision>,
    /// The edit brings no new key, so nothing that it takes out is half of a renaming.
    pub(crate) stands_alone: bool,
}

impl Revision {
    /// Whether nobody has edited the object, but upstream's CRD has dropped the templates it lacks.
    pub(crate) fn was_pruned_to(&self, new: &Revision) -> bool {
        let pruned = specs(&self.set).cloned().map(|mut rule| {
            (rule.annotations_template, rule.extended_resources_template) = Default::default();
            rule
        });
        self.generation == new.generation && pruned.eq(specs(&new.set).cloned())
    }

    /// None if the edit takes nothing out.
    pub(crate) fn trimmed_to(&self, new: &RuleSet) -> Option<Trimmed> {
        let pairs = counterparts(&self.set, new).into_iter().zip(specs(new));
        let successors: HashMap<usize, &Rule> =
            pairs.filter_map(|(old, rule)| Some((old?, rule))).collect();
        let (mut rules, mut stand_ins, mut changed_at) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (rule, time)) in specs(&self.set).zip(&self.changed_at).enumerate() {
            let Some(successor) = successors.get(&at) else { continue };
            stand_ins.extend(self.stand_ins_at(at).iter().filter_map(|one| {
                let rule = trimmed(one.rule().spec(), successor);
                if rule == *one.rule().spec() {
                    let mut same = one.clone();
                    same.position = rules.len();
                    return Some(same);
                }
                stand_in(self.set.name(), rule, rules.len(), one.generation)
            }));
            rules.push(trimmed(rule, successor));
            changed_at.push(*time);
        }
        let earlier = stand_ins.iter().map(|one| one.rule().spec());
        if specs(&self.set).eq(&rules)
            && earlier.clone().eq(self.stand_ins.iter().map(|one| one.rule().spec()))
        {
            return None;
        }
        let known: BTreeSet<String> = rules.iter().chain(earlier).flat_map(keys).collect();
        let stands_alone = specs(new).flat_map(keys).all(|key| known.contains(&key));
        let set = Arc::new(RuleSet::new(self.set.name().clone(), rules));
        let revision = Revision { set, stand_ins, changed_at, ..self.clone() }.into();
        Some(Trimmed { revision, stands_alone })
    }
}

fn trimmed(old: &Rule, new: &Rule) -> Rule {
    let mut rule = old.clone();
    for (map, listed, template) in [
        (&mut rule.labels, &new.labels, &new.labels_template),
        (&mut rule.vars, &new.vars, &new.vars_template),
        (&mut rule.annotations, &new.annotations, &new.annotations_template),
        (&mut rule.extended_resources, &new.extended_resources, &new.extended_resources_template),
    ] {
        let named = named_in(listed, template);
        map.retain(|key, _| named.contains(without_prefix(key)));
    }
    let taints = BTreeSet::from_iter(new.taints.iter().map(|taint| taint.name()));
    rule.taints.retain(|taint| taints.contains(&taint.name()));
    for (text, listed, template) in [
        (&mut rule.labels_template, &new.labels, &new.labels_template),
        (&mut rule.vars_template, &new.vars, &new.vars_template),
        (&mut rule.annotations_template, &new.annotations, &new.annotations_template),
        (
            &mut rule.extended_resources_template,
            &new.extended_resources,
            &new.extended_resources_template,
        ),
    ] {
        let named = named_in(listed, template);
        let stays = |key: &str| named.contains(without_prefix(key));
        let all = Vec::from_iter(key_texts(text));
        if template.is_empty() && !all.iter().any(|range| stays(&text[range.clone()])) {
            text.clear();
            continue;
        }
        // Cutting a line out could break the template. This makes its key one that nothing reads.
        for range in all.into_iter().rev() {
            if !stays(&text[range.clone()]) && &text[range.clone()] != VOID {
                text.replace_range(range, VOID);
            }
        }
    }
    rule
}

/// The keys that a map lists or a template spells out, without the default prefix.
fn named_in<'a>(listed: &'a BTreeMap<String, String>, template: &'a str) -> BTreeSet<&'a str> {
    let spelled = key_texts(template).map(|range| &template[range]);
    listed.keys().map(String::as_str).chain(spelled).map(without_prefix).collect()
}

/// No label may hold this.
const VOID: &str = "!";
