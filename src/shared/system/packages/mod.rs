//! The machine's package manager, whichever it is.

mod apk;
mod apt;
mod change;
mod dnf;
mod dpkg;
mod file;
mod hold;
mod options;
mod pacman;
mod provider;
mod request;
mod rpm;
mod version;
mod zypper;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use super::grains::{Distribution, OsFamily};
use super::process::which;
use super::{Observe, Result};
use crate::refuse;
use crate::value::{Map, Value};
use provider::{Inventory, Offers, Provider, Shell};

pub use change::{Transaction, old_and_new};
pub use file::{PackageFile, PackageSource};
pub use hold::Hold;
pub use options::Options;
pub use provider::Operation;
pub use request::{Leniency, PackageList, Request, requests};
pub use version::{Scheme, without_epoch};

/// Each family's package manager, with the program that betrays it on an unknown distribution.
const PROVIDERS: [(OsFamily, &str, &dyn Provider); 5] = [
    (OsFamily::Debian, "apt-get", &apt::Apt),
    (OsFamily::Suse, "zypper", &zypper::Zypper),
    (OsFamily::RedHat, "rpm", &dnf::Dnf),
    (OsFamily::Arch, "pacman", &pacman::Pacman),
    (OsFamily::Alpine, "apk", &apk::Apk),
];

/// Whether a state of this run has refreshed the package lists.
#[derive(Default)]
struct ListsAreFresh(Cell<bool>);

pub struct Packages<'a> {
    machine: &'a Observe,
    pub family: OsFamily,
    provider: &'static dyn Provider,
    options: Options,
}

impl<'a> Packages<'a> {
    pub fn of(machine: &'a Observe) -> Result<Self> {
        Self::with(machine, Options::default())
    }

    pub fn with(machine: &'a Observe, options: Options) -> Result<Self> {
        let stated = Distribution::read(Path::new("/")).family();
        let suits = |(family, program, _): &(OsFamily, &str, _)| match stated {
            Some(stated) => stated == *family,
            None => which(program).is_some(),
        };
        let Some((family, _, provider)) = PROVIDERS.into_iter().find(suits) else {
            refuse!("this host has none of apt, dnf, yum, zypper, pacman and apk");
        };
        Ok(Self {
            machine,
            family,
            provider,
            options,
        })
    }

    fn shell(&self) -> Shell<'_> {
        Shell {
            machine: self.machine,
            options: &self.options,
            needs_every_list: false,
        }
    }

    /// The package manager's name.
    pub fn manager(&self) -> &'static str {
        self.provider.name()
    }

    pub fn scheme(&self) -> Scheme {
        self.provider.scheme()
    }

    /// The name without an architecture that goes without saying.
    pub fn listed_name<'n>(&self, name: &'n str) -> &'n str {
        self.provider.listed_name(name)
    }

    pub fn inventory(&self) -> Result<Rc<Inventory>> {
        self.machine.observe(|| {
            let mut inventory = self.provider.inventory(self.shell())?;
            for versions in inventory.installed.values_mut() {
                versions.sort_by(|a, b| self.scheme().compare(a, b));
            }
            Ok(inventory)
        })
    }

    /// A package's installed versions, oldest first.
    pub fn versions(&self, name: &str) -> Result<Vec<String>> {
        let inventory = self.inventory()?;
        let versions = inventory.installed.get(self.listed_name(name));
        Ok(versions.cloned().unwrap_or_default())
    }

    /// Whether an installed version meets the request. Any version counts as `latest`.
    pub fn has(&self, request: &Request, leniency: Leniency) -> Result<bool> {
        let versions = self.versions(&request.name)?;
        Ok(versions
            .iter()
            .any(|v| request.accepts(v, self.scheme(), leniency)))
    }

    /// The installed package that provides a capability, on an RPM system.
    pub fn provider_of(&self, capability: &str) -> Result<Option<String>> {
        self.provider.provider_of(self.shell(), capability)
    }

    pub fn describe(&self, name: &str) -> Result<Map> {
        self.provider.describe(self.shell(), name)
    }

    pub fn owner(&self, path: &str) -> Result<Option<String>> {
        self.provider.owner(self.shell(), path)
    }

    /// The held packages, or `None` where packages cannot be held.
    pub fn holds(&self) -> Result<Option<BTreeSet<String>>> {
        self.provider.holds(self.shell(), &*self.inventory()?)
    }

    pub fn refresh(&self, needs_every_list: bool) -> Result<Value> {
        self.provider.refresh(Shell {
            needs_every_list,
            ..self.shell()
        })
    }

    /// Follows a state's `refresh`. Left out, it means once in a run.
    pub fn refresh_if(&self, asked: Option<bool>) -> Result<()> {
        let fresh = self.machine.note::<ListsAreFresh>();
        if asked.unwrap_or(!fresh.0.get()) {
            self.refresh(false)?;
            fresh.0.set(true);
        }
        Ok(())
    }

    /// Makes the next state that leaves out `refresh` fetch the lists again.
    pub fn expire_lists(&self) {
        self.machine.note::<ListsAreFresh>().0.set(false);
    }

    /// What the repositories have of each package, newest first.
    pub fn offers<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Result<Offers> {
        let names: Vec<_> = names.into_iter().collect();
        if names.is_empty() {
            return Ok(Offers::new());
        }
        let mut offers = self.provider.offers(self.shell(), &names)?;
        for offer in offers.values_mut() {
            offer.versions.sort_by(|a, b| self.scheme().compare(b, a));
            offer.preferred = offer.preferred.take().or(offer.versions.first().cloned());
        }
        Ok(offers)
    }

    /// The version that installing would give each of the packages that it would change.
    pub fn newer_versions<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<BTreeMap<String, String>> {
        let mut newer = BTreeMap::new();
        for (name, offer) in self.offers(names)? {
            let installed = self.versions(&name)?;
            if let Some(new) = &offer.preferred
                && installed
                    .iter()
                    .all(|old| self.scheme().compare(new, old).is_gt())
            {
                newer.insert(name, new.clone());
            }
        }
        Ok(newer)
    }

    /// The installed packages that an operation would remove.
    pub fn removals(&self, operation: &Operation) -> Result<BTreeSet<String>> {
        let inventory = self.inventory()?;
        let names = self.provider.removals(self.shell(), operation)?;
        let names = names.iter().map(|name| self.listed_name(name));
        let installed = names.filter(|name| inventory.installed.contains_key(*name));
        Ok(installed.map(Into::into).collect())
    }

    /// The version that upgrading everything would give each package.
    pub fn upgrades(&self, whole_release: bool) -> Result<BTreeMap<String, String>> {
        self.provider.upgrades(self.shell(), whole_release)
    }
}

/// Splits `name-version-release` after the name.
fn split_versioned(text: &str) -> Option<(&str, &str)> {
    let name = text.rsplitn(3, '-').nth(2)?;
    Some((name, text.get(name.len() + 1..)?))
}

/// Keeps the fields that `keys` has a new name for.
fn rename_fields<'a>(
    fields: impl Iterator<Item = (&'a str, &'a str)>,
    keys: &[(&str, &str)],
) -> Map {
    let renamed = fields.filter_map(|(field, value)| {
        let (_, key) = keys.iter().find(|(known, _)| *known == field.trim())?;
        Some((*key, value.trim()))
    });
    renamed.collect()
}
