//! The list-and-watch loop.

use std::time::Duration;

use kube::client::Body;
use tokio::time::{Instant, sleep_until};

use crate::client::{Call, JSON, METADATA};
use crate::error::{Cause, Status};
use crate::list::in_smaller_pages;
use crate::{ApiPath, Backoff, Change, Client, Decoder, Error, WatchReader};

/// A list that fails after this long has probably run into the API server's limit of a minute.
const SERVER_TIME_LIMIT: Duration = Duration::from_secs(55);
const OPEN_DEADLINE: Duration = Duration::from_secs(30);
/// The API server is asked to end each watch after this. Only that end tells a quiet collection
/// from a dead connection, since a proxy answers keepalives and bookmarks may never come.
const TERM: Duration = Duration::from_secs(40);
const SILENCE: Duration = TERM.saturating_add(Duration::from_secs(5));
/// A watch that lasted this long was sound, so the next trouble starts a new backoff.
const SOUND: Duration = Duration::from_secs(3);

/// What a [`Watcher`] learns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<T> {
    /// A complete, consistent list. It replaces all that was known.
    Listed(Vec<T>),
    /// The watch is open, or has been renewed, and changes since the last event follow.
    Watching,
    /// An object was added or changed.
    Applied(T),
    /// An object was deleted; this is its last state.
    Deleted(T),
    /// What is known may be out of date until the next `Listed` or `Watching`. The watcher tries
    /// again by itself, with backoff.
    Interrupted(Error),
}

enum State {
    Unlisted,
    Listed,
    Closed,
    Open { body: Body, since: Instant },
}

/// Follows one collection for ever.
pub struct Watcher<D> {
    client: Client,
    collection: ApiPath,
    decoder: D,
    state: State,
    reader: WatchReader,
    backoff: Backoff,
    not_before: Instant,
}

impl<D: Decoder> Watcher<D> {
    /// The path may carry selectors, and a `limit` as the page size of lists.
    pub fn new(client: Client, collection: ApiPath, decoder: D) -> Self {
        Self {
            client,
            collection,
            decoder,
            state: State::Unlisted,
            reader: WatchReader::default(),
            backoff: Backoff::new(Duration::from_millis(100), Duration::from_secs(10)),
            not_before: Instant::now(),
        }
    }

    /// The decoder, for one that has to know what became of its objects.
    pub fn decoder_mut(&mut self) -> &mut D {
        &mut self.decoder
    }

    /// Makes the next event a fresh list.
    pub fn relist(&mut self) {
        self.state = State::Unlisted;
    }

    /// Waits for the next event. Dropping the future loses nothing, but a list under way starts over.
    pub async fn next(&mut self) -> Event<D::Output> {
        loop {
            if self.not_before > Instant::now() {
                sleep_until(self.not_before).await;
            }
            let (start, was_open) = (Instant::now(), matches!(self.state, State::Open { .. }));
            match self.step().await {
                Ok(Some(event)) => return event,
                Ok(None) => {}
                Err(error) => {
                    if error.verb() == "list" && start.elapsed() >= SERVER_TIME_LIMIT {
                        self.collection = in_smaller_pages(&self.collection);
                    }
                    // While no API server answers, etcd may be restored and then pass the version
                    // that was seen. Nothing would show that afterwards.
                    let may_be_restored = error.is_rewound() || error.is_unreachable() && !was_open;
                    if may_be_restored || matches!(error.code(), Some(404 | 410 | 500 | 504)) {
                        self.relist();
                    }
                    self.not_before = Instant::now() + self.backoff.delay_after(&error);
                    return Event::Interrupted(error);
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<Event<D::Output>>, Error> {
        let outcome = match &mut self.state {
            State::Unlisted => {
                let listed = self.client.list_with_version(&self.collection, &mut self.decoder);
                let (items, version) = listed.await?;
                if let Some(rewound) = self.rewound_to(&version) {
                    tracing::warn!("{}: {rewound}; going by the new list", self.collection);
                }
                self.reader.version = version;
                self.state = State::Listed;
                Ok(Some(Event::Listed(items)))
            }
            State::Listed => self.open().await,
            // A watch from a version that etcd has not reached is accepted, and stays silent.
            State::Closed => {
                let version = self.client.version_of(&self.collection).await?;
                match self.rewound_to(&version) {
                    Some(rewound) => Err(rewound),
                    None => self.open().await,
                }
            }
            State::Open { body, since } => {
                let outcome = read(&self.client, body, &mut self.reader, &mut self.decoder).await;
                if !matches!(outcome, Ok(Some(_))) {
                    if since.elapsed() >= SOUND {
                        self.backoff.reset();
                    } else if outcome.is_ok() {
                        self.not_before = Instant::now() + self.backoff.delay();
                    }
                    // A line that cannot be read would be met again on resuming.
                    let unreadable = matches!(outcome, Err(Cause::Json(_)));
                    self.state = if unreadable { State::Unlisted } else { State::Closed };
                }
                outcome
            }
        };
        outcome.map_err(|cause| cause.during("watch", &self.collection))
    }

    fn rewound_to(&self, version: &str) -> Option<Cause> {
        let (seen, now) = (self.reader.version.parse().ok()?, version.parse().ok()?);
        (now < seen).then_some(Cause::Rewound { seen, now })
    }

    async fn open(&mut self) -> Result<Option<Event<D::Output>>, Cause> {
        let version = std::mem::take(&mut self.reader).version;
        self.reader.version.clone_from(&version);
        let path = (self.collection.without("limit").with("watch", true))
            .with("allowWatchBookmarks", true)
            .with("timeoutSeconds", TERM.as_secs())
            .with("resourceVersion", version);
        let call = Call::read("watch", if D::METADATA_ONLY { METADATA } else { JSON });
        let opened = self.client.open(&call, &path, Vec::new());
        let body = self.client.within(OPEN_DEADLINE, opened).await?;
        self.state = State::Open { body, since: Instant::now() };
        Ok(Some(Event::Watching))
    }
}

/// The next change, or `None` when the watch is over without a fault.
async fn read<D: Decoder>(
    client: &Client,
    body: &mut Body,
    reader: &mut WatchReader,
    decoder: &mut D,
) -> Result<Option<Event<D::Output>>, Cause> {
    loop {
        match reader.next_change(decoder).map_err(Cause::json)? {
            Some(Change::Applied(object)) => return Ok(Some(Event::Applied(object))),
            Some(Change::Deleted(object)) => return Ok(Some(Event::Deleted(object))),
            Some(Change::Failed { code, message }) => {
                return Err(Cause::Refused(Status { code, message, retry_after: None }));
            }
            None => match client.next_chunk(body, SILENCE).await? {
                Some(bytes) => reader.feed(&bytes),
                None => return Ok(None),
            },
        }
    }
}
