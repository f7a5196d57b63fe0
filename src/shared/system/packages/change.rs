//! Installing, removing, upgrading and holding packages, and seeing what came of it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::provider::{Step, Target, Versions};
use super::{Leniency, PackageFile, Packages, Request};
use crate::system::{Act, Error, Result};
use crate::value::Map;
use crate::{map, refuse};

/// What an operation changed. One that fails halfway has changes too.
pub struct Transaction {
    /// The old and the new version of each package that differs.
    pub changes: Map,
    pub failure: Option<Error>,
}

impl Transaction {
    pub fn into_result(self) -> Result<Map> {
        self.failure.map_or(Ok(self.changes), Err)
    }
}

/// A member of Salt's `changes`. An absent package has the empty version.
pub fn old_and_new(old: &str, new: &str) -> Map {
    map! {"old" => old, "new" => new}
}

fn difference(before: &Versions, after: &Versions) -> Map {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = names
        .into_iter()
        .filter(|name| before.get(*name) != after.get(*name));
    let text =
        |versions: &Versions, name| versions.get(name).map(|v| v.join(",")).unwrap_or_default();
    changed
        .map(|name| (name, old_and_new(&text(before, name), &text(after, name))))
        .collect()
}

impl Packages<'_> {
    fn transact(
        &self,
        machine: &Act,
        operation: impl FnOnce() -> Result<()>,
    ) -> Result<Transaction> {
        let before = self.inventory()?;
        let failure = operation().err();
        machine.changed();
        let changes = difference(&before.installed, &self.inventory()?.installed);
        Ok(Transaction { changes, failure })
    }

    /// Installs from the repositories. Of the versions that a request takes, the one that the
    /// package manager prefers comes first, and then the highest.
    pub fn install(
        &self,
        machine: &Act,
        requests: &[Request],
        leniency: Leniency,
        again: bool,
    ) -> Result<Transaction> {
        let names = Vec::from_iter(requests.iter().map(|request| &*request.name));
        self.put(machine, &names, again, || {
            let versions = self.choose_versions(requests, leniency)?;
            let target = |(request, version): (&Request, _)| {
                let mut target = self.target(&request.name, version, again)?;
                target.is_exact = target.version == request.version;
                target.version.take_if(|_| request.is_resolved);
                Ok(target)
            };
            requests.iter().zip(versions).map(target).collect()
        })
    }

    pub fn install_files(
        &self,
        machine: &Act,
        files: &[PackageFile],
        again: bool,
    ) -> Result<Transaction> {
        let names: Vec<_> = files.iter().map(|file| file.name.as_str()).collect();
        let target = |file: &PackageFile| {
            let mut target = self.target(&file.name, Some(file.version.clone()), again)?;
            target.file = Some(file.path.clone());
            Ok(target)
        };
        self.put(machine, &names, again, || {
            files.iter().map(target).collect()
        })
    }

    /// The targets are chosen after the holds are lifted, since dnf hides what a hold rules out.
    fn put(
        &self,
        machine: &Act,
        names: &[&str],
        again: bool,
        targets: impl FnOnce() -> Result<Vec<Target>>,
    ) -> Result<Transaction> {
        if names.is_empty() {
            return self.transact(machine, || Ok(()));
        }
        let mut lifted = Vec::new();
        if self.options.update_holds || self.provider.name() == "apt" {
            let held = self.holds()?.unwrap_or_default();
            let is_held = |name: &&&str| held.contains(self.listed_name(name));
            lifted.extend(names.iter().filter(is_held));
        }
        let before = self.inventory()?;
        let mut transaction = self.transact(machine, || {
            self.set_held(machine, &lifted, false)?;
            let installed = targets().and_then(|all| self.provider.install(self.shell(), &all));
            installed.and(self.set_held(machine, &lifted, true))
        })?;
        if again && transaction.failure.is_none() {
            for name in names.iter().map(|name| self.listed_name(name)) {
                if let Some(version) = before.installed.get(name).map(|all| all.join(",")) {
                    let unchanged = old_and_new(&version, &version);
                    transaction.changes.entry(name).or_insert(unchanged.into());
                }
            }
        }
        Ok(transaction)
    }

    fn choose_versions(
        &self,
        requests: &[Request],
        leniency: Leniency,
    ) -> Result<Vec<Option<String>>> {
        let particular = requests.iter().filter(|r| r.conditions().is_some());
        let offers = self.offers(particular.map(|request| request.name.as_str()))?;
        let exact = Leniency {
            allow_updates: false,
            ..leniency
        };
        let choose = |request: &Request| {
            if request.conditions().is_none() {
                return Ok(None);
            }
            let offer = offers.get(self.listed_name(&request.name));
            let versions = offer.map_or(&[][..], |offer| &offer.versions);
            let scheme = self.scheme();
            let ranked = offer
                .iter()
                .flat_map(|offer| &offer.preferred)
                .chain(versions);
            let find = |how| ranked.clone().find(|v| request.accepts(v, scheme, how));
            if let Some(version) = find(exact).or_else(|| find(leniency)) {
                return Ok(Some(version.clone()));
            }
            let all = versions.join(", ");
            let all = if all.is_empty() { "None" } else { &all };
            refuse!("No version matching '{request}' could be found (available: {all})")
        };
        requests.iter().map(choose).collect()
    }

    fn target(&self, name: &str, version: Option<String>, again: bool) -> Result<Target> {
        let installed = self.versions(name)?;
        let order = installed.last().map(|old| match &version {
            Some(new) => self.scheme().compare(new, old),
            None if again => Ordering::Equal,
            None => Ordering::Greater,
        });
        let step = match order {
            Some(Ordering::Greater) => Step::Upgrade,
            Some(Ordering::Less) => Step::Downgrade,
            Some(Ordering::Equal) if again => Step::Reinstall,
            _ => Step::Install,
        };
        Ok(Target {
            name: name.into(),
            version,
            is_exact: false,
            file: None,
            step,
        })
    }

    /// What to hand to [`Self::remove`] for a package. RPM can hold several versions of one, such
    /// as the kernel, and the bare name would take them all.
    pub fn removable(
        &self,
        name: &str,
        request: &Request,
        leniency: Leniency,
    ) -> Result<Vec<String>> {
        let installed = self.versions(name)?;
        let is_meant = |version: &&String| request.accepts(version, self.scheme(), leniency);
        let meant: Vec<_> = installed.iter().filter(is_meant).collect();
        if meant.len() == installed.len() {
            return Ok(vec![name.into()]);
        }
        let name = self.listed_name(name);
        Ok(meant
            .iter()
            .map(|version| format!("{name}-{version}"))
            .collect())
    }

    /// With `purge` on apt, the changes come under `installed` and, for leftovers, `removed`.
    pub fn remove(&self, machine: &Act, names: &[String], purge: bool) -> Result<Transaction> {
        let names = &Vec::from_iter(names.iter().map(String::as_str));
        let before = self.inventory()?;
        let mut transaction =
            self.transact(machine, || self.provider.remove(self.shell(), names, purge))?;
        let after = self.inventory()?;
        transaction
            .changes
            .extend(difference(&before.unfinished, &after.unfinished));
        if purge && self.provider.name() == "apt" {
            transaction.changes = map! {
                "removed" => difference(&before.leftovers, &after.leftovers),
                "installed" => transaction.changes,
            };
        }
        Ok(transaction)
    }

    pub fn upgrade(&self, machine: &Act, whole_release: bool) -> Result<Transaction> {
        self.transact(machine, || {
            self.provider.upgrade(self.shell(), whole_release)
        })
    }

    pub fn upgrade_for_security(&self, machine: &Act, whole_release: bool) -> Result<Transaction> {
        let due = self.security_upgrades(whole_release)?;
        let names = Vec::from_iter(due.keys().map(String::as_str));
        self.transact(machine, || {
            if !names.is_empty() {
                (self.provider).upgrade_for_security(self.shell(), &names, whole_release)?;
            }
            match self.options.downloadonly {
                true => Ok(()),
                false => self.require_fixed(None),
            }
        })
    }

    pub fn autoremove(&self, machine: &Act, purge: bool) -> Result<Transaction> {
        self.transact(machine, || self.provider.autoremove(self.shell(), purge))
    }

    /// Holds or releases packages, and checks that it took.
    pub fn set_held(&self, machine: &Act, names: &[&str], held: bool) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        self.provider.set_held(self.shell(), names, held)?;
        machine.changed();
        let holds = self.holds()?.unwrap_or_default();
        match names
            .iter()
            .find(|name| holds.contains(self.listed_name(name)) != held)
        {
            Some(name) if held => refuse!("Package {name} was unable to be held."),
            Some(name) => refuse!("Package {name} was unable to be unheld."),
            None => Ok(()),
        }
    }
}
