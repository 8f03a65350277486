//! A parsed template.

use std::fmt;

use bumpalo::Bump;

use crate::{
    Data, Error, RegexpBudget,
    ast::{Node, Program},
    branches,
    context::Context,
    eval, limits, parse, text,
};

/// A Go template, parsed once and rendered any number of times, from any thread.
pub struct Template {
    source: Box<str>,
    program: Program,
}

impl Template {
    /// Parses a template. A function that is unknown, or whose result would change from one render
    /// to the next, is an error here.
    pub fn parse(source: &str) -> Result<Self, Error> {
        Self::parse_within(source, &mut RegexpBudget::default())
    }

    /// Like [`parse`](Self::parse), but compiles no regexp: each render does, out of its own steps.
    pub fn parse_only(source: &str) -> Result<Self, Error> {
        Self::parse_within(source, &mut RegexpBudget::spent())
    }

    pub(crate) fn parse_within(source: &str, budget: &mut RegexpBudget) -> Result<Self, Error> {
        let program = parse::program(source, budget).map_err(|fault| fault.into_error(source))?;
        Ok(Self { source: source.into(), program })
    }

    /// Renders the template with `missingkey=error`. Bytes that are not UTF-8 become U+FFFD.
    pub fn render(&self, data: &Data) -> Result<String, Error> {
        self.render_within(data, limits::STEPS).0
    }

    /// Like [`render`](Self::render), but gives up after this many steps, if that is below its own
    /// limit. Also says what it cost in steps, which is more than were given if it ran out.
    pub fn render_within(&self, data: &Data, steps: usize) -> (Result<String, Error>, usize) {
        let arena = Bump::with_capacity(2 << 10);
        let context = Context::new(&arena, &self.program.regexps, steps.min(limits::STEPS));
        match eval::render(&self.program, &context, data.to_value(&arena)) {
            Ok(output) => (Ok(text::lossy(&output).into_owned()), context.cost(output.len())),
            Err(fault) => {
                let error = fault.into_error(&self.source);
                let has_filled_a_string = error.is_over_limit() && !context.has_run_out();
                (Err(error), context.cost(if has_filled_a_string { limits::TEXT_BYTES } else { 0 }))
            }
        }
    }

    /// Whether values decide which parts run. A plain loop over matched elements is no such choice.
    pub fn has_choices(&self) -> bool {
        branches::any_in(self.body())
    }

    /// Whether such a choice may keep a render from reaching an [`Error::position`].
    pub fn may_skip(&self, position: usize) -> bool {
        // A position in a named template lies between the nodes of the main one.
        self.program.templates.len() > 1 || branches::any_around(self.body(), position)
    }

    fn body(&self) -> &[Node] {
        self.program.templates.get(&b""[..]).map_or(&[], Vec::as_slice)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.source).finish()
    }
}

impl RegexpBudget {
    /// [`Template::parse`]. Once the budget is spent, each render compiles the template's patterns.
    pub fn template(&mut self, source: &str) -> Result<Template, Error> {
        Template::parse_within(source, self)
    }
}
