//! `strftime`, in the controller's time zone.

use jiff::Timestamp;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;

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
        None => fail!("a time must be seconds since 1970, or None for now"),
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
