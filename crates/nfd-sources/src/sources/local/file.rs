//! The format of a feature file.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use jiff::civil::DateTime;

/// The features of one file, whether or not they have expired.
#[derive(Debug, Default)]
pub(super) struct FeatureFile {
    lines: Vec<Line>,
}

#[derive(Debug)]
enum Line {
    Feature { name: String, value: String },
    ExpiryTime(SystemTime),
    NoFeature,
    NoLabel,
}

/// What feature files say at one moment.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Entries {
    pub(super) features: BTreeMap<String, String>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) expired: BTreeSet<String>,
    pub(super) next_expiry: Option<SystemTime>,
    /// When the last line of each name expires, if it does.
    pub(super) ends: BTreeMap<String, Option<SystemTime>>,
}

impl Entries {
    pub(super) fn extend(&mut self, later: Self) {
        self.features.extend(later.features);
        self.labels.extend(later.labels);
        self.expired.extend(later.expired);
        self.expire_by(later.next_expiry);
        later.ends.into_iter().for_each(|(name, end)| self.last_until(name, end));
    }

    fn last_until(&mut self, name: String, end: Option<SystemTime>) {
        let known = self.ends.entry(name).or_insert(end);
        *known = known.zip(end).map(|(known, end)| known.max(end));
    }

    fn expire_by(&mut self, time: Option<SystemTime>) {
        self.next_expiry = self.next_expiry.into_iter().chain(time).min();
    }
}

impl FeatureFile {
    /// A wrong directive is reported, with its line, and has no effect.
    pub(super) fn parse(text: &str, mut report: impl FnMut(String)) -> Self {
        let mut lines = Vec::new();
        let ended = text.lines().flat_map(|line| line.split('\r'));
        for (index, line) in ended.map(str::trim).enumerate() {
            if let Some(text) = line.strip_prefix("# +") {
                match directive(text) {
                    Ok(directive) => lines.push(directive),
                    Err(problem) => report(format!("line {}: {problem}", index + 1)),
                }
            } else if !line.is_empty() && !line.starts_with('#') {
                let (name, value) = split(line);
                let value = value.unwrap_or("true").to_owned();
                lines.push(Line::Feature { name: name.to_owned(), value });
            }
        }
        Self { lines }
    }

    /// An expiry time holds until the next one; the other directives hold for one feature.
    pub(super) fn at(&self, now: SystemTime) -> Entries {
        let mut entries = Entries::default();
        let (mut expiry, mut is_feature, mut is_label) = (None, true, true);
        for line in &self.lines {
            match line {
                Line::ExpiryTime(time) => expiry = Some(*time),
                Line::NoFeature => is_feature = false,
                Line::NoLabel => is_label = false,
                Line::Feature { name, .. } if expiry.is_some_and(|time| time <= now) => {
                    entries.expired.insert(name.clone());
                }
                Line::Feature { name, value } => {
                    entries.expire_by(expiry);
                    entries.last_until(name.clone(), expiry);
                    for (map, wanted) in
                        [(&mut entries.features, is_feature), (&mut entries.labels, is_label)]
                    {
                        if wanted {
                            map.insert(name.clone(), value.clone());
                        } else {
                            map.remove(name);
                        }
                    }
                    (is_feature, is_label) = (true, true);
                }
            }
        }
        entries
    }

    /// The name and value of every line, be it expired.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines.iter().filter_map(|line| match line {
            Line::Feature { name, value } => Some((name.as_str(), value.as_str())),
            _ => None,
        })
    }
}

fn split(line: &str) -> (&str, Option<&str>) {
    line.split_once('=').map_or((line, None), |(name, value)| (name.trim_end(), Some(value.trim())))
}

fn directive(text: &str) -> Result<Line, String> {
    match split(text) {
        ("no-feature", _) => Ok(Line::NoFeature),
        ("no-label", _) => Ok(Line::NoLabel),
        ("expiry-time", time) => time.and_then(rfc3339).map(Line::ExpiryTime).ok_or_else(|| {
            let time = time.unwrap_or_default();
            format!("expiry-time {time:?} is ignored; expected a time like 2030-01-31T12:00:00Z")
        }),
        (name, _) => Err(format!(
            "the directive {name:?} is ignored; expected expiry-time, no-feature or no-label"
        )),
    }
}

/// Not jiff's `Timestamp`: that takes looser forms too, and ends before 9999-12-31, which is how
/// people write "never".
fn rfc3339(text: &str) -> Option<SystemTime> {
    let (local, offset_minutes) = match text.strip_suffix('Z') {
        Some(local) => (local, 0),
        None => {
            let (local, offset) = text.split_at_checked(text.len().checked_sub(6)?)?;
            let (sign, offset) = offset.split_at_checked(1)?;
            let (hours, minutes) = offset.split_once(':')?;
            let [hours, minutes] =
                [hours, minutes].map(|part| part.parse::<u8>().ok().map(i64::from));
            let sign = [("+", 1), ("-", -1)].into_iter().find(|(text, _)| *text == sign)?.1;
            (local, sign * (hours? * 60 + minutes?))
        }
    };
    let punctuation: String = local.chars().filter(|c| !c.is_ascii_digit()).collect();
    if !matches!(&*punctuation, "--T::" | "--T::." | "--T::,") {
        return None;
    }
    let local: DateTime = local.parse().ok()?;
    let since_1970 = local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0))
        - jiff::SignedDuration::from_mins(offset_minutes);
    SystemTime::UNIX_EPOCH.checked_add(since_1970.try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn second(number: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(number)
    }

    fn shown(map: &BTreeMap<String, String>) -> String {
        map.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    const PAST: &str = "# +expiry-time=1970-01-01T00:00:10Z";
    const FUTURE: &str = "# +expiry-time=1970-01-01T00:00:30Z";

    #[test]
    fn lines_give_features_and_labels() {
        for (text, features, labels) in [
            ("a\nb=1\nc=\nd=x=y", "a=true b=1 c= d=x=y", "a=true b=1 c= d=x=y"),
            ("  a = 1 \r\n\r\n# note\r\n#+no-label\r\nb", "a=1 b=true", "a=1 b=true"),
            ("# note\ra=1\rb\r", "a=1 b=true", "a=1 b=true"),
            ("# +no-label\na\nb", "a=true b=true", "b=true"),
            ("a=1\n# +no-feature\n# note\na=2", "", "a=2"),
            (&format!("a\n{PAST}\nb\nc\n{FUTURE}\nd"), "a=true d=true", "a=true d=true"),
            (&format!("a=1\n{PAST}\na=2"), "a=1", "a=1"),
            (&format!("{PAST}\n# +no-label\na\n{FUTURE}\nb"), "b=true", ""),
        ] {
            let entries = FeatureFile::parse(text, |problem| panic!("{problem}")).at(second(20));
            assert_eq!(
                [shown(&entries.features), shown(&entries.labels)],
                [features, labels],
                "{text}"
            );
        }
    }

    #[test]
    fn a_feature_is_gone_from_its_expiry_time_on() {
        let file = FeatureFile::parse(&format!("{FUTURE}\nlate\n{PAST}\nearly"), drop);
        for (now, left, next) in [(9, 2, Some(10)), (10, 1, Some(30)), (30, 0, None)] {
            let entries = file.at(second(now));
            assert_eq!((entries.labels.len(), entries.expired.len()), (left, 2 - left));
            assert_eq!(entries.next_expiry, next.map(second));
        }
    }

    #[test]
    fn wrong_directives_are_reported_and_ignored() {
        let mut problems = Vec::new();
        let text = "# +expiry-time=yesterday\na\n# +nolabel\nb";
        let file = FeatureFile::parse(text, |problem| problems.push(problem));
        assert_eq!(shown(&file.at(second(0)).labels), "a=true b=true");
        assert!(problems[0].starts_with("line 1: expiry-time \"yesterday\""), "{problems:?}");
        assert!(problems[1].starts_with("line 3: the directive \"nolabel\""), "{problems:?}");
    }

    #[test]
    fn times_are_rfc_3339() {
        for (text, expected) in [
            ("2030-01-01T00:00:00Z", Some(1_893_456_000)),
            ("2030-01-01T05:30:00.000+05:30", Some(1_893_456_000)),
            ("2029-12-31T23:00:00-01:00", Some(1_893_456_000)),
            ("9999-12-31T23:59:59Z", Some(253_402_300_799)),
            ("0001-01-01T00:00:00Z", Some(0)),
            ("2030-01-01 00:00:00Z", None),
            ("2030-01-01T00:00Z", None),
            ("2030-01-01T00:00:00", None),
            ("2030-02-30T00:00:00Z", None),
            ("2030-01-01", None),
        ] {
            assert_eq!(rfc3339(text), expected.map(second), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn untidy_files_read_as_clean_ones(
            lines in prop::collection::vec("[ab]{1,2}(=[xé]{0,2})?|# \\+no-label|# \\+expiry-time=[0-9é:TZ+-]{0,25}", 0..8),
        ) {
            let clean = lines.join("\n");
            let untidy = clean.replace('=', " = ").replace('\n', " \r\n\r\n\t");
            let [clean, untidy] = [clean, untidy].map(|text| FeatureFile::parse(&text, drop).at(second(0)));
            prop_assert_eq!(clean, untidy);
        }
    }
}
