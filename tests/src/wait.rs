//! Waiting on conditions.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take. Only a failing test waits this long, so it allows for a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Asks `probe` until it answers or `limit` has passed, ever less often.
pub(crate) fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let answer = probe();
        if answer.is_some() || start.elapsed() > limit {
            return answer;
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(250)));
    }
}

/// Waits until `probe` has an answer, and returns it.
#[track_caller]
pub fn until_some<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(answer) => answer,
        None => panic!("waited {PATIENCE:?} in vain until {what}"),
    }
}

/// Waits until `check` holds.
#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    until_some(what, || check().then_some(()));
}

/// Waits until `read` gives `expected`. A failure shows what it gave instead.
#[track_caller]
pub fn until_eq<T: PartialEq<U> + Debug, U: Debug>(mut read: impl FnMut() -> T, expected: U) {
    if poll(PATIENCE, || (read() == expected).then_some(())).is_none() {
        assert_eq!(read(), expected, "after {PATIENCE:?}");
    }
}

/// Asserts that `check` holds throughout the next two seconds.
#[track_caller]
pub fn stays(what: &str, check: impl FnMut() -> bool) {
    stays_for(Duration::from_secs(2), what, check);
}

/// Asserts that `check` holds throughout `period`.
#[track_caller]
pub fn stays_for(period: Duration, what: &str, mut check: impl FnMut() -> bool) {
    let start = Instant::now();
    if let Some(elapsed) = poll(period, || (!check()).then(|| start.elapsed())) {
        panic!("after {elapsed:.1?} it was no longer true that {what}");
    }
}
