//! Keeping what rules read of a Node apart from what NFD writes to it.

use nfd_rules::{CompiledRule, NODE_INFO, NODE_LABEL, any_reads_of_node};

use crate::request::Request;
use crate::{Input, Kind, Origin, Reason, Rejected, StandIn};

/// The rules of a decision that read the Node.
pub(crate) struct NodeReaders<'a> {
    input: &'a Input<'a>,
    rules: Vec<&'a CompiledRule>,
}

impl<'a> NodeReaders<'a> {
    pub(crate) fn of(input: &'a Input<'a>) -> Self {
        let own = input.rule_sets.iter().flat_map(|set| set.rules());
        let all = own.chain(input.stand_ins.iter().copied().map(StandIn::rule));
        Self { input, rules: all.filter(|rule| rule.reads_node()).collect() }
    }

    /// Whether this is an element of the Node that some rule is known to read.
    pub(crate) fn read(&self, feature: &str, element: &str) -> bool {
        [NODE_LABEL, NODE_INFO].contains(&feature)
            && any_reads_of_node(self.rules.iter().copied(), feature, &[element])
    }

    /// Rejects the requests for labels of others that a rule or an `@` value reads.
    pub(crate) fn spare_labels(
        &self,
        requests: &mut Vec<Request<'_>>,
        rejected: &mut Vec<Rejected>,
    ) {
        let is_theirs = |one: &Request<'_>| {
            one.kind == Kind::Label && self.input.node_facts.label(&one.name).is_some()
        };
        if !requests.iter().any(is_theirs) {
            return;
        }
        let paths = requests.iter().filter_map(|one| one.value.strip_prefix('@'));
        let labels = paths.filter_map(|path| path.strip_prefix(NODE_LABEL)?.strip_prefix('.'));
        let referenced = Vec::from_iter(labels);
        let is_read = |name: &str| referenced.contains(&name) || self.read(NODE_LABEL, name);
        let spared = requests.extract_if(.., |one| is_theirs(one) && is_read(&one.name));
        rejected.extend(spared.map(|request| request.rejected(Reason::ReadByRule)));
    }

    /// The rules that name a label which another gives. A rule may give its own a default.
    pub(crate) fn of_tracked(&self, granted: &[Request<'_>]) -> Vec<(Origin, String)> {
        if self.rules.is_empty() {
            return Vec::new();
        }
        let mut found = Vec::new();
        for set in &self.input.rule_sets {
            let readers =
                set.rules().iter().zip(set.rule_names.iter()).filter(|one| one.0.reads_node());
            for (rule, name) in readers {
                let reader = Origin::Rule { object: set.name().clone(), rule: name.clone() };
                for label in rule.spec().named_elements(NODE_LABEL) {
                    let at = granted
                        .binary_search_by(|one| (one.kind, &*one.name).cmp(&(Kind::Label, label)));
                    if at.is_ok_and(|at| *granted[at].origin != reader) {
                        found.push((reader.clone(), label.to_owned()));
                    }
                }
            }
        }
        found
    }
}
