//! Reading a large file only when it has changed.

use std::path::{Path, PathBuf};

use crate::Host;
use crate::error::Result;
use crate::host::Stamp;

/// What a large file held, so that it is not read again until it changes.
pub(super) struct Parsed<T>(Option<(PathBuf, Stamp, T)>);

impl<T> Default for Parsed<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Parsed<T> {
    pub(super) fn get(
        &mut self,
        host: &Host,
        path: &Path,
        read: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<Option<&T>> {
        let Some(stamp) = host.stamp(path)? else { return Ok(None) };
        if self.0.as_ref().is_none_or(|(old, stamped, _)| old != path || *stamped != stamp) {
            let Some(value) = read()? else { return Ok(None) };
            self.0 = Some((path.to_owned(), stamp, value));
        }
        Ok(self.last())
    }

    pub(super) fn last(&self) -> Option<&T> {
        self.0.as_ref().map(|(_, _, value)| value)
    }
}
