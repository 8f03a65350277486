//! Logging a lasting problem once, not on every cycle.

use std::collections::BTreeSet;

/// The problems that one recurring job had when it last ran.
#[derive(Debug, Default)]
pub(crate) struct Problems(BTreeSet<String>);

impl Problems {
    /// Logs those that are new. One that goes away and comes back is logged again.
    pub(crate) fn replace(&mut self, problems: impl IntoIterator<Item = impl ToString>) {
        let mut current = BTreeSet::new();
        for problem in problems.into_iter().map(|problem| problem.to_string()) {
            if !self.0.contains(&problem) && !current.contains(&problem) {
                tracing::warn!("{problem}");
            }
            current.insert(problem);
        }
        self.0 = current;
    }
}
