//! `strftime`, in the controller's time zone.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

use super::{Table, numbers};
use crate::render::error::{Error, Result, fail};
use crate::render::object::{Args, Object};

pub const FILTERS: Table = &[("date_format", format), ("strftime", format)];

fn format(time: &Object, args: Args) -> Result<Object> {
    let [pattern] = args.bind(["format"])?;
    let moment = match numbers::as_float(time)? {
        Some(seconds) => {
            Timestamp::from_microsecond((seconds * 1e6).round() as i64).map_err(Error::new)?
        }
        None if time.is_none() => Timestamp::now(),
        None => parse(time.string()?)?,
    };
    // Python's `%f` always has six digits, and its times here carry no zone to print.
    let pieces = pattern.string_or("%Y-%m-%d")?.split("%%");
    let pieces = pieces.map(|piece| {
        piece
            .replace("%f", "%6f")
            .replace("%z", "")
            .replace("%Z", "")
    });
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let time = BrokenDownTime::from(&moment.to_zoned_datetime(TimeZone::system()));
    let text = time.to_string_with_config(&config, pieces.collect::<Vec<_>>().join("%%"));
    text.map(Object::from).map_err(Error::new)
}

/// Salt reads times as PHP does. This takes the usual dates, and steps from now such as `-2 weeks`.
fn parse(given: &str) -> Result<Timestamp> {
    let text = given.trim().replace('/', "-");
    let now = ZonedDateTime::now();
    let days_from_today = |days: i64| now.start_of_day().ok()?.checked_add(days.days()).ok();
    let spelled_out = || {
        let forms = ["%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%m/%d/%Y"];
        let date = forms
            .iter()
            .find_map(|form| Date::strptime(form, given.trim()).ok())?;
        Some(DateTime::from(date))
    };
    let moment = match text.to_lowercase().as_str() {
        "now" => Some(now.clone()),
        "today" | "midnight" => days_from_today(0),
        "yesterday" => days_from_today(-1),
        "tomorrow" => days_from_today(1),
        step => match text
            .trim_end_matches('Z')
            .parse::<DateTime>()
            .ok()
            .or_else(spelled_out)
        {
            Some(written) => written.to_zoned_datetime(TimeZone::system()).ok(),
            None => step
                .parse::<Span>()
                .ok()
                .and_then(|span| now.checked_add(span).ok()),
        },
    };
    match moment {
        Some(moment) => Ok(moment.timestamp()),
        None => fail!(
            "a time must be seconds since 1970, a date such as 2021-03-04, a step such as `-2 days`, or None for now"
        ),
    }
}
