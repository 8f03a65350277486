//! What rules read of the Node object.

use crate::budget::Meter;
use crate::expression::Subject;
use crate::{CompiledRule, NODE_INFO, NODE_LABEL, Rule, Term};

impl Term {
    /// Whether it is on [`NODE_LABEL`] or [`NODE_INFO`], which only the master fills.
    pub fn reads_node(&self) -> bool {
        [NODE_LABEL, NODE_INFO].iter().any(|name| self.feature.eq_ignore_ascii_case(name))
    }
}

impl Rule {
    /// The elements of an attribute feature that it names, in a term or in an `@` value.
    pub fn named_elements<'a>(&'a self, feature: &'a str) -> impl Iterator<Item = &'a str> {
        let terms = self.terms().filter(|term| term.feature.eq_ignore_ascii_case(feature));
        let tested = terms.flat_map(Term::element_tests).map(|(key, _)| key.as_str());
        let values = self.labels.values().chain(self.extended_resources.values());
        tested.chain(values.filter_map(move |value| {
            value.strip_prefix('@')?.strip_prefix(feature)?.strip_prefix('.')
        }))
    }

    pub(crate) fn reads_node(&self) -> bool {
        let named = [NODE_LABEL, NODE_INFO].map(|feature| self.named_elements(feature).next());
        self.terms().any(Term::reads_node) || named != [None; 2]
    }
}

/// Whether one of these elements of [`NODE_LABEL`] or [`NODE_INFO`] can make a difference to one of
/// the rules. Also true if finding out takes more than one object's budgets.
pub fn any_reads_of_node<'a>(
    rules: impl IntoIterator<Item = &'a CompiledRule>,
    feature: &str,
    elements: &[&str],
) -> bool {
    let (steps, regexps) = (Meter::apart(), Meter::apart_for_regexps());
    rules.into_iter().filter(|rule| rule.reads_node() && !elements.is_empty()).any(|rule| {
        let terms = rule.terms().filter(|term| term.feature == feature);
        rule.spec().named_elements(feature).any(|name| elements.contains(&name))
            || terms.filter_map(|term| term.name.as_ref()).any(|test| {
                regexps.owe_for(test.regexps());
                let misses = |name| matches!(test.run(Subject::Value(name), &steps), Ok(false));
                regexps.has_run_out()
                    || !elements.iter().copied().all(misses)
                    || steps.has_run_out()
            })
    })
}
