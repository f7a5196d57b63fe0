//! OpenRC.

use std::path::Path;

use super::{Action, names_in};
use crate::system::process::Command;
use crate::system::{Act, Observe, Result};

const RUNLEVELS: &str = "/etc/runlevels";

fn rc_service<'a>(machine: &'a Observe, arguments: &[&str]) -> Command<'a> {
    machine.command("rc-service").args(arguments)
}

pub fn is_running(machine: &Observe, name: &str) -> Result<bool> {
    rc_service(machine, &[name, "status"]).succeeds()
}

pub fn perform(machine: &Act, name: &str, action: Action) -> Result<()> {
    // A crashed service still counts as started, and would not start again.
    if action == Action::Start {
        rc_service(machine, &["--ifcrashed", name, "zap"]).attempt(machine)?;
    }
    let word = match action {
        Action::ForceReload => "restart",
        _ => action.word(),
    };
    rc_service(machine, &[name, word]).run(machine).map(drop)
}

fn levels_of(name: &str) -> Vec<String> {
    let mut levels = names_in(RUNLEVELS);
    levels.retain(|level| Path::new(RUNLEVELS).join(level).join(name).is_symlink());
    levels
}

pub fn is_enabled(name: &str) -> bool {
    !levels_of(name).is_empty()
}

pub fn set_enabled(machine: &Act, name: &str, enabled: bool) -> Result<()> {
    let update = machine.command("rc-update");
    let update = match enabled {
        true => update.args(["add", name, "default"]),
        false if !is_enabled(name) => return Ok(()),
        false => update.args(["del", name]).args(levels_of(name)),
    };
    update.run(machine).map(drop)
}
