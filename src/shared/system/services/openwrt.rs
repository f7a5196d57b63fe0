//! OpenWrt's init scripts, which all run through `/etc/rc.common`.

use super::sysv::{self, command};
use crate::refuse;
use crate::system::{Act, Observe, Result};

/// Only the scripts of procd's services know `status`. The others show their usage.
pub fn is_running(machine: &Observe, name: &str) -> Result<bool> {
    let answer = command(machine, name, "status").output()?;
    if answer.text().starts_with("Syntax:") {
        refuse!(
            "the script of {name} cannot tell whether it runs: give `sig`, a pattern for its process"
        );
    }
    Ok(answer.succeeded())
}

pub fn is_enabled(machine: &Observe, name: &str) -> Result<bool> {
    Ok(sysv::script(name).is_some() && command(machine, name, "enabled").succeeds()?)
}

pub fn set_enabled(machine: &Act, name: &str, enabled: bool) -> Result<()> {
    let word = if enabled { "enable" } else { "disable" };
    command(machine, name, word).run(machine).map(drop)
}
