//! Every function and method that a template can call. Each module holds a table of them.
//!
//! Arguments are counted and checked against the table before a body runs, so bodies index them freely.

mod builtin;
mod case;
mod compare;
mod dates;
mod decimal;
mod dicts;
mod encoding;
mod json;
mod lists;
mod math;
mod nfd;
mod paths;
mod regexps;
mod semver;
mod strings;
mod url;

use crate::{
    collections::MapType,
    context::Context,
    error::{Result, fault},
    value::{IntType, Value},
};

const TABLES: [&[Function]; 16] = [
    builtin::FUNCTIONS,
    compare::FUNCTIONS,
    strings::FUNCTIONS,
    case::FUNCTIONS,
    math::FUNCTIONS,
    lists::FUNCTIONS,
    dicts::FUNCTIONS,
    regexps::FUNCTIONS,
    decimal::FUNCTIONS,
    encoding::FUNCTIONS,
    json::FUNCTIONS,
    paths::FUNCTIONS,
    url::FUNCTIONS,
    semver::FUNCTIONS,
    dates::FUNCTIONS,
    nfd::FUNCTIONS,
];

/// The Sprig functions whose result is not decided by their arguments, by what else decides it.
const UNSTABLE: [(&str, &str); 4] = [
    (
        "chance",
        "randAlpha randAlphaNum randAscii randBytes randInt randNumeric uuidv4 shuffle bcrypt htpasswd \
         encryptAES genCA genCAWithKey genPrivateKey genSelfSignedCert genSelfSignedCertWithKey \
         genSignedCert genSignedCertWithKey",
    ),
    ("the clock", "now ago"),
    ("the environment", "env expandenv"),
    ("the network", "getHostByName"),
];

pub(crate) struct Function {
    names: &'static [&'static str],
    params: &'static [Param],
    /// The type of any further arguments.
    rest: Option<Param>,
    pub body: Body,
}

type Apply = for<'a> fn(&Context<'a>, &[Value<'a>]) -> Result<Value<'a>>;

pub(crate) enum Body {
    Apply(Apply),
    /// `and` and `or`: arguments are evaluated until one has this truth, and the last is the result.
    FirstThatIs(bool),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Param {
    Any,
    Bool,
    Int,
    Float,
    Str,
    /// A string that holds a regular expression.
    Pattern,
    Dict,
    Time,
    Duration,
    Version,
}

const fn function(
    names: &'static [&'static str],
    params: &'static [Param],
    apply: Apply,
) -> Function {
    Function { names, params, rest: None, body: Body::Apply(apply) }
}

const fn variadic(
    names: &'static [&'static str],
    params: &'static [Param],
    rest: Param,
    apply: Apply,
) -> Function {
    Function { names, params, rest: Some(rest), body: Body::Apply(apply) }
}

fn find(table: &'static [Function], name: &str) -> Option<(&'static str, &'static Function)> {
    table.iter().find_map(|function| {
        Some((*function.names.iter().find(|known| **known == name)?, function))
    })
}

pub(crate) fn named(name: &str) -> Result<(&'static str, &'static Function)> {
    TABLES.iter().find_map(|table| find(table, name)).ok_or_else(|| {
        match (UNSTABLE.iter().find(|(_, names)| names.split(' ').any(|known| known == name)), name) {
            (Some((cause, _)), _) => fault!(
                "function {name:?} is refused: its result depends on {cause}, so nodes would be rewritten for ever"
            ),
            (_, "derivePassword") => fault!("function {name:?} is refused: one call needs more than the memory limit"),
            (_, "buildCustomCert") => fault!("function {name:?} is refused: it only feeds the gen* functions, which are"),
            _ => fault!("function {name:?} is not defined"),
        }
    })
}

/// A method, which gets its receiver ahead of the arguments that its table lists.
pub(crate) fn method(receiver: Value<'_>, name: &str) -> Result<&'static Function> {
    let table = match receiver {
        Value::Version { .. } => semver::METHODS,
        Value::Time(_) => dates::TIME_METHODS,
        Value::Int(_, IntType::Duration) => dates::DURATION_METHODS,
        Value::List(_) => {
            return Err(fault!(
                "a list has no field {name}; range over it, or pick an element with index"
            ));
        }
        _ => &[],
    };
    match find(table, name) {
        Some((_, method)) => Ok(method),
        None if name == "String" && crate::format::display(receiver).is_some() => {
            Ok(&strings::TO_STRING)
        }
        None => Err(fault!("a {} has no field {name}", receiver.type_name())),
    }
}

impl Function {
    pub fn takes_pattern(&self) -> bool {
        self.params.first() == Some(&Param::Pattern)
    }

    pub fn param(&self, index: usize) -> Param {
        self.params.get(index).copied().or(self.rest).unwrap_or(Param::Any)
    }

    pub fn check_count(&self, given: usize) -> Result<()> {
        let wanted = self.params.len();
        match self.rest {
            None if given != wanted => {
                Err(fault!("wrong number of arguments: want {wanted}, got {given}"))
            }
            Some(_) if given < wanted => {
                Err(fault!("wrong number of arguments: want at least {wanted}, got {given}"))
            }
            _ => Ok(()),
        }
    }

    pub fn apply<'a>(&self, cx: &Context<'a>, arguments: &[Value<'a>]) -> Result<Value<'a>> {
        cx.scan(arguments.iter().map(|argument| argument.bytes().len()).sum())?;
        match self.body {
            Body::Apply(apply) => apply(cx, arguments),
            Body::FirstThatIs(_) => Ok(arguments.last().copied().unwrap_or(Value::Nil)),
        }
    }
}

impl Param {
    pub fn int_type(self) -> Option<IntType> {
        match self {
            Self::Int => Some(IntType::Int),
            Self::Duration => Some(IntType::Duration),
            _ => None,
        }
    }

    pub fn check(self, index: usize, value: Value<'_>) -> Result<()> {
        let (fits, wanted) = match self {
            Self::Any => return Ok(()),
            Self::Bool => (matches!(value, Value::Bool(_)), "a bool"),
            Self::Int => (matches!(value, Value::Int(_, IntType::Int)), "an int"),
            Self::Float => (matches!(value, Value::Float(_)), "a float64"),
            Self::Str | Self::Pattern => (matches!(value, Value::Str(_)), "a string"),
            Self::Dict => (
                matches!(value, Value::Nil)
                    || matches!(value, Value::Map(map) if map.ty == MapType::Dict),
                "a dict",
            ),
            Self::Time => (matches!(value, Value::Time(_)), "a time"),
            Self::Duration => (matches!(value, Value::Int(_, IntType::Duration)), "a duration"),
            Self::Version => {
                (matches!(value, Value::Version { pointer: true, .. }), "a result of semver")
            }
        };
        if fits {
            Ok(())
        } else {
            Err(fault!("argument {} must be {wanted}, not {}", index + 1, value.type_name()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_names_everything() {
        let page = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../docs/templates.md"
        ))
        .unwrap();
        let methods = [semver::METHODS, dates::TIME_METHODS, dates::DURATION_METHODS];
        let offered = TABLES
            .into_iter()
            .chain(methods)
            .flatten()
            .flat_map(|function| function.names)
            .copied();
        for name in offered.chain(UNSTABLE.iter().flat_map(|(_, names)| names.split(' '))) {
            let starred = name
                .strip_prefix("must")
                .map(|rest| format!("`{}{}`*", rest[..1].to_lowercase(), &rest[1..]));
            assert!(
                page.contains(&format!("`{name}`"))
                    || starred.is_some_and(|entry| page.contains(&entry)),
                "{name}"
            );
        }
    }
}
