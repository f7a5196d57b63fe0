//! A container as a command.

use std::time::Instant;

use super::failed_to;
use crate::modules::docker::container::{Container, Status};
use crate::modules::docker::daemon::{Connection, Daemon};
use crate::modules::docker::image::Image;
use crate::modules::docker::put;
use crate::modules::docker::settings::Settings;
use crate::modules::docker::spelling::Name;
use crate::modules::waiting::observed;
use crate::modules::{Context, Plan};
use crate::protocol::{Effect, Fingerprint, Outcome, Verdict};
use crate::system::{Act, Result};
use crate::{arguments, map, refuse};

arguments! {
    /// Runs a container to its end each time, unless `creates`, `unless` or a requisite says
    /// otherwise. It fails if the exit code is not zero.
    ///
    /// ```yaml
    /// make-keys:
    ///   docker_container.run:
    ///     - image: example/keygen:2
    ///     - binds: /srv/keys:/out
    ///     - replace: True
    ///     - creates: /srv/keys/key.json
    /// ```
    pub struct Run {
        /// The container.
        name: Name,
        settings: Settings as Included,
        /// Does not wait for it.
        bg: bool = false,
        /// Removes a stopped container of that name first.
        replace: bool = false,
        /// With `replace`, removes a running one too.
        force: bool = false,
        /// Removes it when it has ended.
        auto_remove | "rm": bool = false,
        connection: Connection as Included,
    }
    lacks [
        "follow", "shutdown_timeout", "since", "start", "stderr", "stdout", "tail", "timestamps",
        "until", "watch_action",
    ]
}

impl Run {
    pub fn validate(&self) -> Result<()> {
        self.settings.validate()
    }

    fn refuse_taken(&self, old: Option<&Container>) -> Result<()> {
        let name = &self.name.0;
        match old.map(Container::status) {
            Some(Status::Running | Status::Paused) if !(self.replace && self.force) => {
                refuse!("Container '{name}' is running: set `replace` and `force` to remove it")
            }
            Some(_) if !self.replace => {
                refuse!("Container '{name}' exists: set `replace` to remove it")
            }
            _ => Ok(()),
        }
    }

    fn apply(&self, machine: &Act, daemon: &Daemon, old: Option<Container>) -> Result<Outcome> {
        let (name, settings) = (&self.name.0, &self.settings);
        let image = match Image::find(daemon, &settings.image)? {
            Some(image) => image,
            None => {
                let pulled = Image::pull(machine, daemon, &settings.image, &settings.logins);
                pulled
                    .map_err(failed_to(format!("pull {}", settings.image)))?
                    .0
            }
        };
        let mut request = Container::request(&settings.fields(daemon)?, &image, None);
        if self.bg && self.auto_remove {
            put(&mut request, "HostConfig.AutoRemove", true);
        }
        let networks = settings.networks();
        let (new, warnings) = match &old {
            None => Container::create(machine, daemon, name, request, networks.as_ref())?,
            Some(old) => old.create_successor(machine, daemon, request, networks.as_ref())?,
        };
        let mut changes = map! {"Id" => new.id(), "Name" => name, "Warnings" => warnings.clone()};
        if let Some(old) = old {
            old.remove(machine, daemon, self.force)?;
            new.rename(machine, daemon, name)?;
            changes.insert("Replaces", vec![old.id()]);
        }
        let started = Instant::now();
        if let Err(error) = new.order(machine, daemon, "start") {
            // It would keep the next attempt from its name. With `bg`, the daemon may be first.
            let _ = new.remove(machine, daemon, true);
            return Err(failed_to(format!("start container '{name}'"))(error));
        }
        let mut outcome = Outcome::succeeded("Container was run in the background");
        outcome.warnings = warnings;
        if !self.bg {
            let code = new.wait(machine, daemon)?;
            outcome.comment = format!("Container ran and exited with a return code of {code}");
            if code.as_int() != Some(0) {
                outcome.verdict = Verdict::Failed;
            }
            changes.insert("ExitCode", code);
            match new.output(daemon, "all") {
                Ok(output) => changes.extend([("Logs", output)]),
                Err(error) => outcome
                    .warnings
                    .push(format!("Its output cannot be read: {error}")),
            }
            if self.auto_remove {
                new.remove(machine, daemon, false)?;
            }
        }
        changes.insert("Time_Elapsed", started.elapsed().as_secs_f64());
        Ok(outcome.with_changes(changes))
    }
}

pub fn run(context: &Context, state: Run) -> Result<Plan> {
    Settings::refuse_repeats(context.arguments)?;
    let manner = if state.bg { " in the background" } else { "" };
    let preview = format!("Container would be run{manner}");
    let daemon = observed!(state.connection.open(context), "{preview}");
    let old = Container::find(&daemon, &state.name.0)?;
    observed!(state.refuse_taken(old.as_ref()), "{preview}");
    let effect = Container::effect(&state.name.0, old.as_ref(), Fingerprint::Unknown);
    let warnings = state.settings.warnings();
    let action = move |machine: &Act| state.apply(machine, &daemon, old);
    // What it does to the host's files is as unknown as what a command does.
    let plan = Plan::change(Outcome::pending(preview), action).touching([effect, Effect::OPAQUE]);
    Ok(plan.with_warnings(warnings))
}
