//! What rules use up, and how much there is of each.

use std::fmt;

/// All objects together may use this many times what one may.
pub(crate) const OBJECTS_WORTH: usize = 2;
/// What the templates of one rule may print for one node, over all branches.
pub(crate) const PRINTED_BYTES: usize = 4 << 20;

/// Something of which rules have a limited amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// The work of matching and of templates.
    Steps,
    /// Labels, vars, annotations, resources and taints, by their size.
    Outputs,
    /// Compiled regexps.
    Regexps,
}

impl Resource {
    pub(crate) const ALL: [Self; 3] = [Self::Steps, Self::Outputs, Self::Regexps];

    pub(crate) fn per_object(self) -> usize {
        match self {
            Self::Steps => 2_000_000,
            Self::Outputs => 2 << 20,
            Self::Regexps => 12 << 20,
        }
    }

    /// Says which limit a rule has met.
    pub(crate) fn describe(self, is_shared: bool) -> impl fmt::Display {
        let (times, whose) =
            if is_shared { (OBJECTS_WORTH, "all objects together") } else { (1, "one object") };
        let limit = times * self.per_object();
        let amount = match self {
            Self::Steps => format!("{limit} steps"),
            Self::Outputs => format!("{} MiB of outputs", limit >> 20),
            Self::Regexps => format!("{} MiB of compiled regexps", limit >> 20),
        };
        format!("needs more than is left of the {amount} for the rules of {whose}")
    }
}
