//! A limit on what many patterns cost together.

use regex_automata::nfa::thompson::WhichCaptures;

use super::error::BUDGET_BYTES;
use super::{Regexp, RegexpError};

/// What even the smallest pattern takes, besides what its engine reports.
pub(super) const OVERHEAD_BYTES: usize = 2 << 10;

/// Compiles the regexps and templates of one object, whose regexps may take 32 MiB together.
#[derive(Debug, Default)]
pub struct RegexpBudget {
    spent: usize,
}

impl RegexpBudget {
    /// [`Regexp::new`], until the budget is spent.
    pub fn regexp(&mut self, pattern: &str) -> Result<Regexp, RegexpError> {
        if self.is_spent() {
            return Err(RegexpError::TooMany);
        }
        let (compiled, bytes) = Regexp::measured(pattern, WhichCaptures::Implicit);
        self.charge(bytes);
        compiled
    }

    pub(crate) fn spent() -> Self {
        Self { spent: BUDGET_BYTES }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.spent >= BUDGET_BYTES
    }

    pub(crate) fn charge(&mut self, bytes: usize) {
        self.spent += bytes + OVERHEAD_BYTES;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Data;

    #[test]
    fn templates_draw_on_it_and_outlast_it() {
        let source = r#"{{ regexMatch "^a+$" "aa" }}"#;
        let mut budget = RegexpBudget { spent: BUDGET_BYTES - 1 };
        budget.template(source).unwrap();
        assert_eq!(budget.regexp("a").unwrap_err(), RegexpError::TooMany);

        let spent = budget.spent;
        assert_eq!(budget.template(source).unwrap().render(&Data::default()).unwrap(), "true");
        assert_eq!(budget.spent, spent);
    }
}
