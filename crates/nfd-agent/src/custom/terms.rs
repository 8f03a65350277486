//! Building the parts of a rule.

use nfd_rules::{Branch, Expression, Op, Term};

/// The meaning of `name=value`, or `bare` for a name alone.
pub(super) fn listed(item: &str, bare: Expression) -> (String, Expression) {
    match item.split_once('=') {
        Some((name, value)) => (name.to_owned(), Expression::new(Op::In, [value])),
        None => (item.to_owned(), bare),
    }
}

pub(super) fn exists() -> Expression {
    Expression::new(Op::Exists, None::<String>)
}

pub(super) fn term(feature: &str, tests: impl IntoIterator<Item = (String, Expression)>) -> Term {
    let mut term = Term::default();
    term.feature = feature.to_owned();
    term.match_expressions = Some(tests.into_iter().collect());
    term
}

pub(super) fn branch(terms: Vec<Term>) -> Branch {
    let mut branch = Branch::default();
    branch.match_features = terms;
    branch
}
