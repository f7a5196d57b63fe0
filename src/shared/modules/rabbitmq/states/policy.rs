//! Policies.

use crate::modules::Plan;
use crate::modules::rabbitmq::control;
use crate::modules::waiting::observed;
use crate::protocol::Outcome;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::value::{Map, Value, json};
use crate::{arguments, map, refuse};

fn find(machine: &Observe, vhost: &str, name: &str) -> Result<Option<Value>> {
    control::find(machine, &["list_policies", "-p", vhost], "name", name)
}

arguments! {
    /// Sets a RabbitMQ policy.
    ///
    /// ```yaml
    /// capped:
    ///   rabbitmq_policy.present:
    ///     - pattern: ^logs
    ///     - definition: {max-length: 10000}
    /// ```
    pub struct Present {
        /// The policy.
        name: Operand,
        /// A regular expression for the names that it applies to.
        pattern: String,
        /// Its settings, as a mapping or as JSON.
        definition: Value,
        /// The highest one among the policies that match wins.
        priority: i64 = 0,
        /// The virtual host.
        vhost: Operand = "/",
        /// `queues`, `exchanges` or `all`.
        apply_to: Option<Operand>,
    }
}

/// Newer servers list a definition as a mapping, and older ones as text.
fn parsed(definition: &Value) -> Option<Value> {
    match definition {
        Value::Str(text) => json::load(text).ok(),
        other => Some(other.clone()),
    }
    .filter(|definition| definition.as_map().is_some())
}

impl Present {
    /// What differs, under Salt's names.
    fn updates(&self, found: &Value, definition: &Value) -> Vec<&'static str> {
        let text = |column| found.get(column).and_then(Value::as_str);
        let priority = found.get("priority").and_then(Value::as_int);
        let differences = [
            ("Pattern", text("pattern") != Some(&self.pattern)),
            (
                "Definition",
                found.get("definition").and_then(parsed).as_ref() != Some(definition),
            ),
            (
                "Applyto",
                self.apply_to
                    .as_deref()
                    .is_some_and(|kind| text("apply-to") != Some(kind)),
            ),
            ("Priority", priority != Some(self.priority.into())),
        ];
        let differences = differences.into_iter().filter(|(_, differs)| *differs);
        differences.map(|(what, _)| what).collect()
    }
}

fn describe(policy: &Value) -> Map {
    let text = |column| policy.get(column).map(Value::to_string);
    let columns = ["pattern", "apply-to", "definition", "priority"].into_iter();
    columns
        .map(|column| (column.replace('-', "_"), text(column)))
        .collect()
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let Some(definition) = parsed(&state.definition) else {
        refuse!("`definition` must be a mapping, or the JSON text of one");
    };
    let policy = format!("Policy {} {}", state.vhost, state.name);
    let found = find(machine, &state.vhost, &state.name);
    let found = observed!(found, "{policy} is set to be created");
    let (verb, changes) = match &found {
        None => ("created", map! {"old" => Map::new(), "new" => &state.name}),
        Some(found) => match state.updates(found, &definition) {
            updates if updates.is_empty() => {
                return Ok(Plan::unchanged(format!("{policy} is already present")));
            }
            updates => ("updated", map! {"old" => describe(found), "new" => updates}),
        },
    };
    let preview = Outcome::pending(format!("{policy} is set to be {verb}"));
    let preview = preview.with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        // Left out, it would go back to `all`.
        let kept = found.as_ref().and_then(|old| old.get("apply-to")?.as_str());
        let apply_to = state.apply_to.as_deref().or(kept).unwrap_or("all");
        let said = control::command(machine, &["set_policy", "-p", &state.vhost])
            .args(["--apply-to", apply_to])
            .arg(format!("--priority={}", state.priority))
            .args(["--", &state.name, &state.pattern])
            .arg(json::dump(&definition, &json::Style::default()))
            .run(machine)?;
        Ok(Outcome::succeeded(said).with_changes(changes))
    }))
}

arguments! {
    /// Removes a RabbitMQ policy.
    ///
    /// ```yaml
    /// capped: rabbitmq_policy.absent
    /// ```
    pub struct Absent {
        /// The policy.
        name: Operand,
        /// The virtual host.
        vhost: Operand = "/",
    }
}

pub fn absent(machine: &Observe, Absent { name, vhost }: Absent) -> Result<Plan> {
    let preview = format!("Policy '{vhost} {name}' will be removed.");
    if observed!(find(machine, &vhost, &name), "{preview}").is_none() {
        return Ok(Plan::unchanged(format!(
            "Policy '{vhost} {name}' is not present."
        )));
    }
    let changes = map! {"new" => "", "old" => &name};
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        control::command(machine, &["clear_policy", "-p", &vhost, &name]).run(machine)?;
        Ok(Outcome::succeeded("Deleted").with_changes(changes))
    }))
}
