//! The `status` functions.

use std::fs;

use jiff::{SignedDuration, Timestamp};

use crate::modules::Function;
use crate::system::{Error, IoContext, Observe, Result, clock};
use crate::value::Map;
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("status.uptime", uptime: Uptime),
    function!("status.loadavg", loadavg: Loadavg),
    function!("status.time", time: Time),
];

fn numbers(path: &str) -> Result<Vec<f64>> {
    let text = fs::read_to_string(path).doing("read", path)?;
    Ok(text.split_whitespace().flat_map(str::parse).collect())
}

arguments! {
    /// Returns how long the host has been up, since when, and how many are logged in.
    ///
    /// ```sh
    /// salina '*' status.uptime
    /// ```
    struct Uptime {}
}

fn uptime(machine: &Observe, _: Uptime) -> Result<Map> {
    let seconds = numbers("/proc/uptime")?
        .first()
        .map_or(0, |&seconds| seconds as i64);
    let boot = Timestamp::now()
        .checked_sub(SignedDuration::from_secs(seconds))
        .unwrap_or_default();
    let mut uptime = map! {
        "seconds" => seconds,
        "since_iso" => boot.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
        "since_t" => boot.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    let sessions = machine.command("who").read().ok();
    uptime.extend(sessions.map(|sessions| ("users", sessions.lines().count())));
    Ok(uptime)
}

arguments! {
    /// Returns the load averages.
    ///
    /// ```sh
    /// salina '*' status.loadavg
    /// ```
    struct Loadavg {}
}

fn loadavg(_: &Observe, _: Loadavg) -> Result<Map> {
    Ok(["1-min", "5-min", "15-min"]
        .into_iter()
        .zip(numbers("/proc/loadavg")?)
        .collect())
}

arguments! {
    /// Returns the host's local time.
    ///
    /// ```sh
    /// salina '*' status.time %s
    /// ```
    struct Time {
        /// A `strftime` format.
        format: String = "%A, %d. %B %Y %I:%M%p",
    }
}

fn time(_: &Observe, call: Time) -> Result<String> {
    // Python's `%f` always has six digits.
    let format = call.format.replace("%f", "%6f");
    jiff::fmt::strtime::format(&format, &clock::now())
        .map_err(|error| Error::Refused(format!("cannot format the time: {error}")))
}
