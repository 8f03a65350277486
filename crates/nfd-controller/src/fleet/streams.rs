//! Whether what the watches have delivered can be trusted.

use std::time::{Duration, Instant};

use nfd_policy::Config;

use crate::Settings;

/// After an interruption, the changes that were missed need a moment to arrive.
const CATCH_UP: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Nodes,
    Features,
    Rules,
    Namespaces,
    Groups,
}

pub(super) struct Streams {
    /// Without these, nothing may be written to a Node.
    needed: Vec<Stream>,
    open: Vec<Stream>,
    /// Since when all needed streams have been open and caught up.
    current_from: Option<Instant>,
    have_been_in_sync: bool,
    /// False if Nodes may be listed but not watched.
    pub(super) watches_nodes: bool,
}

impl Streams {
    pub(super) fn new(settings: &Settings, config: &Config) -> Self {
        let mut needed = vec![Stream::Nodes];
        if settings.node_features {
            needed.push(Stream::Features);
        }
        if settings.rules {
            needed.push(Stream::Rules);
        }
        let mut streams = Self {
            needed,
            open: Vec::new(),
            current_from: None,
            have_been_in_sync: false,
            watches_nodes: true,
        };
        streams.follow_config(config);
        streams
    }

    /// Once namespaces have been needed their watch goes on, so they stay needed.
    pub(super) fn follow_config(&mut self, config: &Config) {
        let selects = config.restrictions.node_feature_namespace_selector.is_some();
        if selects && !self.needed.contains(&Stream::Namespaces) {
            self.needed.push(Stream::Namespaces);
            self.current_from = None;
        }
    }

    pub(super) fn set_open(&mut self, stream: Stream, is_open: bool, now: Instant) {
        self.open.retain(|open| *open != stream);
        if is_open {
            self.open.push(stream);
        }
        if !self.needed.iter().all(|needed| self.is_open(*needed)) {
            self.current_from = None;
        } else if self.current_from.is_none() {
            self.current_from = Some(if self.have_been_in_sync { now + CATCH_UP } else { now });
            self.have_been_in_sync = true;
        }
    }

    pub(super) fn needs(&self, stream: Stream) -> bool {
        self.needed.contains(&stream)
    }

    pub(super) fn is_open(&self, stream: Stream) -> bool {
        self.open.contains(&stream)
    }

    pub(super) fn are_in_sync(&self) -> bool {
        self.current_from.is_some()
    }

    pub(super) fn are_current(&self, now: Instant) -> bool {
        self.current_from.is_some_and(|from| from <= now)
    }

    pub(super) fn current_from(&self) -> Option<Instant> {
        self.current_from
    }
}
