//! Go's regular expressions on the `regex-automata` engines.

mod budget;
pub(crate) mod class;
mod error;
mod lazy;
mod overlap;
mod syntax;

use regex_automata::{meta, nfa::thompson::WhichCaptures};

pub use budget::RegexpBudget;
pub use error::RegexpError;
use error::{MAX_COMPILED_BYTES, MAX_PATTERN_BYTES};
pub use lazy::LazyRegexp;

pub(crate) const SEARCH_CACHE_BYTES: usize = 64 << 10;

/// A regular expression with the syntax and meaning of Go's `regexp` package.
#[derive(Debug, Clone)]
pub struct Regexp {
    pub(crate) engine: meta::Regex,
    /// The name of each group from the first on, or an empty one. Unlike the engine's, they may repeat.
    pub(crate) group_names: Vec<String>,
    /// How many places in the pattern a search can be at, which bounds its work for each byte.
    pub(crate) positions: usize,
}

impl Regexp {
    /// Compiles a pattern.
    pub fn new(pattern: &str) -> Result<Self, RegexpError> {
        Self::measured(pattern, WhichCaptures::Implicit).0
    }

    /// Compiles a pattern, and says how many bytes were built on the way, even if it failed.
    pub(crate) fn measured(
        pattern: &str,
        groups: WhichCaptures,
    ) -> (Result<Self, RegexpError>, usize) {
        if pattern.len() > MAX_PATTERN_BYTES {
            return (Err(RegexpError::TooLarge), 0);
        }
        let mut parser = syntax::Parser::new(pattern);
        let piece = match parser.parse() {
            Ok(piece) => piece,
            Err(error) => return (Err(error), parser.class_bytes),
        };
        let config = meta::Config::new()
            .which_captures(groups)
            .nfa_size_limit(Some(MAX_COMPILED_BYTES))
            .hybrid_cache_capacity(SEARCH_CACHE_BYTES);
        let Ok(engine) = meta::Builder::new().configure(config).build_from_hir(&piece.hir) else {
            return (Err(RegexpError::TooLarge), MAX_COMPILED_BYTES);
        };
        // A search keeps the place of every group for every state, which grows with the square.
        let search_bytes =
            engine.memory_usage().saturating_mul(engine.group_info().all_group_len() / 8);
        if search_bytes > MAX_COMPILED_BYTES {
            return (Err(RegexpError::TooLarge), MAX_COMPILED_BYTES);
        }
        let bytes = parser.class_bytes + engine.memory_usage() + search_bytes;
        (Ok(Self { engine, group_names: parser.group_names, positions: piece.positions }), bytes)
    }

    /// Whether the pattern matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        self.engine.is_match(text)
    }
}

#[cfg(test)]
mod tests {
    use super::error::MAX_NESTING;
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, hit, miss) in [
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            (r"\Q(", "(", "Q"),
            (r"^a{,3}$", "a{,3}", "aa"),
            (r"^a{01}$", "a{01}", "a"),
            (r"^a{2,3}$", "aaa", "aaaa"),
            (r"^\d\w\s$", "1a ", "٣é\u{a0}"),
            (r"\s", "\x0c", "\x0b"),
            (r"a\b", "aé", "ab"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[[:digit:]][[:a]$", "1:", "1b"),
            (r"^[[a]]$", "a]", "a"),
            (r"^[]a]$", "]", "b"),
            (r"^[^]a]$", "\n", "]"),
            (r"^[[:^alpha:]]$", "é", "e"),
            (r"^\p{Greek}\PL\p{^Lu}$", "α1a", "α1A"),
            (r"(?i)^k\W$", "\u{212a}-", "k\u{17f}"),
            (r"a(?i)b|c", "C", "AB"),
            (r"((?i)a)b", "Ab", "AB"),
            (r"(?s:.)(?m:^)b", "\nb", "ab"),
            (r"a$", "a", "a\n"),
            (r"\101\x41\x{41}\_\<", "AAA_<", "AAA"),
            (r"(?P<1>a)(?<1>b)", "ab", "a"),
            (r"^*a", "ba", "b"),
        ] {
            let regexp = Regexp::new(pattern).unwrap();
            assert!(regexp.is_match(hit) && !regexp.is_match(miss), "{pattern}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        let patterns = r"( ) [a [] [z-a] [a-\d] [[:foo:]] * a** a++ a{2}{3} a{1001} a{2,1} (a{100}){11}
            \ \1 \8 \e \Z \C \u0041 \xg \x{110000} \p{Nope} \p{Latn} \p{Alphabetic} (?=a) (?<!a) (?x)a (?i-) (?P<>a) (?P=a)";
        for pattern in patterns.split_whitespace() {
            assert!(matches!(Regexp::new(pattern), Err(RegexpError::Syntax { .. })), "{pattern}");
        }
    }

    #[test]
    fn groups_cost_a_plain_search_no_memory() {
        let regexp = Regexp::new(&"(a?)".repeat(3000)).unwrap();
        let mut cache = regexp.engine.create_cache();
        assert!(regexp.engine.search_with(&mut cache, &"a".repeat(500).as_str().into()).is_some());
        assert!(cache.memory_usage() < MAX_COMPILED_BYTES, "{}", cache.memory_usage());
    }

    #[test]
    fn size_and_nesting_are_limited() {
        let nested = |depth| format!("{}a{}", "(b|c".repeat(depth), ")".repeat(depth));
        assert!(Regexp::new(&nested(MAX_NESTING as usize)).is_ok());
        assert_eq!(Regexp::new(&nested(9000)).unwrap_err(), RegexpError::TooDeep);
        assert_eq!(
            Regexp::new(&"a*(?i)".replace("*(?i)", &"*(?i)".repeat(999))).unwrap_err(),
            RegexpError::TooDeep
        );
        assert_eq!(Regexp::new(r"\pL{1000}").unwrap_err(), RegexpError::TooLarge);
        assert_eq!(Regexp::new(&r"\pL".repeat(20_000)).unwrap_err(), RegexpError::TooLarge);
    }
}
