//! Trying again without hurry and without noise.

use std::fmt::Display;
use std::time::Duration;

use crate::Error;

/// Delays that double up to a limit, with jitter so that a fleet does not retry in step.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    /// The first delay is about `first`, and none is longer than `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, failures: 0 }
    }

    /// Counts a failure, and says how long to wait.
    pub fn delay(&mut self) -> Duration {
        let full = self.first.saturating_mul(2u32.saturating_pow(self.failures)).min(self.longest);
        self.failures = self.failures.saturating_add(1);
        full.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// Like [`delay`](Self::delay), but at least as long as the API server asked for.
    pub fn delay_after(&mut self, error: &Error) -> Duration {
        self.delay().max(error.retry_after().unwrap_or_default())
    }

    /// Starts over, after a success.
    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

/// The interval, give or take a tenth, so that a fleet's timers drift apart.
pub fn jittered(interval: Duration) -> Duration {
    interval.mul_f64(0.9 + fastrand::f64() / 5.0)
}

/// Logs a run of failures once, again only if the kind of failure changes, and then its end.
#[derive(Clone, Debug, Default)]
pub struct Outage {
    /// The HTTP statuses logged so far; `None` stands for no answer.
    logged: Vec<Option<u16>>,
}

impl Outage {
    /// Notes a failure that will be retried.
    pub fn failed(&mut self, error: &Error) {
        let is_kind_missing = error.is_not_found() && matches!(error.verb(), "list" | "watch");
        let hint = if is_kind_missing { "; its CRD is not installed" } else { "" };
        self.failed_with(error.code(), format_args!("{error}{hint}"));
    }

    /// The same for any other failure, whose kind is the HTTP status that fits it best.
    pub fn failed_with(&mut self, code: Option<u16>, error: impl Display) {
        if self.logged.contains(&code) {
            tracing::debug!("{error}; retrying");
        } else {
            tracing::warn!("{error}; retrying until it works");
            self.logged.push(code);
        }
    }

    /// Notes a success. After failures, it logs the message.
    pub fn ended(&mut self, message: impl Display) {
        if !std::mem::take(&mut self.logged).is_empty() {
            tracing::info!("{message}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(4));
        for most in [1.0, 2.0].into_iter().chain([4.0; 100]) {
            assert!((most / 2.0..=most).contains(&backoff.delay().as_secs_f64()));
        }
        backoff.reset();
        assert!(backoff.delay() <= Duration::from_secs(1));
    }
}
