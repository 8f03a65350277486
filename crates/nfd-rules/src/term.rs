//! One term, compiled: whether it holds, and which elements made it hold.

use std::collections::BTreeSet;

use nfd_features::{Attributes, Feature, InstanceSet};
use nfd_template::{Data, LazyRegexp};

use crate::budget::Meter;
use crate::expression::{Subject, Test};
use crate::memo::Memo;
use crate::{COUNT, ExpressionError, RuleError, Term};

/// Handing an attribute to a template is priced by the memory that it takes.
const STEPS_PER_ATTRIBUTE: usize = 12;
const ATTRIBUTE_BYTES_PER_STEP: usize = 8;
const STEPS_PER_COUNTED_NAME: usize = 4;

/// Something that must pass all of a term's expressions by itself.
#[derive(Clone, Copy)]
pub(crate) enum Candidate<'a> {
    /// The feature's flags and attributes, as one set.
    Keys(Feature<'a>),
    Instance(Attributes<'a>),
}

fn instances(feature: Feature<'_>) -> impl Iterator<Item = Attributes<'_>> {
    feature.instances.into_iter().flat_map(InstanceSet::iter)
}

/// The names of a feature's flags and attributes, each with its subject.
fn keys(feature: Feature<'_>) -> impl Iterator<Item = (&str, Subject<'_>)> {
    let flags = feature.flags.into_iter().flat_map(|set| set.iter());
    let attributes = feature.attributes.into_iter().flat_map(|set| set.iter());
    flags.map(|name| (name, Subject::Flag)).chain(attributes.map(|(k, v)| (k, Subject::Value(v))))
}

/// Every name that `matchName` tests.
pub(crate) fn names(feature: Feature<'_>) -> impl Iterator<Item = &str> {
    let of_instances = instances(feature).flat_map(Attributes::iter).map(|(name, _)| name);
    keys(feature).map(|(name, _)| name).chain(of_instances)
}

impl<'a> Candidate<'a> {
    /// What the candidate has under a name: as a flag, and as an attribute. A kind that the
    /// feature is not of gives `None`.
    pub(crate) fn subjects(self, key: &str) -> [Option<Subject<'a>>; 2] {
        match self {
            Self::Keys(feature) => [
                feature
                    .flags
                    .map(|set| if set.contains(key) { Subject::Flag } else { Subject::Missing }),
                feature.attributes.map(|set| set.get(key).into()),
            ],
            Self::Instance(attributes) => [None, Some(attributes.get(key).into())],
        }
    }

    /// Absence must hold under both kinds; anything else under either.
    pub(crate) fn passes(
        self,
        key: &str,
        test: &Test,
        meter: &Meter,
    ) -> Result<bool, ExpressionError> {
        let (mut any, mut all) = (false, true);
        for subject in self.subjects(key).into_iter().flatten() {
            let passed = test.run(subject, meter)?;
            any = any || passed;
            all = all && passed;
        }
        Ok(if test.demands_absence() { all } else { any })
    }
}

#[derive(Debug)]
pub(crate) struct CompiledTerm {
    /// The name to look up, in lower case.
    pub(crate) feature: String,
    /// Where templates find the matched elements. This keeps the case that the rule has.
    template_path: (String, String),
    /// Without that of `_count`.
    pub(crate) expressions: Option<Box<[(String, Test)]>>,
    pub(crate) name: Option<Test>,
    pub(crate) count: Option<Box<Test>>,
    scans: Memo<Result<bool, RuleError>>,
}

impl Term {
    /// The number that a `_count` in this term tests, unless the node lacks the feature or the term
    /// fails. This compiles the term on each call.
    pub fn count(&self, feature: Feature<'_>) -> Option<usize> {
        let meter = Meter::apart();
        let count = CompiledTerm::new(self).number(feature, &meter).ok();
        if feature.exists() && !meter.has_run_out() { count } else { None }
    }
}

impl CompiledTerm {
    pub(crate) fn new(term: &Term) -> Self {
        let feature = term.feature.to_lowercase();
        let (domain, name) = term.feature.split_once('.').unwrap_or((&feature, ""));
        let compile =
            |(key, one): (&String, _)| (key.clone(), Test::of_element(one, &feature, key));
        let tests: Box<[_]> = term.element_tests().map(compile).collect();
        let only_counts_names =
            term.count_test().is_some() && term.match_name.is_some() && tests.is_empty();
        Self {
            template_path: (domain.to_owned(), name.to_owned()),
            expressions: (term.match_expressions.is_some() && !only_counts_names).then_some(tests),
            count: term.count_test().map(|one| Test::of_element(one, &feature, COUNT).into()),
            name: term.match_name.as_ref().map(Test::new),
            scans: Memo::new(),
            feature,
        }
    }

    pub(crate) fn holds(&self, feature: Feature<'_>, meter: &Meter) -> Result<bool, RuleError> {
        if !meter.pay(1) || !feature.exists() {
            return Ok(false);
        }
        let has_regexp = self.regexps().next().is_some();
        if self.name.is_some() || feature.instances.is_some() || has_regexp {
            let size = |answer: &Result<_, RuleError>| {
                answer.as_ref().map_or_else(RuleError::size, |_| Some(0))
            };
            self.scans.answer([feature], meter, || self.scan(feature, meter), size)
        } else {
            self.scan(feature, meter)
        }
    }

    pub(crate) fn tests(&self) -> impl Iterator<Item = &(String, Test)> {
        self.expressions.iter().flatten()
    }

    pub(crate) fn regexps(&self) -> impl Iterator<Item = &LazyRegexp> {
        let tests = self.tests().map(|(_, test)| test);
        tests.chain(&self.name).chain(self.count.as_deref()).flat_map(Test::regexps)
    }

    // Neither loop stops at a match, since a later failure must still fail the rule.
    fn scan(&self, feature: Feature<'_>, meter: &Meter) -> Result<bool, RuleError> {
        if self.expressions.is_some() && !self.counts_candidates() {
            let mut found = false;
            for candidate in self.candidates(feature) {
                if meter.has_run_out() {
                    break;
                }
                if self.accepts(candidate, meter)? {
                    found = true;
                }
            }
            if !found {
                return Ok(false);
            }
        }
        if let Some(test) = &self.count {
            let number = self.number(feature, meter)?.to_string();
            return test.run(Subject::Value(&number), meter).map_err(|cause| {
                RuleError::Expression { feature: self.feature.clone(), key: COUNT.into(), cause }
            });
        }
        let Some(test) = &self.name else { return Ok(true) };
        let mut found = false;
        for name in names(feature) {
            if meter.has_run_out() {
                break;
            }
            if self.accepts_name(test, name, meter)? {
                found = true;
            }
        }
        Ok(found)
    }

    fn accepts_name(&self, test: &Test, name: &str, meter: &Meter) -> Result<bool, RuleError> {
        let passed = test.run(Subject::Value(name), meter);
        passed.map_err(|cause| RuleError::Name { feature: self.feature.clone(), cause })
    }

    fn counts_candidates(&self) -> bool {
        self.count.is_some() && self.name.is_none()
    }

    /// What `_count` tests: the distinct names that pass `matchName`, or else the instances that pass
    /// the expressions. A feature without instances is one candidate.
    pub(crate) fn number(&self, feature: Feature<'_>, meter: &Meter) -> Result<usize, RuleError> {
        let Some(test) = &self.name else {
            let mut count = 0;
            for candidate in self.candidates(feature) {
                if meter.has_run_out() {
                    break;
                }
                if self.accepts(candidate, meter)? {
                    count += 1;
                }
            }
            return Ok(count);
        };
        let mut found = BTreeSet::new();
        for name in names(feature) {
            if meter.has_run_out() {
                break;
            }
            if self.accepts_name(test, name, meter)? {
                meter.pay(STEPS_PER_COUNTED_NAME);
                found.insert(name);
            }
        }
        Ok(found.len())
    }

    /// What its expressions are tried on.
    pub(crate) fn candidates<'a>(
        &self,
        feature: Feature<'a>,
    ) -> impl Iterator<Item = Candidate<'a>> + use<'a> {
        let has_keys = feature.flags.is_some() || feature.attributes.is_some();
        let counts_instances = self.counts_candidates() && feature.instances.is_some();
        let keys = (has_keys && !counts_instances).then_some(Candidate::Keys(feature));
        keys.into_iter().chain(instances(feature).map(Candidate::Instance))
    }

    /// A false expression outranks a failing one, so the order of the expressions does not matter.
    pub(crate) fn accepts(
        &self,
        candidate: Candidate<'_>,
        meter: &Meter,
    ) -> Result<bool, RuleError> {
        if self.tests().next().is_none() {
            return Ok(meter.pay(1));
        }
        let mut failure = None;
        for (key, test) in self.tests() {
            match candidate.passes(key, test, meter) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(cause) => failure = failure.or(Some((key, cause))),
            }
        }
        failure.map_or(Ok(true), |(key, cause)| {
            Err(RuleError::Expression { feature: self.feature.clone(), key: key.clone(), cause })
        })
    }

    /// Hands the elements that satisfy a term which holds to its rule's templates.
    pub(crate) fn add_elements(&self, feature: Feature<'_>, data: &mut Data, meter: &Meter) {
        if meter.has_run_out() {
            return;
        }
        let mut elements: Vec<Vec<(&str, &str)>> = Vec::new();
        let passes = |test: &Test, subject| matches!(test.run(subject, meter), Ok(true));
        if self.expressions.is_some() {
            for candidate in
                self.candidates(feature).filter(|one| matches!(self.accepts(*one, meter), Ok(true)))
            {
                if let Candidate::Instance(attributes) = candidate {
                    elements.push(attributes.iter().collect());
                    continue;
                }
                for (key, test) in self.tests() {
                    let [flag, attribute] = candidate.subjects(key);
                    if flag.is_some_and(|subject| passes(test, subject)) {
                        elements.push(named(key, Subject::Flag));
                    }
                    match attribute.filter(|subject| passes(test, *subject)) {
                        Some(Subject::Missing) => elements.push(named(key, Subject::Value(""))),
                        Some(subject) => elements.push(named(key, subject)),
                        None => {}
                    }
                }
            }
        }
        if let Some(test) = &self.name {
            let fits = |name| passes(test, Subject::Value(name));
            let mut found: Vec<_> = keys(feature).filter(|(name, _)| fits(name)).collect();
            found.sort_by_key(|(name, _)| *name);
            elements.extend(found.into_iter().map(|(name, subject)| named(name, subject)));
            let having = instances(feature).filter(|one| one.iter().any(|(name, _)| fits(name)));
            elements.extend(having.map(|one| one.iter().collect()));
        }
        let steps = |(name, value): &(&str, &str)| {
            STEPS_PER_ATTRIBUTE + (name.len() + value.len()) / ATTRIBUTE_BYTES_PER_STEP
        };
        if meter.pay(elements.len() + elements.iter().flatten().map(steps).sum::<usize>()) {
            data.add(&self.template_path.0, &self.template_path.1, elements);
        }
    }
}

fn named<'a>(name: &'a str, subject: Subject<'a>) -> Vec<(&'a str, &'a str)> {
    match subject {
        Subject::Value(value) => vec![("Name", name), ("Value", value)],
        Subject::Flag | Subject::Missing => vec![("Name", name)],
    }
}
