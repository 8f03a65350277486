//! Versions and constraints on them.

use std::cmp::Ordering;

use super::{
    Function,
    Param::{self, Str},
    function,
};
use crate::{
    Version,
    context::Context,
    error::{Result, fault},
    text::{self, eat},
    value::{IntType, Value},
};

const MAX_CONSTRAINT_BYTES: usize = 512;
const MAX_ALTERNATIVES: usize = 32;
const OTHER: &[Param] = &[Param::Version];

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["semver"], &[Str], |cx, a| version_value(cx, &a[0].text(), true)),
    function(&["semverCompare"], &[Str, Str], |cx, a| {
        let text = cx.text(a[0])?;
        let alternatives =
            constraint(&text).ok_or_else(|| fault!("{text:?} is not a version constraint"))?;
        let version = parse(&cx.text(a[1])?)?;
        let allows = |bounds: &Vec<Bound>| {
            // A pre-release only counts where the constraint itself speaks of one.
            let counts = version.prerelease.is_empty()
                || bounds.iter().any(|bound| !bound.base.prerelease.is_empty());
            counts && bounds.iter().all(|bound| bound.allows(&version))
        };
        Ok(alternatives.iter().any(allows).into())
    }),
];

pub(super) const METHODS: &[Function] = &[
    function(&["Major"], &[], |cx, a| number(cx, a[0], 0)),
    function(&["Minor"], &[], |cx, a| number(cx, a[0], 1)),
    function(&["Patch"], &[], |cx, a| number(cx, a[0], 2)),
    function(&["Prerelease"], &[], |cx, a| cx.string(version(cx, a[0])?.prerelease)),
    function(&["Metadata"], &[], |cx, a| cx.string(version(cx, a[0])?.metadata)),
    function(&["Original"], &[], |_, a| Ok(original(a[0]).into())),
    function(&["IncMajor"], &[], |cx, a| increment(cx, a[0], 0)),
    function(&["IncMinor"], &[], |cx, a| increment(cx, a[0], 1)),
    function(&["IncPatch"], &[], |cx, a| increment(cx, a[0], 2)),
    function(&["SetPrerelease"], &[Str], |cx, a| match a[1].text() {
        text if text.contains('+') => Err(fault!("a pre-release cannot hold +")),
        text => derived(cx, a[0], &Version { prerelease: text.into(), ..version(cx, a[0])? }),
    }),
    function(&["SetMetadata"], &[Str], |cx, a| {
        derived(cx, a[0], &Version { metadata: a[1].text().into(), ..version(cx, a[0])? })
    }),
    function(&["Compare"], OTHER, |cx, a| Ok(Value::int(compare(cx, a)? as i64))),
    function(&["Equal"], OTHER, |cx, a| Ok(compare(cx, a)?.is_eq().into())),
    function(&["LessThan"], OTHER, |cx, a| Ok(compare(cx, a)?.is_lt().into())),
    function(&["LessThanEqual"], OTHER, |cx, a| Ok(compare(cx, a)?.is_le().into())),
    function(&["GreaterThan"], OTHER, |cx, a| Ok(compare(cx, a)?.is_gt().into())),
    function(&["GreaterThanEqual"], OTHER, |cx, a| Ok(compare(cx, a)?.is_ge().into())),
];

fn parse(text: &str) -> Result<Version> {
    Version::parse(text).map_err(|error| fault!("{text:?} is not a version: {error}"))
}

fn version_value<'a>(cx: &Context<'a>, text: &str, pointer: bool) -> Result<Value<'a>> {
    cx.step(text.len())?;
    parse(text)?;
    cx.allocate(text.len())?;
    Ok(Value::Version { original: cx.arena.alloc_str(text), pointer })
}

fn original(value: Value<'_>) -> &str {
    if let Value::Version { original, .. } = value { original } else { "" }
}

fn version<'a>(cx: &Context<'a>, value: Value<'a>) -> Result<Version> {
    cx.step(original(value).len())?;
    parse(original(value))
}

fn number<'a>(cx: &Context<'a>, value: Value<'a>, index: usize) -> Result<Value<'a>> {
    Ok(Value::Int(version(cx, value)?.release[index].cast_signed(), IntType::Uint64))
}

fn derived<'a>(cx: &Context<'a>, from: Value<'a>, version: &Version) -> Result<Value<'a>> {
    version_value(
        cx,
        &format!("{}{version}", if original(from).starts_with('v') { "v" } else { "" }),
        false,
    )
}

fn increment<'a>(cx: &Context<'a>, value: Value<'a>, index: usize) -> Result<Value<'a>> {
    let Version { mut release, prerelease, .. } = version(cx, value)?;
    // The next patch after a pre-release is its release.
    let step = if index == 2 && !prerelease.is_empty() { 0 } else { 1 };
    release[index] =
        release[index].checked_add(step).ok_or_else(|| fault!("the number would overflow"))?;
    release[index + 1..].fill(0);
    derived(cx, value, &Version { release, prerelease: String::new(), metadata: String::new() })
}

fn compare<'a>(cx: &Context<'a>, pair: &[Value<'a>]) -> Result<Ordering> {
    Ok(precedence(&version(cx, pair[0])?, &version(cx, pair[1])?))
}

/// Semantic Versioning's order: a pre-release comes before its release, and numbers before words.
fn precedence(a: &Version, b: &Version) -> Ordering {
    fn key(version: &Version) -> impl Ord {
        let identifiers = version.prerelease.split('.').map(|id| id.parse::<u64>().map_err(|_| id));
        (version.release, version.prerelease.is_empty(), identifiers.collect::<Vec<_>>())
    }
    key(a).cmp(&key(b))
}

#[derive(Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Tilde,
    Caret,
}

struct Bound {
    operator: Operator,
    /// With zeros for the numbers that are missing or wild.
    base: Version,
    /// How many numbers are given.
    given: usize,
}

/// Alternatives, each a list of bounds that must all hold.
fn constraint(text: &str) -> Option<Vec<Vec<Bound>>> {
    let within_limits =
        text.len() <= MAX_CONSTRAINT_BYTES && text.split("||").count() <= MAX_ALTERNATIVES;
    if within_limits { text.split("||").map(bounds).collect() } else { None }
}

fn bounds(mut rest: &str) -> Option<Vec<Bound>> {
    use Operator::*;
    let operators = [
        (">=", AtLeast),
        ("=>", AtLeast),
        ("<=", AtMost),
        ("=<", AtMost),
        ("!=", NotEqual),
        ("~>", Tilde),
        ("~", Tilde),
        ("^", Caret),
        (">", Greater),
        ("<", Less),
        ("=", Equal),
    ];
    let mut bounds = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        let operator =
            operators.iter().find(|(sign, _)| eat(&mut rest, sign)).map(|(_, operator)| *operator);
        let version = word(&mut rest);
        if operator.is_none() && rest.starts_with("- ") && word(&mut rest) == "-" {
            bounds.extend([Bound::new(AtLeast, version)?, Bound::new(AtMost, word(&mut rest))?]);
        } else {
            bounds.push(Bound::new(operator.unwrap_or(Equal), version)?);
        }
        if !eat(&mut rest, ",") && rest.is_empty() {
            return Some(bounds);
        }
    }
}

/// Takes a word and the space around it.
fn word<'t>(rest: &mut &'t str) -> &'t str {
    *rest = rest.trim_ascii_start();
    let word = text::take(rest, |c| c != ',' && !c.is_ascii_whitespace());
    *rest = rest.trim_ascii_start();
    word
}

impl Bound {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        let mut suffix = text.strip_prefix('v').unwrap_or(text);
        let mut numbers: Vec<_> =
            text::take(&mut suffix, |c| c != '-' && c != '+').split('.').collect();
        if !numbers.iter().all(|part| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_digit() || "xX*".contains(c))
        }) {
            return None;
        }
        let given = numbers.iter().take_while(|part| !matches!(**part, "x" | "X" | "*")).count();
        numbers[given..].fill("0");
        Some(Self { operator, base: Version::parse(&(numbers.join(".") + suffix)).ok()?, given })
    }

    fn allows(&self, version: &Version) -> bool {
        let Self { base, given, .. } = self;
        let whole = precedence(version, base);
        let first = |count: usize| version.release[..count].cmp(&base.release[..count]);
        let partial = if matches!(given, 1 | 2) { first(*given) } else { whole };
        let series = if *given == 1 { 1 } else { 2 };
        match self.operator {
            Operator::Equal if *given == 3 => whole.is_eq(),
            Operator::NotEqual => {
                partial.is_ne() || (*given == 2 && version.prerelease != base.prerelease)
            }
            Operator::Less => whole.is_lt(),
            Operator::AtLeast => whole.is_ge(),
            Operator::Greater => partial.is_gt(),
            Operator::AtMost if *given == 0 => first(series).is_le(),
            Operator::AtMost => partial.is_le(),
            Operator::Equal | Operator::Tilde => {
                let any = base.release == [0; 3] && matches!(given, 0 | 3);
                whole.is_ge() && (any || first(series).is_eq())
            }
            // Up to the first number that is not zero, or else the last one given, nothing may change.
            Operator::Caret => {
                let fixed = (1..3).find(|count| base.release[count - 1] > 0 || count == given);
                whole.is_ge() && first(fixed.unwrap_or(3)).is_eq()
            }
        }
    }
}
