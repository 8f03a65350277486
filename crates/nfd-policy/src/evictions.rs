//! Which `NoExecute` taints of a decision have to pass the eviction guard.

use std::collections::BTreeMap;
use std::sync::Arc;

use nfd_rules::{Effect, Taint};

use crate::{Config, Decision, Origin, RuleSet};

impl Decision {
    /// The wanted `NoExecute` taints that the guard covers, each with the name of its rule object:
    /// those that the object does not [allow](RuleSet::allowing_evictions).
    pub fn guarded_taints<'r>(
        &self,
        rule_set: impl Fn(&str) -> Option<&'r RuleSet>,
    ) -> impl Iterator<Item = (&Taint, &Arc<str>)> {
        self.taints().filter_map(move |(taint, origin)| {
            let Origin::Rule { object, .. } = origin else { return None };
            let is_allowed = rule_set(object).is_some_and(|set| set.allows_eviction(&taint.key));
            (taint.effect == Effect::NoExecute && !is_allowed).then_some((taint, object))
        })
    }
}

/// The keys of the `NoExecute` taints to hold back, each with the number of nodes that it would hit.
///
/// `new_evictions` has the key of each [guarded](Decision::guarded_taints) taint, once for each node
/// that would newly get it, paused ones included. Each of the `unknown_nodes`, whose features are
/// missing, counts too: they would otherwise get the taint one by one as their workers return.
#[deprecated = "it judges one key at one moment; count the nodes and ask Guards::is_mass_eviction"]
pub fn held_evictions<'a>(
    config: &Config,
    node_count: usize,
    unknown_nodes: usize,
    new_evictions: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<String, usize> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for key in new_evictions {
        *counts.entry(key).or_insert(unknown_nodes) += 1;
    }
    let held =
        counts.into_iter().filter(|(_, count)| config.guards.is_mass_eviction(*count, node_count));
    held.map(|(key, count)| (key.to_owned(), count)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[expect(deprecated)]
    fn more_than_half_and_more_than_two_is_held() {
        for (hit, nodes, held) in
            [(2, 2, false), (3, 3, true), (3, 5, true), (3, 6, false), (51, 100, true)]
        {
            let found = held_evictions(&Config::default(), nodes, 0, vec!["a.io/b"; hit]);
            assert_eq!(found.get("a.io/b"), held.then_some(&hit), "{hit} of {nodes}");
        }
    }
}
