//! Times and lengths of time, as people type them.

use std::{ops::RangeInclusive, time::Duration};

use jiff::{Span, Timestamp, ZonedDateTime, civil};

const FORMS: &str =
    "try 2h, \"3 days ago\", 14:30, yesterday, 2026-03-31, \"2026-03-31 14:30\" or Unix milliseconds";

/// The Unix milliseconds that a time covers: a whole day for a date, otherwise one instant.
pub(crate) fn moment(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = interpret(&text.trim().to_lowercase(), &ZonedDateTime::now())
        .ok_or(format!("not a time; {FORMS}"))?;
    Ok(first.as_millisecond().max(0) as u64..=last.as_millisecond().max(0) as u64)
}

/// Such as `90s` or `2h`. A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let span = || Some(text.parse::<Span>().ok()?.to_duration(&ZonedDateTime::now()).ok()?.unsigned_abs());
    seconds.or_else(span).ok_or("not a length of time; try 90s, 15m, 2h or 7d".to_owned())
}

fn interpret(text: &str, now: &ZonedDateTime) -> Option<(Timestamp, Timestamp)> {
    let local =
        |time: civil::DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    let instant = |at: Timestamp| Some((at, at));
    if text == "now" {
        return instant(now.timestamp());
    }
    // Fewer digits could be seconds, a date or a time of day.
    if let Ok(number) = text.parse() {
        return instant(Timestamp::from_millisecond(number).ok().filter(|_| text.len() >= 12)?);
    }
    if let Ok(at) = text.parse() {
        return instant(at);
    }
    if let Ok(span) = text.parse::<Span>() {
        return instant(now.checked_sub(span.abs()).ok()?.timestamp());
    }
    if let Some(time) = clock(text) {
        // The last time that the clock showed it.
        let day = if time <= now.time() { now.date() } else { now.date().yesterday().ok()? };
        return instant(local(day.to_datetime(time))?);
    }
    let (day, time) = text
        .split_once(' ')
        .or_else(|| text.split_once('t').filter(|(day, _)| day.contains('-')))
        .unwrap_or((text, ""));
    let day = match day {
        "today" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        date => date.parse().ok()?,
    };
    match time {
        "" => Some((local(day.into())?, local(day.to_datetime(civil::Time::MAX))?)),
        time => instant(local(day.to_datetime(clock(time)?))?),
    }
}

fn clock(text: &str) -> Option<civil::Time> {
    let text = text.replace(' ', "");
    ["%H:%M:%S%.f", "%H:%M", "%I:%M%P", "%I%P"]
        .iter()
        .find_map(|form| civil::Time::strptime(form, &text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_as_people_type_them() {
        let now = "2026-03-31T10:00+09:00[+09:00]".parse().unwrap();
        let read = |text| interpret(text, &now).map(|(first, last)| format!("{first:.0} {last:.0}"));
        for (text, utc) in [
            ("2h", "2026-03-30T23:00:00Z"),
            ("3 days ago", "2026-03-28T01:00:00Z"),
            ("9:30", "2026-03-31T00:30:00Z"),
            ("2:30 pm", "2026-03-30T05:30:00Z"),
            ("yesterday 9am", "2026-03-30T00:00:00Z"),
            ("2026-01-02 09:00", "2026-01-02T00:00:00Z"),
            ("2026-01-02t09:00:05", "2026-01-02T00:00:05Z"),
            ("2026-01-02t03:04:05z", "2026-01-02T03:04:05Z"),
            ("1767225600000", "2026-01-01T00:00:00Z"),
        ] {
            assert_eq!(read(text), Some(format!("{utc} {utc}")), "{text}");
        }
        assert_eq!(read("2026-01-02").unwrap(), "2026-01-01T15:00:00Z 2026-01-02T14:59:59Z");
        assert_eq!([read("01/02/2026"), read("1767225600"), read("soon")], [None, None, None]);
    }
}
