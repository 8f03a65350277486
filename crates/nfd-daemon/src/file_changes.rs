//! Waiting for a file to change, and for it to be left alone.

use std::path::Path;
use std::time::Duration;

use nfd_sources::notices::FileWatch;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

/// Catches what inotify cannot see, such as a network file system or a new mount.
const RECHECK: Duration = Duration::from_secs(60);
const RECHECK_WITHOUT_INOTIFY: Duration = Duration::from_secs(2);
/// How long a writer may pause with the file open before what it wrote is taken as it is.
const WRITER_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct FileChanges(Option<AsyncFd<FileWatch>>);

impl FileChanges {
    #[allow(unsafe_code)]
    pub(crate) fn new(path: &Path) -> Self {
        let watch = FileWatch::open(path)
            // SAFETY: the watch owns its descriptor, and is only ever drained, not replaced.
            .and_then(|watch| Ok(unsafe { AsyncFd::register(watch) }?))
            .inspect_err(|error| {
                tracing::warn!("polling {}, since inotify failed: {error}", path.display())
            });
        Self(watch.ok())
    }

    /// Returns when the file is worth another look.
    pub(crate) async fn wait_for_possible_change(&mut self) {
        let is_blind = self.watch().is_none_or(|watch| watch.is_blind());
        self.stays_calm(if is_blind { RECHECK_WITHOUT_INOTIFY } else { RECHECK }).await;
    }

    /// Whether nothing happens to the file for this long, and nobody is in the middle of writing it.
    pub(crate) async fn stays_calm(&mut self, period: Duration) -> bool {
        let has_writer = self.watch().is_some_and(|watch| watch.is_being_written());
        let period = if has_writer { WRITER_PATIENCE } else { period };
        let is_calm = timeout(period, self.next_change()).await.is_err();
        if let Some(watch) = self.watch() {
            if is_calm {
                watch.forget_writer();
            }
            watch.renew();
        }
        is_calm
    }

    async fn next_change(&mut self) {
        while let Some(watch) = &mut self.0
            && let Ok(mut ready) = watch.readable_mut().await
        {
            ready.clear_ready();
            if ready.get_inner_mut().drain() {
                return;
            }
        }
        std::future::pending().await
    }

    fn watch(&mut self) -> Option<&mut FileWatch> {
        self.0.as_mut().map(AsyncFd::get_mut)
    }
}
