//! The machine's package manager, whichever it is.

mod apk;
mod apt;
mod apt_security;
mod change;
mod dnf;
mod dpkg;
mod file;
mod hold;
mod opkg;
mod options;
mod pacman;
mod provider;
mod request;
mod rpm;
mod version;
mod zypper;

use std::cell::{Cell, RefCell};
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

/// Each family's package manager, with the programs that betray it on any other distribution.
/// `rpm` would not do, since BusyBox has one.
const PROVIDERS: [(Option<OsFamily>, &[&str], &dyn Provider); 6] = [
    (Some(OsFamily::Debian), &["apt-get"], &apt::Apt),
    (Some(OsFamily::Suse), &["zypper"], &zypper::Zypper),
    (Some(OsFamily::RedHat), &["dnf", "dnf5", "yum"], &dnf::Dnf),
    (Some(OsFamily::Arch), &["pacman"], &pacman::Pacman),
    (Some(OsFamily::Alpine), &["apk"], &apk::Apk),
    (None, &["opkg"], &opkg::Opkg),
];

/// What this run knows of the package lists.
#[derive(Default)]
struct Lists {
    are_fresh: Cell<bool>,
    /// What the last refresh could not fetch.
    missed: RefCell<Vec<String>>,
}

pub struct Packages<'a> {
    machine: &'a Observe,
    pub family: Option<OsFamily>,
    provider: &'static dyn Provider,
    options: Options,
}

impl<'a> Packages<'a> {
    pub fn of(machine: &'a Observe) -> Result<Self> {
        Self::with(machine, Options::default())
    }

    pub fn with(machine: &'a Observe, options: Options) -> Result<Self> {
        struct Stated(Option<OsFamily>);
        let read = || Ok(Stated(Distribution::read(Path::new("/")).family()));
        let stated = machine.observe(read)?.0;
        let suits = |(family, programs, _): &(Option<OsFamily>, &[&str], _)| match stated {
            Some(_) => stated == *family,
            None => programs.iter().any(|program| which(program).is_some()),
        };
        let Some((family, _, provider)) = PROVIDERS.into_iter().find(suits) else {
            refuse!("this host has none of apt, dnf, yum, zypper, pacman, apk and opkg");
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

    /// The installed package that provides a capability.
    pub fn provider_of(&self, capability: &str) -> Result<Option<String>> {
        match self.inventory()?.provided.get(self.listed_name(capability)) {
            Some(name) => Ok(Some(name.clone())),
            None => self.provider.provider_of(self.shell(), capability),
        }
    }

    /// The installed package that stands for a name which no package has itself, such as an old
    /// name. Only fresh lists tell that, so this follows a state's `refresh`.
    pub fn stand_in(&self, name: &str, refresh: Option<bool>) -> Result<Option<String>> {
        if !self.versions(name)?.is_empty() {
            return Ok(None);
        }
        let Some(provider) = self.provider_of(name)? else {
            return Ok(None);
        };
        self.refresh_if(refresh)?;
        let is_real = self.offers([name])?.contains_key(self.listed_name(name));
        Ok((!is_real).then_some(provider))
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

    /// Gives what `pkg.refresh_db` returns. Ask [`Self::missed_lists`] whether all came.
    pub fn refresh(&self) -> Result<Value> {
        let refresh = self.provider.refresh(self.shell());
        // Planners refresh too, and the package manager's hooks may start services.
        self.machine.drop_recent();
        let refresh = refresh?;
        self.machine.note::<Lists>().missed.replace(refresh.missed);
        Ok(refresh.report)
    }

    pub fn missed_lists(&self) -> Option<String> {
        let missed = self.machine.note::<Lists>().missed.borrow().join("\n");
        (!missed.is_empty()).then(|| format!("Not all package lists could be refreshed:\n{missed}"))
    }

    /// Follows a state's `refresh`. Left out, it means once in a run. Gives what did not come.
    pub fn try_refresh_if(&self, asked: Option<bool>) -> Result<Option<String>> {
        let lists = self.machine.note::<Lists>();
        if asked.unwrap_or(!lists.are_fresh.get()) {
            self.refresh()?;
            lists.are_fresh.set(true);
        }
        Ok(self.missed_lists().filter(|_| asked != Some(false)))
    }

    /// The same for what depends on the newest versions, where an old list is an error.
    pub fn refresh_if(&self, asked: Option<bool>) -> Result<()> {
        // A state may have mended the repository since the last try.
        let asked = asked.or(self.missed_lists().map(|_| true));
        if let Some(missed) = self.try_refresh_if(asked)? {
            refuse!(
                "{missed}\n  hint: mend the repository, or set `refresh` to False to go on with the old lists"
            );
        }
        Ok(())
    }

    /// Makes the next state that leaves out `refresh` fetch the lists again.
    pub fn expire_lists(&self) {
        self.machine.note::<Lists>().are_fresh.set(false);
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

    /// The same for the packages that have a security update.
    pub fn security_upgrades(&self, whole_release: bool) -> Result<BTreeMap<String, String>> {
        self.provider.security_upgrades(self.shell(), whole_release)
    }

    /// Fails if any of these packages, or with none named any at all, still lacks a security fix.
    pub fn require_fixed(&self, only: Option<&[String]>) -> Result<()> {
        let mut left = Vec::from_iter(self.provider.unfixed(self.shell())?);
        left.retain(|name| only.is_none_or(|only| only.contains(name)));
        if !left.is_empty() {
            crate::refuse!(
                "the security updates of these packages are kept back: {}\n  \
                 hint: `dist_upgrade=True` allows the removals that one may need, and `pkg.hold` \
                 leaves a package as it is",
                left.join(", ")
            );
        }
        Ok(())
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
