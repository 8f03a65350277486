//! An outage is not a deletion: nothing is given up for gone while nobody could publish it.

use std::time::{Duration, Instant};

use nfd_api::Error;

use super::features::CRD_DELETION_LAG;
use super::node::Worker;
use super::{Fleet, Stream};

const ASK_AGAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Publishing {
    state: State,
    question: Question,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unknown,
    /// It was possible at this time.
    Possible(Instant),
    /// The CRD or the workers' namespace is away.
    Blocked,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Question {
    #[default]
    None,
    DueAt(Instant),
    AskedAt(Instant),
}

impl Publishing {
    pub(super) fn is_blocked(&self) -> bool {
        self.state == State::Blocked
    }

    /// Whether it is known to have been possible at a past time, or since. If not, that is asked.
    pub(super) fn was_possible(&mut self, time: Instant) -> bool {
        let is_known = matches!(self.state, State::Possible(at) if at >= time);
        if !is_known && self.question == Question::None {
            self.question = Question::DueAt(time);
        }
        is_known
    }

    /// Has it asked soon, so that an outage is seen although it ends within the grace period.
    pub(super) fn ask_soon(&mut self, now: Instant) {
        if self.question == Question::None {
            self.question = Question::DueAt(now + CRD_DELETION_LAG);
        }
    }

    pub(super) fn due(&self) -> Option<Instant> {
        match self.question {
            Question::DueAt(time) => Some(time),
            Question::None | Question::AskedAt(_) => None,
        }
    }

    pub(super) fn take_question(&mut self, now: Instant) -> bool {
        let is_due = self.due().is_some_and(|time| time <= now);
        if is_due {
            self.question = Question::AskedAt(now);
        }
        is_due
    }
}

impl Fleet {
    /// Takes the answer to [`Job::CheckPublishing`](super::Job::CheckPublishing).
    pub fn on_publishing_checked(&mut self, is_possible: Result<bool, Error>, now: Instant) {
        let Question::AskedAt(asked) = self.publishing.question else { return };
        self.publishing.question = Question::DueAt(now + ASK_AGAIN);
        match is_possible {
            Ok(true) => {
                if self.publishing.is_blocked() {
                    tracing::info!("NodeFeatures can be published again; grace periods start anew");
                    self.move_grace_periods(|_| now);
                }
                self.publishing =
                    Publishing { state: State::Possible(asked), question: Question::None };
                self.next_expiry = Some(now);
            }
            Ok(false) => self.block_publishing(now),
            Err(_) => {}
        }
    }

    pub(super) fn block_publishing(&mut self, now: Instant) {
        if !self.publishing.is_blocked() {
            tracing::error!(
                "the NodeFeature CRD or the namespace {} is gone or being deleted; \
                 nodes keep their last features until it is back",
                self.config.namespace
            );
        }
        self.publishing =
            Publishing { state: State::Blocked, question: Question::DueAt(now + ASK_AGAIN) };
        self.features.blame_outage(now);
    }

    /// Whether workers publish objects at all, and are waited for.
    pub(super) fn has_grace_periods(&self) -> bool {
        self.streams.needs(Stream::Features)
            && self.config.node_feature_grace_period.positive().is_some()
    }

    /// Gives each grace period a new start.
    pub(super) fn move_grace_periods(&mut self, start: impl Fn(Instant) -> Instant) {
        for node in self.nodes.values_mut() {
            if let Worker::Awaited(since) | Worker::Unheard(since) | Worker::Kept(since, _) =
                &mut node.worker
            {
                *since = start(*since);
            }
        }
        self.features.move_grace_periods(start);
    }
}
