//! `service.enabled` and `service.disabled`, and the `enable` argument of the other states.

use super::{not_available, not_present_yet, upcoming};
use crate::modules::{Context, Plan};
use crate::protocol::{Effect, Outcome, Verdict};
use crate::system::services::{Boot, Manager, Service};
use crate::system::{Act, Result};
use crate::{arguments, map};

const AS_DESIRED: &str = "in the desired state";

arguments! {
    /// `service.enabled` has a service start at boot, and `service.disabled` has it not start.
    /// Neither starts or stops it now.
    ///
    /// ```yaml
    /// chrony:
    ///   service.enabled
    /// ```
    pub struct Arguments {
        /// The service.
        name: String,
        /// Lifts a mask before enabling.
        unmask: bool = false,
        /// Lifts a runtime mask before enabling.
        unmask_runtime: bool = false,
        /// Chooses the service manager by the name of Salt's module, such as `debian_service`.
        provider: Option<String>,
    }
    ignores ["no_block"]
    lacks ["root", "runlevels"]
}

pub fn enabled(context: &Context, state: Arguments) -> Result<Plan> {
    plan(context, state, true)
}

pub fn disabled(context: &Context, state: Arguments) -> Result<Plan> {
    plan(context, state, false)
}

fn plan(context: &Context, state: Arguments, wanted: bool) -> Result<Plan> {
    let service = Service::new(&state.name, state.provider.as_deref())?;
    let name = &service.name;
    let exists = match service.manager {
        Manager::Systemd => service.recent_status(context, upcoming(context))?.is_some(),
        _ => service.exists(context)?,
    };
    if !exists {
        return Ok(match wanted {
            true => Plan::waiting_for(not_present_yet(name, "enabled"), not_available(name)),
            false => Plan::unchanged(not_available(name)),
        });
    }
    let boot = service.recent_boot(context, upcoming(context))?;
    if boot.suits(wanted) {
        let plan = Plan::unchanged(already(name, wanted, AS_DESIRED));
        let warning = format!(
            "{name} has no setting for boot, and other units may start it: `service.masked` forbids that"
        );
        return Ok(plan.with_warnings(Vec::from_iter(
            (boot == Boot::Fixed && !wanted).then_some(warning),
        )));
    }
    let touched = effect(name, wanted);
    let plan = Plan::change(preview(name, wanted), move |machine| {
        let masks = service.masks(wanted && state.unmask, wanted && state.unmask_runtime);
        service.lift_masks(machine, &masks)?;
        service.reload_definition(machine)?;
        settle_alone(machine, &service, wanted)
    });
    Ok(plan.touching([touched]))
}

fn participle(enabled: bool) -> &'static str {
    if enabled { "enabled" } else { "disabled" }
}

fn already(name: &str, enabled: bool, condition: &str) -> String {
    format!(
        "Service {name} is already {}, and is {condition}",
        participle(enabled)
    )
}

pub fn effect(name: &str, enabled: bool) -> Effect {
    super::effect(name, participle(!enabled), participle(enabled))
}

pub fn preview(name: &str, enabled: bool) -> Outcome {
    Outcome::pending(format!("Service {name} set to be {}", participle(enabled)))
}

/// Enables or disables a service, where that is all there is to do.
pub fn settle_alone(machine: &Act, service: &Service, wanted: bool) -> Result<Outcome> {
    settle(machine, service, wanted, AS_DESIRED, Outcome::succeeded(""))
}

/// Enables or disables a service, and rewrites the outcome so far to say so.
pub fn settle(
    machine: &Act,
    service: &Service,
    wanted: bool,
    condition: &str,
    mut outcome: Outcome,
) -> Result<Outcome> {
    let name = &service.name;
    if service.boot(machine)?.suits(wanted) {
        outcome.comment = already(name, wanted, condition);
        return Ok(outcome);
    }
    let done = participle(wanted);
    if let Err(error) = service.set_enabled(machine, wanted) {
        let not = if wanted { "" } else { "not " };
        outcome.verdict = Verdict::Failed;
        outcome.comment =
            format!("Failed when setting service {name} to {not}start at boot: {error}");
        return Ok(outcome);
    }
    outcome.comment = format!("Service {name} has been {done}, and is {condition}");
    Ok(match service.boot(machine)?.suits(wanted) {
        true => outcome.with_changes(map! {name => true}),
        false => outcome.with_warning(format!(
            "{name} has no setting for boot, so it cannot be {done}"
        )),
    })
}
