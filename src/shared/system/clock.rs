//! The local time.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// The zone that the machine is set to, whatever `TZ` says.
pub fn machine_zone() -> TimeZone {
    // Going by name would make the library index the whole time zone database first.
    let zone = std::fs::read("/etc/localtime").unwrap_or_default();
    TimeZone::tzif("local", &zone).unwrap_or(TimeZone::UTC)
}

pub fn now() -> ZonedDateTime {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| match std::env::var_os("TZ") {
        Some(_) => TimeZone::system(),
        None => machine_zone(),
    });
    ZonedDateTime::new(Timestamp::now(), ZONE.clone())
}
