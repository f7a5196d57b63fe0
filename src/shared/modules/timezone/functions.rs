//! The `timezone` functions.

use super::{LOCALTIME, clock_is_local, is_set, linked_zone, named_zone, set};

use crate::modules::Function;
use crate::system::text::Word;
use crate::system::{Act, Observe, Result};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("timezone.get_zone", get_zone: GetZone),
    function!("timezone.set_zone", set_zone: SetZone),
    function!("timezone.get_offset", get_offset: GetOffset),
    function!("timezone.get_hwclock", get_hwclock: GetHwclock),
];

arguments! {
    /// Returns the name of the system's time zone.
    ///
    /// ```sh
    /// salina '*' timezone.get_zone
    /// ```
    struct GetZone {}
}

fn get_zone(_: &Observe, _: GetZone) -> Result<String> {
    match linked_zone().or_else(named_zone) {
        Some(zone) => Ok(zone),
        None if is_set("UTC") => Ok("UTC".into()),
        None => refuse!("{LOCALTIME} is a copy, and nothing records the name of its zone"),
    }
}

arguments! {
    /// Sets the system's time zone.
    ///
    /// ```sh
    /// salina '*' timezone.set_zone Europe/Lisbon
    /// ```
    struct SetZone {
        /// A name below `/usr/share/zoneinfo`.
        timezone: Word,
    }
}

fn set_zone(machine: &Act, call: SetZone) -> Result<bool> {
    set(machine, &call.timezone).map(|()| true)
}

arguments! {
    /// Returns the present offset from UTC, such as `+0100`.
    ///
    /// ```sh
    /// salina '*' timezone.get_offset
    /// ```
    struct GetOffset {}
}

fn get_offset(machine: &Observe, _: GetOffset) -> Result<String> {
    machine.command("date").arg("+%z").read()
}

arguments! {
    /// Returns what the hardware clock keeps: `UTC` or `localtime`.
    ///
    /// ```sh
    /// salina '*' timezone.get_hwclock
    /// ```
    struct GetHwclock {}
}

fn get_hwclock(_: &Observe, _: GetHwclock) -> Result<&'static str> {
    Ok(if clock_is_local()? {
        "localtime"
    } else {
        "UTC"
    })
}
