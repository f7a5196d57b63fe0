//! Plug-ins.

use crate::modules::Plan;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

const PROGRAM: &str = "rabbitmq-plugins";

arguments! {
    /// Enables or disables a RabbitMQ plug-in.
    ///
    /// ```yaml
    /// rabbitmq_management: rabbitmq_plugin.enabled
    /// ```
    pub struct Plugin {
        /// The plug-in.
        name: Word,
    }
}

impl Plugin {
    /// By name, or because another plug-in needs it.
    fn is_enabled(&self, machine: &Observe) -> Result<bool> {
        let listing = machine.command(PROGRAM).args(["list", "-m", "-e"]).read()?;
        Ok(listing.lines().any(|line| line.trim() == &*self.name))
    }
}

pub fn switch<const ON: bool>(machine: &Observe, state: Plugin) -> Result<Plan> {
    let name = state.name.clone();
    let (verb, changes) = match ON {
        true => ("enable", map! {"old" => "", "new" => &name}),
        false => ("disable", map! {"old" => &name, "new" => ""}),
    };
    let preview = format!("Plugin '{name}' is set to be {verb}d.");
    if observed!(state.is_enabled(machine), "{preview}") == ON {
        return Ok(Plan::unchanged(format!(
            "Plugin '{name}' is already {verb}d."
        )));
    }
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        let said = machine.command(PROGRAM).args([verb, &name]).run(machine)?;
        if state.is_enabled(machine)? != ON {
            refuse!("Plugin '{name}' was not {verb}d: {said}");
        }
        Ok(Outcome::succeeded(format!("Plugin '{name}' was {verb}d.")).with_changes(changes))
    }))
}
