//! Layouts, which spell a format by how it shows `Mon Jan 2 15:04:05 MST 2006`.

use super::Time;

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(crate) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    YearDay,
    Hour,
    Hour12,
    Minute,
    Second,
}

#[derive(Clone, Copy)]
pub(super) enum Item {
    Literal(char),
    /// A number filled to a width with a character.
    Number(Unit, usize, char),
    MonthName {
        short: bool,
    },
    WeekdayName {
        short: bool,
    },
    /// The words for before and after noon.
    Meridiem([&'static str; 2]),
    ZoneName,
    /// One to three of hours, minutes and seconds. With `zulu`, no offset is `Z`.
    Offset {
        zulu: bool,
        parts: usize,
        separator: &'static str,
    },
    /// With `trimmed`, trailing zeros are left out.
    Fraction {
        mark: char,
        digits: usize,
        trimmed: bool,
    },
}

/// Each spelling comes before any that is a prefix of it.
const SPELLINGS: [(&str, Item); 23] = [
    ("January", Item::MonthName { short: false }),
    ("Jan", Item::MonthName { short: true }),
    ("Monday", Item::WeekdayName { short: false }),
    ("Mon", Item::WeekdayName { short: true }),
    ("MST", Item::ZoneName),
    ("PM", Item::Meridiem(["AM", "PM"])),
    ("pm", Item::Meridiem(["am", "pm"])),
    ("2006", Item::Number(Unit::Year, 4, '0')),
    ("06", Item::Number(Unit::ShortYear, 2, '0')),
    ("01", Item::Number(Unit::Month, 2, '0')),
    ("15", Item::Number(Unit::Hour, 2, '0')),
    ("1", Item::Number(Unit::Month, 1, '0')),
    ("02", Item::Number(Unit::Day, 2, '0')),
    ("_2", Item::Number(Unit::Day, 2, ' ')),
    ("2", Item::Number(Unit::Day, 1, '0')),
    ("002", Item::Number(Unit::YearDay, 3, '0')),
    ("__2", Item::Number(Unit::YearDay, 3, ' ')),
    ("03", Item::Number(Unit::Hour12, 2, '0')),
    ("3", Item::Number(Unit::Hour12, 1, '0')),
    ("04", Item::Number(Unit::Minute, 2, '0')),
    ("4", Item::Number(Unit::Minute, 1, '0')),
    ("05", Item::Number(Unit::Second, 2, '0')),
    ("5", Item::Number(Unit::Second, 1, '0')),
];
const OFFSETS: [(&str, usize, &str); 5] =
    [("070000", 3, ""), ("07:00:00", 3, ":"), ("0700", 2, ""), ("07:00", 2, ":"), ("07", 1, "")];

pub(super) fn items(mut layout: &str) -> impl Iterator<Item = Item> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let (length, item) =
            field(first, layout).unwrap_or((first.len_utf8(), Item::Literal(first)));
        layout = &layout[length..];
        Some(item)
    })
}

/// The field at the front of a layout, and its length.
fn field(first: char, layout: &str) -> Option<(usize, Item)> {
    match first {
        '-' | 'Z' => {
            let (spelling, parts, separator) =
                OFFSETS.into_iter().find(|(spelling, ..)| layout[1..].starts_with(spelling))?;
            Some((1 + spelling.len(), Item::Offset { zulu: first == 'Z', parts, separator }))
        }
        '.' | ',' => {
            let run = crate::text::take(&mut &layout[1..], |c| c.is_ascii_digit());
            let digit = ['0', '9']
                .into_iter()
                .find(|digit| !run.is_empty() && run.chars().all(|c| c == *digit))?;
            Some((
                1 + run.len(),
                Item::Fraction { mark: first, digits: run.len(), trimmed: digit == '9' },
            ))
        }
        '_' if layout.starts_with("_2006") => None,
        _ => {
            let (spelling, item) =
                SPELLINGS.into_iter().find(|(spelling, _)| layout.starts_with(spelling))?;
            let is_longer_word = matches!(spelling, "Jan" | "Mon")
                && layout[3..].starts_with(|c: char| c.is_ascii_lowercase());
            (!is_longer_word).then_some((spelling.len(), item))
        }
    }
}

pub(super) fn name(full: &str, short: bool) -> &str {
    if short { &full[..3] } else { full }
}

impl Time<'_> {
    pub fn format(self, layout: &str) -> String {
        items(layout).map(|item| self.show(item)).collect()
    }

    fn show(self, item: Item) -> String {
        let local = self.local;
        match item {
            Item::Literal(c) => c.into(),
            Item::Number(unit, width, ' ') => format!("{:width$}", self.number(unit)),
            Item::Number(unit, width, _) => {
                let number = self.number(unit);
                let width_with_sign = if number < 0 { width + 1 } else { width };
                format!("{number:0width_with_sign$}")
            }
            Item::MonthName { short } => name(MONTHS[local.month() as usize - 1], short).into(),
            Item::WeekdayName { short } => {
                name(WEEKDAYS[local.weekday().to_sunday_zero_offset() as usize], short).into()
            }
            Item::Meridiem([morning, _]) if local.hour() < 12 => morning.into(),
            Item::Meridiem([_, afternoon]) => afternoon.into(),
            Item::ZoneName if self.zone.is_empty() => {
                self.show(Item::Offset { zulu: false, parts: 2, separator: "" })
            }
            Item::ZoneName => self.zone.into(),
            Item::Offset { zulu: true, .. } if self.offset == 0 => "Z".into(),
            Item::Offset { parts, separator, .. } => {
                let size = self.offset.abs();
                let numbers =
                    [size / 3600, size / 60 % 60, size % 60].map(|number| format!("{number:02}"));
                format!(
                    "{}{}",
                    if self.offset < 0 { '-' } else { '+' },
                    numbers[..parts].join(separator)
                )
            }
            Item::Fraction { mark, digits, trimmed } => {
                let text = &format!("{mark}{:09}", local.subsec_nanosecond())[..=digits.min(9)];
                if trimmed { text.trim_end_matches('0').trim_end_matches(mark) } else { text }
                    .into()
            }
        }
    }

    fn number(self, unit: Unit) -> i16 {
        let local = self.local;
        match unit {
            Unit::Year => local.year(),
            Unit::ShortYear => local.year().max(0) % 100,
            Unit::Month => local.month().into(),
            Unit::Day => local.day().into(),
            Unit::YearDay => local.day_of_year(),
            Unit::Hour => local.hour().into(),
            Unit::Hour12 => ((local.hour() + 11) % 12 + 1).into(),
            Unit::Minute => local.minute().into(),
            Unit::Second => local.second().into(),
        }
    }
}
