//! Kubernetes label selectors.

use std::collections::BTreeMap;

use nfd_features::AttributeSet;
use serde::Deserialize;

/// Selects objects by their labels. An empty selector selects all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// Whether an object with these labels is selected.
    pub fn selects(&self, labels: &AttributeSet) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| {
                let value = labels.get(&requirement.key);
                let listed = requirement.values.iter().any(|one| Some(one.as_str()) == value);
                match requirement.operator {
                    Operator::In => listed,
                    Operator::NotIn => !listed,
                    Operator::Exists => value.is_some(),
                    Operator::DoesNotExist => value.is_none(),
                }
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selection() {
        let labels = AttributeSet::from_iter([("team", "gpu")]);
        let require = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (selector, expected) in [
            (json!({}), true),
            (json!({"matchLabels": {"team": "gpu"}}), true),
            (json!({"matchLabels": {"team": "gpu", "tier": "1"}}), false),
            (require("team", "In", &["gpu"]), true),
            (require("team", "NotIn", &["gpu"]), false),
            (require("tier", "NotIn", &["1"]), true),
            (require("tier", "Exists", &[]), false),
            (require("tier", "DoesNotExist", &[]), true),
        ] {
            let parsed = LabelSelector::deserialize(&selector).unwrap();
            assert_eq!(parsed.selects(&labels), expected, "{selector}");
        }
    }
}
