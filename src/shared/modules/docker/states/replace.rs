//! Putting one container in the place of another, or else leaving all as it was.

use std::thread;
use std::time::{Duration, Instant};

use crate::modules::docker::container::{Container, Status};
use crate::modules::docker::daemon::Daemon;
use crate::refuse;
use crate::system::{Act, Result};

/// podman holds on to the ports of a container that it could not start until it next collects its
/// garbage, which it does at least every two minutes.
const PORTS_HELD: Duration = Duration::from_secs(130);

/// On success `old` is stopped and has another name. On failure `new` is removed.
pub fn replace(
    machine: &Act,
    daemon: &Daemon,
    old: &Container,
    new: &Container,
    start: bool,
    shutdown_timeout: Option<u32>,
) -> Result<()> {
    let name = old.name();
    let swap = || {
        // The two cannot run side by side: they want the same ports, addresses and data.
        if old.status() != Status::Stopped {
            old.stop(machine, daemon, shutdown_timeout)?;
        }
        old.rename(machine, daemon, &format!("{name}-old-{}", old.short_id()))?;
        new.rename(machine, daemon, name)?;
        match start {
            true => new.start_for_good(machine, daemon),
            false => Ok(()),
        }
    };
    let Err(error) = swap() else {
        return Ok(());
    };
    match put_back(machine, daemon, old, new) {
        Ok(()) => refuse!("Failed to replace container '{name}', so the old one is back: {error}"),
        Err(second) => refuse!(
            "Failed to replace container '{name}': {error}. The old one is kept as {}, but could \
             not be put back: {second}",
            old.short_id()
        ),
    }
}

/// Tries each step whatever came of the one before, since a running service matters most.
fn put_back(machine: &Act, daemon: &Daemon, old: &Container, new: &Container) -> Result<()> {
    let removed = new.remove(machine, daemon, true);
    let now = Container::get(daemon, old.id())?;
    let renamed = match now.name() == old.name() {
        true => Ok(()),
        false => old.rename(machine, daemon, old.name()),
    };
    if old.status() != Status::Stopped && now.status() == Status::Stopped {
        start_again(machine, daemon, old)?;
    }
    if old.status() == Status::Paused && now.status() != Status::Paused {
        old.order(machine, daemon, "pause")?;
    }
    removed.and(renamed)
}

fn start_again(machine: &Act, daemon: &Daemon, old: &Container) -> Result<()> {
    let deadline = Instant::now() + PORTS_HELD;
    while let Err(error) = old.order(machine, daemon, "start") {
        if !daemon.is_podman || Instant::now() > deadline {
            return Err(error);
        }
        thread::sleep(Duration::from_millis(250));
    }
    old.stays_up(daemon)
}
