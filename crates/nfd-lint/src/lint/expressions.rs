//! One expression, whatever it is tried on.

use nfd_rules::{Expression, ExpressionError, Op, ValueType};
use nfd_template::Version;

use crate::Check;
use crate::finding::{error, warning};
use crate::findings::Findings;
use crate::objects::Place;
use crate::suggest::nearest;

/// What people know from label selectors and from other languages.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("=", "In"), ("==", "In"), ("Eq", "In"), ("Equal", "In"), ("Equals", "In"), ("Is", "In"),
    ("!=", "NotIn"), ("Ne", "NotIn"), ("NotEqual", "NotIn"), ("NotEquals", "NotIn"),
    (">", "Gt"), (">=", "Ge"), ("Gte", "Ge"), ("<", "Lt"), ("<=", "Le"), ("Lte", "Le"),
    ("Regex", "InRegexp"), ("Regexp", "InRegexp"), ("Matches", "InRegexp"), ("Contains", "InRegexp"),
    ("NotExists", "DoesNotExist"), ("Between", "GeLe"),
];

pub(super) fn compares(op: &Op) -> bool {
    matches!(op, Op::Gt | Op::Ge | Op::Lt | Op::Le | Op::GtLt | Op::GeLe)
}

/// Reports what is wrong with an expression, and tells whether it is sound.
pub(super) fn check(
    expression: &Expression,
    checked: Result<(), ExpressionError>,
    place: Place<'_>,
    found: &mut Findings,
) -> bool {
    if expression.op == Op::Any {
        let example = if expression.value.is_empty() { "Exists" } else { "In" };
        let help = format_args!("add one, such as `op: {example}`");
        found.add(place, error(Check::Expression, "the expression has no operator", help));
        return false;
    }
    if let Err(fault) = checked {
        let (place, help) = advice(&fault, expression, place);
        let message = match &fault {
            ExpressionError::UnknownOp(name) => format!("unknown operator {name:?}"),
            _ => fault.to_string(),
        };
        found.add(place, error(Check::Expression, message, help));
        return false;
    }
    if expression.value_type != ValueType::Integer && !compares(&expression.op) {
        let message = format_args!("`type` has no effect on {}", expression.op);
        let help = "remove it, or compare with Gt, Ge, Lt, Le, GtLt or GeLe";
        found.add(place.get("type"), warning(Check::Expression, message, help));
    } else if is_empty_range(expression) {
        let help = "put the lower bound first; GtLt leaves out both bounds, and GeLe takes them in";
        found.add(
            place.get("value"),
            warning(Check::NeverMatches, "no value lies in this range", help),
        );
    }
    true
}

/// The part at fault, and what to do about it.
fn advice<'a>(
    fault: &ExpressionError,
    expression: &Expression,
    place: Place<'a>,
) -> (Place<'a>, String) {
    let operand = |text: &str| place.items("value").find(|one| one.text() == text).unwrap_or(place);
    match fault {
        ExpressionError::UnknownOp(name) => {
            let synonym = SYNONYMS.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
            let meant =
                synonym.map(|(_, op)| *op).or_else(|| nearest(name, Op::NAMES.iter().copied()));
            let all = || format!("use one of {}", Op::NAMES.join(", "));
            (place.get("op"), meant.map_or_else(all, |op| format!("did you mean `{op}`?")))
        }
        ExpressionError::UnknownType(_) => (
            place.get("type"),
            "write `type: version` or `type: quantity`, or remove it to compare integers".into(),
        ),
        ExpressionError::ValueCount { op, found, .. } => {
            let help = match op {
                Op::In | Op::NotIn | Op::InRegexp => "add `value: [\"…\"]`, or use `op: Exists`",
                Op::GtLt | Op::GeLe => {
                    "give the lower and the upper bound, as in `value: [\"1\", \"8\"]`"
                }
                _ if compares(op) && *found == 2 => "for a range, use GtLt or GeLe",
                _ if compares(op) => "give one bound, as in `value: [\"8\"]`",
                _ => "remove `value`, or use `op: In`",
            };
            (place.get("value"), help.into())
        }
        ExpressionError::Regexp { pattern, .. } => {
            let help = if pattern.starts_with('*') {
                "this is a regexp and not a glob: `.*` stands for any text"
            } else {
                "use Go's syntax, which has no look-around; put \\ before a literal ( [ * + or ?"
            };
            (operand(pattern), help.into())
        }
        ExpressionError::NotANumber(text) if text.contains('.') && Version::parse(text).is_ok() => {
            (operand(text), "add `type: version` to compare versions".into())
        }
        ExpressionError::NotANumber(text) if is_quantity(text) => {
            (operand(text), "add `type: quantity` to compare sizes".into())
        }
        ExpressionError::NotAQuantity(text) => (
            operand(text),
            "write a number with k, M, G, T or Ki, Mi, Gi, Ti, such as \"1.5Ti\"".into(),
        ),
        ExpressionError::NoTestOfCount(_) => {
            (place.get("op"), "compare it, as in `{op: Ge, value: [\"1\"]}`".into())
        }
        ExpressionError::NotANumber(text) => {
            (operand(text), "write decimal digits without a unit, such as \"1024\"".into())
        }
        ExpressionError::NotAVersion(text) => {
            (operand(text), "write up to three numbers, such as \"6.1\" or \"5.15.0\"".into())
        }
        ExpressionError::EmptyRange(low, high) if low == high && expression.op == Op::GeLe => {
            (place.get("value"), "for one value, use `op: In`".into())
        }
        _ => (place.get("value"), "put the lower bound first".into()),
    }
}

fn is_quantity(text: &str) -> bool {
    let mut probe = Expression::new(Op::Ge, [text]);
    probe.value_type = ValueType::Quantity;
    text.ends_with(char::is_alphabetic) && probe.check().is_ok()
}

fn is_empty_range(expression: &Expression) -> bool {
    let Expression { op, value, value_type, .. } = expression;
    let ([low, high], Op::GtLt | Op::GeLe) = (&value[..], op) else { return false };
    if *value_type == ValueType::Version {
        let [low, high] =
            [low, high].map(|text| Version::parse(text).ok().map(|one| one.release()));
        return low
            .zip(high)
            .is_some_and(|(low, high)| low > high || low == high && *op == Op::GtLt);
    }
    let [low, high] = [low, high].map(|text| text.parse::<i128>().unwrap_or_default());
    *value_type == ValueType::Integer && *op == Op::GtLt && high - low == 1
}
