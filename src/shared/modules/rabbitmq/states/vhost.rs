//! Virtual hosts.

use crate::modules::rabbitmq::control;
use crate::modules::waiting::observed;
use crate::modules::{Context, Plan};
use crate::protocol::Outcome;
use crate::system::Result;
use crate::system::text::Operand;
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
    fn exists(&self, context: &Context) -> Result<bool> {
        Ok(control::find(context, &["list_vhosts"], "name", &self.name)?.is_some())
    }

    fn change(self, verb: &'static str, preview: String, changes: Map) -> Plan {
        let preview = Outcome::pending(preview).with_changes(changes.clone());
        Plan::change(preview, move |context| {
            let said = control::command(context, &[verb, &self.name]).run()?;
            Ok(Outcome::succeeded(said).with_changes(changes))
        })
    }
}

pub fn present(context: &Context, state: Vhost) -> Result<Plan> {
    let name = &state.name;
    let preview = format!("Virtual Host '{name}' will be created.");
    if observed!(state.exists(context), "{preview}") {
        return Ok(Plan::unchanged(format!(
            "Virtual Host '{name}' already exists."
        )));
    }
    let changes = map! {"old" => "", "new" => name};
    Ok(state.change("add_vhost", preview, changes))
}

pub fn absent(context: &Context, state: Vhost) -> Result<Plan> {
    let name = &state.name;
    let preview = format!("Virtual Host '{name}' will be removed.");
    if !observed!(state.exists(context), "{preview}") {
        return Ok(Plan::unchanged(format!(
            "Virtual Host '{name}' is not present."
        )));
    }
    let changes = map! {"new" => "", "old" => name};
    Ok(state.change("delete_vhost", preview, changes))
}
