//! Named volumes.

use super::failed_to;
use crate::modules::Plan;
use crate::modules::docker::daemon::{Connection, Daemon};
use crate::modules::docker::spelling::{Name, Options};
use crate::modules::docker::{Document, effect};
use crate::modules::waiting::observed;
use crate::protocol::{Fingerprint, Outcome};
use crate::system::{Act, Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

/// By its exact name: asked for `db`, podman also answers with `db-old`.
fn find(daemon: &Daemon, name: &str) -> Result<Option<Value>> {
    let all = daemon.get("/volumes")?;
    let mut all = all.at("Volumes").as_items().iter();
    Ok(all.find(|volume| volume.text("Name") == name).cloned())
}

fn fingerprint(volume: Option<&Value>) -> Fingerprint {
    volume.map_or(Fingerprint::Absent, |it| {
        Fingerprint::of(it.at("CreatedAt"))
    })
}

fn remove(machine: &Act, daemon: &Daemon, name: &str) -> Result<()> {
    let removed = daemon.delete(machine, &format!("/volumes/{name}"));
    removed
        .map(drop)
        .map_err(failed_to(format!("remove volume '{name}'")))
}

arguments! {
    /// Creates a volume.
    ///
    /// ```yaml
    /// shop-data: docker_volume.present
    /// ```
    pub struct Present {
        /// The volume.
        name: Name,
        /// Its driver. By default `local`, or whichever it has.
        driver: Option<String>,
        /// The driver's options. It is an error if the volume exists with other values.
        driver_opts: Options,
        /// Replaces a volume that has another driver, and so deletes its data.
        force: bool = false,
        connection: Connection as Included,
    }
}

impl Present {
    fn create(&self, machine: &Act, daemon: &Daemon, name: &str) -> Result<Value> {
        let driver = self.driver.as_deref().unwrap_or("local");
        let request =
            map! {"Name" => name, "Driver" => driver, "DriverOpts" => &self.driver_opts.0};
        let created = daemon.create(machine, "/volumes/create", request);
        created.map_err(failed_to(format!("create volume '{}'", self.name.0)))
    }

    fn replace(&self, machine: &Act, daemon: &Daemon) -> Result<Outcome> {
        // The data must not go for a driver that turns out not to work.
        let trial = format!("{}-trial-{:016x}", self.name.0, fastrand::u64(..));
        self.create(machine, daemon, &trial)?;
        remove(machine, daemon, &trial)?;
        remove(machine, daemon, &self.name.0)?;
        Ok(match self.create(machine, daemon, &self.name.0) {
            Ok(new) => {
                Outcome::succeeded("").with_changes(map! {"removed" => true, "created" => new})
            }
            Err(error) => Outcome::failed(error.to_string()).with_changes(map! {"removed" => true}),
        })
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let name = state.name.0.clone();
    let preview = format!("The volume '{name}' will be created");
    let daemon = observed!(state.connection.open(machine), "{preview}");
    let old = find(&daemon, &name)?;
    let after = Fingerprint::of(&(&state.driver, &state.driver_opts.0));
    let effect = effect("volume", &name, fingerprint(old.as_ref()), after);
    let Some(old) = old else {
        let action = move |machine: &Act| {
            let created = state.create(machine, &daemon, &name)?;
            Ok(Outcome::succeeded("").with_changes(map! {"created" => created}))
        };
        return Ok(Plan::change(Outcome::pending(preview), action).touching([effect]));
    };
    let found = old.text("Driver");
    if let Some(driver) = state
        .driver
        .as_ref()
        .filter(|it| !it.is_empty() && *it != found)
    {
        if !state.force {
            refuse!(
                "Volume '{name}' has the driver '{found}', not '{driver}': `force` replaces it, \
                 and deletes its data"
            );
        }
        let preview = format!("The volume '{name}' will be replaced by an empty one of '{driver}'");
        let action = move |machine: &Act| state.replace(machine, &daemon);
        return Ok(Plan::change(Outcome::pending(preview), action).touching([effect]));
    }
    for (option, value) in state.driver_opts.0.as_map().into_iter().flatten() {
        if old.at("Options").get(&option.to_string()) != Some(value) {
            refuse!(
                "Volume '{name}' exists with another `{option}` in `driver_opts`, which cannot be \
                 changed: save its data and remove it first"
            );
        }
    }
    Ok(Plan::unchanged(format!("Volume '{name}' already exists.")))
}

arguments! {
    /// Removes a volume with its data. It fails if a container has the volume, running or not.
    ///
    /// ```yaml
    /// old-cache: docker_volume.absent
    /// ```
    pub struct Absent {
        /// The volume.
        name: Name,
        connection: Connection as Included,
    }
    ignores ["driver"]
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let Name(name) = state.name;
    let preview = format!("The volume '{name}' will be removed");
    let daemon = observed!(state.connection.open(machine), "{preview}");
    let Some(old) = find(&daemon, &name)? else {
        return Ok(Plan::unchanged(format!("Volume '{name}' already absent")));
    };
    let effect = effect(
        "volume",
        &name,
        fingerprint(Some(&old)),
        Fingerprint::Absent,
    );
    let action = move |machine: &Act| {
        remove(machine, &daemon, &name)?;
        Ok(Outcome::succeeded("").with_changes(map! {"removed" => true}))
    };
    Ok(Plan::change(Outcome::pending(preview), action).touching([effect]))
}
