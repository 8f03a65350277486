//! Reads a `printf` format. As in Go, a mistake in it is printed rather than returned.

use super::Printer;
use super::spec::Spec;
use crate::{
    context::{Buffer, Context},
    error::Result,
    text::{self, eat},
    value::Value,
};

/// Go gives up on a wider field.
const MAX_WIDTH: usize = 1_000_000;

pub(crate) fn printf<'a>(
    cx: &Context<'a>,
    out: &mut Buffer,
    format: &str,
    values: &[Value<'a>],
) -> Result<()> {
    let printer = Printer { cx, out };
    let mut run = Run { printer, rest: format, values, next: 0, indexed: false, bad_index: false };
    loop {
        run.printer.out.push(text::take(&mut run.rest, |c| c != '%'))?;
        if !eat(&mut run.rest, "%") {
            return run.leftovers();
        }
        cx.step(1)?;
        run.directive()?;
    }
}

struct Run<'p, 'a> {
    printer: Printer<'p, 'a>,
    rest: &'p str,
    values: &'p [Value<'a>],
    next: usize,
    /// Whether any directive has picked its argument with `[n]`.
    indexed: bool,
    /// Whether this directive has a wrong or misplaced `[n]`.
    bad_index: bool,
}

impl<'a> Run<'_, 'a> {
    fn directive(&mut self) -> Result<()> {
        let mut spec = self.spec()?;
        let Some(verb) = self.rest.chars().next() else {
            return self.printer.out.push("%!(NOVERB)");
        };
        self.rest = &self.rest[verb.len_utf8()..];
        spec.verb = verb;
        if matches!(verb, 'v' | 'w') {
            spec = Spec { go_syntax: spec.alternate, alternate: false, plus: false, ..spec };
        }
        if verb == '%' {
            self.printer.out.push("%")
        } else if self.bad_index {
            self.printer.out.push(format!("%!{verb}(BADINDEX)"))
        } else if let Some(value) = self.argument() {
            self.printer.value(value, spec, 0)
        } else {
            self.printer.out.push(format!("%!{verb}(MISSING)"))
        }
    }

    /// Reads everything between the `%` and the verb.
    fn spec(&mut self) -> Result<Spec> {
        let flags = text::take(&mut self.rest, |c| "-0+ #".contains(c));
        let [left, zero, plus, space, alternate] =
            ['-', '0', '+', ' ', '#'].map(|flag| flags.contains(flag));
        let mut spec = Spec { left, zero, plus, space, alternate, ..Spec::default() };
        self.bad_index = false;
        let mut index_pending = self.index()?;
        if eat(&mut self.rest, "*") {
            index_pending = false;
            let width = self.count_argument();
            self.printer.out.push(if width.is_none() { "%!(BADWIDTH)" } else { "" })?;
            if width.is_some_and(i64::is_negative) {
                spec.left = true;
            }
            spec.width = width.unwrap_or(0).unsigned_abs() as usize;
        } else if let Some(width) = self.count() {
            if index_pending {
                self.bad_index = true;
            }
            spec.width = width;
        }
        if self.rest.len() > 1 && eat(&mut self.rest, ".") {
            if index_pending {
                self.bad_index = true;
            }
            index_pending = self.index()?;
            if eat(&mut self.rest, "*") {
                index_pending = false;
                spec.precision = self.count_argument().and_then(|count| count.try_into().ok());
                self.printer.out.push(if spec.precision.is_none() { "%!(BADPREC)" } else { "" })?;
            } else {
                spec.precision = Some(self.count().unwrap_or(0));
            }
        }
        if !index_pending {
            self.index()?;
        }
        Ok(spec)
    }

    fn argument(&mut self) -> Option<Value<'a>> {
        let value = *self.values.get(self.next)?;
        self.next += 1;
        Some(value)
    }

    fn count_argument(&mut self) -> Option<i64> {
        self.argument()?
            .wide()
            .filter(|count| count.unsigned_abs() <= MAX_WIDTH as u128)
            .map(|count| count as i64)
    }

    fn count(&mut self) -> Option<usize> {
        let digits = text::take(&mut self.rest, |c| c.is_ascii_digit());
        let count = digits.parse().ok().filter(|count| count / 10 <= MAX_WIDTH);
        if count.is_none() && !digits.is_empty() {
            self.rest = "";
        }
        count
    }

    /// Reads `[n]`, and says whether there was a well-formed one.
    fn index(&mut self) -> Result<bool> {
        if !eat(&mut self.rest, "[") {
            return Ok(false);
        }
        self.printer.cx.scan(self.rest.len())?;
        self.indexed = true;
        let closed = if self.rest.len() > 1 { self.rest.split_once(']') } else { None };
        let (inside, rest) = closed.unwrap_or(("", self.rest));
        self.rest = rest;
        let number = if inside.starts_with('+') { None } else { inside.parse::<usize>().ok() };
        match number.filter(|number| (1..=self.values.len()).contains(number)) {
            Some(number) => self.next = number - 1,
            None => self.bad_index = true,
        }
        Ok(number.is_some())
    }

    fn leftovers(&mut self) -> Result<()> {
        if self.indexed || self.next == self.values.len() {
            return Ok(());
        }
        for (index, value) in self.values[self.next..].iter().enumerate() {
            self.printer.out.push(if index == 0 { "%!(EXTRA " } else { ", " })?;
            self.printer.typed(*value, Spec::plain())?;
        }
        self.printer.out.push(")")
    }
}
