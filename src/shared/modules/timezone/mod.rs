//! The system's time zone, and what its hardware clock keeps.

pub mod functions;
pub mod states;

use std::fs;
use std::path::{Path, PathBuf};

use crate::refuse;
use crate::system::lines::{Lines, assignment};
use crate::system::{Act, IoContext, Result, files};

const LOCALTIME: &str = "/etc/localtime";
/// Debian's second record of the zone.
const TIMEZONE: &str = "/etc/timezone";
const ADJTIME: &str = "/etc/adjtime";

fn linked_zone() -> Option<String> {
    let target = fs::read_link(LOCALTIME).ok()?;
    Some(target.to_str()?.split_once("zoneinfo/")?.1.into())
}

fn named_zone() -> Option<String> {
    Some(fs::read_to_string(TIMEZONE).ok()?.trim().into())
}

pub fn zone_file(zone: &str) -> Result<PathBuf> {
    let file = PathBuf::from(format!("/usr/share/zoneinfo/{zone}"));
    if zone.contains("..") || !file.is_file() {
        refuse!("Zone does not exist: {}", file.display());
    }
    Ok(file)
}

/// Whether every record of the zone names this one.
pub fn is_set(zone: &str) -> bool {
    let is_in_effect = match (linked_zone(), fs::read(LOCALTIME)) {
        (Some(linked), _) => linked == zone,
        (None, Ok(copy)) => zone_file(zone).is_ok_and(|file| fs::read(file).ok() == Some(copy)),
        (None, Err(_)) => zone == "UTC",
    };
    is_in_effect && named_zone().is_none_or(|named| named == zone)
}

/// Tells systemd, so that running services hear of it. The files are what counts, and a
/// container has no such service to tell.
fn announce(machine: &Act, arguments: [&str; 2]) {
    let _ = machine
        .command("timedatectl")
        .args(arguments)
        .attempt(machine);
}

pub fn set(machine: &Act, zone: &str) -> Result<()> {
    let file = zone_file(zone)?;
    announce(machine, ["set-timezone", zone]);
    if fs::read_link(LOCALTIME).ok().as_ref() != Some(&file) {
        let link = |new: &files::Writable| new.make_symlink(&file).doing("write", LOCALTIME);
        machine.replace_entry(Path::new(LOCALTIME), link)?;
    }
    if Path::new(TIMEZONE).exists() {
        Lines::new(TIMEZONE, zone.as_bytes()).save(machine)?;
    }
    let mut clock = Lines::read("/etc/sysconfig/clock")?;
    clock.rewrite(|line| match assignment(line)? {
        (key @ ("ZONE" | "TIMEZONE"), _) => Some(format!("{key}=\"{zone}\"")),
        _ => None,
    })?;
    if clock.is_empty() {
        Ok(())
    } else {
        clock.save(machine)
    }
}

pub fn clock_is_local() -> Result<bool> {
    Ok(Lines::read(ADJTIME)?.iter().any(|line| line == "LOCAL"))
}

pub fn set_clock_to_utc(machine: &Act) -> Result<()> {
    announce(machine, ["set-local-rtc", "false"]);
    if !clock_is_local()? {
        return Ok(());
    }
    let mut adjtime = Lines::read(ADJTIME)?;
    adjtime.set(|line| line == "LOCAL", "UTC")?;
    adjtime.save(machine)
}
