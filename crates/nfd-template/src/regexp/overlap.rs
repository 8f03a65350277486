//! Whether one text can match two patterns.

use std::collections::HashSet;

use regex_automata::MatchKind;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;

use super::{Regexp, SEARCH_CACHE_BYTES, syntax};

/// Two patterns that can be in more pairs of states than this are taken to overlap.
const MAX_PAIRS: usize = 2000;

/// Where a search is, or `None` once it has found a match.
type State = Option<LazyStateID>;

struct Search {
    dfa: DFA,
    cache: Cache,
}

impl Regexp {
    /// Whether it is certain that no text matches both patterns.
    pub fn exclude_each_other(first: &str, second: &str) -> bool {
        let searches = Search::new(first).zip(Search::new(second));
        searches.and_then(|(a, b)| overlap(a, b)) == Some(false)
    }
}

/// Feeds both searches every text at once. `None` if that is too much work.
fn overlap(mut a: Search, mut b: Search) -> Option<bool> {
    let mut alphabet = Vec::from_iter(0..=u8::MAX);
    alphabet.dedup_by_key(|byte| [&a, &b].map(|one| one.dfa.byte_classes().get(*byte)));
    let mut open = vec![(a.start()?, b.start()?)];
    let mut seen: HashSet<_> = open.iter().copied().collect();
    while let Some((in_a, in_b)) = open.pop() {
        if (a.next(in_a, None)?, b.next(in_b, None)?) == (None, None) {
            return Some(true);
        }
        for &byte in &alphabet {
            let next = (a.next(in_a, Some(byte))?, b.next(in_b, Some(byte))?);
            if seen.insert(next) {
                open.push(next);
            }
        }
        if seen.len() > MAX_PAIRS {
            return None;
        }
    }
    Some(false)
}

impl Search {
    fn new(pattern: &str) -> Option<Self> {
        let hir = syntax::Parser::new(pattern).parse().ok()?.hir;
        let small = thompson::Config::new()
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(SEARCH_CACHE_BYTES));
        let nfa = thompson::Compiler::new().configure(small).build_from_hir(&hir).ok()?;
        // Clearing the cache would renumber the states, so a full one is an error.
        let config = DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        Some(Self { cache: dfa.create_cache(), dfa })
    }

    fn start(&mut self) -> Option<State> {
        self.dfa.start_state(&mut self.cache, &start::Config::new()).ok().map(Some)
    }

    /// The state after a byte, or after the end of the text.
    fn next(&mut self, state: State, byte: Option<u8>) -> Option<State> {
        let Some(state) = state else { return Some(None) };
        let next = match byte {
            Some(byte) => self.dfa.next_state(&mut self.cache, state, byte),
            None => self.dfa.next_eoi_state(&mut self.cache, state),
        };
        next.ok().map(|next| Some(next).filter(|next| !next.is_match()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_patterns_without_a_common_text_exclude_each_other() {
        for (first, second, expected) in [
            ("^east.*", "^west.*", true),
            ("-gpu$", "-cpu$", true),
            (r"^n\d+$", "^n[a-z]+$", true),
            ("^(a|b)-", "^(c|d)-", true),
            ("east", "west", false),
            ("^east", "west$", false),
            ("^east", "^eastern", false),
            ("(?i)^east", "^EAST", false),
            ("(?m)^east", "^west", false),
            ("", "^$", false),
            ("(", "^a", false),
        ] {
            assert_eq!(Regexp::exclude_each_other(first, second), expected, "{first} {second}");
        }
    }
}
