//! System V init scripts.

use std::path::PathBuf;

use super::{Action, names_in};
use crate::refuse;
use crate::system::process::{Command, which};
use crate::system::{Act, Observe, Result};

const SCRIPTS: &str = "/etc/init.d";

/// Early boot and the multi-user levels.
const LEVELS: [char; 5] = ['S', '2', '3', '4', '5'];

pub fn script(name: &str) -> Option<PathBuf> {
    which(&format!("{SCRIPTS}/{name}"))
}

pub fn scripts() -> Vec<String> {
    let mut names = names_in(SCRIPTS);
    names.retain(|name| script(name).is_some());
    names
}

pub fn command<'a>(machine: &'a Observe, name: &str, word: &str) -> Command<'a> {
    machine.command(format!("{SCRIPTS}/{name}")).arg(word)
}

pub fn is_running(machine: &Observe, name: &str) -> Result<bool> {
    command(machine, name, "status").succeeds()
}

/// Like `service`, this keeps the caller's environment away from the daemon.
pub fn perform(machine: &Act, name: &str, action: Action) -> Result<()> {
    command(machine, name, action.word())
        .clean_environment(true)
        .keep_locale(true)
        .cwd(Some("/"))
        .run(machine)
        .map(drop)
}

pub fn is_enabled(name: &str) -> bool {
    let starts = |link: &String| link.starts_with('S') && link.get(3..) == Some(name);
    let is_linked = |level| names_in(&format!("/etc/rc{level}.d")).iter().any(starts);
    // BusyBox's rcS runs each script beside it that is named like such a link.
    let is_numbered = matches!(name.as_bytes(), [b'S', b'0'..=b'9', b'0'..=b'9', ..]);
    LEVELS.iter().any(is_linked) || (is_numbered && script("rcS").and(script(name)).is_some())
}

pub fn set_enabled(machine: &Act, name: &str, enabled: bool) -> Result<()> {
    let (program, steps): (_, &[[&str; 2]]) = match (which("update-rc.d"), which("chkconfig")) {
        (Some(debian), _) if enabled => (debian, &[[name, "defaults"], [name, "enable"]]),
        (Some(debian), _) => (debian, &[[name, "disable"]]),
        (_, Some(red_hat)) if enabled => (red_hat, &[["--add", name], [name, "on"]]),
        (_, Some(red_hat)) => (red_hat, &[[name, "off"]]),
        (None, None) => refuse!("this host has neither update-rc.d nor chkconfig"),
    };
    steps
        .iter()
        .try_for_each(|step| machine.command(&program).args(step).run(machine).map(drop))
}
