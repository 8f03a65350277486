//! Collecting findings, up to a limit.

use crate::finding::{Fault, Finding};
use crate::objects::Place;

const MAX_FINDINGS: usize = 5000;

/// Collects findings, up to [`MAX_FINDINGS`] of each severity, so that warnings never hide an error.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    all: Vec<Finding>,
    counts: [usize; 2],
}

impl Findings {
    pub(crate) fn push(&mut self, finding: Finding) {
        let count = &mut self.counts[finding.severity as usize];
        if *count < MAX_FINDINGS {
            *count += 1;
            self.all.push(finding);
        }
    }

    pub(crate) fn add(&mut self, place: Place<'_>, fault: Fault) {
        self.push(place.finding(fault));
    }

    pub(crate) fn into_vec(self) -> Vec<Finding> {
        self.all
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.push(finding));
    }
}
