//! The files that the kubelet rewrites whenever it hands out CPUs, memory or devices.

use std::path::Path;

use nfd_sources::notices::{FolderChange, FolderWatch};
use tokio::io::unix::AsyncFd;

const STATE_FILES: [&str; 3] =
    ["cpu_manager_state", "memory_manager_state", "kubelet_internal_checkpoint"];

pub(crate) struct StateWatch(Option<AsyncFd<FolderWatch<()>>>);

impl StateWatch {
    #[allow(unsafe_code)]
    pub(crate) fn new(folder: Option<&Path>) -> Self {
        Self(folder.and_then(|folder| {
            FolderWatch::open([((), folder.into()), ((), folder.join("device-plugins"))])
                // SAFETY: the watch owns its descriptor, and is only ever drained, not replaced.
                .and_then(|watch| Ok(unsafe { AsyncFd::register(watch) }?))
                .inspect_err(|error| tracing::warn!("cannot watch {}: {error}", folder.display()))
                .ok()
        }))
    }

    /// Returns once a state file has changed since the last time.
    pub(crate) async fn changed(&mut self) {
        while let Some(watch) = &mut self.0
            && let Ok(mut ready) = watch.readable_mut().await
        {
            ready.clear_ready();
            if ready.get_inner_mut().drain().iter().any(|((), change)| concerns_state(change)) {
                return;
            }
        }
        std::future::pending().await
    }
}

fn concerns_state(change: &FolderChange) -> bool {
    match change {
        FolderChange::Written(name) => STATE_FILES.iter().any(|file| name == file),
        FolderChange::Unknown => true,
        FolderChange::Writing(_) | FolderChange::Touched(_) => false,
    }
}
