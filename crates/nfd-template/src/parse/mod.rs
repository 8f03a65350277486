//! Reads the structure of a template: text, comments and blocks.

mod constant;
mod pipeline;

use std::{collections::BTreeMap, mem};

use crate::{
    RegexpBudget,
    ast::{Branch, Node, NodeKind, Pipeline, Program, Variable},
    context::Regexps,
    error::{Fault, Result, fault},
    limits::{self, Limit},
    text,
};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub(crate) fn program(source: &str, budget: &mut RegexpBudget) -> Result<Program> {
    if source.len() > limits::SOURCE_BYTES {
        return Err(Limit::Source.into());
    }
    let mut parser = Parser {
        source,
        rest: source,
        program: Program { templates: BTreeMap::new(), regexps: Regexps::new() },
        variables: BTreeMap::from([("$", Variable::ROOT)]),
        scope: vec![Variable::ROOT],
        in_range: false,
        depth: 0,
        regexp_bytes: 0,
        budget,
    };
    parser.main().map_err(|fault| fault.at(parser.position()))?;
    Ok(parser.program)
}

struct Parser<'s> {
    source: &'s str,
    rest: &'s str,
    program: Program,
    variables: BTreeMap<&'s str, Variable>,
    scope: Vec<Variable>,
    in_range: bool,
    depth: usize,
    regexp_bytes: usize,
    budget: &'s mut RegexpBudget,
}

/// What ended a run of nodes, and where. After `Else`, its action is still open.
enum Stop {
    Source,
    End(usize),
    Else(usize),
}

impl<'s> Parser<'s> {
    fn position(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        text::eat(&mut self.rest, prefix)
    }

    fn unexpected(&self, wanted: &str) -> Fault {
        match self.rest.chars().next() {
            Some(found) => fault!("expected {wanted}, found {found:?}"),
            None => fault!("expected {wanted}, found the end of the template"),
        }
    }

    fn main(&mut self) -> Result<()> {
        match self.nodes()? {
            (body, Stop::Source) => self.define(Vec::new(), body),
            (_, Stop::End(at)) => Err(fault!("unexpected {{{{end}}}}").at(at)),
            (_, Stop::Else(at)) => Err(fault!("unexpected {{{{else}}}}").at(at)),
        }
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Stop)> {
        let mut nodes = Vec::new();
        loop {
            let at = self.position();
            let (mut text, action) =
                self.rest.split_at(self.rest.find("{{").unwrap_or(self.rest.len()));
            self.rest = action;
            let action_at = self.position();
            let opened = self.eat("{{");
            if let Some(rest) =
                self.rest.strip_prefix('-').and_then(|rest| rest.strip_prefix(SPACE))
            {
                self.rest = rest;
                text = text.trim_end_matches(SPACE);
            }
            if !text.is_empty() {
                nodes.push(Node { at, kind: NodeKind::Text(text.into()) });
            }
            if !opened {
                return Ok((nodes, Stop::Source));
            } else if self.eat("/*") {
                self.comment().map_err(|fault| fault.at(action_at))?;
            } else if self.keyword("else") {
                return Ok((nodes, Stop::Else(action_at)));
            } else if self.keyword("end") {
                return self.close().map(|()| (nodes, Stop::End(action_at)));
            } else if let Some(kind) = self.action(action_at)? {
                nodes.push(Node { at: action_at, kind });
            }
        }
    }

    fn comment(&mut self) -> Result<()> {
        self.rest = self.rest.split_once("*/").ok_or_else(|| fault!("unclosed comment"))?.1;
        if self.at_close() { self.close() } else { Err(fault!("a comment must end with */}}}}")) }
    }

    fn at_close(&self) -> bool {
        self.rest.starts_with("}}")
            || self.rest.strip_prefix(SPACE).is_some_and(|rest| rest.starts_with("-}}"))
    }

    /// Skips white space, except the one that belongs to a trim marker.
    fn skip_space(&mut self) -> bool {
        let before = self.rest.len();
        while self.rest.starts_with(SPACE) && !self.at_close() {
            self.rest = &self.rest[1..];
        }
        self.rest.len() < before
    }

    fn close(&mut self) -> Result<()> {
        self.skip_space();
        if !self.at_close() {
            return Err(self.unexpected("}}"));
        }
        if !self.eat("}}") {
            self.rest = self.rest[" -}}".len()..].trim_start_matches(SPACE);
        }
        Ok(())
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(word).is_some_and(ends_word) && self.eat(word)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth = limits::nested(self.depth)?;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads an action, and the block that it opens. A definition leaves no node.
    fn action(&mut self, at: usize) -> Result<Option<NodeKind>> {
        let keywords = ["if", "with", "range", "define", "block", "template", "break", "continue"];
        let kind = match keywords.into_iter().find(|word| self.keyword(word)) {
            Some(word @ ("if" | "with" | "range")) => {
                let variables = self.scope.len();
                let block = if word == "range" { self.range(at) } else { self.choice(word, at) };
                self.scope.truncate(variables);
                block?
            }
            Some("define") if self.depth > 0 => {
                return Err(fault!("define must be at the top level").at(at));
            }
            Some("define") => {
                let name = self.template_name()?;
                self.close()?;
                return self.definition(name, at).map(|()| None);
            }
            Some("block") => {
                let (name, argument) = (self.template_name()?, Some(self.head(1)?));
                self.definition(name.clone(), at)?;
                NodeKind::Include { name, argument }
            }
            Some("template") => {
                let name = self.template_name()?;
                self.skip_space();
                let argument = if self.at_close() {
                    self.close().map(|()| None)
                } else {
                    self.head(1).map(Some)
                };
                NodeKind::Include { name, argument: argument? }
            }
            Some(word) if !self.in_range => return Err(fault!("{word} outside a range").at(at)),
            Some("break") => self.close().map(|()| NodeKind::Break)?,
            Some(_) => self.close().map(|()| NodeKind::Continue)?,
            None => NodeKind::Action(self.head(1)?),
        };
        Ok(Some(kind))
    }

    /// Reads a pipeline and the end of its action.
    fn head(&mut self, max_targets: usize) -> Result<Pipeline> {
        let pipeline = self.pipeline(max_targets)?;
        self.close().map(|()| pipeline)
    }

    fn choice(&mut self, word: &str, at: usize) -> Result<NodeKind> {
        let mut branches = Vec::new();
        loop {
            let head = self.head(1)?;
            let (body, stop) = self.nested(Self::nodes)?;
            branches.push(Branch { head, body });
            if !(matches!(stop, Stop::Else(_)) && self.keyword(word)) {
                let otherwise = self.otherwise(stop, at)?;
                return Ok(NodeKind::Choice { sets_dot: word == "with", branches, otherwise });
            }
        }
    }

    fn range(&mut self, at: usize) -> Result<NodeKind> {
        let head = self.head(2)?;
        let outer = mem::replace(&mut self.in_range, true);
        let (body, stop) = self.nested(Self::nodes)?;
        self.in_range = outer;
        Ok(NodeKind::Range { each: Branch { head, body }, otherwise: self.otherwise(stop, at)? })
    }

    fn otherwise(&mut self, stop: Stop, at: usize) -> Result<Vec<Node>> {
        if !matches!(stop, Stop::Else(_)) {
            return expect_end(stop, at).map(|()| Vec::new());
        }
        self.close()?;
        self.last_body(at)
    }

    fn last_body(&mut self, at: usize) -> Result<Vec<Node>> {
        let (body, stop) = self.nested(Self::nodes)?;
        expect_end(stop, at).map(|()| body)
    }

    fn template_name(&mut self) -> Result<Vec<u8>> {
        self.skip_space();
        constant::string(&mut self.rest)
            .unwrap_or_else(|| Err(self.unexpected("a quoted template name")))
    }

    fn definition(&mut self, name: Vec<u8>, at: usize) -> Result<()> {
        let outer =
            (mem::replace(&mut self.scope, vec![Variable::ROOT]), mem::take(&mut self.in_range));
        let body = self.last_body(at)?;
        (self.scope, self.in_range) = outer;
        self.define(name, body).map_err(|fault| fault.at(at))
    }

    /// A name may be defined again only if one of the two bodies is blank.
    fn define(&mut self, name: Vec<u8>, body: Vec<Node>) -> Result<()> {
        let is_blank = |nodes: &[Node]| {
            nodes
                .iter()
                .all(|node| matches!(&node.kind, NodeKind::Text(text) if text.trim().is_empty()))
        };
        if self.program.templates.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.program.templates.insert(name, body);
        } else if !is_blank(&body) {
            return Err(fault!("template {:?} is defined twice", text::lossy(&name)));
        }
        Ok(())
    }
}

fn expect_end(stop: Stop, block_at: usize) -> Result<()> {
    match stop {
        Stop::End(_) => Ok(()),
        Stop::Else(at) => Err(fault!("expected {{{{end}}}}, found {{{{else}}}}").at(at)),
        Stop::Source => Err(fault!("this block has no {{{{end}}}}").at(block_at)),
    }
}

/// Whether a name may end just before `rest`.
fn ends_word(rest: &str) -> bool {
    rest.is_empty()
        || rest.starts_with(SPACE)
        || rest.starts_with(['.', ',', '|', ':', '(', ')'])
        || rest.starts_with("}}")
}
