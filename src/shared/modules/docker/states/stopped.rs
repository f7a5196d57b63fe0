//! Containers that are stopped, or gone.

use super::{failed_to, targets};
use crate::modules::docker::container::{Container, Status};
use crate::modules::docker::daemon::{Connection, Daemon};
use crate::modules::docker::old_and_new;
use crate::modules::docker::spelling::Name;
use crate::modules::waiting::{self, observed};
use crate::modules::{Context, Plan};
use crate::protocol::{Fingerprint, Outcome};
use crate::system::{Act, Error, Observe, Result};
use crate::value::Map;
use crate::{arguments, map};

arguments! {
    /// Stops containers, and keeps them.
    ///
    /// ```yaml
    /// web: docker_container.stopped
    /// ```
    pub struct Stopped {
        /// The container.
        name: String,
        /// Several containers, in place of `name`.
        containers: Option<Vec<Name>>,
        /// Seconds that each has to stop, in place of its `stop_timeout`.
        shutdown_timeout: Option<u32>,
        /// Stops a paused one too, which is otherwise an error.
        unpause: bool = false,
        /// Fails if one does not exist.
        error_on_absent: bool = true,
        connection: Connection as Included,
    }
}

pub fn stopped(context: &Context, state: Stopped) -> Result<Plan> {
    let names = targets(context, &state.name, "containers", state.containers)?;
    let names = Vec::from_iter(names.iter().map(|name| name.0.as_str()));
    if names.is_empty() {
        return Ok(Plan::unchanged(
            "`containers` is empty, so there is nothing to stop",
        ));
    }
    let preview = |names: &[&str]| listed("will be stopped", names);
    let daemon = observed!(state.connection.open(context), "{}", preview(&names));
    let (mut absent, mut up) = (Vec::new(), Vec::new());
    for name in &names {
        match Container::find(&daemon, name)? {
            None => absent.push(*name),
            Some(container) if container.status() != Status::Stopped => up.push(container),
            Some(_) => {}
        }
    }
    let paused = up.iter().filter(|it| it.status() == Status::Paused);
    let paused = Vec::from_iter(paused.map(Container::name));
    let faults = [
        (state.error_on_absent && !absent.is_empty()).then(|| listed("are absent", &absent)),
        (!state.unpause && !paused.is_empty()).then(|| listed("are paused", &paused)),
    ];
    let faults = Vec::from_iter(faults.into_iter().flatten());
    if !faults.is_empty() {
        return Ok(waiting::plan(
            preview(&names),
            &Error::Refused(faults.join(". ")),
        ));
    }
    if up.is_empty() {
        let subject = match names[..] {
            [name] => format!("Container '{name}' is"),
            _ => "All specified containers are".into(),
        };
        let or_absent = if absent.is_empty() { "" } else { "absent or " };
        return Ok(Plan::unchanged(format!("{subject} {or_absent}not running")));
    }
    let preview = Outcome::pending(preview(&Vec::from_iter(up.iter().map(Container::name))));
    let effect =
        |it: &Container| Container::effect(it.name(), Some(it), Fingerprint::of("stopped"));
    let effects = Vec::from_iter(up.iter().map(effect));
    let action = move |machine: &Act| Ok(stop(machine, &daemon, &up, state.shutdown_timeout));
    Ok(Plan::change(preview, action).touching(effects))
}

fn listed(predicate: &str, names: &[&str]) -> String {
    format!(
        "The following container(s) {predicate}: {}",
        names.join(", ")
    )
}

fn stop(machine: &Act, daemon: &Daemon, all: &[Container], seconds: Option<u32>) -> Outcome {
    let (mut changes, mut errors) = (Map::new(), Vec::new());
    for container in all {
        let (name, status) = (container.name(), container.status().word());
        let change = map! {"result" => true, "state" => old_and_new(status, "stopped")};
        match container.stop(machine, daemon, seconds) {
            Ok(()) => changes.extend([(name, change)]),
            Err(error) => errors.push(format!("Failed to stop container '{name}': {error}")),
        }
    }
    let names = Vec::from_iter(all.iter().map(Container::name));
    let outcome = match errors[..] {
        [] => Outcome::succeeded(listed("were stopped", &names)),
        _ => Outcome::failed(errors.join("; ")),
    };
    outcome.with_changes(changes)
}

arguments! {
    /// Removes a container. Its volumes stay.
    ///
    /// ```yaml
    /// web:
    ///   docker_container.absent:
    ///     - force: True
    /// ```
    pub struct Absent {
        /// The container.
        name: Name,
        /// Kills it if it runs, which is otherwise an error.
        force: bool = false,
        connection: Connection as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let Name(name) = state.name;
    let preview = format!("Container '{name}' will be removed");
    let daemon = observed!(state.connection.open(machine), "{preview}");
    let Some(container) = Container::find(&daemon, &name)? else {
        return Ok(Plan::unchanged(format!(
            "Container '{name}' does not exist"
        )));
    };
    let is_up = container.status() != Status::Stopped;
    if is_up && !state.force {
        let error = Error::Refused("Container is running: set `force` to remove it anyway".into());
        return Ok(waiting::plan(preview, &error));
    }
    let effect = Container::effect(&name, Some(&container), Fingerprint::Absent);
    let action = move |machine: &Act| {
        let removed = container.remove(machine, &daemon, state.force);
        removed.map_err(failed_to(format!("remove container '{name}'")))?;
        let manner = if is_up { "Forcibly" } else { "Successfully" };
        let outcome = Outcome::succeeded(format!("{manner} removed container '{name}'"));
        Ok(outcome.with_changes(map! {"removed" => vec![container.id()]}))
    };
    Ok(Plan::change(Outcome::pending(preview), action).touching([effect]))
}
