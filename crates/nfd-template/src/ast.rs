//! The parsed form of a template. Every `at` is a byte offset in the source.

use std::collections::BTreeMap;

use crate::{context::Regexps, functions::Function};

pub(crate) struct Program {
    /// The bodies by name. The main one has the empty name.
    pub templates: BTreeMap<Vec<u8>, Vec<Node>>,
    pub regexps: Regexps,
}

pub(crate) struct Node {
    pub at: usize,
    pub kind: NodeKind,
}

pub(crate) enum NodeKind {
    Text(Box<str>),
    Action(Pipeline),
    /// `if` or `with`, with one branch more for each `else if` or `else with`.
    Choice {
        sets_dot: bool,
        branches: Vec<Branch>,
        otherwise: Vec<Node>,
    },
    Range {
        each: Branch,
        otherwise: Vec<Node>,
    },
    Include {
        name: Vec<u8>,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

pub(crate) struct Branch {
    pub head: Pipeline,
    pub body: Vec<Node>,
}

#[derive(Default)]
pub(crate) struct Pipeline {
    pub targets: Vec<Variable>,
    /// `=` rather than `:=`.
    pub assigns: bool,
    pub commands: Vec<Command>,
}

pub(crate) struct Command {
    pub head: Operand,
    pub arguments: Vec<Operand>,
}

/// A term and the `.fields` after it.
pub(crate) struct Operand {
    pub at: usize,
    pub term: Term,
    pub fields: Vec<Box<str>>,
}

pub(crate) enum Term {
    Dot,
    Variable(Variable),
    Function(&'static str, &'static Function),
    Group(Pipeline),
    Constant(Constant),
}

pub(crate) enum Constant {
    Nil,
    Bool(bool),
    /// Go parses up to 2⁶⁴, but fails on using more than 2⁶³ as an integer.
    Int(i128),
    Float(f64),
    Complex(f64, f64),
    Str(Vec<u8>),
}

/// A variable's name, as its number among the names in the template.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Variable(pub usize);

impl Variable {
    /// `$`.
    pub const ROOT: Self = Self(0);
}
