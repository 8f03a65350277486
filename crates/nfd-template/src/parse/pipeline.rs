//! Reads what is inside an action: variables, commands and operands.

use super::{Parser, constant, ends_word};
use crate::{
    ast::{Command, Constant, Operand, Pipeline, Term, Variable},
    context,
    error::{Result, fault},
    functions::{self, Function},
    text,
};

/// Constant patterns are compiled with the template until they add up to this. Any further ones
/// are compiled by each render, out of its own budget.
const PRECOMPILED_BYTES: usize = 1 << 20;

impl<'s> Parser<'s> {
    pub(super) fn pipeline(&mut self, max_targets: usize) -> Result<Pipeline> {
        let mut pipeline = self.targets(max_targets)?;
        loop {
            let command = self.command()?;
            let Operand { at, term, fields } = &command.head;
            if !pipeline.commands.is_empty()
                && fields.is_empty()
                && matches!(term, Term::Dot | Term::Constant(_))
            {
                return Err(fault!("a value can only be piped into a function").at(*at));
            }
            pipeline.commands.push(command);
            let piped = self.eat("|");
            self.skip_space();
            if !piped || self.at_pipeline_end() {
                return Ok(pipeline);
            }
        }
    }

    fn at_pipeline_end(&self) -> bool {
        self.at_close() || self.rest.starts_with(')') || self.rest.is_empty()
    }

    /// Reads `$x :=`, `$x =` or `$i, $x :=`, if the pipeline starts with one.
    fn targets(&mut self, max: usize) -> Result<Pipeline> {
        self.skip_space();
        let start = self.rest;
        let mut targets = Vec::new();
        while targets.len() < max && self.rest.starts_with('$') {
            targets.push(self.variable()?.1);
            self.skip_space();
            let assigns = self.eat("=");
            if assigns || self.eat(":=") {
                self.scope.extend(&targets);
                return Ok(Pipeline { targets, assigns, commands: Vec::new() });
            }
            if !self.eat(",") {
                break;
            }
            self.skip_space();
        }
        self.rest = start;
        Ok(Pipeline::default())
    }

    fn command(&mut self) -> Result<Command> {
        self.skip_space();
        let head = self.operand()?;
        let mut arguments = Vec::new();
        while self.skip_space() && !self.at_pipeline_end() && !self.rest.starts_with('|') {
            arguments.push(self.operand()?);
        }
        if let (Term::Function(_, function), Some(first)) = (&head.term, arguments.first()) {
            self.precompile(function, &first.term);
        }
        Ok(Command { head, arguments })
    }

    fn precompile(&mut self, function: &Function, argument: &Term) {
        if let Term::Constant(Constant::Str(pattern)) = argument
            && function.takes_pattern()
            && self.regexp_bytes < PRECOMPILED_BYTES
            && !self.budget.is_spent()
            && !self.program.regexps.contains_key(pattern)
        {
            let (compiled, bytes) = context::compile(pattern);
            self.regexp_bytes += bytes;
            self.budget.charge(bytes);
            self.program.regexps.insert(pattern.clone(), compiled);
        }
    }

    fn operand(&mut self) -> Result<Operand> {
        let at = self.position();
        let term =
            if self.at_field() { Term::Dot } else { self.term().map_err(|fault| fault.at(at))? };
        let takes_fields = self.position() == at || !matches!(term, Term::Dot | Term::Constant(_));
        let mut fields = Vec::new();
        while takes_fields && self.at_field() && self.eat(".") {
            fields.push(self.word()?.into());
        }
        Ok(Operand { at, term, fields })
    }

    fn at_field(&self) -> bool {
        self.rest
            .strip_prefix('.')
            .is_some_and(|name| name.starts_with(|c| text::is_word(c) && !c.is_ascii_digit()))
    }

    fn term(&mut self) -> Result<Term> {
        if let Some(constant) = constant::read(&mut self.rest) {
            constant.map(Term::Constant)
        } else if self.eat(".") {
            Ok(Term::Dot)
        } else if self.eat("(") {
            let pipeline = self.nested(|parser| parser.pipeline(1))?;
            if self.eat(")") {
                Ok(Term::Group(pipeline))
            } else {
                Err(self.unexpected(") to close this"))
            }
        } else if self.rest.starts_with('$') {
            match self.variable()? {
                (_, variable) if self.scope.contains(&variable) => Ok(Term::Variable(variable)),
                (name, _) => Err(fault!("undefined variable {name}")),
            }
        } else if self.rest.starts_with(text::is_word) {
            Ok(match self.word()? {
                "nil" => Term::Constant(Constant::Nil),
                truth @ ("true" | "false") => Term::Constant(Constant::Bool(truth == "true")),
                name => {
                    functions::named(name).map(|(name, function)| Term::Function(name, function))?
                }
            })
        } else {
            Err(self.unexpected("a value"))
        }
    }

    fn word(&mut self) -> Result<&'s str> {
        let word = text::take(&mut self.rest, text::is_word);
        if ends_word(self.rest) {
            Ok(word)
        } else if self.rest.starts_with(['-', '/']) && !self.rest.starts_with("-}}") {
            Err(fault!("a name cannot hold - or /; read such a key with: index . \"the-key\""))
        } else {
            Err(self.unexpected("a space after the name"))
        }
    }

    fn variable(&mut self) -> Result<(&'s str, Variable)> {
        let start = self.position();
        self.eat("$");
        self.word()?;
        let name = &self.source[start..self.position()];
        let next = Variable(self.variables.len());
        Ok((name, *self.variables.entry(name).or_insert(next)))
    }
}
