//! Reads a time by a layout.

use jiff::civil::{self, Date};

use super::{
    MONTHS, Time, WEEKDAYS,
    layout::{self, Item, Unit},
};
use crate::text::{self, eat};

pub(crate) fn parse<'a>(layout: &str, text: &'a str) -> Option<Time<'a>> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    let mut items = layout::items(layout).peekable();
    while let Some(item) = items.next() {
        reader.item(item)?;
        match item {
            // One run of spaces stands for any other.
            Item::Literal(' ') => {
                while items.next_if(|next| matches!(next, Item::Literal(' '))).is_some() {}
            }
            // Seconds may have a fraction even if the layout shows none.
            Item::Number(Unit::Second, ..)
                if !matches!(items.peek(), Some(Item::Fraction { .. })) =>
            {
                reader.fraction(None)?
            }
            _ => {}
        }
    }
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: i16,
    month: Option<i8>,
    day: Option<i8>,
    year_day: Option<i16>,
    clock: [i8; 3],
    nanosecond: i32,
    afternoon: Option<bool>,
    offset: Option<i32>,
    zone: &'a str,
}

impl<'a> Reader<'a> {
    fn item(&mut self, item: Item) -> Option<()> {
        match item {
            Item::Literal(' ') if self.rest.is_empty() => {}
            Item::Literal(' ') => self.rest = self.rest.strip_prefix(' ')?.trim_start_matches(' '),
            Item::Literal(c) => self.rest = self.rest.strip_prefix(c)?,
            Item::Number(unit, width, fill) => self.number(unit, width, fill)?,
            Item::MonthName { short } => self.month = Some(self.name(&MONTHS, short)? as i8 + 1),
            Item::WeekdayName { short } => _ = self.name(&WEEKDAYS, short)?,
            Item::Meridiem(words) => {
                self.afternoon = Some(words.iter().position(|word| eat(&mut self.rest, word))? == 1)
            }
            Item::ZoneName => self.zone = self.zone_name()?,
            Item::Offset { zulu, .. } if zulu && eat(&mut self.rest, "Z") => self.zone = "UTC",
            Item::Offset { parts, separator, .. } => {
                self.offset = Some(self.offset(parts, separator)?)
            }
            Item::Fraction { digits, trimmed, .. } => {
                self.fraction((!trimmed).then_some(digits))?
            }
        }
        Some(())
    }

    fn number(&mut self, unit: Unit, width: usize, fill: char) -> Option<()> {
        for _ in 1..if fill == ' ' { width } else { 1 } {
            eat(&mut self.rest, " ");
        }
        let available = self.rest.bytes().take(width.max(2)).take_while(u8::is_ascii_digit).count();
        let exact = fill == '0' && width > 1 && unit != Unit::Hour;
        let number =
            text::take_digits(&mut self.rest, if exact { width } else { available }, 10)? as i16;
        let small = number as i8;
        match unit {
            Unit::Year => self.year = number,
            Unit::ShortYear => self.year = number + if number < 69 { 2000 } else { 1900 },
            Unit::Month => self.month = Some(small),
            Unit::Day => self.day = Some(small),
            Unit::YearDay => self.year_day = Some(number),
            Unit::Hour12 if small > 12 => return None,
            Unit::Hour | Unit::Hour12 => self.clock[0] = small,
            Unit::Minute => self.clock[1] = small,
            Unit::Second => self.clock[2] = small,
        }
        Some(())
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<usize> {
        names.iter().map(|name| layout::name(name, short)).position(|name| {
            let found = self
                .rest
                .split_at_checked(name.len())
                .filter(|(found, _)| found.eq_ignore_ascii_case(name));
            found.map(|(_, rest)| self.rest = rest).is_some()
        })
    }

    /// Reads a fraction of so many digits, or else one of any length if there is one.
    fn fraction(&mut self, count: Option<usize>) -> Option<()> {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or("");
        let available = after.bytes().take_while(u8::is_ascii_digit).count();
        let count = count.unwrap_or(available);
        if count > available {
            return None;
        }
        if count > 0 {
            self.nanosecond = format!("{:0<9.9}", &after[..count]).parse().ok()?;
            self.rest = &after[count..];
        }
        Some(())
    }

    fn offset(&mut self, parts: usize, separator: &str) -> Option<i32> {
        let sign = if eat(&mut self.rest, "-") {
            -1
        } else if eat(&mut self.rest, "+") {
            1
        } else {
            return None;
        };
        let mut seconds = 0;
        for (unit, max, before) in
            [(3600, 24, ""), (60, 60, separator), (1, 60, separator)].into_iter().take(parts)
        {
            self.rest = self.rest.strip_prefix(before)?;
            seconds += unit
                * text::take_digits(&mut self.rest, 2, 10).filter(|number| *number <= max)? as i32;
        }
        Some(sign * seconds)
    }

    /// An abbreviation such as `CET`, `CEST`, `GMT+3` or `-03`.
    fn zone_name(&mut self) -> Option<&'a str> {
        let rest = self.rest;
        let hours = |text: &str| {
            let digits = text::take(&mut text.strip_prefix(['+', '-'])?, |c| c.is_ascii_digit());
            digits.parse::<u8>().is_ok_and(|hours| hours < 24).then_some(1 + digits.len())
        };
        let capitals = text::take(&mut &*rest, |c| c.is_ascii_uppercase());
        let length =
            match ["UTC", "ChST", "MeST", "WITA"].into_iter().find(|name| rest.starts_with(name)) {
                Some(name) => name.len(),
                None if rest.starts_with("GMT") => 3 + hours(&rest[3..]).unwrap_or(0),
                None if capitals.len() == 3
                    || (matches!(capitals.len(), 4 | 5) && capitals.ends_with('T')) =>
                {
                    capitals.len()
                }
                None if rest.len() >= 3 => hours(rest)?,
                None => return None,
            };
        self.rest = &rest[length..];
        Some(&rest[..length])
    }

    fn finish(self) -> Option<Time<'a>> {
        let date = match self.year_day {
            Some(day) => Date::new(self.year, 1, 1).ok()?.with().day_of_year(day).build().ok()?,
            None => Date::new(self.year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?,
        };
        let agrees = self.month.is_none_or(|month| month == date.month())
            && self.day.is_none_or(|day| day == date.day());
        let hour = match (self.afternoon, self.clock[0]) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let clock = civil::Time::new(hour, self.clock[1], self.clock[2], self.nanosecond).ok()?;
        let utc = Time { local: date.to_datetime(clock), ..Time::ZERO };
        let time = match (self.offset, self.zone) {
            (_, "UTC") | (None | Some(0), "") => utc,
            (Some(offset), zone) => Time { offset, zone, ..utc },
            // Go takes the clock in an unknown zone for UTC, and only shows it shifted for `GMT+3`.
            (None, zone) => {
                let hours =
                    zone.strip_prefix("GMT").and_then(|hours| hours.parse().ok()).unwrap_or(0);
                Time::at(utc.instant(), hours * 3600, zone).ok()?
            }
        };
        (agrees && self.rest.is_empty()).then_some(time)
    }
}
