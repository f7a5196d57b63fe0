//! The `service` states.

mod activity;
mod boot;
mod mask;

use crate::modules::{Context, Reaction, State, Traits};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::state;
use crate::system::services::Upcoming;

const TRAITS: Traits = Traits {
    reaction: Reaction::Restart,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("service.running", activity::running: activity::Arguments, on_watch = activity::restart, validate = activity::Arguments::validate),
    state!("service.dead", activity::dead: activity::Arguments, on_watch = activity::stop, validate = activity::Arguments::validate),
    state!("service.enabled", boot::enabled: boot::Arguments),
    state!("service.disabled", boot::disabled: boot::Arguments),
    state!("service.masked", mask::masked: mask::Arguments),
    state!("service.unmasked", mask::unmasked: mask::Arguments),
]);

/// The services that later states will ask about. A wrong guess costs only time.
fn upcoming<'a>(context: &Context<'a>) -> impl Iterator<Item = Upcoming<'a>> {
    let states = context.later_states();
    states
        .filter(|state| state.module == "service")
        .filter_map(|state| {
            let asks_boot = match state.function.as_str() {
                "running" | "dead" => state.arguments.contains_key("enable"),
                "enabled" | "disabled" => true,
                _ => return None,
            };
            let name = &state.name;
            Some(Upcoming { name, asks_boot })
        })
}

/// The conditions are words such as `running` or `disabled`.
fn effect(name: &str, before: &str, after: &str) -> Effect {
    let [before, after] = [before, after].map(Fingerprint::of);
    Effect::new(Resource::Service(name.into()), before, after)
}

fn not_available(name: &str) -> String {
    format!("The named service {name} is not available")
}

/// The preview for a service that an earlier state may yet install.
fn not_present_yet(name: &str, participle: &str) -> Outcome {
    Outcome::pending(format!(
        "Service {name} not present; if created in this state run, it would have been {participle}"
    ))
}
