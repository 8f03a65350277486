//! One rule, compiled.

use nfd_features::AttributeSet;
use nfd_template::{Data, RegexpBudget, Template};

use crate::evaluation::Scope;
use crate::memo::Memo;
use crate::term::CompiledTerm;
use crate::{Rule, RuleError, TemplateField, Term};

/// Larger template results are computed again rather than kept.
const MEMO_BYTES: usize = 4096;
/// What the templates of one rule may print for one node, over all branches.
pub(crate) const PRINTED_BYTES: usize = 4 << 20;
/// How much of a bad template line an error shows.
const SHOWN_CHARS: usize = 100;

/// The labels and vars of a matched rule, under the names as written.
///
/// Its annotations, extended resources and taints do not depend on the node; they are in
/// [`CompiledRule::spec`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outputs {
    /// The static labels on top of the template's.
    pub labels: AttributeSet,
    /// The static vars on top of the template's.
    pub vars: AttributeSet,
}

#[derive(Default)]
struct Printed {
    texts: Vec<(TemplateField, String)>,
    bytes: usize,
}

type Answer = Result<Option<Outputs>, RuleError>;

/// A rule with its regexps, numbers, versions and templates parsed.
///
/// It remembers the result of costly scans and templates per distinct feature set, so keep it for
/// as long as the rule stays the same.
#[derive(Debug)]
pub struct CompiledRule {
    spec: Rule,
    pub(crate) any: Vec<Vec<CompiledTerm>>,
    pub(crate) all: Vec<CompiledTerm>,
    templates: Vec<(TemplateField, Result<Template, nfd_template::Error>)>,
    fixed: Outputs,
    rendered: Memo<Answer>,
}

impl CompiledRule {
    /// Compiles a rule. A fault in it is no error yet: it fails the rule when evaluation reaches it.
    pub fn new(spec: Rule) -> Self {
        Self::within(spec, &mut RegexpBudget::default())
    }

    /// Compiles the rules of one object or file. Their regexps share one size limit, and those that
    /// come after it is reached are faults.
    pub fn all(specs: impl IntoIterator<Item = Rule>) -> Vec<Self> {
        let mut budget = RegexpBudget::default();
        specs.into_iter().map(|spec| Self::within(spec, &mut budget)).collect()
    }

    fn within(spec: Rule, budget: &mut RegexpBudget) -> Self {
        let mut compile =
            |terms: &[Term]| terms.iter().map(|term| CompiledTerm::new(term, budget)).collect();
        let sources = [
            (TemplateField::Labels, &spec.labels_template),
            (TemplateField::Vars, &spec.vars_template),
        ];
        Self {
            any: spec.match_any.iter().map(|branch| compile(&branch.match_features)).collect(),
            all: compile(&spec.match_features),
            templates: sources
                .into_iter()
                .filter(|(_, source)| !source.is_empty())
                .map(|(field, source)| (field, budget.template(source)))
                .collect(),
            fixed: Outputs {
                labels: spec.labels.iter().collect(),
                vars: spec.vars.iter().collect(),
            },
            rendered: Memo::new(),
            spec,
        }
    }

    /// The rule as it was written.
    pub fn spec(&self) -> &Rule {
        &self.spec
    }

    /// The features that its terms look at, in lower case, perhaps repeated.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.any.iter().flatten().chain(&self.all).map(|term| term.feature.as_str())
    }

    pub(crate) fn run(&self, scope: Scope<'_>) -> Answer {
        if let Some(path) = &self.spec.unknown_field {
            return Err(RuleError::UnknownField(path.clone()));
        }
        if self.templates.is_empty() {
            return Ok(self.matches(scope)?.then(|| self.fixed.clone()));
        }
        let small = |answer: &Answer| match answer {
            Ok(Some(outputs)) => outputs.labels.text_len() + outputs.vars.text_len() <= MEMO_BYTES,
            _ => true,
        };
        self.rendered.answer(self.reads().map(|name| scope.get(name)), || self.render(scope), small)
    }

    fn matches(&self, scope: Scope<'_>) -> Result<bool, RuleError> {
        for branch in &self.any {
            if all_hold(branch, scope)? {
                return all_hold(&self.all, scope);
            }
        }
        Ok(self.any.is_empty() && all_hold(&self.all, scope)?)
    }

    /// Unlike `matches`, this visits every branch, since each one that holds runs the templates.
    fn render(&self, scope: Scope<'_>) -> Answer {
        let mut printed = Printed::default();
        let mut found = self.any.is_empty();
        for branch in &self.any {
            if all_hold(branch, scope)? {
                found = true;
                self.print(branch, scope, &mut printed)?;
            }
        }
        if !found || !all_hold(&self.all, scope)? {
            return Ok(None);
        }
        if !self.all.is_empty() {
            self.print(&self.all, scope, &mut printed)?;
        }
        let collect = |wanted, fixed: &AttributeSet| {
            let texts = printed.texts.iter().filter(|(field, _)| *field == wanted);
            let pairs =
                texts.flat_map(|(_, text)| lines(text)).filter_map(|line| line.split_once('='));
            pairs.chain(fixed.iter()).collect()
        };
        Ok(Some(Outputs {
            labels: collect(TemplateField::Labels, &self.fixed.labels),
            vars: collect(TemplateField::Vars, &self.fixed.vars),
        }))
    }

    fn print(
        &self,
        terms: &[CompiledTerm],
        scope: Scope<'_>,
        printed: &mut Printed,
    ) -> Result<(), RuleError> {
        let mut data = Data::default();
        for term in terms {
            term.add_elements(scope.get(&term.feature), &mut data);
        }
        for &(field, ref template) in &self.templates {
            let text = (template.as_ref().map_err(Clone::clone))
                .and_then(|template| template.render(&data))
                .map_err(|cause| RuleError::Template { field, cause })?;
            if let Some(line) = lines(&text).find(|line| !line.contains('=')) {
                return Err(RuleError::Line {
                    field,
                    line: line.chars().take(SHOWN_CHARS).collect(),
                });
            }
            printed.bytes += text.len();
            if printed.bytes > PRINTED_BYTES {
                return Err(RuleError::TooMuchOutput);
            }
            printed.texts.push((field, text));
        }
        Ok(())
    }
}

fn all_hold(terms: &[CompiledTerm], scope: Scope<'_>) -> Result<bool, RuleError> {
    for term in terms {
        if !term.holds(scope.get(&term.feature))? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').map(str::trim).filter(|line| !line.is_empty())
}
