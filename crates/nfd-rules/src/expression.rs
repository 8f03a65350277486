//! One expression, compiled.

use std::ops::{Bound, RangeBounds};

use nfd_template::{LazyRegexp, Version};

use crate::budget::{BYTES_PER_STEP, Meter};
use crate::{COUNT, Expression, ExpressionError, NODE_INFO, Op, ValueType, parse_quantity};

/// What it takes to say why an expression fails.
const STEPS_PER_FAULT: usize = 64;
/// How much of a value an error shows.
const SHOWN_BYTES: usize = 256;
const REGEXPS_CHECKED_PER_STEP: usize = 8;
/// Kubernetes tells quantities apart down to `1n`.
const QUANTITY_DECIMALS: u8 = 9;

type Range<T> = (Bound<T>, Bound<T>);
type Parse<T> = fn(&str) -> Result<T, ExpressionError>;

/// What an expression is tried on.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Missing,
    Flag,
    Value(&'a str),
}

impl<'a> From<Option<&'a str>> for Subject<'a> {
    fn from(value: Option<&'a str>) -> Self {
        value.map_or(Self::Missing, Self::Value)
    }
}

#[derive(Debug)]
pub(crate) enum Test {
    Always,
    Present(bool),
    /// A fault that shows whatever the subject is.
    Broken(ExpressionError),
    /// A fault in here shows only when there is a value to test.
    OfValue(Result<ValueTest, ExpressionError>),
}

#[derive(Debug)]
pub(crate) enum ValueTest {
    /// The values are sorted.
    Listed {
        values: Vec<String>,
        wanted: bool,
    },
    Regexps(Vec<LazyRegexp>),
    Integers(Range<i64>),
    Versions(Range<[u64; 3]>, Parse<[u64; 3]>),
    /// Boxed, since it would make every test larger.
    Quantities(Box<Range<i128>>),
}

impl Expression {
    /// The fault that would fail a rule once evaluation reaches this expression, if it has one.
    pub fn check(&self) -> Result<(), ExpressionError> {
        Test::new(self).check()
    }

    /// Like [`check`](Self::check), for the expression under this key in a term on this feature.
    pub fn check_on(&self, feature: &str, key: &str) -> Result<(), ExpressionError> {
        Test::of_element(self, &feature.to_lowercase(), key).check()
    }

    /// Whether an attribute with this value, or a missing one, passes. This compiles the expression
    /// on each call; a [`CompiledRule`](crate::CompiledRule) does so once.
    pub fn test(&self, value: Option<&str>) -> Result<bool, ExpressionError> {
        Test::new(self).run(value.into(), &Meter::apart())
    }

    fn operands<const N: usize>(&self) -> Result<&[String; N], ExpressionError> {
        let expected = ["no value", "exactly one value", "exactly two values"][N];
        self.value.as_slice().try_into().map_err(|_| self.wrong_count(expected))
    }

    fn some_operands(&self) -> Result<&[String], ExpressionError> {
        if self.value.is_empty() {
            Err(self.wrong_count("at least one value"))
        } else {
            Ok(&self.value)
        }
    }

    fn wrong_count(&self, expected: &'static str) -> ExpressionError {
        ExpressionError::ValueCount { op: self.op.clone(), expected, found: self.value.len() }
    }
}

impl Test {
    pub(crate) fn new(expression: &Expression) -> Self {
        Self::with_versions(expression, version)
    }

    fn with_versions(expression: &Expression, version: Parse<[u64; 3]>) -> Self {
        let bare = |test| expression.operands::<0>().map_or_else(Self::Broken, |_| test);
        match &expression.op {
            Op::Unknown(name) => Self::Broken(ExpressionError::UnknownOp(name.clone())),
            Op::Any => bare(Self::Always),
            Op::Exists => bare(Self::Present(true)),
            Op::DoesNotExist => bare(Self::Present(false)),
            _ => Self::OfValue(ValueTest::new(expression, version)),
        }
    }

    /// The test of one element of a feature, whose name is in lower case.
    pub(crate) fn of_element(expression: &Expression, feature: &str, key: &str) -> Self {
        match (feature, key, &expression.op) {
            (_, COUNT, op @ (Op::Exists | Op::DoesNotExist | Op::IsTrue | Op::IsFalse)) => {
                Self::Broken(ExpressionError::NoTestOfCount(op.clone()))
            }
            ("kernel.version", "full", _) | (NODE_INFO, "kernelVersion", _) => {
                Self::with_versions(expression, kernel_release)
            }
            _ => Self::new(expression),
        }
    }

    fn check(self) -> Result<(), ExpressionError> {
        match self {
            Self::Broken(fault) | Self::OfValue(Err(fault)) => Err(fault),
            Self::OfValue(Ok(ValueTest::Regexps(regexps))) => regexps.iter().try_for_each(sound),
            _ => Ok(()),
        }
    }

    /// False if the meter runs out.
    pub(crate) fn run(&self, subject: Subject<'_>, meter: &Meter) -> Result<bool, ExpressionError> {
        let result = match (self, subject) {
            _ if !meter.pay(1) => Ok(false),
            (Self::Always, _) => Ok(true),
            (Self::Present(wanted), _) => Ok(*wanted != matches!(subject, Subject::Missing)),
            (Self::Broken(fault), _) | (Self::OfValue(Err(fault)), Subject::Value(_)) => {
                Err(fault.clone())
            }
            (Self::OfValue(Ok(test)), Subject::Value(value)) => test.run(value, meter),
            (Self::OfValue(_), Subject::Missing | Subject::Flag) => Ok(false),
        };
        if result.is_err() {
            meter.pay(STEPS_PER_FAULT);
        }
        result
    }

    pub(crate) fn demands_absence(&self) -> bool {
        matches!(self, Self::Present(false))
    }

    pub(crate) fn regexps(&self) -> &[LazyRegexp] {
        match self {
            Self::OfValue(Ok(ValueTest::Regexps(regexps))) => regexps,
            _ => &[],
        }
    }
}

impl ValueTest {
    fn new(expression: &Expression, version: Parse<[u64; 3]>) -> Result<Self, ExpressionError> {
        let op = &expression.op;
        Ok(match op {
            Op::In | Op::NotIn => {
                let mut values = expression.some_operands()?.to_vec();
                values.sort();
                Self::Listed { values, wanted: *op == Op::In }
            }
            Op::IsTrue | Op::IsFalse => {
                expression.operands::<0>()?;
                Self::Listed { values: vec![(*op == Op::IsTrue).to_string()], wanted: true }
            }
            Op::InRegexp => {
                let patterns = expression.some_operands()?.iter();
                Self::Regexps(patterns.map(|pattern| LazyRegexp::new(pattern)).collect())
            }
            _ => match &expression.value_type {
                ValueType::Integer => match range(expression, integer)? {
                    (
                        Bound::Included(low) | Bound::Excluded(low),
                        Bound::Included(high) | Bound::Excluded(high),
                    ) if low >= high => return Err(ExpressionError::EmptyRange(low, high)),
                    range => Self::Integers(range),
                },
                ValueType::Version => Self::Versions(range(expression, version)?, version),
                ValueType::Quantity => Self::Quantities(quantity_range(expression)?.into()),
                ValueType::Unknown(name) => return Err(ExpressionError::UnknownType(name.clone())),
            },
        })
    }

    fn run(&self, value: &str, meter: &Meter) -> Result<bool, ExpressionError> {
        Ok(match self {
            _ if !meter.pay(value.len() / BYTES_PER_STEP) => false,
            Self::Listed { values, wanted } => {
                values.binary_search_by(|one| one.as_str().cmp(value)).is_ok() == *wanted
            }
            Self::Regexps(regexps) if !meter.pay(regexps.len() / REGEXPS_CHECKED_PER_STEP) => false,
            Self::Regexps(regexps) => {
                regexps.iter().try_for_each(sound)?;
                regexps
                    .iter()
                    .any(|regexp| meter.pay(regexp.steps(value)) && regexp.is_match(value))
            }
            Self::Integers(range) => range.contains(&integer(value)?),
            Self::Versions(range, parse) => range.contains(&parse(value)?),
            Self::Quantities(range) => range.contains(&quantity(value)?),
        })
    }
}

fn range<T>(expression: &Expression, parse: Parse<T>) -> Result<Range<T>, ExpressionError> {
    let op = &expression.op;
    let bound = |text: &str| {
        let strict = matches!(op, Op::Gt | Op::Lt | Op::GtLt);
        parse(text).map(if strict { Bound::Excluded } else { Bound::Included })
    };
    Ok(match op {
        Op::Gt | Op::Ge => (bound(&expression.operands::<1>()?[0])?, Bound::Unbounded),
        Op::Lt | Op::Le => (Bound::Unbounded, bound(&expression.operands::<1>()?[0])?),
        _ => {
            let [low, high] = expression.operands()?;
            (bound(low)?, bound(high)?)
        }
    })
}

/// Equal bounds are the way to ask for one value in any spelling.
fn quantity_range(expression: &Expression) -> Result<Range<i128>, ExpressionError> {
    let range = range(expression, quantity)?;
    let is_empty = match range {
        (Bound::Included(low), Bound::Included(high)) => low > high,
        (Bound::Excluded(low), Bound::Excluded(high)) => low >= high,
        _ => false,
    };
    if is_empty {
        let [low, high] = expression.operands()?;
        return Err(ExpressionError::EmptyQuantityRange(shown(low), shown(high)));
    }
    Ok(range)
}

fn sound(regexp: &LazyRegexp) -> Result<(), ExpressionError> {
    regexp.fault().map_or(Ok(()), |cause| {
        Err(ExpressionError::Regexp { pattern: regexp.pattern().into(), cause: cause.clone() })
    })
}

fn shown(text: &str) -> String {
    text[..text.floor_char_boundary(SHOWN_BYTES)].into()
}

fn integer(text: &str) -> Result<i64, ExpressionError> {
    text.parse().map_err(|_| ExpressionError::NotANumber(shown(text)))
}

/// Kubernetes takes a bare unit for zero, but the `m` of a kernel option is no number.
fn quantity(text: &str) -> Result<i128, ExpressionError> {
    let has_number =
        text.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit());
    let value = if has_number { parse_quantity(text, QUANTITY_DECIMALS) } else { None };
    value.ok_or_else(|| ExpressionError::NotAQuantity(shown(text)))
}

fn version(text: &str) -> Result<[u64; 3], ExpressionError> {
    let version = Version::parse(text).map_err(|_| ExpressionError::NotAVersion(shown(text)))?;
    Ok(version.release())
}

/// Distributions put anything after a kernel's numbers, as in `5.14.0-503.el9_5.x86_64`.
fn kernel_release(text: &str) -> Result<[u64; 3], ExpressionError> {
    let leading = text.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    let mut numbers = leading.split('.').map_while(|number| number.parse().ok()).fuse();
    match [(); 3].map(|()| numbers.next()) {
        [Some(major), Some(minor), patch] => Ok([major, minor, patch.unwrap_or(0)]),
        _ => version(text),
    }
}
