//! The `status` functions.

use std::fs;

use jiff::{SignedDuration, Timestamp};

use crate::declare::Rest;
use crate::modules::{Function, mount};
use crate::system::{Error, IoContext, Observe, Result, clock};
use crate::value::pattern::glob;
use crate::value::{Map, Value};
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("status.uptime", uptime: Uptime),
    function!("status.loadavg", loadavg: Loadavg),
    function!("status.time", time: Time),
    function!("status.meminfo", meminfo: Meminfo),
    function!("status.diskusage", diskusage: Diskusage),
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

arguments! {
    /// Returns the kernel's figures for memory, each as text with its unit.
    ///
    /// ```sh
    /// salina '*' status.meminfo
    /// ```
    struct Meminfo {}
}

fn meminfo(_: &Observe, _: Meminfo) -> Result<Map> {
    let text = fs::read_to_string("/proc/meminfo").doing("read", "/proc/meminfo")?;
    let lines = text.lines().filter_map(|line| line.split_once(':'));
    let figure =
        |rest: &str| Map::from_iter(["value", "unit"].into_iter().zip(rest.split_whitespace()));
    Ok(lines.map(|(name, rest)| (name, figure(rest))).collect())
}

arguments! {
    /// Returns the total and the available bytes of file systems. A path that does not exist is
    /// left out.
    ///
    /// ```sh
    /// salina '*' status.diskusage / 'ext?'
    /// ```
    struct Diskusage {
        /// Absolute paths, and globs of file system types. By default, all that is mounted.
        args: Rest,
    }
}

fn diskusage(_: &Observe, call: Diskusage) -> Result<Map> {
    let words = call.args.0.iter().map(Value::to_string);
    let (mut paths, kinds): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('/'));
    for mounted in mount::active::all()? {
        if call.args.0.is_empty() || kinds.iter().any(|kind| glob(kind, &mounted.kind)) {
            paths.push(mounted.place);
        }
    }
    let measure = |path: String| {
        let disk = rustix::fs::statvfs(&path).ok();
        let available = disk
            .as_ref()
            .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        let total = disk.map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize));
        (path, map! {"available" => available, "total" => total})
    };
    paths.retain(|path| fs::exists(path).unwrap_or(true));
    Ok(paths.into_iter().map(measure).collect())
}
