//! What rules may cost on one node: those of one object, and all objects together.
//!
//! Work is counted and not timed, so the master and the tools agree. What is remembered from other
//! nodes is paid for as if it were done again.

use std::cell::Cell;

use nfd_template::LazyRegexp;

use crate::RuleError;
use crate::resource::{OBJECTS_WORTH, Resource};

/// What it takes to carry one output through a decision, beside its text.
const BYTES_PER_OUTPUT: usize = 128;

/// How many bytes are copied or compared in about the time of one step.
pub(crate) const BYTES_PER_STEP: usize = 32;

/// What so many outputs count for, whose names and values have this length together.
pub(crate) fn output_bytes(count: usize, text_len: usize) -> usize {
    count * BYTES_PER_OUTPUT + text_len
}

/// One amount, used by claimants in turn. Half of it is kept back in equal parts, so that a greedy
/// one leaves something for each that comes later. What one does not use passes on.
#[derive(Clone, Copy, Debug)]
struct Shares {
    left: usize,
    kept_for_each: usize,
    later_claimants: usize,
}

impl Shares {
    fn new(amount: usize, claimants: usize) -> Self {
        let kept_for_each = amount / 2 / claimants.max(1);
        Self { left: amount, kept_for_each, later_claimants: claimants }
    }

    fn next_claimant(&mut self) {
        self.later_claimants = self.later_claimants.saturating_sub(1);
    }

    fn available(&self) -> usize {
        self.left.saturating_sub(self.kept_for_each * self.later_claimants)
    }

    fn charge(&mut self, amount: usize) {
        self.left = self.left.saturating_sub(amount);
    }
}

/// One resource, shared among the objects and then among the present object's rules.
#[derive(Clone, Copy, Debug)]
struct Account {
    objects: Shares,
    rules: Shares,
    /// Other objects have left this one less than its own limit.
    is_squeezed: bool,
}

/// The accounts of one pass over one node, by [`Resource`].
#[derive(Debug)]
pub(crate) struct Budget([Account; 3]);

impl Budget {
    pub(crate) fn new(objects: usize) -> Self {
        Self(Resource::ALL.map(|resource| Account {
            objects: Shares::new(OBJECTS_WORTH * resource.per_object(), objects),
            rules: Shares::new(resource.per_object(), 1),
            is_squeezed: false,
        }))
    }

    pub(crate) fn begin_object(&mut self, rules: usize) {
        for (account, resource) in self.0.iter_mut().zip(Resource::ALL) {
            account.objects.next_claimant();
            let available = account.objects.available();
            account.is_squeezed = available < resource.per_object();
            account.rules = Shares::new(available.min(resource.per_object()), rules);
        }
    }

    pub(crate) fn begin_rule(&mut self) {
        self.0.iter_mut().for_each(|account| account.rules.next_claimant());
    }

    /// Lets the present rule do something with what it may use, and charges what it did use.
    pub(crate) fn spend<T>(
        &mut self,
        resource: Resource,
        work: impl FnOnce(&Meter) -> T,
    ) -> Result<T, RuleError> {
        let account = &mut self.0[resource as usize];
        let meter = Meter::new(account.rules.available());
        let result = work(&meter);
        // Outputs that are refused are not kept, whereas work is done whatever comes of it.
        if resource != Resource::Outputs || !meter.has_run_out() {
            account.rules.charge(meter.used());
            // Steps that are owed come from no other object's part. Memory that is taken has to.
            let most =
                if resource == Resource::Steps { account.objects.available() } else { usize::MAX };
            account.objects.charge(meter.used().min(most));
        }
        if meter.has_run_out() {
            return Err(RuleError::OverBudget { resource, is_shared: account.is_squeezed });
        }
        Ok(result)
    }
}

/// Counts what one rule uses. Once it has run out, all results are void.
pub(crate) struct Meter {
    limit: usize,
    used: Cell<usize>,
    has_run_out: Cell<bool>,
}

impl Meter {
    fn new(limit: usize) -> Self {
        Self { limit, used: Cell::new(0), has_run_out: Cell::new(false) }
    }

    /// For work outside a pass: as many steps as a whole object has.
    pub(crate) fn apart() -> Self {
        Self::new(Resource::Steps.per_object())
    }

    /// For regexps that are compiled outside a pass.
    pub(crate) fn apart_for_regexps() -> Self {
        Self::new(Resource::Regexps.per_object())
    }

    pub(crate) fn owe_for<'a>(&self, regexps: impl IntoIterator<Item = &'a LazyRegexp>) {
        for regexp in regexps {
            // A size is known only once it has been built.
            if self.left() == 0 {
                return self.run_out();
            }
            self.owe(regexp.bytes());
        }
    }

    /// Pays in advance, and says whether the work may be done.
    pub(crate) fn pay(&self, amount: usize) -> bool {
        let can_pay = amount <= self.left() && !self.has_run_out();
        if can_pay {
            self.used.set(self.used() + amount);
        } else {
            self.has_run_out.set(true);
        }
        can_pay
    }

    /// Pays for work that has been done, be it more than was left.
    pub(crate) fn owe(&self, amount: usize) {
        self.used.set(self.used() + amount);
        self.has_run_out.set(self.has_run_out() || self.used() > self.limit);
    }

    pub(crate) fn used(&self) -> usize {
        self.used.get()
    }

    pub(crate) fn left(&self) -> usize {
        self.limit.saturating_sub(self.used())
    }

    pub(crate) fn has_run_out(&self) -> bool {
        self.has_run_out.get()
    }

    pub(crate) fn run_out(&self) {
        self.has_run_out.set(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_that_one_object_owes_leave_the_next_its_part() {
        let mut budget = Budget::new(100);
        budget.begin_object(1);
        budget.begin_rule();
        assert!(budget.spend(Resource::Steps, |meter| meter.owe(10_000_000)).is_err());
        budget.begin_object(1);
        budget.begin_rule();
        assert!(budget.spend(Resource::Steps, |meter| meter.pay(20_000)).unwrap());
    }
}
