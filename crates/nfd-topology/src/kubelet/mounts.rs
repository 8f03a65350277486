//! Mounts that no longer lead to the kubelet.
//!
//! A mount holds on to the file that its path named when the container started. Once the host has
//! replaced that file, only a new container sees the new one.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::resources::socket_file;
use crate::Settings;

/// The first of the kubelet's files that is still there for us, though the host has deleted it.
pub(crate) fn stale_mount(settings: &Settings) -> Option<&Path> {
    let socket = socket_file(&settings.socket);
    let paths = [Some(socket), socket.parent(), settings.kubelet_config.file()];
    paths.into_iter().flatten().find(|path| path.metadata().is_ok_and(|file| file.nlink() == 0))
}
