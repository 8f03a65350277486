//! The watches, each a task that passes its events to the loop.

use std::sync::Arc;
use std::time::Duration;

use nfd_api::{
    Backoff, Decoder, Error, Event, GroupStatus, NodeFeatureObject, RuleStatus, RulesObject,
    Watcher, WithinRoom,
};
use nfd_features::AttributeSet;
use nfd_patcher::{NodeDecoder, NodeState};
use tokio::sync::{Notify, mpsc};

use crate::events::ASK_AGAIN;

pub(crate) enum Input {
    Nodes(Event<NodeState>),
    NodeWatchDenied,
    Features(Event<NodeFeatureObject>),
    Rules(Event<RulesObject<RuleStatus>>),
    Groups(Event<RulesObject<GroupStatus>>),
    Namespaces(Event<(String, AttributeSet)>),
}

impl Input {
    pub(crate) fn interruption(&self) -> Option<&Error> {
        match self {
            Self::Nodes(Event::Interrupted(error))
            | Self::Features(Event::Interrupted(error))
            | Self::Rules(Event::Interrupted(error))
            | Self::Groups(Event::Interrupted(error))
            | Self::Namespaces(Event::Interrupted(error)) => Some(error),
            _ => None,
        }
    }
}

pub(crate) async fn feed<D: Decoder, T>(
    mut watcher: Watcher<D>,
    wrap: fn(Event<D::Output>) -> T,
    inputs: mpsc::Sender<T>,
) {
    while inputs.send(wrap(watcher.next().await)).await.is_ok() {}
}

/// Like [`feed`], but lists again once there is room for an object that was refused.
pub(crate) async fn feed_rules<Status>(
    mut watcher: Watcher<WithinRoom<Status>>,
    wrap: fn(Event<RulesObject<Status>>) -> Input,
    inputs: mpsc::Sender<Input>,
) where
    WithinRoom<Status>: Decoder<Output = RulesObject<Status>>,
{
    loop {
        let event = watcher.next().await;
        if watcher.decoder_mut().follow(&event) {
            watcher.relist();
        }
        if inputs.send(wrap(event)).await.is_err() {
            return;
        }
    }
}

/// Like [`feed`], but without the permission to watch it lists again whenever `relist` is notified.
pub(crate) async fn feed_nodes(
    mut watcher: Watcher<NodeDecoder>,
    relist: Arc<Notify>,
    inputs: mpsc::Sender<Input>,
) {
    // An API server that has just started refuses for a moment, so the first retries come soon.
    let mut retries = Backoff::new(Duration::from_secs(2), ASK_AGAIN);
    let mut is_denied = false;
    loop {
        let event = watcher.next().await;
        let denial = matches!(&event, Event::Interrupted(error) if error.is_forbidden() && error.verb() == "watch");
        if matches!(event, Event::Watching) && is_denied {
            is_denied = false;
            tracing::info!("Nodes are being watched again");
            retries.reset();
        }
        if inputs
            .send(if denial { Input::NodeWatchDenied } else { Input::Nodes(event) })
            .await
            .is_err()
        {
            return;
        }
        if denial {
            if !is_denied {
                is_denied = true;
                tracing::warn!(
                    "drift is mended only at each resync, for lack of the permission to watch nodes"
                );
            }
            if tokio::time::timeout(retries.delay(), relist.notified()).await.is_ok() {
                watcher.relist();
            }
        }
    }
}
