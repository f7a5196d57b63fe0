//! Changing what is installed.

use crate::modules::debconf;
use crate::system::packages::{
    Leniency, Options, PackageList, PackageSource, Packages, Request, requests,
};
use crate::system::{Act, Result};
use crate::value::{Map, Value, pattern};
use crate::{arguments, refuse};

arguments! {
    /// Fetches the package lists.
    ///
    /// ```sh
    /// salina '*' pkg.refresh_db
    /// ```
    pub struct RefreshDb {
        /// Lists younger than this many seconds stay (apt).
        cache_valid_time: Option<std::time::Duration>,
        /// Fails if any list could not be fetched. Only apt and apk can go on without one.
        failhard: bool = true,
    }
    ignores ["saltenv", "timeout", "force", "check_update"]
}

pub fn refresh_db(machine: &Act, call: RefreshDb) -> Result<Value> {
    let options = Options {
        cache_valid_time: call.cache_valid_time,
        ..Options::default()
    };
    let packages = Packages::with(machine, options)?;
    let report = packages.refresh()?;
    match packages.missed_lists() {
        Some(missed) if call.failhard => refuse!("{missed}"),
        _ => Ok(report),
    }
}

arguments! {
    /// Installs or upgrades packages, and returns the old and new version of each that changed.
    ///
    /// ```sh
    /// salina '*' pkg.install nginx,curl
    /// ```
    pub struct Install {
        /// The packages, with commas between them.
        name: String = "",
        /// Fetches the package lists first.
        refresh: bool = false,
        /// The version: exact, with `*`, or conditions such as `>=1.2,<2`.
        version: Option<String>,
        /// Several packages, each a name or `name: version`.
        pkgs: Option<PackageList>,
        /// Package files, each as `name: path or URL`.
        sources: Option<PackageList> as FileUrl,
        /// Installs the packages again even if they are there.
        reinstall: bool = false,
        /// Compares versions without their epochs.
        ignore_epoch: Option<bool>,
        /// A file of debconf answers to load first.
        debconf: Option<String> as FileUrl,
        options: Options as Included,
    }
    ignores ["normalize", "saltenv"]
}

pub fn install(machine: &Act, call: Install) -> Result<Map> {
    let packages = Packages::with(machine, call.options.clone())?;
    call.debconf
        .iter()
        .try_for_each(|url| debconf::load_file(machine, url))?;
    packages.refresh_if(Some(call.refresh))?;
    let transaction = match &call.sources {
        Some(_) if call.pkgs.is_some() => {
            refuse!("Only one of \"pkgs\" and \"sources\" is permitted.")
        }
        Some(sources) => {
            let sources = PackageSource::all(sources, true)?;
            let files = sources.iter().map(|source| source.fetch(&packages));
            packages.install_files(machine, &files.collect::<Result<Vec<_>>>()?, call.reinstall)
        }
        None => {
            let wanted = requests(&call.name, call.version.as_deref(), call.pkgs.as_ref())?;
            let leniency = Leniency {
                ignore_epoch: call.ignore_epoch,
                allow_updates: false,
            };
            packages.install(machine, &wanted, leniency, call.reinstall)
        }
    };
    transaction?.into_result()
}

arguments! {
    /// Removes packages. `pkg.purge` also removes their configuration files.
    ///
    /// ```sh
    /// salina '*' pkg.remove telnetd
    /// ```
    pub struct Remove {
        /// The packages or patterns, with commas between them.
        name: String = "",
        /// Several packages.
        pkgs: Option<PackageList>,
    }
    ignores ["normalize", "saltenv"]
}

pub fn remove(machine: &Act, call: Remove) -> Result<Map> {
    take_out(machine, &call, false)
}

pub fn purge(machine: &Act, call: Remove) -> Result<Map> {
    take_out(machine, &call, true)
}

fn take_out(machine: &Act, call: &Remove, purge: bool) -> Result<Map> {
    let unwanted = requests(&call.name, None, call.pkgs.as_ref())?;
    let packages = Packages::of(machine)?;
    let inventory = packages.inventory()?;
    let leftovers = inventory.leftovers.keys().filter(|_| purge);
    let present = inventory
        .installed
        .keys()
        .chain(inventory.unfinished.keys())
        .chain(leftovers);
    let mut names = Vec::new();
    for name in present {
        let is_meant =
            |request: &&Request| pattern::glob(packages.listed_name(&request.name), name);
        for request in unwanted.iter().filter(is_meant) {
            names.extend(packages.removable(name, request, Leniency::default())?);
        }
    }
    names.dedup();
    if names.is_empty() {
        return Ok(Map::new());
    }
    packages.remove(machine, &names, purge)?.into_result()
}

arguments! {
    /// Upgrades every installed package, and returns the old and new version of each that changed.
    ///
    /// ```sh
    /// salina '*' pkg.upgrade dist_upgrade=True
    /// ```
    pub struct Upgrade {
        /// Fetches the package lists first.
        refresh: bool = true,
        /// Also installs and removes packages where an upgrade needs that.
        dist_upgrade: bool = false,
        /// Installs only security updates, and the packages that they need (apt, dnf).
        security: bool = false,
        options: Options as Included,
    }
    ignores ["normalize", "saltenv"]
    lacks ["minimal", "allow_downgrades", "name", "pkgs"]
}

pub fn upgrade(machine: &Act, call: Upgrade) -> Result<Map> {
    let packages = Packages::with(machine, call.options.clone())?;
    packages.refresh_if(Some(call.refresh))?;
    let transaction = match call.security {
        true => packages.upgrade_for_security(machine, call.dist_upgrade),
        false => packages.upgrade(machine, call.dist_upgrade),
    };
    transaction?.into_result()
}

arguments! {
    /// Removes the packages that came as dependencies and are no longer needed (apt, dnf).
    ///
    /// ```sh
    /// salina '*' pkg.autoremove
    /// ```
    pub struct Autoremove {
        /// Not supported, and refused if true.
        list_only: bool = false,
        /// Removes their configuration files too.
        purge: bool = false,
    }
}

pub fn autoremove(machine: &Act, call: Autoremove) -> Result<Map> {
    if call.list_only {
        refuse!("`list_only` is not supported");
    }
    Packages::of(machine)?
        .autoremove(machine, call.purge)?
        .into_result()
}

arguments! {
    /// `pkg.hold` keeps packages at their version, and `pkg.unhold` releases them.
    ///
    /// ```sh
    /// salina '*' pkg.hold nginx
    /// ```
    pub struct Hold {
        /// The package.
        name: String = "",
        /// Several packages.
        pkgs | "sources": Option<PackageList>,
    }
}

pub fn hold(machine: &Act, call: Hold) -> Result<Map> {
    set_held(machine, &call, true)
}

pub fn unhold(machine: &Act, call: Hold) -> Result<Map> {
    set_held(machine, &call, false)
}

fn set_held(machine: &Act, call: &Hold, held: bool) -> Result<Map> {
    let named = requests(&call.name, None, call.pkgs.as_ref())?;
    let packages = Packages::of(machine)?;
    let holds = packages.survey_holds(named.iter().map(|r| r.name.as_str()), held)?;
    packages.settle_holds(machine, &holds)?;
    Ok(holds
        .iter()
        .map(|hold| (&hold.name, hold.report()))
        .collect())
}
