//! Rules as the worker's config and `custom.d` spell them: with shorthand, and only for labels.

use std::collections::BTreeMap;

use nfd_rules::{Expression, Op, Rule, Term};
use serde::Deserialize;

use super::match_on::MatchOn;
use super::terms::{branch, exists, listed};

/// A rule of `sources.custom` or `custom.d`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct CustomRule {
    name: String,
    labels: BTreeMap<String, String>,
    labels_template: String,
    vars: BTreeMap<String, String>,
    vars_template: String,
    match_features: Vec<ShortTerm>,
    match_any: Vec<ShortBranch>,
    #[cfg_attr(feature = "schemars", schemars(skip))]
    match_on: Option<MatchOn>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
struct ShortBranch {
    match_features: Vec<ShortTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
struct ShortTerm {
    feature: String,
    match_expressions: Option<ShortExpressions>,
    match_name: Option<ShortExpression>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(
    untagged,
    expecting = "expected a list of `name` and `name=value`, or a map from names to a value, \
                 a list of values or {op, value}"
)]
enum ShortExpressions {
    List(Vec<String>),
    Map(BTreeMap<String, Option<ShortExpression>>),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a value, a list of values or {op, value}")]
enum ShortExpression {
    In(Values),
    // A map and not a struct, to match its keys in any letter case.
    Full(BTreeMap<String, Option<Values>>),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(untagged)]
enum Values {
    One(String),
    Many(Vec<String>),
}

impl Values {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

impl CustomRule {
    pub(super) fn to_rule(&self) -> Rule {
        let terms = |terms: &[ShortTerm]| terms.iter().map(ShortTerm::to_term).collect();
        let mut rule = Rule::default();
        rule.name.clone_from(&self.name);
        rule.labels.clone_from(&self.labels);
        rule.labels_template.clone_from(&self.labels_template);
        rule.vars.clone_from(&self.vars);
        rule.vars_template.clone_from(&self.vars_template);
        rule.match_features = terms(&self.match_features);
        rule.match_any =
            self.match_any.iter().map(|any| branch(terms(&any.match_features))).collect();
        rule
    }

    pub(crate) fn warning(&self) -> Option<String> {
        Some(self.match_on.as_ref()?.warning(&self.name))
    }
}

impl ShortTerm {
    fn to_term(&self) -> Term {
        let mut term = Term::default();
        term.feature.clone_from(&self.feature);
        term.match_name = self.match_name.as_ref().map(ShortExpression::to_expression);
        term.match_expressions = self.match_expressions.as_ref().map(|all| match all {
            ShortExpressions::List(items) => {
                items.iter().map(|item| listed(item, exists())).collect()
            }
            ShortExpressions::Map(map) => map
                .iter()
                .map(|(name, test)| {
                    (
                        name.clone(),
                        test.as_ref().map_or_else(exists, ShortExpression::to_expression),
                    )
                })
                .collect(),
        });
        term
    }
}

impl ShortExpression {
    fn to_expression(&self) -> Expression {
        let fields = match self {
            Self::In(values) => return Expression::new(Op::In, values.as_slice()),
            Self::Full(fields) => fields,
        };
        let field = |wanted: &str| {
            let found = fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.and_then(|(_, values)| values.as_ref()).map_or(&[][..], Values::as_slice)
        };
        let mut expression = Expression::new(field("op").join(",").into(), field("value"));
        expression.value_type = field("type").join(",").into();
        expression
    }
}
