//! `system.rebooted`

use std::cell::RefCell;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::need;
use crate::modules::{Plan, Reaction, State, Traits, states};
use crate::protocol::{BundledState, Outcome, Wish};
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[State {
    traits: Traits {
        reaction: Reaction::Call,
        // Templates after it are rendered on the new boot, with its kernel in the grains.
        changes_grains: true,
        reboots: true,
        ..Traits::USUAL
    },
    ..state!("system.rebooted", rebooted: Rebooted, validate = validate)
}];

/// What the engine tells the state for as long as it has its turn, and what it asks for in return.
#[derive(Default)]
pub struct Turn {
    pub outlook: RefCell<Option<Outlook>>,
    pub wish: RefCell<Option<Wish>>,
}

#[derive(Clone)]
pub struct Outlook {
    /// Why the host cannot be rebooted.
    pub obstacle: Option<&'static str>,
    /// Whether earlier states have changes that were only previewed.
    pub has_changes_pending: bool,
}

pub fn is_reboot(state: &BundledState) -> bool {
    states::traits_of(state).reboots
}

arguments! {
    /// Reboots the host if `system.reboot_required` says so, waits for it, and goes on with the run.
    ///
    /// ```yaml
    /// new-kernel:
    ///   system.rebooted:
    ///     - require:
    ///       - pkg: security-updates
    /// ```
    struct Rebooted {
        /// Only a label.
        _name: String,
        /// Reboots even if nothing requires it. Use it with `onchanges`, or each run reboots.
        always: bool = false,
        /// Seconds for the host to take a login again, and as many for systemd to finish starting.
        timeout: u32 = 600,
    }
}

fn validate(state: &Rebooted) -> Result<()> {
    if state.timeout == 0 {
        refuse!("`timeout` must be more than 0");
    }
    Ok(())
}

fn rebooted(machine: &Observe, state: Rebooted) -> Result<Plan> {
    let Some(outlook) = machine.note::<Turn>().outlook.borrow().clone() else {
        refuse!("`system.rebooted` has to be a state of its own, with no `parallel`");
    };
    let mut reasons = need::reasons(machine)?;
    reasons.extend(state.always.then(|| "`always` is set".into()));
    if reasons.is_empty() {
        if !outlook.has_changes_pending || outlook.obstacle.is_some() {
            return Ok(Plan::unchanged("No reboot is required"));
        }
        let comment = "The host would be rebooted if the changes before this state require it";
        return Ok(Plan::Settled(Outcome::pending(comment)));
    }
    if let Some(obstacle) = outlook.obstacle {
        let reasons = reasons.join(", ");
        refuse!("A reboot is due ({reasons}), but the host is not rebooted: {obstacle}");
    }
    let changes = map! {"rebooted" => reasons.clone()};
    let preview = Outcome::pending("The host would be rebooted").with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        machine.note::<Turn>().wish.replace(Some(Wish {
            reasons,
            timeout_seconds: state.timeout,
        }));
        // The engine reports `after_boot` in place of this.
        Ok(Outcome::pending("").with_changes(changes))
    }))
}

/// The state's result, on the new boot.
pub fn after_boot(machine: &Observe, wish: &Wish, must_stop: impl Fn() -> bool) -> Outcome {
    let check = || -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(wish.timeout_seconds.into());
        // sshd is up before the services that later states look at.
        while is_starting(machine)? {
            if Instant::now() > deadline || must_stop() {
                refuse!("systemd has not finished starting: see `systemctl list-jobs`");
            }
            thread::sleep(Duration::from_millis(250));
        }
        let reasons = need::reasons(machine)?;
        if !reasons.is_empty() {
            refuse!("it still requires a reboot: {}", reasons.join(", "));
        }
        Ok(())
    };
    let outcome = match check() {
        Ok(()) => Outcome::succeeded("The host was rebooted"),
        Err(error) => Outcome::failed(format!("The host was rebooted, but {error}")),
    };
    outcome.with_changes(map! {"rebooted" => wish.reasons.clone()})
}

fn is_starting(machine: &Observe) -> Result<bool> {
    if !Path::new("/run/systemd/system").exists() {
        return Ok(false);
    }
    let answer = machine.command("systemctl").arg("is-system-running");
    let phase = answer.output()?.text();
    Ok(matches!(phase.trim(), "initializing" | "starting"))
}
