//! One rule, compiled.

use std::collections::{BTreeMap, BTreeSet};

use nfd_features::AttributeSet;
use nfd_template::{Data, Template};

use crate::budget::{Meter, output_bytes};
use crate::memo::Memo;
use crate::resource::PRINTED_BYTES;
use crate::scope::Scope;
use crate::term::CompiledTerm;
use crate::{RULE_MATCHED, Rule, RuleError, TemplateField, Term};

/// Larger template results are computed again rather than kept.
const MEMO_BYTES: usize = 4096;
/// What a set takes before it holds anything, and for each attribute.
const SET_BYTES: usize = 128;
const OFFSETS_BYTES: usize = 8;
/// A printed line is priced by the memory that it takes to sort it in.
const STEPS_PER_LINE: usize = 16;
/// How much of a bad template line an error shows.
const SHOWN_CHARS: usize = 100;

/// What a matched rule gives, under the names as written.
///
/// Its taints do not depend on the node; they are in [`CompiledRule::spec`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outputs {
    /// The static labels on top of the template's.
    pub labels: AttributeSet,
    /// The static vars on top of the template's.
    pub vars: AttributeSet,
    /// The static annotations on top of the template's.
    pub annotations: AttributeSet,
    /// The static extended resources on top of the template's.
    pub extended_resources: AttributeSet,
}

impl Outputs {
    fn of(&self, field: TemplateField) -> &AttributeSet {
        match field {
            TemplateField::Labels => &self.labels,
            TemplateField::Vars => &self.vars,
            TemplateField::Annotations => &self.annotations,
            TemplateField::ExtendedResources => &self.extended_resources,
        }
    }
}

pub(crate) type Answer = Result<Option<Outputs>, RuleError>;

/// What a rule reads of `rule.matched`.
#[derive(Debug)]
pub(crate) enum Backreference {
    None,
    Keys(Vec<String>),
    Whole,
}

/// A rule with its numbers and versions parsed. Regexps and templates are compiled when it runs, out
/// of its budgets, so a rule that may not run takes no memory for them.
///
/// It remembers the result of costly scans and templates per distinct feature set, so keep it for
/// as long as the rule stays the same.
#[derive(Debug)]
pub struct CompiledRule {
    spec: Rule,
    pub(crate) any: Vec<Vec<CompiledTerm>>,
    pub(crate) all: Vec<CompiledTerm>,
    pub(crate) backreference: Backreference,
    reads_node: bool,
    fixed: Outputs,
    /// What its taints count for.
    taint_bytes: usize,
    rendered: Memo<Answer>,
}

impl CompiledRule {
    /// Compiles a rule. A fault in it is no error yet: it fails the rule when evaluation reaches it.
    pub fn new(mut spec: Rule) -> Self {
        // A list that was read has room for four terms, and most have one.
        spec.match_features.shrink_to_fit();
        spec.match_any.iter_mut().for_each(|branch| branch.match_features.shrink_to_fit());
        let compile = |terms: &[Term]| terms.iter().map(CompiledTerm::new).collect();
        let set = |map: &BTreeMap<String, String>| {
            if map.is_empty() { AttributeSet::default() } else { map.iter().collect() }
        };
        Self {
            any: spec.match_any.iter().map(|branch| compile(&branch.match_features)).collect(),
            all: compile(&spec.match_features),
            backreference: Backreference::of(&spec),
            reads_node: spec.reads_node(),
            fixed: Outputs {
                labels: set(&spec.labels),
                vars: set(&spec.vars),
                annotations: set(&spec.annotations),
                extended_resources: set(&spec.extended_resources),
            },
            taint_bytes: (spec.taints.iter())
                .map(|taint| output_bytes(1, taint.key.len() + taint.value.len()))
                .sum(),
            rendered: Memo::new(),
            spec,
        }
    }

    /// Compiles the rules of one object or file.
    pub fn all(specs: impl IntoIterator<Item = Rule>) -> Vec<Self> {
        specs.into_iter().map(Self::new).collect()
    }

    /// The rule as it was written.
    pub fn spec(&self) -> &Rule {
        &self.spec
    }

    /// The features that its terms look at, in lower case, perhaps repeated.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.terms().map(|term| term.feature.as_str())
    }

    /// Whether a term or an `@` value is on `node.label` or `node.info`.
    pub fn reads_node(&self) -> bool {
        self.reads_node
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = &CompiledTerm> {
        self.any.iter().flatten().chain(&self.all)
    }

    /// All are paid for, reached or not, so that the same ones stay compiled from node to node.
    pub(crate) fn pay_for_regexps(&self, meter: &Meter) {
        meter.owe_for(self.terms().flat_map(CompiledTerm::regexps));
    }

    pub(crate) fn output_bytes(&self, outputs: &Outputs) -> usize {
        let sets =
            [&outputs.labels, &outputs.vars, &outputs.annotations, &outputs.extended_resources];
        self.taint_bytes
            + sets.iter().map(|set| output_bytes(set.len(), set.text_len())).sum::<usize>()
    }

    pub(crate) fn run(&self, scope: Scope<'_>, meter: &Meter) -> Answer {
        if let Some(path) = &self.spec.unknown_field {
            return Err(RuleError::UnknownField(path.clone()));
        }
        if !meter.pay(1) {
            return Ok(None);
        }
        if self.spec.templates().next().is_none() {
            return Ok(self.matches(scope, meter)?.then(|| self.fixed.clone()));
        }
        let size = |answer: &Answer| match answer {
            Ok(Some(outputs)) => {
                // The other sets are shared with the rule.
                let printed = self.spec.templates().map(|(field, _)| outputs.of(field));
                let text: usize = printed.clone().map(AttributeSet::text_len).sum();
                let frames = printed.map(|set| SET_BYTES + set.len() * OFFSETS_BYTES);
                (text <= MEMO_BYTES).then(|| text + frames.sum::<usize>())
            }
            Ok(None) => Some(0),
            Err(error) => error.size(),
        };
        let inputs = self.reads().map(|name| scope.get(name));
        self.rendered.answer(inputs, meter, || self.render(scope, meter), size)
    }

    fn matches(&self, scope: Scope<'_>, meter: &Meter) -> Result<bool, RuleError> {
        for branch in &self.any {
            if all_hold(branch, scope, meter)? {
                return all_hold(&self.all, scope, meter);
            }
        }
        Ok(self.any.is_empty() && all_hold(&self.all, scope, meter)?)
    }

    /// Unlike `matches`, this visits every branch, since each one that holds runs the templates.
    fn render(&self, scope: Scope<'_>, meter: &Meter) -> Answer {
        let elements = |terms: &[CompiledTerm]| {
            let mut data = Data::default();
            for term in terms {
                term.add_elements(scope.get(&term.feature), &mut data, meter);
            }
            data
        };
        let mut printer = Printer::new(&self.spec, meter);
        let mut found = self.any.is_empty();
        for branch in &self.any {
            if all_hold(branch, scope, meter)? {
                found = true;
                printer.print(&elements(branch))?;
            }
        }
        if !found || !all_hold(&self.all, scope, meter)? {
            return Ok(None);
        }
        if !self.all.is_empty() {
            printer.print(&elements(&self.all))?;
        }
        Ok(printer.outputs(&self.fixed))
    }

    pub(crate) fn rehearse(&self, sample: impl Fn(&[Term]) -> Data, meter: &Meter) -> Answer {
        let mut printer = Printer::new(&self.spec, meter);
        let branch = self.spec.match_any.first().map(|branch| &branch.match_features);
        let all = Some(&self.spec.match_features).filter(|terms| !terms.is_empty());
        branch.into_iter().chain(all).try_for_each(|terms| printer.print(&sample(terms)))?;
        Ok(printer.outputs(&self.fixed))
    }
}

impl Backreference {
    fn of(rule: &Rule) -> Self {
        let terms =
            Vec::from_iter(rule.terms().filter(|term| term.feature.to_lowercase() == RULE_MATCHED));
        if terms.is_empty() {
            return Self::None;
        }
        if terms.iter().any(|term| term.match_name.is_some()) {
            return Self::Whole;
        }
        let tests = terms.iter().flat_map(|term| term.element_tests());
        Self::Keys(BTreeSet::from_iter(tests.map(|(key, _)| key)).into_iter().cloned().collect())
    }
}

/// A rule's templates while it runs on one node, and what they have printed.
struct Printer<'a> {
    meter: &'a Meter,
    templates: Vec<(TemplateField, &'a str, Option<Template>)>,
    texts: Vec<(TemplateField, String)>,
    bytes: usize,
}

impl<'a> Printer<'a> {
    fn new(rule: &'a Rule, meter: &'a Meter) -> Self {
        let templates = rule.templates().map(|(field, source)| (field, source, None)).collect();
        Self { meter, templates, texts: Vec::new(), bytes: 0 }
    }

    fn print(&mut self, data: &Data) -> Result<(), RuleError> {
        let meter = self.meter;
        for (field, source, parsed) in &mut self.templates {
            let field = *field;
            let failed = |cause| RuleError::Template { field, cause };
            // Parsing takes about a step a byte.
            if !meter.pay(if parsed.is_some() { 1 } else { source.len() }) {
                break;
            }
            let template = match parsed {
                Some(template) => template,
                None => parsed.insert(Template::parse_only(source).map_err(failed)?),
            };
            let (text, steps) = template.render_within(data, meter.left());
            meter.owe(steps);
            let text = text.map_err(failed)?;
            if let Some(line) = lines(&text).find(|line| !line.contains('=')) {
                return Err(RuleError::Line {
                    field,
                    line: line.chars().take(SHOWN_CHARS).collect(),
                });
            }
            self.bytes += text.len();
            if self.bytes > PRINTED_BYTES {
                return Err(RuleError::TooMuchOutput);
            }
            meter.pay(STEPS_PER_LINE * lines(&text).count());
            self.texts.push((field, text));
        }
        Ok(())
    }

    fn outputs(&self, fixed: &Outputs) -> Option<Outputs> {
        let collect = |wanted| {
            let fixed = fixed.of(wanted);
            let mut texts = self.texts.iter().filter(|(field, _)| *field == wanted).peekable();
            if texts.peek().is_none() {
                return fixed.clone();
            }
            let pairs =
                texts.flat_map(|(_, text)| lines(text)).filter_map(|line| line.split_once('='));
            pairs.chain(fixed.iter()).collect()
        };
        (!self.meter.has_run_out()).then(|| Outputs {
            labels: collect(TemplateField::Labels),
            vars: collect(TemplateField::Vars),
            annotations: collect(TemplateField::Annotations),
            extended_resources: collect(TemplateField::ExtendedResources),
        })
    }
}

fn all_hold(terms: &[CompiledTerm], scope: Scope<'_>, meter: &Meter) -> Result<bool, RuleError> {
    for term in terms {
        if !term.holds(scope.get(&term.feature), meter)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').map(str::trim).filter(|line| !line.is_empty())
}
