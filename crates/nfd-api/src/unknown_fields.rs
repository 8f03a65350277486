//! Reading the spec of a rule object so that a field which is not known fails its rule.

use std::fmt;
use std::marker::PhantomData;

use nfd_policy::{Room, RuleSet};
use nfd_rules::{GroupRule, Rule};
use serde::de::{Error as _, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{GroupSpec, RuleSpec};

/// A spec that is read no further than the number of rules that an object may have.
#[derive(Debug, Default)]
pub struct Limited<Spec>(pub(crate) Spec);

impl<'de> Deserialize<'de> for RuleSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        rule_spec::<Vec<_>, _>(deserializer)
    }
}

impl<'de> Deserialize<'de> for Limited<RuleSpec> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        rule_spec::<Few<_>, _>(deserializer).map(Self)
    }
}

impl<'de> Deserialize<'de> for GroupSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        group_spec::<Vec<_>, _>(deserializer)
    }
}

impl<'de> Deserialize<'de> for Limited<GroupSpec> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        group_spec::<Few<_>, _>(deserializer).map(Self)
    }
}

fn rule_spec<'de, List, D: Deserializer<'de>>(deserializer: D) -> Result<RuleSpec, D::Error>
where
    List: Default + Deserialize<'de> + Into<Vec<Rule>>,
{
    #[derive(Default, Deserialize)]
    #[serde(default, expecting = "struct RuleSpec")]
    struct Known<List: Default> {
        rules: List,
    }
    let (known, unknown) = read::<Known<List>, _>(deserializer)?;
    let mut rules = known.rules.into();
    mark(rules.iter_mut().map(|rule| &mut rule.unknown_field).collect(), "rules", unknown);
    Ok(RuleSpec { rules })
}

fn group_spec<'de, List, D: Deserializer<'de>>(deserializer: D) -> Result<GroupSpec, D::Error>
where
    List: Default + Deserialize<'de> + Into<Vec<GroupRule>>,
{
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", expecting = "struct GroupSpec")]
    struct Known<List: Default> {
        feature_group_rules: List,
    }
    let (known, unknown) = read::<Known<List>, _>(deserializer)?;
    let mut rules = known.feature_group_rules.into();
    let marks = rules.iter_mut().map(|rule| &mut rule.unknown_field).collect();
    mark(marks, "featureGroupRules", unknown);
    Ok(GroupSpec { feature_group_rules: rules })
}

/// A rule takes thirty times the bytes of its shortest JSON, so those past the limit are only counted.
#[derive(Default)]
struct Few<T>(Vec<T>);

impl<T> From<Few<T>> for Vec<T> {
    fn from(Few(rules): Few<T>) -> Self {
        rules
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Few<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct List<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
            type Value = Few<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a sequence")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Few<T>, A::Error> {
                let mut rules = Vec::new();
                while rules.len() < RuleSet::MOST_RULES {
                    let Some(rule) = list.next_element()? else { return Ok(Few(rules)) };
                    rules.push(rule);
                }
                let mut count = rules.len();
                while list.next_element::<IgnoredAny>()?.is_some() {
                    count += 1;
                }
                Room::check_count(count).map(|()| Few(rules)).map_err(A::Error::custom)
            }
        }

        deserializer.deserialize_seq(List(PhantomData))
    }
}

/// The value, and the paths that it has no place for.
fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<(T, Vec<String>), D::Error> {
    let mut unknown = Vec::new();
    let known = serde_ignored::deserialize(deserializer, |path| {
        // The library writes a `?` for each `Option` on the way.
        unknown.push(path.to_string().replace(".?", ""));
    })?;
    Ok((known, unknown))
}

/// Gives each rule the first unknown path within it. One beside the list concerns them all.
fn mark(mut marks: Vec<&mut Option<String>>, list: &str, unknown: Vec<String>) {
    let mut beside = None;
    for path in unknown {
        let within = path.strip_prefix(list).and_then(|rest| {
            let (index, field) = rest.strip_prefix('.')?.split_once('.')?;
            Some((marks.get_mut(index.parse::<usize>().ok()?)?, field))
        });
        match within {
            Some((mark, field)) => mark.get_or_insert_with(|| field.to_owned()),
            None => beside.get_or_insert_with(|| format!("spec.{path}")),
        };
    }
    for mark in marks.into_iter().filter(|mark| mark.is_none()) {
        mark.clone_from(&beside);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_field_marks_its_own_rule_or_all_if_it_is_in_none() {
        let deep =
            json!({"feature": "a.b", "matchExpressions": {"c": {"op": "Exists", "unless": 1}}});
        for (spec, expected) in [
            (json!({"rules": [{"name": "a"}, {"name": "b"}]}), [None, None]),
            (json!({"rules": [{"name": "a"}, {"nodeSelector": {}}]}), [None, Some("nodeSelector")]),
            (
                json!({"rules": [{"matchFeatures": [deep]}, {}]}),
                [Some("matchFeatures.0.matchExpressions.c.unless"), None],
            ),
            (json!({"only": "pool-a", "rules": [{}, {}]}), [Some("spec.only"); 2]),
        ] {
            let rules = RuleSpec::deserialize(&spec).unwrap().rules;
            assert_eq!(
                Vec::from_iter(rules.iter().map(|one| one.unknown_field.as_deref())),
                expected
            );
        }
        let group = GroupSpec::deserialize(json!({"featureGroupRules": [{"x": 1}]})).unwrap();
        assert_eq!(group.feature_group_rules[0].unknown_field.as_deref(), Some("x"));
    }
}
