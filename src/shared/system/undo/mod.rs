//! What a host was like before a run changed it.
//!
//! It is kept in memory, so that no copy of a secret comes to rest on the host, unless the user
//! asks for that with `--keep-undo`.

pub mod kept;
mod paths;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::packages::{Leniency, Operation, Packages, Request};
use super::services::{Action, Activity, Boot, Service};
use super::{Act, Observe, Result};
use crate::protocol::{Effect, Fingerprint, Resource, Restored};
use crate::refuse;
use crate::value::Map;
use paths::Paths;

pub use paths::Touch;

/// That of the run in progress, if it can be undone. A runner has one run at a time, and each way
/// to change a file notes it here, whichever thread or state it is on.
static CURRENT: Mutex<Option<Undo>> = Mutex::new(None);

pub fn current() -> MutexGuard<'static, Option<Undo>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Comes right before salina itself changes a path.
pub(super) fn before(path: &Path, touch: Touch) {
    if let Some(undo) = &mut *current() {
        undo.paths.note(path, touch);
    }
}

/// Each list is in the order of the first change.
#[derive(Default, Serialize, Deserialize)]
pub struct Undo {
    paths: Paths,
    packages: Vec<Package>,
    services: Vec<ServiceBefore>,
    reversals: Vec<(String, Vec<Reversal>)>,
    /// The service states that watch what changed: each function with its arguments.
    pub watchers: Vec<(String, Map)>,
    /// What the run did that nothing puts back.
    pub lasting: Vec<String>,
}

/// A program that puts back something which is no file, such as the kernel's firewall rules.
#[derive(Serialize, Deserialize)]
pub struct Reversal {
    pub words: Vec<String>,
    pub input: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Package {
    name: String,
    old: Option<String>,
    new: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ServiceBefore {
    name: String,
    was_running: bool,
    /// `None` where it has no such setting.
    was_enabled: Option<bool>,
}

fn version_of(machine: &Observe, package: &str) -> Result<Option<String>> {
    Ok(Packages::of(machine)?.versions(package)?.pop())
}

/// Why a preview cannot promise that this effect will be undone, if it cannot.
pub fn obstacle(machine: &Observe, effect: &Effect) -> Option<String> {
    match &effect.resource {
        Resource::Path(path) => {
            paths::obstacle(Path::new(path), effect.after == Fingerprint::Absent)
        }
        Resource::Package(name) => {
            let old = version_of(machine, name).ok()??;
            let offered = Packages::of(machine)
                .and_then(|packages| packages.kept_by_repositories(name, &old));
            (!offered.unwrap_or(false))
                .then(|| format!("{name}, since no repository has its version {old}"))
        }
        Resource::Account(name) => Some(format!("the account {name}")),
        Resource::Docker(name) => Some(format!("the {name}")),
        Resource::Opaque => {
            Some("what it does, apart from the files that salina itself writes".into())
        }
        Resource::Service(_) | Resource::Firewall(_) | Resource::Selinux(_) => None,
    }
}

/// Comes right before a plan with these effects acts.
pub fn before_effects(machine: &Observe, effects: &[Effect]) -> Result<()> {
    let mut guard = current();
    let Some(undo) = &mut *guard else {
        return Ok(());
    };
    for effect in effects {
        match &effect.resource {
            // A program may write it in salina's place.
            Resource::Path(path) if effect.before == Fingerprint::Absent => {
                undo.remember(Path::new(path))
            }
            Resource::Package(name) if !undo.packages.iter().any(|it| it.name == *name) => {
                let old = version_of(machine, name)?;
                undo.packages.push(Package {
                    name: name.clone(),
                    new: old.clone(),
                    old,
                });
            }
            Resource::Service(name) if !undo.services.iter().any(|it| it.name == *name) => {
                undo.services.extend(ServiceBefore::now(machine, name).ok());
            }
            _ => {}
        }
    }
    Ok(())
}

impl ServiceBefore {
    fn now(machine: &Observe, name: &str) -> Result<Self> {
        let service = Service::new(name, None)?;
        let was_enabled = match service.boot(machine)? {
            Boot::Fixed => None,
            boot => Some(boot == Boot::Enabled),
        };
        let was_running = service.activity(machine)? != Activity::Stopped;
        Ok(Self {
            name: name.into(),
            was_running,
            was_enabled,
        })
    }

    /// Gives a line for each thing that it changed.
    fn restore(&self, machine: &Act) -> Vec<Restored> {
        let name = &self.name;
        machine.changed();
        let (now, service) =
            match Self::now(machine, name).and_then(|now| Ok((now, Service::new(name, None)?))) {
                Ok(found) => found,
                Err(_) if !self.was_running => return Vec::new(),
                Err(error) => {
                    return vec![Restored::of(
                        format!("the service {name}"),
                        Err::<(), _>(error),
                    )];
                }
            };
        let mut lines = Vec::new();
        if now.was_running != self.was_running {
            let (action, word) = if self.was_running {
                (Action::Start, "running")
            } else {
                (Action::Stop, "stopped")
            };
            let done = service
                .reload_definition(machine)
                .and_then(|()| service.perform(machine, action));
            lines.push(Restored::of(format!("the service {name}, {word}"), done));
        }
        if let Some(enabled) = self
            .was_enabled
            .filter(|_| now.was_enabled != self.was_enabled)
        {
            let word = if enabled { "enabled" } else { "disabled" };
            lines.push(Restored::of(
                format!("the service {name}, {word}"),
                service.set_enabled(machine, enabled),
            ));
        }
        lines
    }
}

impl Package {
    fn shown(&self) -> String {
        format!(
            "the package {}, {}",
            self.name,
            self.old.as_deref().unwrap_or("not installed")
        )
    }
}

impl Undo {
    /// Notes a path that a program is about to change, and what it links to.
    pub fn remember(&mut self, path: &Path) {
        let paths = [path.to_owned()]
            .into_iter()
            .chain(super::files::follow(path));
        paths.for_each(|path| self.paths.note(&path, Touch::Content));
    }

    /// The same for a folder and all that is in it, or will be.
    pub fn remember_all(&mut self, path: &Path) {
        self.remember(path);
        self.paths.note(path, Touch::Tree);
    }

    /// Notes how to put back `what`, which is about to change. The first note of a run counts, and
    /// its programs run once the files are back.
    pub fn remember_reversal(&mut self, what: &str, reversals: Vec<Reversal>) {
        if !self.reversals.iter().any(|(known, _)| known == what) {
            self.reversals.push((what.into(), reversals));
        }
    }

    /// Comes once the run is over: forgets what did not change, and notes what the rest became.
    pub fn seal(&mut self, machine: &Observe) {
        machine.changed();
        self.paths.seal();
        for package in &mut self.packages {
            package.new = version_of(machine, &package.name).unwrap_or_default();
        }
        self.packages.retain(|package| package.old != package.new);
    }

    /// Takes in a later run of the same job. Both are sealed.
    pub fn absorb(&mut self, later: Self) {
        self.paths.absorb(later.paths);
        for package in later.packages {
            match self
                .packages
                .iter_mut()
                .find(|known| known.name == package.name)
            {
                Some(known) => known.new = package.new,
                None => self.packages.push(package),
            }
        }
        let mut services = later.services;
        services.retain(|service| !self.services.iter().any(|known| known.name == service.name));
        self.services.extend(services);
        for (what, reversals) in later.reversals {
            self.remember_reversal(&what, reversals);
        }
        self.watchers.extend(later.watchers);
        self.lasting.extend(later.lasting);
    }

    /// Takes out what has changed since the run, which putting back would lose.
    pub fn take_changed_since(&mut self, machine: &Observe) -> (Self, Vec<String>) {
        let is_changed = |package: &mut Package| {
            version_of(machine, &package.name)
                .is_ok_and(|now| now != package.new && now != package.old)
        };
        let packages = Vec::from_iter(self.packages.extract_if(.., is_changed));
        let paths = self.paths.take_changed_since();
        let names = paths
            .names()
            .chain(packages.iter().map(|it| format!("the package {}", it.name)))
            .collect();
        (
            Self {
                paths,
                packages,
                ..Self::default()
            },
            names,
        )
    }

    /// What [`Self::restore`] would put back.
    pub fn pending(&self) -> Vec<String> {
        let services = self
            .services
            .iter()
            .map(|it| format!("the service {}", it.name));
        let others = self
            .packages
            .iter()
            .map(Package::shown)
            .chain(self.reversals.iter().map(|(what, _)| what.clone()));
        self.paths.names().chain(others).chain(services).collect()
    }

    /// Whether the service has to run once all is back.
    pub fn should_run(&self, machine: &Observe, name: &str) -> bool {
        let noted = self.services.iter().find(|service| service.name == name);
        noted.map_or_else(
            || ServiceBefore::now(machine, name).is_ok_and(|now| now.was_running),
            |it| it.was_running,
        )
    }

    /// `react` restarts the watchers, once their files are back.
    pub fn restore(&self, machine: &Act, react: impl FnOnce() -> Vec<Restored>) -> Vec<Restored> {
        let services = |was_running| {
            self.services
                .iter()
                .rev()
                .filter(move |it| it.was_running == was_running)
        };
        // What the run started has to stop while its definition is still there.
        let mut lines =
            Vec::from_iter(services(false).flat_map(|service| service.restore(machine)));
        lines.extend(self.paths.restore(machine));
        lines.extend(self.restore_packages(machine));
        for (what, reversals) in self.reversals.iter().rev() {
            lines.push(Restored::of(
                what,
                reversals
                    .iter()
                    .try_for_each(|reversal| reversal.run(machine)),
            ));
        }
        machine.changed();
        lines.extend(react());
        lines.extend(services(true).flat_map(|service| service.restore(machine)));
        machine.changed();
        lines
    }

    fn restore_packages(&self, machine: &Act) -> Vec<Restored> {
        let (upgraded, added): (Vec<_>, Vec<_>) = self
            .packages
            .iter()
            .partition(|package| package.old.is_some());
        let (mut offered, mut lines) = (Vec::new(), Vec::new());
        for package in upgraded {
            let old = package.old.as_deref().unwrap_or_default();
            match Packages::of(machine).and_then(|it| it.kept_by_repositories(&package.name, old)) {
                Ok(true) => offered.push(package),
                Ok(false) => lines.push(Restored::of(
                    package.shown(),
                    Err::<(), _>("no repository has that version"),
                )),
                Err(error) => lines.push(Restored::of(package.shown(), Err::<(), _>(error))),
            }
        }
        for (group, change) in [
            (offered, reinstall as fn(&Act, &[&Package]) -> Result<()>),
            (added, remove),
        ] {
            let done = if group.is_empty() {
                Ok(())
            } else {
                change(machine, &group)
            };
            machine.changed();
            lines.extend(
                group
                    .iter()
                    .map(|package| Restored::of(package.shown(), done.as_ref())),
            );
        }
        lines
    }
}

impl Packages<'_> {
    fn kept_by_repositories(&self, name: &str, version: &str) -> Result<bool> {
        let offers = self.offers([name])?;
        Ok(offers
            .get(name)
            .is_some_and(|offer| offer.versions.iter().any(|offered| offered == version)))
    }
}

fn reinstall(machine: &Act, group: &[&Package]) -> Result<()> {
    let requests = group
        .iter()
        .map(|package| Request::new(&package.name, package.old.as_deref()));
    let requests = requests.collect::<Result<Vec<_>>>()?;
    Packages::of(machine)?
        .install(machine, &requests, Leniency::default(), false)?
        .into_result()
        .map(drop)
}

fn remove(machine: &Act, group: &[&Package]) -> Result<()> {
    let (packages, names) = (
        Packages::of(machine)?,
        Vec::from_iter(group.iter().map(|it| it.name.clone())),
    );
    let removals = packages.removals(&Operation::Remove {
        names: names.clone(),
        purge: false,
    })?;
    if let Some(other) = removals.iter().find(|other| {
        !names
            .iter()
            .any(|name| packages.listed_name(name) == *other)
    }) {
        refuse!("{other} would go with it");
    }
    packages
        .remove(machine, &names, false)?
        .into_result()
        .map(drop)
}

impl Reversal {
    pub fn run(&self, machine: &Act) -> Result<()> {
        let Some((program, arguments)) = self.words.split_first() else {
            return Ok(());
        };
        machine
            .command(program)
            .args(arguments)
            .stdin(self.input.clone())
            .run(machine)
            .map(drop)
    }
}
