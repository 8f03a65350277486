//! A temporary folder that outlives no one.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::must;

/// A temporary folder that is removed on drop, and also when this process exits without
/// dropping it or is killed.
pub struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Scratch {
    /// Makes an empty folder that only this user can read.
    pub fn new() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        let path = tempfile::Builder::new().prefix("nfd-").permissions(private).tempdir()?.keep();
        // `read` returns when our end of the pipe closes, however we end. The second try is for
        // a file that a dying child was still writing.
        let janitor = Command::new("sh")
            .args(["-c", r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#])
            .arg(&path)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // out of the reach of Ctrl-C
            .spawn()
            .context("cannot run sh")?;
        Ok(Self { path, janitor })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file, and the folders above it, and returns its path. A reader never sees half of it.
    #[track_caller]
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        must(std::fs::create_dir_all(path.parent().unwrap_or(&self.path)));
        let draft = self.path.join(format!(".draft-{}", unique()));
        must(std::fs::write(&draft, content));
        must(std::fs::rename(draft, &path));
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.janitor.wait();
    }
}

/// A number that this process has not used for a name yet.
pub(crate) fn unique() -> u32 {
    use std::sync::atomic::{AtomicU32, Ordering};
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
