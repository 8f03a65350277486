//! Reading the spec of a rule object so that a field which is not known fails its rule.

use nfd_rules::{GroupRule, Rule};
use serde::{Deserialize, Deserializer};

use crate::{GroupSpec, RuleSpec};

impl<'de> Deserialize<'de> for RuleSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, expecting = "struct RuleSpec")]
        struct Known {
            rules: Vec<Rule>,
        }
        let (Known { mut rules }, unknown) = read(deserializer)?;
        mark(rules.iter_mut().map(|rule| &mut rule.unknown_field).collect(), "rules", unknown);
        Ok(Self { rules })
    }
}

impl<'de> Deserialize<'de> for GroupSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "struct GroupSpec")]
        struct Known {
            feature_group_rules: Vec<GroupRule>,
        }
        let (Known { feature_group_rules: mut rules }, unknown) = read(deserializer)?;
        let marks = rules.iter_mut().map(|rule| &mut rule.unknown_field).collect();
        mark(marks, "featureGroupRules", unknown);
        Ok(Self { feature_group_rules: rules })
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
