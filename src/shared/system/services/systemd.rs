//! systemd.

use std::fs;
use std::path::Path;

use super::{Action, Activity, Boot, Status, names_in, sysv};
use crate::system::process::Command;
use crate::system::{Act, Observe, Result};
use crate::value::Map;

const LOCAL_UNITS: &str = "/etc/systemd/system";
const RUNTIME_UNITS: &str = "/run/systemd/system";
const UNIT_FOLDERS: [&str; 5] = [
    LOCAL_UNITS,
    RUNTIME_UNITS,
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

const UNIT_TYPES: [&str; 10] = [
    "service",
    "socket",
    "device",
    "mount",
    "automount",
    "swap",
    "target",
    "path",
    "timer",
    "slice",
];

fn has_type(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, ending)| UNIT_TYPES.contains(&ending))
}

pub(super) fn unit(name: &str) -> String {
    if has_type(name) {
        name.into()
    } else {
        format!("{name}.service")
    }
}

pub(super) fn systemctl<'a>(machine: &'a Observe, verb: &str) -> Command<'a> {
    machine
        .command("systemctl")
        .args(["--no-ask-password", verb])
}

/// The installed units. A service's name goes without its ending.
pub(super) fn units() -> impl Iterator<Item = String> {
    let files = UNIT_FOLDERS.into_iter().flat_map(names_in);
    files
        .filter(|file| has_type(file))
        .map(|file| short_name(&file))
}

fn short_name(unit: &str) -> String {
    unit.trim_end_matches(".service").into()
}

pub(super) fn has_unit_file(name: &str) -> bool {
    let exists = |folder: &&str| Path::new(folder).join(unit(name)).exists();
    UNIT_FOLDERS.iter().any(exists)
}

/// A unit's properties: those named, with commas between them, or all.
pub fn properties(machine: &Observe, name: &str, only: Option<&str>) -> Result<Map> {
    let only = only.map(|names| format!("--property={names}"));
    let text = systemctl(machine, "show")
        .args(only)
        .arg(unit(name))
        .read()?;
    Ok(properties_in(&text))
}

pub(super) fn properties_in(text: &str) -> Map {
    text.lines()
        .filter_map(|line| line.split_once('='))
        .collect()
}

pub(super) const STATUS_PROPERTIES: &str = "LoadState,ActiveState,NeedDaemonReload";

pub(super) fn status(machine: &Observe, name: &str) -> Result<Option<Status>> {
    properties(machine, name, Some(STATUS_PROPERTIES)).map(|found| status_in(name, &found))
}

pub(super) fn status_in(name: &str, found: &Map) -> Option<Status> {
    let is_unknown = found.get_str("LoadState") == Some("not-found");
    let is_new = is_unknown && (has_unit_file(name) || sysv::script(name).is_some());
    let activity = match found.get_str("ActiveState") {
        Some("active" | "reloading" | "refreshing") => Activity::Running,
        Some("inactive") if is_unknown && !is_new => return None,
        Some("inactive" | "failed") => Activity::Stopped,
        _ => Activity::Unsettled,
    };
    let is_stale = is_new || found.get_str("NeedDaemonReload") == Some("yes");
    Some(Status { activity, is_stale })
}

/// The names that a listing command gives for units in this state, sorted.
pub fn list(machine: &Observe, command: &str, state: &str) -> Result<Vec<String>> {
    let options = ["--plain", "--no-legend", "--full", "--state", state];
    let table = systemctl(machine, command).args(options).output()?.text();
    let units = table
        .lines()
        .filter_map(|row| row.split_whitespace().next());
    let mut names: Vec<_> = units
        .filter(|unit| has_type(unit))
        .map(short_name)
        .collect();
    names.sort();
    Ok(names)
}

pub fn daemon_reload(machine: &Act) -> Result<()> {
    systemctl(machine, "daemon-reload").run(machine).map(drop)
}

pub(super) fn perform(machine: &Act, name: &str, action: Action, no_block: bool) -> Result<()> {
    let command = systemctl(machine, action.word()).args(no_block.then_some("--no-block"));
    command.arg(unit(name)).run(machine).map(drop)
}

/// The usual link spares a process. The property UnitFileState would too, but it goes stale.
pub(super) fn has_usual_link(name: &str) -> bool {
    let link = format!("{LOCAL_UNITS}/multi-user.target.wants/{}", unit(name));
    Path::new(&link).exists() && !is_masked(name, false)
}

pub(super) fn boot(machine: &Observe, name: &str) -> Result<Boot> {
    if has_usual_link(name) {
        return Ok(Boot::Enabled);
    }
    let ask = |name: &str| systemctl(machine, "is-enabled").arg(unit(name)).output();
    let mut answer = ask(name)?;
    if answer.text() == "alias" {
        answer = ask(&real_name(name))?;
    }
    Ok(boot_by_word(name, &answer.text()).unwrap_or(Boot::of(answer.succeeded())))
}

/// What an answer of `is-enabled` means, where its exit code adds nothing.
pub(super) fn boot_by_word(name: &str, word: &str) -> Option<Boot> {
    Some(match word {
        "enabled" => Boot::Enabled,
        "disabled" | "masked" | "masked-runtime" => Boot::Disabled,
        "enabled-runtime" => Boot::UntilReboot,
        "generated" if sysv::script(name).is_some() => Boot::of(sysv::is_enabled(name)),
        "static" | "generated" | "transient" => Boot::Fixed,
        _ => return None,
    })
}

/// The unit that an alias stands for. systemd enables and disables only that one.
fn real_name(name: &str) -> String {
    let file = |folder: &&str| fs::canonicalize(Path::new(folder).join(unit(name))).ok();
    let file = UNIT_FOLDERS.iter().find_map(file).unwrap_or_default();
    let real = file.file_name().and_then(|real| real.to_str());
    real.filter(|real| has_type(real) && !real.contains('@'))
        .unwrap_or(name)
        .into()
}

pub(super) fn set_enabled(machine: &Act, name: &str, enabled: bool) -> Result<()> {
    let verb = if enabled { "enable" } else { "disable" };
    let command = || systemctl(machine, verb).arg(unit(&real_name(name)));
    command().run(machine)?;
    if !enabled && boot(machine, name)? == Boot::UntilReboot {
        command().arg("--runtime").run(machine)?;
    }
    Ok(())
}

pub(super) fn is_masked(name: &str, runtime: bool) -> bool {
    let folder = Path::new(if runtime { RUNTIME_UNITS } else { LOCAL_UNITS });
    fs::read_link(folder.join(unit(name))).is_ok_and(|target| target == Path::new("/dev/null"))
}

pub(super) fn set_masked(machine: &Act, name: &str, runtime: bool, masked: bool) -> Result<()> {
    let command = systemctl(machine, if masked { "mask" } else { "unmask" });
    let command = command.args(runtime.then_some("--runtime"));
    command.arg(unit(name)).run(machine).map(drop)
}
