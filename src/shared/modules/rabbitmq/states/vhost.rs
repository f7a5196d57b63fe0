//! Virtual hosts.

use crate::modules::Plan;
use crate::modules::rabbitmq::control;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, map};

arguments! {
    /// Creates a RabbitMQ virtual host, or deletes it with all its queues.
    ///
    /// ```yaml
    /// shop: rabbitmq_vhost.present
    /// ```
    pub struct Vhost {
        /// The virtual host.
        name: Operand,
    }
}

impl Vhost {
    fn exists(&self, machine: &Observe) -> Result<bool> {
        Ok(control::find(machine, &["list_vhosts"], "name", &self.name)?.is_some())
    }

    fn change(self, verb: &'static str, preview: String, changes: Map) -> Plan {
        let preview = Outcome::pending(preview).with_changes(changes.clone());
        Plan::change(preview, move |machine| {
            let said = control::command(machine, &[verb, &self.name]).run(machine)?;
            Ok(Outcome::succeeded(said).with_changes(changes))
        })
    }
}

pub fn present(machine: &Observe, state: Vhost) -> Result<Plan> {
    let name = &state.name;
    let preview = format!("Virtual Host '{name}' will be created.");
    if observed!(state.exists(machine), "{preview}") {
        return Ok(Plan::unchanged(format!(
            "Virtual Host '{name}' already exists."
        )));
    }
    let changes = map! {"old" => "", "new" => name};
    Ok(state.change("add_vhost", preview, changes))
}

pub fn absent(machine: &Observe, state: Vhost) -> Result<Plan> {
    let name = &state.name;
    let preview = format!("Virtual Host '{name}' will be removed.");
    if !observed!(state.exists(machine), "{preview}") {
        return Ok(Plan::unchanged(format!(
            "Virtual Host '{name}' is not present."
        )));
    }
    let changes = map! {"new" => "", "old" => name};
    Ok(state.change("delete_vhost", preview, changes))
}
