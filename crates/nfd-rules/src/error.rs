//! Why a rule fails.

use crate::resource::PRINTED_BYTES;
use crate::{Op, Resource, TemplateField};

/// What is wrong with one expression, or with the value that it met.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExpressionError {
    /// The operator does not exist.
    #[error("unknown operator {0:?}; expected one of {names}", names = Op::NAMES.join(", "))]
    UnknownOp(String),
    /// The type does not exist.
    #[error("unknown type {0:?}; expected \"version\", \"quantity\" or none")]
    UnknownType(String),
    /// The operator got too few or too many operands.
    #[error("{op} takes {expected}, not {found}")]
    ValueCount {
        /// The operator.
        op: Op,
        /// What it takes, in words.
        expected: &'static str,
        /// How many it got.
        found: usize,
    },
    /// An operand is no regular expression.
    #[error("{pattern:?} is not a valid regexp: {cause}")]
    Regexp {
        /// The operand.
        pattern: String,
        /// What is wrong with it.
        cause: nfd_template::RegexpError,
    },
    /// An operand, or the element's value, is no integer.
    #[error("{0:?} is not a decimal 64-bit integer")]
    NotANumber(String),
    /// An operand, or the element's value, is no version.
    #[error("{0:?} is not a version")]
    NotAVersion(String),
    /// A range's operands are not in ascending order.
    #[error("the range's first value, {0}, must be less than its second, {1}")]
    EmptyRange(i64, i64),
    /// An operand, or the element's value, is no quantity.
    #[error("{0:?} is not a quantity")]
    NotAQuantity(String),
    /// No quantity lies between a range's operands.
    #[error("the range's first value, {0}, must be less than its second, {1}")]
    EmptyQuantityRange(String, String),
    /// The operator of a `_count` says nothing about a number.
    #[error("a count is a number, which {0} does not test")]
    NoTestOfCount(Op),
}

/// Why a rule gave no answer for a node.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// One of a term's `matchExpressions` failed.
    #[error("{feature}, expression {key:?}: {cause}")]
    Expression {
        /// The term's feature.
        feature: String,
        /// The element that was tested.
        key: String,
        /// What went wrong.
        cause: ExpressionError,
    },
    /// A term's `matchName` failed.
    #[error("{feature}, matchName: {cause}")]
    Name {
        /// The term's feature.
        feature: String,
        /// What went wrong.
        cause: ExpressionError,
    },
    /// A template did not parse or did not run.
    #[error("{field}: {cause}")]
    Template {
        /// The template.
        field: TemplateField,
        /// What went wrong.
        cause: nfd_template::Error,
    },
    /// A template printed a line without `=`.
    #[error("{field} printed {line:?}; every line must be key=value")]
    Line {
        /// The template.
        field: TemplateField,
        /// The start of the line.
        line: String,
    },
    /// The templates, run for each branch that holds, printed too much.
    #[error("over the limit of {} MiB for all that a rule's templates print", PRINTED_BYTES >> 20)]
    TooMuchOutput,
    /// The rule needs more than the rules before it have left.
    #[error("{}", resource.describe(*is_shared))]
    OverBudget {
        /// Of what.
        resource: Resource,
        /// The limit is that for all objects together, and not its own object's.
        is_shared: bool,
    },
    /// The rule has a field that is not known here.
    #[error("this version of NFD does not know the field {0:?}")]
    UnknownField(String),
}

impl RuleError {
    /// About how many bytes it points to, unless that is too many to remember it.
    pub(crate) fn size(&self) -> Option<usize> {
        const MOST_BYTES: usize = 1024;
        Some(self.to_string().len()).filter(|bytes| *bytes <= MOST_BYTES)
    }
}
