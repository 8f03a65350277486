//! Telling people about trouble: a log line and an Event, each once in a while.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::hash::BuildHasher;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use nfd_api::{API_VERSION, Backoff, Client, EVENTS, Outage};
use nfd_hardware::Reason;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::election::Gate;
use crate::transient::is_transient;

/// The same trouble on the same object is told again after this long, if it is met again.
const REPEAT: Duration = Duration::from_secs(600);
/// How many told notices are remembered. Beyond that, new ones wait until old ones lapse.
const REMEMBERED: usize = 7000;
/// Events that wait to be sent. In a storm the rest are only logged.
const BACKLOG: usize = 64;
const GAP: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// How long a missing permission is believed.
pub(crate) const ASK_AGAIN: Duration = Duration::from_secs(600);
const MOST_LISTED: usize = 12;
const MOST_BYTES: usize = 400;

/// The reason of an Event, or of a rule's Ready condition. The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Cause {
    Unreadable,
    EvictionHeld,
    LossHeld,
    RuleFailed,
    OutputRejected,
    Conflict,
    TrackedLabel,
    Contested,
    TookOver,
    LeftoverFeatures,
    NamespaceNotSelected,
    DeviceLost,
    DeviceDegraded,
    HardwareChanged,
    /// The config keeps an output off the node, which is nobody's fault.
    Filtered,
}

impl From<Reason> for Cause {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::DeviceLost => Self::DeviceLost,
            Reason::DeviceDegraded => Self::DeviceDegraded,
            _ => Self::HardwareChanged,
        }
    }
}

impl Cause {
    /// Alerts and scripts match on these words.
    pub(crate) fn reason(self) -> String {
        String::from(match self {
            Self::Unreadable => "Unreadable",
            Self::EvictionHeld => "EvictionHeld",
            Self::LossHeld => "LossHeld",
            Self::RuleFailed => "RuleFailed",
            Self::OutputRejected => "OutputRejected",
            Self::Conflict => "Conflict",
            Self::TrackedLabel => "TrackedLabel",
            Self::Contested => "Contested",
            Self::TookOver => "TookOver",
            Self::LeftoverFeatures => "LeftoverFeatures",
            Self::NamespaceNotSelected => "NamespaceNotSelected",
            Self::DeviceLost => "DeviceLost",
            Self::DeviceDegraded => "DeviceDegraded",
            Self::HardwareChanged => "HardwareChanged",
            Self::Filtered => "Filtered",
        })
    }

    /// Such a notice comes once and at a limited rate, whereas trouble is met again and again.
    fn is_change(self) -> bool {
        matches!(self, Self::DeviceLost | Self::DeviceDegraded | Self::HardwareChanged)
    }
}

/// The object that something is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub(crate) kind: &'static str,
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) uid: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Notice {
    target: Target,
    pub(crate) cause: Cause,
    /// The start of the message, by which it is recognised when counts or examples change.
    subject_len: usize,
    pub(crate) message: String,
}

impl Notice {
    pub(crate) fn new(target: Target, cause: Cause, subject: &str, detail: &str) -> Self {
        Self { target, cause, subject_len: subject.len(), message: format!("{subject}: {detail}") }
    }

    /// One whose message has no part that varies.
    pub(crate) fn whole(target: Target, cause: Cause, message: String) -> Self {
        Self { target, cause, subject_len: message.len(), message }
    }
}

/// `a, b and 3 more`, or `None` if there is nothing.
pub(crate) fn listed(mut items: impl Iterator<Item = impl Display>) -> Option<String> {
    let mut text = items.next()?.to_string();
    // Writing to a String cannot fail.
    for item in items.by_ref().take(MOST_LISTED - 1) {
        let _ = write!(text, ", {item}");
    }
    if let more @ 1.. = items.count() {
        let _ = write!(text, " and {more} more");
    }
    Some(text)
}

/// Cuts text that came from a rule or a node to a length that suits a message.
pub(crate) fn shortened(mut text: String) -> String {
    if text.len() > MOST_BYTES {
        text.truncate(text.floor_char_boundary(MOST_BYTES));
        text.push('…');
    }
    text
}

struct Recorded {
    at: Instant,
    /// The queue was full, so the Event gets another chance when the trouble is next met.
    owes_event: bool,
}

/// Logs notices and queues their Events, unless they have been recorded lately.
pub(crate) struct EventRecorder {
    recorded: HashMap<u64, Recorded>,
    swept: Instant,
    queue: mpsc::Sender<Notice>,
}

impl EventRecorder {
    /// The recorder, and the task that sends its Events.
    pub(crate) fn new(client: Client, gate: Gate) -> (Self, impl Future<Output = ()>) {
        let (queue, notices) = mpsc::channel(BACKLOG);
        (
            Self { recorded: HashMap::new(), swept: Instant::now(), queue },
            send_events(client, gate, notices),
        )
    }

    pub(crate) fn record(&mut self, notice: &Notice) {
        let Notice { target, cause, message, subject_len } = notice;
        if cause.is_change() {
            tracing::warn!("{} {}: {message}", target.kind, target.name);
            // Trouble on Nodes leaves half of the queue free, which is a minute's worth of these.
            let _ = self.queue.try_send(notice.clone());
            return;
        }
        let now = Instant::now();
        if now > self.swept + REPEAT / 10 {
            self.recorded.retain(|_, recorded| now < recorded.at + REPEAT);
            self.swept = now;
        }
        // Rules are few, so a storm on the nodes does not silence them.
        let is_crowded_out = self.recorded.len() >= REMEMBERED && target.kind == "Node";
        let key = self.recorded.hasher().hash_one((target, cause, &message[..*subject_len]));
        if *cause == Cause::Filtered || is_crowded_out {
            return;
        }
        let recorded = self.recorded.entry(key).or_insert_with(|| {
            tracing::warn!("{} {}: {message}", target.kind, target.name);
            let has_room = target.kind != "Node" || self.queue.capacity() > BACKLOG / 2;
            Recorded { at: now, owes_event: has_room }
        });
        recorded.owes_event = recorded.owes_event && self.queue.try_send(notice.clone()).is_err();
    }
}

async fn send_events(client: Client, gate: Gate, mut notices: mpsc::Receiver<Notice>) {
    let (mut outage, mut denied_at) = (Outage::default(), None::<Instant>);
    while let Some(notice) = notices.recv().await {
        if !gate.may_write() || denied_at.is_some_and(|time| time.elapsed() < ASK_AGAIN) {
            continue;
        }
        // Kubernetes keeps the Events of objects without a namespace in `default`.
        let namespace = Some(notice.target.namespace.as_str())
            .filter(|name| !name.is_empty())
            .unwrap_or("default");
        let (events, event) = (EVENTS.within(namespace), event(&notice));
        let mut backoff = Backoff::new(GAP, LONGEST_PAUSE);
        // By then the notice is told anew, if it still holds.
        let give_up_at = Instant::now() + REPEAT;
        while Instant::now() < give_up_at {
            // An outage may cost the Lease for a while.
            if !gate.may_write() {
                sleep(backoff.delay()).await;
                continue;
            }
            match gate.limit(&client).create(&events, &event).await {
                Ok(_) => outage.ended("Events can be created again"),
                Err(error) if error.lacks_permission() => {
                    if denied_at.replace(Instant::now()).is_none() {
                        tracing::warn!(
                            "Events are off, for lack of the permission to create events: {error}"
                        );
                    }
                }
                Err(error) => {
                    outage.failed(&error);
                    if is_transient(&error) {
                        sleep(backoff.delay_after(&error)).await;
                        continue;
                    }
                }
            }
            break;
        }
        sleep(GAP).await;
    }
}

fn event(notice: &Notice) -> Event {
    let Target { kind, namespace, name, uid } = notice.target.clone();
    let now = Time(jiff::Timestamp::now());
    // Cutting a name short could leave it ending in punctuation, which no name may.
    let stem: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    Event {
        metadata: ObjectMeta { generate_name: Some(format!("{stem}-")), ..Default::default() },
        involved_object: ObjectReference {
            api_version: Some(
                if matches!(kind, "Node" | "Namespace") { "v1" } else { API_VERSION }.into(),
            ),
            kind: Some(kind.into()),
            namespace: Some(namespace).filter(|name| !name.is_empty()),
            name: Some(name),
            uid: Some(uid),
            ..Default::default()
        },
        type_: Some(
            if notice.cause == Cause::HardwareChanged { "Normal" } else { "Warning" }.into(),
        ),
        reason: Some(notice.cause.reason()),
        message: Some(notice.message.clone()),
        source: Some(EventSource { component: Some("nfd-master".into()), host: None }),
        count: Some(1),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_told_each_time_and_through_a_storm_of_trouble() {
        let (queue, mut queued) = mpsc::channel(BACKLOG);
        let mut recorder = EventRecorder { recorded: HashMap::new(), swept: Instant::now(), queue };
        let node = |number: usize| {
            let (namespace, uid) = Default::default();
            Target { kind: "Node", namespace, name: number.to_string(), uid }
        };
        for number in 0..=REMEMBERED {
            recorder.record(&Notice::new(node(number), Cause::TookOver, "label", "was set"));
        }
        let lost = Notice::whole(node(0), Cause::DeviceLost, "a card is gone".into());
        recorder.record(&lost);
        recorder.record(&lost);
        let sent = std::iter::from_fn(|| queued.try_recv().ok());
        assert_eq!(sent.filter(|notice| *notice == lost).count(), 2);
    }

    #[test]
    fn an_event_that_found_no_room_is_queued_once_when_there_is() {
        let (queue, mut queued) = mpsc::channel(1);
        let mut recorder = EventRecorder { recorded: HashMap::new(), swept: Instant::now(), queue };
        let notices = ["a", "b"].map(|name| {
            let (namespace, uid) = Default::default();
            let target = Target { kind: "NodeFeatureRule", namespace, name: name.into(), uid };
            Notice::new(target, Cause::RuleFailed, "rule", "fails")
        });
        for expected in [Some("a"), Some("b"), None] {
            notices.iter().for_each(|notice| recorder.record(notice));
            assert_eq!(queued.try_recv().ok().map(|one| one.target.name).as_deref(), expected);
        }
    }
}
