//! Following symbolic links without leaving a root.

use std::io;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
pub(super) const MAX_LINKS: usize = 40;

/// Resolves `path` as if the root were `/`, to a relative path that is free of links.
///
/// `target_of` tells where a link-free path points, or `None` if it is no link.
pub(crate) fn resolve(
    path: &Path,
    follow_last: bool,
    mut target_of: impl FnMut(&Path) -> io::Result<Option<PathBuf>>,
) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    let mut remaining = path.to_owned();
    let mut followed = 0;
    loop {
        let mut components = remaining.components();
        let Some(next) = components.next() else { return Ok(resolved) };
        let mut rest = components.as_path().to_owned();
        match next {
            Component::RootDir => resolved.clear(),
            Component::ParentDir => _ = resolved.pop(),
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(name) => {
                resolved.push(name);
                let follow = follow_last || !rest.as_os_str().is_empty();
                if follow && let Some(target) = target_of(&resolved)? {
                    followed += 1;
                    if followed > MAX_LINKS {
                        return Err(too_many());
                    }
                    resolved.pop();
                    rest = target.join(rest);
                }
            }
        }
        remaining = rest;
    }
}

pub(super) fn too_many() -> io::Error {
    io::Error::other("too many levels of symbolic links")
}

pub(super) fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(path: &str, follow_last: bool) -> Option<String> {
        let links =
            [("etc/os", "/usr/os"), ("lib", "usr/lib"), ("a/up", "../../../b"), ("loop", "loop")];
        let target_of = |path: &Path| {
            Ok(links.iter().find(|(link, _)| path == Path::new(link)).map(|(_, to)| to.into()))
        };
        Some(resolve(Path::new(path), follow_last, target_of).ok()?.display().to_string())
    }

    #[test]
    fn links_stay_under_the_root() {
        for (path, follow_last, expected) in [
            ("etc/os", true, Some("usr/os")),
            ("/etc/os", false, Some("etc/os")),
            ("lib/modules", false, Some("usr/lib/modules")),
            ("lib/../src", true, Some("usr/src")),
            ("a/up/c", true, Some("b/c")),
            ("loop", true, None),
        ] {
            assert_eq!(resolved(path, follow_last).as_deref(), expected, "{path}");
        }
    }
}
