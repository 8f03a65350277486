//! Finding what was probably meant.

/// The candidate that differs least from `written`, in any letter case, if it is a likely slip.
pub(crate) fn nearest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = written.to_lowercase();
    let allowed = (written.len() / 3).clamp(1, 3);
    let close = candidates.into_iter().filter(|one| one.len().abs_diff(written.len()) <= allowed);
    let scored = close.map(|one| (strsim::osa_distance(&written, &one.to_lowercase()), one));
    scored.filter(|(distance, _)| *distance <= allowed).min().map(|(_, one)| one)
}
