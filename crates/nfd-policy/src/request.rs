//! An output that has been asked for, and not yet granted.

use std::borrow::Cow;

use nfd_rules::Taint;

use crate::{Kind, Origin, Output, Reason, Rejected};

/// Who asks for an output: positions among all NodeFeatures and rule objects, and within one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Asker {
    pub(crate) object: usize,
    pub(crate) rule: usize,
}

/// An output on its way through the policy.
pub(crate) struct Request<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: Cow<'a, str>,
    pub(crate) value: &'a str,
    pub(crate) origin: &'a Origin,
    pub(crate) asker: Asker,
    /// It has taken the place of another's request for the same name.
    pub(crate) has_overridden: bool,
    pub(crate) taint: Option<&'a Taint>,
}

impl Request<'_> {
    pub(crate) fn to_output(&self) -> Output {
        let (name, value) = (self.name.to_string(), self.value.to_owned());
        Output { kind: self.kind, name, value, origin: self.origin.clone() }
    }

    pub(crate) fn rejected(&self, reason: Reason) -> Rejected {
        Rejected { output: self.to_output(), reason }
    }
}
