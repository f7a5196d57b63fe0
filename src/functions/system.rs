//! Restarting the machine.

use std::fs;

use nix::unistd::geteuid;

use super::Function;
use crate::system::process::which;
use crate::system::{IoContext, Machine, Result};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("system.reboot", reboot: Reboot),
    function!("system.boot_id", boot_id: BootId),
];

/// Seconds for the answer to reach the controller before the link goes down.
const GRACE: u32 = 2;

arguments! {
    /// Restarts the host, after answering.
    ///
    /// ```sh
    /// salina '*' system.reboot wait=True
    /// ```
    struct Reboot {
        /// Minutes from now. By default, at once.
        at_time: Option<u32>,
        /// Returns only once the host is back, with a new boot ID.
        _wait: bool = false,
    }
}

fn reboot(machine: &Machine, call: Reboot) -> Result<String> {
    // Nobody would hear of a failure after the answer, so the likely ones are ruled out first.
    if !geteuid().is_root() {
        refuse!("only root can restart the host");
    }
    let minutes = call.at_time.unwrap_or(0);
    let (program, arguments): (_, &[&str]) = match (which("shutdown"), which("reboot")) {
        (Some(shutdown), _) if minutes > 0 => {
            return machine
                .command(shutdown)
                .args(["-r", &format!("+{minutes}")])
                .merge_stderr(true)
                .run();
        }
        (Some(shutdown), _) => (shutdown, &["-r", "now"]),
        (None, Some(reboot)) => (reboot, &[]),
        (None, None) => refuse!("this host has neither shutdown nor reboot"),
    };
    let delay = minutes.saturating_mul(60).max(GRACE).to_string();
    let later = machine.shell("sleep \"$0\"; exec \"$@\"").arg(delay);
    later.arg(program).args(arguments).detach()?;
    Ok(String::new())
}

arguments! {
    /// Returns an ID that is new each time the host starts.
    ///
    /// ```sh
    /// salina '*' system.boot_id
    /// ```
    struct BootId {}
}

fn boot_id(_: &Machine, _: BootId) -> Result<String> {
    let path = "/proc/sys/kernel/random/boot_id";
    Ok(fs::read_to_string(path).doing("read", path)?.trim().into())
}
