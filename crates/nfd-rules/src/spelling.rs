//! Finding a name that is present and was probably meant.

/// In a shorter name, one wrong letter makes another word.
const SHORTEST_WITH_A_SLIP: usize = 5;

/// The name that differs from `wanted` only in letter case, punctuation and a usual prefix, or else
/// by one letter. Other digits make another thing: `AVX512F` is no spelling of `AVX2`.
pub(crate) fn similar<'a>(
    wanted: &str,
    present: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let plain = bare(wanted);
    let allowed = usize::from(plain.len() >= SHORTEST_WITH_A_SLIP);
    let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
    let scored = present.into_iter().filter(|name| *name != wanted).filter_map(|name| {
        let other = bare(name);
        let is_close =
            other.len().abs_diff(plain.len()) <= allowed && digits(&other) == digits(&plain);
        is_close.then(|| (strsim::osa_distance(&plain, &other), name))
    });
    scored.filter(|(distance, _)| *distance <= allowed).min().map(|(_, name)| name.to_owned())
}

fn bare(name: &str) -> String {
    let prefixes = ["CONFIG_", "feature.node.kubernetes.io/"];
    let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    name.to_lowercase().replace(['-', '_', '.'], "")
}
