//! Reads Go's regexp syntax into the tree that the engines compile.

use regex_syntax::hir::{Capture, Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::error::{MAX_COMPILED_BYTES, MAX_NESTING};
use super::{RegexpError, class};
use crate::text;

const MAX_REPEAT: u32 = 1000;

type Result<T> = std::result::Result<T, RegexpError>;

fn syntax(problem: &'static str, fragment: &str) -> RegexpError {
    RegexpError::Syntax { problem, fragment: fragment.chars().take(80).collect() }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    fold_case: bool,
    multi_line: bool,
    dot_all: bool,
    lazy: bool,
}

pub(super) struct Piece {
    pub hir: Hir,
    pub positions: usize,
    /// The largest product of nested repeat counts inside.
    copies: u32,
    height: u32,
}

impl Piece {
    fn leaf(hir: Hir) -> Self {
        Self { hir, positions: 1, copies: 1, height: 0 }
    }

    fn join(pieces: Vec<Self>, combine: fn(Vec<Hir>) -> Hir) -> Self {
        Self {
            positions: pieces.iter().map(|piece| piece.positions).sum::<usize>().max(1),
            copies: pieces.iter().map(|piece| piece.copies).max().unwrap_or(1),
            height: pieces.iter().map(|piece| piece.height).max().unwrap_or(0),
            hir: combine(pieces.into_iter().map(|piece| piece.hir).collect()),
        }
    }

    fn wrap(self, wrap: impl FnOnce(Box<Hir>) -> Hir) -> Result<Self> {
        if self.height == MAX_NESTING {
            return Err(RegexpError::TooDeep);
        }
        Ok(Self { hir: wrap(Box::new(self.hir)), height: self.height + 1, ..self })
    }
}

pub(super) struct Parser<'a> {
    rest: &'a str,
    /// Where the construct being read starts, for error messages.
    start: &'a str,
    /// How far from the end the last `:]` is, so that no search for one is in vain.
    last_name_end: usize,
    pub group_names: Vec<String>,
    pub class_bytes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(pattern: &'a str) -> Self {
        let last_name_end = pattern.rfind(":]").map_or(usize::MAX, |at| pattern.len() - at);
        Self {
            rest: pattern,
            start: pattern,
            last_name_end,
            group_names: Vec::new(),
            class_bytes: 0,
        }
    }

    pub fn parse(&mut self) -> Result<Piece> {
        let pattern = self.rest;
        let piece = self.alternation(Flags::default(), 0)?;
        if self.eat(")") { Err(syntax("unexpected )", pattern)) } else { Ok(piece) }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        text::eat(&mut self.rest, prefix)
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn error(&self, problem: &'static str) -> RegexpError {
        syntax(problem, &self.start[..self.start.len() - self.rest.len()])
    }

    /// Reads up to a closing parenthesis or the end.
    fn alternation(&mut self, mut flags: Flags, depth: u32) -> Result<Piece> {
        if depth > MAX_NESTING {
            return Err(RegexpError::TooDeep);
        }
        let mut branches = Vec::new();
        loop {
            let mut sequence = Vec::new();
            while !self.rest.is_empty() && !self.rest.starts_with([')', '|']) {
                self.start = self.rest;
                if let Some(counts) = self.counts() {
                    let repeated = self.repeat(sequence.pop(), counts, flags)?;
                    sequence.push(repeated);
                } else if self.eat("(") {
                    sequence.extend(self.group(&mut flags, depth)?);
                } else if self.eat(r"\Q") {
                    let quoted =
                        self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                    sequence.extend(quoted.chars().map(|c| Piece::leaf(literal(c.into(), flags))));
                } else {
                    sequence.push(Piece::leaf(self.atom(flags)?));
                }
            }
            branches.push(Piece::join(sequence, Hir::concat));
            if !self.eat("|") {
                return Ok(Piece::join(branches, Hir::alternation));
            }
        }
    }

    /// Reads a repetition operator. A brace that starts none is an ordinary character.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        for (operator, counts) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(counts);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let (inside, after) = inside.split_at(inside.find(|c| !matches!(c, '0'..='9' | ','))?);
        let count = |digits: &str| {
            let plain = digits == "0" || digits.starts_with(|c| matches!(c, '1'..='9'));
            (plain && !digits.contains(',')).then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let counts = match inside.split_once(',') {
            None => (count(inside)?, count(inside)),
            Some((min, "")) => (count(min)?, None),
            Some((min, max)) => (count(min)?, Some(count(max)?)),
        };
        self.rest = after.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat(
        &mut self,
        piece: Option<Piece>,
        (min, max): (u32, Option<u32>),
        flags: Flags,
    ) -> Result<Piece> {
        let greedy = self.eat("?") == flags.lazy;
        let mut piece =
            piece.ok_or_else(|| self.error("missing argument to repetition operator"))?;
        let count = max.unwrap_or(min.max(1));
        piece.copies = piece.copies.saturating_mul(count).max(1);
        piece.positions = piece.positions.saturating_mul(count as usize).max(1);
        if piece.copies > MAX_REPEAT || max.is_some_and(|max| max < min) {
            return Err(self.error("invalid repeat count"));
        }
        if self.counts().is_some() {
            return Err(self.error("invalid nested repetition operator"));
        }
        piece.wrap(|sub| Hir::repetition(Repetition { min, max, greedy, sub }))
    }

    /// Reads what follows an opening parenthesis. `(?i)` only changes the enclosing flags.
    fn group(&mut self, outer: &mut Flags, depth: u32) -> Result<Option<Piece>> {
        let start = self.start;
        let mut flags = *outer;
        let mut index = None;
        if self.eat("?P<") || self.eat("?<") {
            let is_word = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            let name = self.until(">").filter(|name| !name.is_empty() && is_word(name));
            self.group_names.push(name.ok_or_else(|| self.error("invalid named capture"))?.into());
            index = Some(self.group_names.len() as u32);
        } else if self.eat("?") {
            flags = self.flags(flags)?;
            if self.eat(")") {
                *outer = flags;
                return Ok(None);
            }
            self.eat(":");
        } else {
            self.group_names.push(String::new());
            index = Some(self.group_names.len() as u32);
        }
        let inner = self.alternation(flags, depth + 1)?;
        if !self.eat(")") {
            return Err(syntax("missing closing )", start));
        }
        let capture = |sub: Box<Hir>| match index {
            Some(index) => Hir::capture(Capture { index, name: None, sub }),
            None => *sub,
        };
        inner.wrap(capture).map(Some)
    }

    fn flags(&mut self, mut flags: Flags) -> Result<Flags> {
        let mut on = true;
        let mut after_minus = false;
        while after_minus || !self.rest.starts_with([':', ')']) {
            let letter = self.next();
            after_minus = letter == Some('-');
            match letter {
                Some('i') => flags.fold_case = on,
                Some('m') => flags.multi_line = on,
                Some('s') => flags.dot_all = on,
                Some('U') => flags.lazy = on,
                Some('-') if on => on = false,
                _ => return Err(self.error("invalid or unsupported Perl syntax")),
            }
        }
        Ok(flags)
    }

    fn atom(&mut self, flags: Flags) -> Result<Hir> {
        let looks = [
            ("^", if flags.multi_line { Look::StartLF } else { Look::Start }),
            ("$", if flags.multi_line { Look::EndLF } else { Look::End }),
            (r"\A", Look::Start),
            (r"\z", Look::End),
            (r"\b", Look::WordAscii),
            (r"\B", Look::WordAsciiNegate),
        ];
        Ok(if let Some((_, look)) = looks.into_iter().find(|(text, _)| self.eat(text)) {
            Hir::look(look)
        } else if self.eat(".") {
            Hir::dot(if flags.dot_all { Dot::AnyChar } else { Dot::AnyCharExceptLF })
        } else if self.eat("[") {
            Hir::class(Class::Unicode(self.bracketed(flags)?))
        } else if let Some(class) = self.escaped_class(flags)? {
            Hir::class(Class::Unicode(class))
        } else {
            literal(self.character()?, flags)
        })
    }

    fn bracketed(&mut self, flags: Flags) -> Result<ClassUnicode> {
        let negated = self.eat("^");
        let mut ranges = self.member(flags)?.ranges().to_vec();
        while !self.eat("]") {
            ranges.extend(self.member(flags)?.ranges());
        }
        self.finish(ClassUnicode::new(ranges), Flags::default(), negated)
    }

    fn member(&mut self, flags: Flags) -> Result<ClassUnicode> {
        let named = self.rest.strip_prefix("[:").filter(|rest| rest.len() >= self.last_name_end);
        if let Some((name, after)) = named.and_then(|rest| rest.split_once(":]")) {
            self.rest = after;
            let class = class::posix(name.strip_prefix('^').unwrap_or(name));
            let class = class.ok_or_else(|| self.error("unknown character class"))?;
            return self.finish(class, flags, name.starts_with('^'));
        }
        if let Some(class) = self.escaped_class(flags)? {
            return Ok(class);
        }
        let low = self.character()?;
        let high =
            if !self.rest.starts_with("-]") && self.eat("-") { self.character()? } else { low };
        if high < low {
            return Err(self.error("invalid character class range"));
        }
        self.finish(class::range(low, high), flags, false)
    }

    /// Reads `\d`, `\p{Greek}` and their like.
    fn escaped_class(&mut self, flags: Flags) -> Result<Option<ClassUnicode>> {
        let Some(letter) = self.rest.strip_prefix('\\').and_then(|rest| rest.chars().next()) else {
            return Ok(None);
        };
        let mut negated = letter.is_ascii_uppercase();
        let class = if let Some(class) = class::perl(letter.to_ascii_lowercase()) {
            self.rest = &self.rest[2..];
            class
        } else if self.eat(r"\p") || self.eat(r"\P") {
            let name = if self.eat("{") {
                self.until("}").map(String::from)
            } else {
                self.next().map(String::from)
            };
            let name = name.unwrap_or_default();
            if name.starts_with('^') {
                negated = !negated;
            }
            let class = class::unicode(name.strip_prefix('^').unwrap_or(&name));
            class.ok_or_else(|| self.error("unknown Unicode class"))?
        } else {
            return Ok(None);
        };
        self.finish(class, flags, negated).map(Some)
    }

    /// Folds and negates a class, and counts its size: a few bytes of pattern can name a large one.
    fn finish(
        &mut self,
        mut class: ClassUnicode,
        flags: Flags,
        negated: bool,
    ) -> Result<ClassUnicode> {
        self.class_bytes += size_of_val(class.ranges());
        if flags.fold_case {
            // Folding visits each character, so it is charged by their number.
            self.class_bytes += class.iter().map(|range| range.len()).sum::<usize>() / 16;
            class.case_fold_simple();
        }
        if negated {
            class.negate();
        }
        if self.class_bytes > MAX_COMPILED_BYTES { Err(RegexpError::TooLarge) } else { Ok(class) }
    }

    /// Reads one character, plain or escaped.
    fn character(&mut self) -> Result<u32> {
        if !self.eat("\\") {
            return self.next().map(u32::from).ok_or_else(|| self.error("missing closing ]"));
        }
        let octal = self.rest.bytes().take(3).take_while(|b| matches!(b, b'0'..=b'7')).count();
        // A lone digit other than zero would be a back-reference.
        let code = if octal > 1 || self.rest.starts_with('0') {
            self.digits(octal, 8)
        } else if self.eat("x{") {
            let code = self.rest.find('}').and_then(|length| self.digits(length, 16));
            code.filter(|code| self.eat("}") && *code <= char::MAX.into())
        } else {
            match self.next() {
                Some('x') => self.digits(2, 16),
                Some(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c.into()),
                Some('b') | None => None,
                Some(letter) => text::control_named(letter).map(u32::from),
            }
        };
        code.ok_or_else(|| self.error("invalid escape sequence"))
    }

    fn digits(&mut self, length: usize, radix: u32) -> Option<u32> {
        text::take_digits(&mut self.rest, length, radix)
    }
}

fn literal(code: u32, flags: Flags) -> Hir {
    let mut class = class::range(code, code);
    if flags.fold_case {
        class.case_fold_simple();
    }
    Hir::class(Class::Unicode(class))
}
