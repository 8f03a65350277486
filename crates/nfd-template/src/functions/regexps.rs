//! Regular expressions.

use std::{ops::Range, sync::Arc};

use regex_automata::util::captures::Captures;

use super::{Function, Param::*, function, strings::limit};
use crate::{
    Regexp,
    collections::ListType,
    context::{Buffer, Context},
    error::{Fault, Result},
    text::{self, eat},
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["regexMatch"], &[Pattern, Str], |cx, a| match cx.regexp(a[0].bytes())? {
        Err(crate::RegexpError::Syntax { .. }) => Ok(false.into()),
        _ => Search::new(cx, a)?.is_match(),
    }),
    function(&["mustRegexMatch"], &[Pattern, Str], |cx, a| Search::new(cx, a)?.is_match()),
    function(&["regexFind", "mustRegexFind"], &[Pattern, Str], |cx, a| {
        let search = Search::new(cx, a)?;
        Ok(search.part(search.matches().next().transpose()?.unwrap_or_default()))
    }),
    function(&["regexFindAll", "mustRegexFindAll"], &[Pattern, Str, Int], |cx, a| {
        let search = Search::new(cx, a)?;
        let found = search.matches().take(limit(a[2])).map(|range| Ok(search.part(range?)));
        Ok(Value::List(cx.try_list(ListType::Strings, found)?.nil_if_empty()))
    }),
    function(&["regexReplaceAll", "mustRegexReplaceAll"], &[Pattern, Str, Str], |cx, a| {
        let search = Search::new(cx, a)?;
        search.replace(|out, groups| search.expand(out, &cx.text(a[2])?, groups))
    }),
    function(
        &["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"],
        &[Pattern, Str, Str],
        |cx, a| Search::new(cx, a)?.replace(|out, _| out.push(a[2].bytes())),
    ),
    function(&["regexSplit", "mustRegexSplit"], &[Pattern, Str, Int], |cx, a| {
        let search = Search::new(cx, a)?;
        let pieces =
            search.split(limit(a[2]), a[0].is_true())?.into_iter().map(|range| search.part(range));
        let mut list = cx.list(ListType::Strings, pieces)?;
        list.nil = a[2].number() == 0;
        Ok(Value::List(list))
    }),
    function(&["regexQuoteMeta"], &[Str], |cx, a| {
        cx.step(a[0].bytes().len())?;
        let quoted = |byte: &u8| {
            br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\').into_iter().chain([*byte])
        };
        cx.string(a[0].bytes().iter().flat_map(quoted).collect::<Vec<_>>())
    }),
];

struct Search<'c, 'a> {
    cx: &'c Context<'a>,
    regexp: Arc<Regexp>,
    /// Valid UTF-8, which the engines need.
    text: &'a [u8],
}

impl<'c, 'a> Search<'c, 'a> {
    /// From a pattern and a text, the first two arguments.
    fn new(cx: &'c Context<'a>, arguments: &[Value<'a>]) -> Result<Self> {
        let regexp = cx.regexp(arguments[0].bytes())?.map_err(Fault::new)?;
        let text = match arguments[1].text() {
            std::borrow::Cow::Borrowed(text) => text.as_bytes(),
            repaired => cx.string(&*repaired)?.bytes(),
        };
        Ok(Self { cx, regexp, text })
    }

    /// Pays for the worst case of one search, which may read to the end even if it matches early.
    fn pay(&self, from: usize) -> Result<()> {
        let width = self.regexp.positions * (1 + self.regexp.group_names.len() / 8);
        self.cx.step(2 + (self.text.len() - from).saturating_mul(width) / 8)
    }

    fn part(&self, range: Range<usize>) -> Value<'a> {
        Value::Str(&self.text[range])
    }

    fn is_match(&self) -> Result<Value<'a>> {
        self.pay(0).map(|()| self.regexp.engine.is_match(self.text).into())
    }

    fn matches(&self) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut found = self.regexp.engine.find_iter(self.text);
        let mut from = 0;
        std::iter::from_fn(move || {
            if let Err(error) = self.pay(from) {
                return Some(Err(error));
            }
            let next = found.next()?;
            from = next.end();
            Some(Ok(next.range()))
        })
    }

    fn replace(
        &self,
        replacement: impl Fn(&mut Buffer, &Captures) -> Result<()>,
    ) -> Result<Value<'a>> {
        self.cx.build(|out| {
            let mut done = 0;
            self.pay(done)?;
            for groups in self.regexp.engine.captures_iter(self.text) {
                let Some(whole) = groups.get_match() else { break };
                out.push(&self.text[done..whole.start()])?;
                replacement(out, &groups)?;
                done = whole.end();
                self.pay(done)?;
            }
            out.push(&self.text[done..])
        })
    }

    /// Fills in `$1`, `$name`, `${name}` and `$$`. A name is as long as it can be: `$1x` is `${1x}`.
    fn expand(&self, out: &mut Buffer, mut rest: &str, groups: &Captures) -> Result<()> {
        loop {
            out.push(text::take(&mut rest, |c| c != '$'))?;
            if !eat(&mut rest, "$") {
                return Ok(());
            }
            let mut after = rest;
            let braced = eat(&mut after, "{");
            let name = text::take(&mut after, text::is_word);
            if name.is_empty() || (braced && !eat(&mut after, "}")) {
                eat(&mut rest, "$");
                out.push("$")?;
                continue;
            }
            rest = after;
            self.cx.scan(self.regexp.group_names.len() * name.len())?;
            let span = match name.parse::<usize>() {
                Ok(index) if name == "0" || !name.starts_with('0') => {
                    groups.get_group(index.min(groups.group_len()))
                }
                _ => (1..)
                    .zip(&self.regexp.group_names)
                    .filter(|(_, known)| *known == name)
                    .find_map(|(index, _)| groups.get_group(index)),
            };
            out.push(span.map_or(&[][..], |span| &self.text[span.range()]))?;
        }
    }

    /// What lies between the matches. An empty match at either end adds no empty piece.
    fn split(&self, limit: usize, has_pattern: bool) -> Result<Vec<Range<usize>>> {
        let mut pieces = Vec::new();
        let mut last = 0..0;
        for found in self.matches().take(limit) {
            if pieces.len() + 1 == limit {
                break;
            }
            let found = found?;
            if found.end > 0 {
                self.cx.allocate(size_of_val(&found))?;
                pieces.push(last.end..found.start);
            }
            last = found;
        }
        if limit > 0 && (last.start != self.text.len() || (has_pattern && self.text.is_empty())) {
            pieces.push(last.end..self.text.len());
        }
        Ok(pieces)
    }
}
