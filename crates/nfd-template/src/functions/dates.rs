//! Dates and durations. The local zone is always UTC, and nothing reads the clock.

use jiff::{SignedDuration, civil::DateTime};
use nfd_basics::duration::{self, SECOND};

use super::{
    Function,
    Param::{self, Any, Duration, Int, Str},
    function,
    math::saturating_decimal,
};
use crate::{
    context::Context,
    error::{Fault, Result, fault},
    time::{self, Time},
    value::{IntType, Value},
};

const TIME: Param = Param::Time;
const DAY: i64 = 86_400 * SECOND;
const HTML_DATE: &str = "2006-01-02";

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["date"], &[Str, Any], |cx, a| format(cx, a[0], a[1], "UTC".into())),
    function(&["dateInZone", "date_in_zone"], &[Str, Any, Str], |cx, a| {
        format(cx, a[0], a[1], a[2])
    }),
    function(&["htmlDate"], &[Any], |cx, a| format(cx, HTML_DATE.into(), a[0], "UTC".into())),
    function(&["htmlDateInZone"], &[Any, Str], |cx, a| format(cx, HTML_DATE.into(), a[0], a[1])),
    function(&["toDate"], &[Str, Str], |cx, a| value(cx, parse(cx, a)?.unwrap_or(Time::ZERO))),
    function(&["mustToDate"], &[Str, Str], |cx, a| {
        value(
            cx,
            parse(cx, a)?.ok_or_else(|| {
                fault!("{:?} does not fit the layout {:?}", a[1].text(), a[0].text())
            })?,
        )
    }),
    function(&["dateModify", "date_modify"], &[Str, TIME], |cx, a| {
        add(cx, a[1], duration::parse(&cx.text(a[0])?).unwrap_or(0))
    }),
    function(&["mustDateModify", "must_date_modify"], &[Str, TIME], |cx, a| {
        let text = cx.text(a[0])?;
        add(cx, a[1], duration::parse(&text).map_err(|_| fault!("{text:?} is not a duration"))?)
    }),
    function(&["unixEpoch"], &[TIME], |cx, a| {
        cx.string(since_epoch(a[0], SECOND).number().to_string())
    }),
    function(&["duration"], &[Any], |cx, a| {
        let seconds = if let Value::Int(seconds, IntType::Int64) = a[0] {
            seconds
        } else {
            saturating_decimal(&a[0].text())
        };
        cx.string(duration::format(seconds.wrapping_mul(SECOND)))
    }),
    function(&["durationRound"], &[Any], |cx, a| {
        let length = match a[0] {
            Value::Time(_) => return Err(needs_clock(a[0])),
            Value::Int(nanoseconds, IntType::Int64) => nanoseconds.saturating_abs(),
            other => duration::parse(&cx.text(other)?).unwrap_or(0).saturating_abs(),
        };
        let units = [
            (365 * DAY, "y"),
            (30 * DAY, "mo"),
            (DAY, "d"),
            (3600 * SECOND, "h"),
            (60 * SECOND, "m"),
            (SECOND, "s"),
        ];
        let unit = units.iter().find(|(size, _)| length > *size);
        unit.map_or(Ok("0s".into()), |(size, name)| cx.string(format!("{}{name}", length / size)))
    }),
];

pub(super) const TIME_METHODS: &[Function] = &[
    function(&["Year"], &[], |_, a| Ok(Value::int(local(a[0]).year().into()))),
    function(&["Month"], &[], |_, a| Ok(Value::Int(local(a[0]).month().into(), IntType::Month))),
    function(&["Day"], &[], |_, a| Ok(Value::int(local(a[0]).day().into()))),
    function(&["YearDay"], &[], |_, a| Ok(Value::int(local(a[0]).day_of_year().into()))),
    function(&["Weekday"], &[], |_, a| {
        Ok(Value::Int(local(a[0]).weekday().to_sunday_zero_offset().into(), IntType::Weekday))
    }),
    function(&["Hour"], &[], |_, a| Ok(Value::int(local(a[0]).hour().into()))),
    function(&["Minute"], &[], |_, a| Ok(Value::int(local(a[0]).minute().into()))),
    function(&["Second"], &[], |_, a| Ok(Value::int(local(a[0]).second().into()))),
    function(&["Nanosecond"], &[], |_, a| Ok(Value::int(local(a[0]).subsec_nanosecond().into()))),
    function(&["Unix"], &[], |_, a| Ok(since_epoch(a[0], SECOND))),
    function(&["UnixMilli"], &[], |_, a| Ok(since_epoch(a[0], 1_000_000))),
    function(&["UnixMicro"], &[], |_, a| Ok(since_epoch(a[0], 1000))),
    function(&["UnixNano"], &[], |_, a| Ok(since_epoch(a[0], 1))),
    function(&["Format"], &[Str], |cx, a| cx.string(time(a[0]).format(&cx.text(a[1])?))),
    function(&["UTC", "Local"], &[], |cx, a| value(cx, Time::at(time(a[0]).instant(), 0, "UTC")?)),
    function(&["IsZero"], &[], |_, a| Ok((time(a[0]).instant() == Time::ZERO.instant()).into())),
    function(&["Before"], &[TIME], |_, a| Ok((difference(a) < 0).into())),
    function(&["After"], &[TIME], |_, a| Ok((difference(a) > 0).into())),
    function(&["Equal"], &[TIME], |_, a| Ok((difference(a) == 0).into())),
    function(&["Compare"], &[TIME], |_, a| Ok(Value::int(difference(a).signum()))),
    function(&["Sub"], &[TIME], |_, a| Ok(Value::Int(difference(a), IntType::Duration))),
    function(&["Add"], &[Duration], |cx, a| add(cx, a[0], a[1].number())),
    function(&["AddDate"], &[Int, Int, Int], |cx, a| {
        value(cx, time(a[0]).add_date(a[1].number(), a[2].number(), a[3].number())?)
    }),
];

pub(super) const DURATION_METHODS: &[Function] = &[
    function(&["Hours"], &[], |_, a| Ok(fraction(a[0], 3600 * SECOND))),
    function(&["Minutes"], &[], |_, a| Ok(fraction(a[0], 60 * SECOND))),
    function(&["Seconds"], &[], |_, a| Ok(fraction(a[0], SECOND))),
    function(&["Milliseconds"], &[], |_, a| Ok(Value::int64(a[0].number() / 1_000_000))),
    function(&["Microseconds"], &[], |_, a| Ok(Value::int64(a[0].number() / 1000))),
    function(&["Nanoseconds"], &[], |_, a| Ok(Value::int64(a[0].number()))),
];

fn time(value: Value<'_>) -> Time<'_> {
    if let Value::Time(time) = value { *time } else { Time::ZERO }
}

fn local(value: Value<'_>) -> DateTime {
    time(value).local
}

fn value<'a>(cx: &Context<'a>, time: Time<'a>) -> Result<Value<'a>> {
    cx.allocate(size_of::<Time>())?;
    Ok(Value::Time(cx.arena.alloc(time)))
}

fn parse<'a>(cx: &Context<'a>, arguments: &[Value<'a>]) -> Result<Option<Time<'a>>> {
    let layout = cx.text(arguments[0])?;
    Ok(str::from_utf8(arguments[1].bytes()).ok().and_then(|text| time::parse(&layout, text)))
}

fn add<'a>(cx: &Context<'a>, to: Value<'a>, nanoseconds: i64) -> Result<Value<'a>> {
    let time = time(to);
    value(
        cx,
        Time::at(time.instant() + SignedDuration::from_nanos(nanoseconds), time.offset, time.zone)?,
    )
}

fn since_epoch(value: Value<'_>, unit: i64) -> Value<'_> {
    Value::int64(time(value).instant().as_nanos().div_euclid(unit.into()) as i64)
}

fn difference(pair: &[Value<'_>]) -> i64 {
    (time(pair[0]).instant() - time(pair[1]).instant())
        .as_nanos()
        .clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn fraction(duration: Value<'_>, unit: i64) -> Value<'_> {
    Value::Float(
        (duration.number() / unit) as f64 + (duration.number() % unit) as f64 / unit as f64,
    )
}

fn needs_clock(given: Value<'_>) -> Fault {
    fault!(
        "refused: given a {}, its result depends on the clock, so nodes would be rewritten for ever",
        given.type_name()
    )
}

fn format<'a>(
    cx: &Context<'a>,
    layout: Value<'a>,
    date: Value<'a>,
    zone: Value<'a>,
) -> Result<Value<'a>> {
    let instant = match date {
        Value::Time(time) => time.instant(),
        Value::Int(seconds, IntType::Int | IntType::Int64) => SignedDuration::from_secs(seconds),
        _ => return Err(needs_clock(date)),
    };
    let (offset, name) = match &*zone.text() {
        "" | "UTC" | "Local" => (0, "UTC".into()),
        // A look-up may read the disk.
        name => cx.step(200).map(|()| time::zone_at(name, instant).unwrap_or((0, "UTC".into())))?,
    };
    cx.string(Time::at(instant, offset, &name)?.format(&cx.text(layout)?))
}
