//! Rules as people write them. The doc comments here become the CRDs' descriptions.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Taint, open_enum};

/// The key in `matchExpressions` that tests how many instances or names pass the rest of the term.
pub const COUNT: &str = "_count";
/// The attribute feature with the Node's labels, less those that NFD tracks.
pub const NODE_LABEL: &str = "node.label";
/// The attribute feature with the architecture, system and versions in the Node's `status.nodeInfo`.
pub const NODE_INFO: &str = "node.info";

/// What to look for on a node, and what the node gets when it is found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(extend("required" = ["name"])))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rule {
    /// Identifies the rule in logs, Events and status.
    pub name: String,
    /// Node labels. A value `@domain.feature.element` takes that attribute's value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// A Go template over the matched elements that prints one `key=value` label a line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub labels_template: String,
    /// Node annotations.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// A Go template over the matched elements that prints one `key=value` annotation a line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub annotations_template: String,
    /// Values that only later rules see, in the feature `rule.matched`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, String>,
    /// A Go template over the matched elements that prints one `key=value` var a line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vars_template: String,
    /// Node taints. The master sets them only if taints are enabled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Extended resources, each a quantity or `@domain.feature.element`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extended_resources: BTreeMap<String, String>,
    /// A Go template over the matched elements that prints one `key=quantity` resource a line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub extended_resources_template: String,
    /// Terms that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_features: Vec<Term>,
    /// Alternatives of which at least one must hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_any: Vec<Branch>,
    /// The path of a field that the rule was written with and that is not known here. It may
    /// narrow the match, so the rule fails.
    #[serde(skip)]
    pub unknown_field: Option<String>,
}

impl Rule {
    /// Every term, those of `matchAny` first.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.match_any.iter().flat_map(|branch| &branch.match_features).chain(&self.match_features)
    }

    /// The templates that it has.
    pub fn templates(&self) -> impl Iterator<Item = (TemplateField, &str)> + Clone {
        let all = [
            (TemplateField::Labels, self.labels_template.as_str()),
            (TemplateField::Vars, &self.vars_template),
            (TemplateField::Annotations, &self.annotations_template),
            (TemplateField::ExtendedResources, &self.extended_resources_template),
        ];
        all.into_iter().filter(|(_, source)| !source.is_empty())
    }
}

/// A rule that decides membership of a group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(extend("required" = ["name"])))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupRule {
    /// Identifies the rule in logs.
    pub name: String,
    /// Values that the group's later rules see, in the feature `rule.matched`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub vars: BTreeMap<String, String>,
    /// A Go template over the matched elements that prints one `key=value` var a line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vars_template: String,
    /// Terms that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_features: Vec<Term>,
    /// Alternatives of which at least one must hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_any: Vec<Branch>,
    /// The path of a field that the rule was written with and that is not known here. It may
    /// narrow the match, so the rule fails.
    #[serde(skip)]
    pub unknown_field: Option<String>,
}

impl From<GroupRule> for Rule {
    fn from(rule: GroupRule) -> Self {
        let GroupRule { name, vars, vars_template, match_features, match_any, unknown_field } =
            rule;
        Self {
            name,
            vars,
            vars_template,
            match_features,
            match_any,
            unknown_field,
            ..Self::default()
        }
    }
}

/// One alternative of `matchAny`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(extend("required" = ["matchFeatures"])))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Branch {
    /// Terms that must all hold.
    pub match_features: Vec<Term>,
}

/// A demand on one feature. It never holds on a node that lacks the feature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(extend("required" = ["feature"])))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Term {
    /// The feature's name, `domain.feature`.
    pub feature: String,
    /// Tests by element name, which must all hold. For instances, one instance must pass them all.
    /// With the key `_count`, that tests how many instances do, or how many names pass `matchName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_expressions: Option<BTreeMap<String, Expression>>,
    /// A test that the name of at least one element must pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_name: Option<Expression>,
}

impl Term {
    /// Its expression with the key [`COUNT`].
    pub fn count_test(&self) -> Option<&Expression> {
        self.match_expressions.as_ref()?.get(COUNT)
    }

    /// Its other expressions, which test elements.
    pub fn element_tests(&self) -> impl Iterator<Item = (&String, &Expression)> {
        self.match_expressions.iter().flatten().filter(|(key, _)| *key != COUNT)
    }
}

/// One test of one element.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(extend("required" = ["op"])))]
#[serde(default)]
#[non_exhaustive]
pub struct Expression {
    /// How the element is tested.
    #[cfg_attr(feature = "schemars", schemars(with = "String", extend("enum" = Op::NAMES)))]
    pub op: Op,
    /// The operands: at least one for In, NotIn and InRegexp, one for a comparison, two for a
    /// range, and otherwise none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub value: Vec<String>,
    /// With `version` or `quantity`, comparisons and ranges are between those instead of integers.
    #[serde(rename = "type", skip_serializing_if = "ValueType::is_integer")]
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub value_type: ValueType,
}

impl Expression {
    /// An expression that compares integers, if it compares at all.
    pub fn new<S: Into<String>>(op: Op, values: impl IntoIterator<Item = S>) -> Self {
        Self { op, value: values.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// What it asks of a number, as in `at least 8`.
    pub fn in_words(&self) -> String {
        match (&self.op, &self.value[..]) {
            (Op::Gt, [bound]) => format!("more than {bound}"),
            (Op::Ge, [bound]) => format!("at least {bound}"),
            (Op::Lt, [bound]) => format!("fewer than {bound}"),
            (Op::Le, [bound]) => format!("at most {bound}"),
            (Op::GtLt, [low, high]) => format!("more than {low} and fewer than {high}"),
            (Op::GeLe, [low, high]) => format!("{low} to {high}"),
            (Op::In, all @ [_, ..]) => format!("exactly {}", all.join(" or ")),
            (Op::NotIn, all @ [_, ..]) => format!("any number but {}", all.join(" or ")),
            _ => self.to_string(),
        }
    }
}

/// Prints as `In [a, b]`.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.op == Op::Any { "anything" } else { self.op.as_str() })?;
        if !self.value.is_empty() {
            write!(f, " [{}]", self.value.join(", "))?;
        }
        if !self.value_type.is_integer() {
            write!(f, " as {}", self.value_type)?;
        }
        Ok(())
    }
}

/// An expression's operator. All but `DoesNotExist` and `Any` are false on a missing element.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum Op {
    /// No operator was given, which always holds. The API server refuses it.
    #[default]
    Any,
    /// Equals one of the operands.
    In,
    /// Equals none of the operands.
    NotIn,
    /// Contains a match of one of the operands.
    InRegexp,
    /// Is present.
    Exists,
    /// Is absent.
    DoesNotExist,
    /// Is greater than the operand.
    Gt,
    /// Is at least the operand.
    Ge,
    /// Is less than the operand.
    Lt,
    /// Is at most the operand.
    Le,
    /// Lies strictly between the two operands.
    GtLt,
    /// Lies between the two operands, or equals one.
    GeLe,
    /// Equals `true`.
    IsTrue,
    /// Equals `false`.
    IsFalse,
    /// A name that is no operator.
    Unknown(String),
}

open_enum!(Op {
    Any = "", In = "In", NotIn = "NotIn", InRegexp = "InRegexp", Exists = "Exists",
    DoesNotExist = "DoesNotExist", Gt = "Gt", Ge = "Ge", Lt = "Lt", Le = "Le", GtLt = "GtLt",
    GeLe = "GeLe", IsTrue = "IsTrue", IsFalse = "IsFalse",
});

impl Op {
    /// The names that the API server accepts.
    #[rustfmt::skip]
    pub const NAMES: &[&str] = &[
        "In", "NotIn", "InRegexp", "Exists", "DoesNotExist",
        "Gt", "Ge", "Lt", "Le", "GtLt", "GeLe", "IsTrue", "IsFalse",
    ];
}

/// What comparisons and ranges take their operands to be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum ValueType {
    /// Decimal 64-bit integers.
    #[default]
    Integer,
    /// Loose semantic versions, whose pre-release part is ignored.
    Version,
    /// A name that is no type.
    Unknown(String),
    /// Kubernetes quantities, such as `0.5Ti` or `100k`.
    Quantity,
}

open_enum!(ValueType { Integer = "", Version = "version", Quantity = "quantity" });

impl ValueType {
    fn is_integer(&self) -> bool {
        *self == Self::Integer
    }
}

/// Which of a rule's templates is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TemplateField {
    /// `labelsTemplate`.
    Labels,
    /// `varsTemplate`.
    Vars,
    /// `annotationsTemplate`.
    Annotations,
    /// `extendedResourcesTemplate`.
    ExtendedResources,
}

impl TemplateField {
    /// The field's name in a rule.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Labels => "labelsTemplate",
            Self::Vars => "varsTemplate",
            Self::Annotations => "annotationsTemplate",
            Self::ExtendedResources => "extendedResourcesTemplate",
        }
    }
}

impl fmt::Display for TemplateField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
