//! `service.masked` and `service.unmasked`

use crate::modules::Plan;
use crate::protocol::Outcome;
use crate::system::services::Service;
use crate::system::{Observe, Result};
use crate::{arguments, map};

arguments! {
    /// `service.masked` forbids systemd to start a unit, and `service.unmasked` allows it again.
    ///
    /// ```yaml
    /// apt-daily.timer:
    ///   service.masked
    /// ```
    pub struct Arguments {
        /// The unit.
        name: String,
        /// Concerns the mask that lasts until the next boot.
        runtime: bool = false,
    }
}

pub fn masked(_: &Observe, state: Arguments) -> Result<Plan> {
    plan(state, true)
}

pub fn unmasked(_: &Observe, state: Arguments) -> Result<Plan> {
    plan(state, false)
}

fn plan(Arguments { name, runtime }: Arguments, masked: bool) -> Result<Plan> {
    let service = Service::new(&name, None)?;
    let scope = if runtime { "runtime " } else { "" };
    let (tense, participle) = if masked {
        ("is", "masked")
    } else {
        ("was", "unmasked")
    };
    if service.is_masked(runtime)? == masked {
        return Ok(Plan::unchanged(format!(
            "Service {name} {tense} already {scope}{participle}"
        )));
    }
    let changes = map! {format!("{scope}masked") => map! {"old" => !masked, "new" => masked}};
    let preview = Outcome::pending(format!("Service {name} would be {scope}{participle}"));
    let before = if masked { "unmasked" } else { "masked" };
    let touched = super::effect(&name, before, participle);
    let done = Outcome::succeeded(format!("Service {name} was {scope}{participle}"));
    let plan = Plan::change(preview.with_changes(changes.clone()), move |machine| {
        service.set_masked(machine, runtime, masked)?;
        Ok(done.with_changes(changes))
    });
    Ok(plan.touching([touched]))
}
