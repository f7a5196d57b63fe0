//! The `system` functions.

use std::fs;
use std::time::Duration;

use nix::unistd::geteuid;

use crate::modules::Function;
use crate::system::process::which;
use crate::system::{Act, IoContext, Observe, Result};
use crate::{arguments, function, refuse};

pub const FUNCTIONS: &[Function] = &[
    function!("system.reboot", reboot: Reboot),
    function!("system.boot_id", boot_id: BootId),
    function!("system.reboot_required", reboot_required: RebootRequired),
];

pub const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// Only the controller can wait, and only `system.rebooted` has it take a state run up again.
const CANNOT_WAIT: &str = "`system.reboot` cannot `wait` inside a state run or a template, \
    and what follows it would run on the old boot";
const INSTEAD: &str = "use the state `system.rebooted`, which waits and then goes on with the run";

arguments! {
    /// Restarts the host, unless an inhibitor lock of systemd blocks that.
    ///
    /// ```sh
    /// salina '*' system.reboot wait=True
    /// ```
    struct Reboot {
        /// Minutes from now. By default, at once.
        at_time: Option<u32>,
        /// On the command line: returns only once the host is back with a new boot ID, and fails if
        /// it has not gone down within 60 seconds.
        wait: bool as NotInStates((CANNOT_WAIT, INSTEAD)) = false,
        /// Seconds for the answer to get out before the restart begins.
        grace: u32 = 2,
    }
}

fn reboot(machine: &Act, call: Reboot) -> Result<String> {
    if call.wait {
        refuse!("{CANNOT_WAIT}");
    }
    // Nobody would hear of a failure after the answer, so the likely ones are ruled out first.
    if !geteuid().is_root() {
        refuse!("only root can restart the host");
    }
    if let Some(inhibitor) = blocking_inhibitor(machine) {
        refuse!(
            "an inhibitor blocks the restart: {inhibitor}\n  \
             hint: wait for it to end, or overrule it with cmd.run 'systemctl reboot -i'"
        );
    }
    let minutes = call.at_time.unwrap_or(0);
    let (program, arguments): (_, &[&str]) = match (which("shutdown"), which("reboot")) {
        (Some(shutdown), _) if minutes > 0 => {
            return machine
                .command(shutdown)
                .args(["-r", &format!("+{minutes}")])
                .merge_stderr(true)
                .run(machine);
        }
        (Some(shutdown), _) => (shutdown, &["-r", "now"]),
        (None, Some(reboot)) => (reboot, &[]),
        (None, None) => refuse!("this host has neither shutdown nor reboot"),
    };
    let delay = minutes.saturating_mul(60).max(call.grace);
    if delay == 0 {
        let output = machine.command(&program).args(arguments).attempt(machine)?;
        // A signal is the shutdown itself, reaching the command that began it.
        if output.code > 0 {
            refuse!("{} refused: {}", program.display(), output.complaint());
        }
        return Ok(String::new());
    }
    let later = machine
        .shell("sleep \"$0\"; exec \"$@\"")
        .arg(delay.to_string());
    later.arg(program).args(arguments).detach(machine)?;
    Ok(String::new())
}

/// Root's `shutdown` overrules these on most releases. Without logind to ask, there are none.
fn blocking_inhibitor(machine: &Observe) -> Option<String> {
    let list = machine.command(which("systemd-inhibit")?).arg("--list");
    let listing = list.timeout(Some(Duration::from_secs(10))).read().ok()?;
    first_blocker(&listing)
}

/// Before version 240 each inhibitor is a paragraph, and since then a row.
fn first_blocker(listing: &str) -> Option<String> {
    let separator = if listing.contains("Mode: ") {
        "\n\n"
    } else {
        "\n"
    };
    let entries = listing.split(separator).map(str::split_whitespace);
    let blocks = |words: &Vec<&str>| {
        let mut operations = words.iter().flat_map(|word| word.split(':'));
        words.last().is_some_and(|mode| mode.starts_with("block"))
            && operations.any(|operation| operation == "shutdown")
    };
    let found = entries.map(Vec::from_iter).find(blocks);
    found.map(|words| words.join(" "))
}

arguments! {
    /// Returns an ID that is new each time the host starts.
    ///
    /// ```sh
    /// salina '*' system.boot_id
    /// ```
    struct BootId {}
}

fn boot_id(_: &Observe, _: BootId) -> Result<String> {
    Ok(fs::read_to_string(BOOT_ID)
        .doing("read", BOOT_ID)?
        .trim()
        .into())
}

arguments! {
    /// Returns whether an installed update, such as a kernel, waits for a reboot.
    ///
    /// ```sh
    /// salina '*' system.reboot_required
    /// ```
    struct RebootRequired {}
}

fn reboot_required(machine: &Observe, _: RebootRequired) -> Result<bool> {
    Ok(!super::need::reasons(machine)?.is_empty())
}
