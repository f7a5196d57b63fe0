//! OpenRC.

use std::path::Path;

use super::{Action, names_in};
use crate::system::{Act, Observe, Result};

const RUNLEVELS: &str = "/etc/runlevels";

pub fn is_running(machine: &Observe, name: &str) -> Result<bool> {
    machine
        .command("rc-service")
        .args([name, "status"])
        .succeeds()
}

pub fn perform(machine: &Act, name: &str, action: Action) -> Result<()> {
    let word = match action {
        Action::ForceReload => "restart",
        // A crashed service still counts as started, and would not start again.
        Action::Start => {
            machine
                .command("rc-service")
                .args(["--ifcrashed", name, "zap"])
                .attempt(machine)?;
            action.word()
        }
        _ => action.word(),
    };
    machine
        .command("rc-service")
        .args([name, word])
        .run(machine)
        .map(drop)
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
