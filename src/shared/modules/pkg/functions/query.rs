//! Questions about packages.

use crate::declare::Rest;
use crate::system::packages::{Options, Packages, Request, Scheme, without_epoch};
use crate::system::{Observe, Result};
use crate::value::{Map, Value, pattern};
use crate::{arguments, refuse};

/// The names, once it is certain that none is an option.
fn checked(names: &Rest) -> Result<Vec<String>> {
    let names = names.0.iter().flat_map(Value::as_items);
    names
        .map(|name| Ok(Request::new(&name.to_string(), None)?.name))
        .collect()
}

/// Salt answers about one name with the bare value, and about none with the empty text.
fn bare_if_single(answers: Map) -> Value {
    match answers.len() {
        0 | 1 => answers.values().next().cloned().unwrap_or("".into()),
        _ => answers.into(),
    }
}

fn spelled(versions: &[String], as_list: bool) -> Value {
    if as_list {
        versions.iter().collect()
    } else {
        versions.join(",").into()
    }
}

/// The packages of one repository or of all, after any refresh.
fn repositories(
    machine: &Observe,
    fromrepo: Option<String>,
    refresh: bool,
) -> Result<Packages<'_>> {
    let options = Options {
        fromrepo,
        ..Options::default()
    };
    let packages = Packages::with(machine, options)?;
    packages.refresh_if(Some(refresh))?;
    Ok(packages)
}

arguments! {
    /// Returns a package's installed version, or the empty text. For several names or a pattern,
    /// returns a mapping.
    ///
    /// ```sh
    /// salina '*' pkg.version nginx
    /// ```
    pub struct Version {
        /// The packages.
        names: Rest,
        /// Gives each package's versions as a list.
        versions_as_list: bool = false,
    }
    ignores ["saltenv"]
}

pub fn version(machine: &Observe, call: Version) -> Result<Value> {
    let packages = Packages::of(machine)?;
    let names: Vec<_> = call.names.0.iter().map(Value::to_string).collect();
    let mut answers = Map::new();
    for name in &names {
        if !name.contains('*') {
            answers.insert(
                name,
                spelled(&packages.versions(name)?, call.versions_as_list),
            );
            continue;
        }
        let inventory = packages.inventory()?;
        let matching = inventory
            .installed
            .iter()
            .filter(|(found, _)| pattern::glob(name, found));
        answers.extend(matching.map(|(found, all)| (found, spelled(all, call.versions_as_list))));
    }
    let has_pattern = names.iter().any(|name| name.contains('*'));
    Ok(if has_pattern {
        answers.into()
    } else {
        bare_if_single(answers)
    })
}

arguments! {
    /// Returns -1, 0 or 1 as the first version is older than, the same as or newer than the second,
    /// by the rules of the host's package manager.
    ///
    /// ```sh
    /// salina '*' pkg.version_cmp 1.2-1 1.10-1
    /// ```
    pub struct VersionCmp {
        /// The first version.
        pkg1 | "ver1": String,
        /// The second version.
        pkg2 | "ver2": String,
        /// Compares without the epochs.
        ignore_epoch: bool = false,
    }
}

pub fn version_cmp(machine: &Observe, call: VersionCmp) -> Result<i32> {
    // Versions can be compared on a host without a package manager too.
    let scheme = Packages::of(machine).map_or(Scheme::Debian, |packages| packages.scheme());
    let [left, right] = match call.ignore_epoch {
        true => [without_epoch(&call.pkg1), without_epoch(&call.pkg2)],
        false => [&*call.pkg1, &*call.pkg2],
    };
    Ok(scheme.compare(left, right) as i32)
}

arguments! {
    /// Returns the installed packages with their versions.
    ///
    /// ```sh
    /// salina '*' pkg.list_pkgs
    /// ```
    pub struct ListPkgs {
        /// Gives each package's versions as a list.
        versions_as_list: bool = false,
        /// Lists the removed packages whose configuration remains instead.
        removed: bool = false,
    }
    ignores ["saltenv", "use_context"]
    lacks ["purge_desired", "attr"]
}

pub fn list_pkgs(machine: &Observe, call: ListPkgs) -> Result<Map> {
    let inventory = Packages::of(machine)?.inventory()?;
    let listed = if call.removed {
        &inventory.leftovers
    } else {
        &inventory.installed
    };
    Ok(listed
        .iter()
        .map(|(name, all)| (name, spelled(all, call.versions_as_list)))
        .collect())
}

arguments! {
    /// Returns each installed package's version, architecture, packager, description and more.
    ///
    /// ```sh
    /// salina '*' pkg.info_installed nginx
    /// ```
    pub struct InfoInstalled {
        /// The packages. By default, all.
        names: Rest,
        /// Fails if one is not installed.
        failhard: bool = true,
    }
    lacks ["attr", "all_versions"]
}

pub fn info_installed(machine: &Observe, call: InfoInstalled) -> Result<Map> {
    let packages = Packages::of(machine)?;
    let inventory = packages.inventory()?;
    let patterns = if call.names.0.is_empty() {
        vec!["*".into()]
    } else {
        checked(&call.names)?
    };
    let mut answers = Map::new();
    for wanted in &patterns {
        let wanted = packages.listed_name(wanted);
        let names: Vec<_> = inventory
            .installed
            .keys()
            .filter(|name| pattern::glob(wanted, name))
            .collect();
        if names.is_empty() && call.failhard {
            refuse!("Error getting packages information: {wanted} is not installed");
        }
        for name in names {
            answers.insert(name, packages.describe(name)?);
        }
    }
    Ok(answers)
}

arguments! {
    /// Returns the package that a file belongs to, or the empty text.
    ///
    /// ```sh
    /// salina '*' pkg.owner /usr/bin/ssh
    /// ```
    pub struct Owner {
        /// The files.
        paths: Rest,
    }
}

pub fn owner(machine: &Observe, call: Owner) -> Result<Value> {
    let packages = Packages::of(machine)?;
    let mut answers = Map::new();
    for path in &call.paths.0 {
        answers.insert(path, packages.owner(&path.to_string())?.unwrap_or_default());
    }
    Ok(bare_if_single(answers))
}

arguments! {
    /// Returns the version that installing would give a package, or the empty text if it has that
    /// one.
    ///
    /// ```sh
    /// salina '*' pkg.latest_version nginx
    /// ```
    pub struct LatestVersion {
        /// The packages.
        names: Rest,
        /// Fetches the package lists first.
        refresh: bool = true,
        /// The repository to use, or for apt the release.
        fromrepo: Option<String>,
        /// Gives the version even if it is installed.
        show_installed: bool = false,
    }
    ignores ["saltenv", "cache_valid_time"]
}

pub fn latest_version(machine: &Observe, call: LatestVersion) -> Result<Value> {
    let names = checked(&call.names)?;
    let packages = repositories(machine, call.fromrepo, call.refresh)?;
    let asked = names.iter().map(String::as_str);
    let found = if call.show_installed {
        let offers = packages.offers(asked)?.into_iter();
        offers
            .filter_map(|(name, offer)| Some((name, offer.preferred?)))
            .collect()
    } else {
        packages.newer_versions(asked)?
    };
    let version = |name| found.get(packages.listed_name(name)).map_or("", |v| v);
    let answers = names.iter().map(|name| (name, version(name)));
    Ok(bare_if_single(answers.collect()))
}

arguments! {
    /// Returns whether the repositories have a newer version of a package.
    ///
    /// ```sh
    /// salina '*' pkg.upgrade_available nginx
    /// ```
    pub struct UpgradeAvailable {
        /// The package.
        name: String,
        /// Fetches the package lists first.
        refresh: bool = true,
    }
}

pub fn upgrade_available(machine: &Observe, call: UpgradeAvailable) -> Result<bool> {
    let name = Request::new(&call.name, None)?.name;
    let packages = repositories(machine, None, call.refresh)?;
    Ok(!packages.newer_versions([name.as_str()])?.is_empty())
}

arguments! {
    /// Returns the versions that the repositories have of each package, newest first.
    ///
    /// ```sh
    /// salina '*' pkg.list_repo_pkgs nginx
    /// ```
    pub struct ListRepoPkgs {
        /// The packages.
        names: Rest,
        /// The repository to use, or for apt the release.
        fromrepo: Option<String>,
    }
    lacks ["byrepo"]
}

pub fn list_repo_pkgs(machine: &Observe, call: ListRepoPkgs) -> Result<Map> {
    let names = checked(&call.names)?;
    if names.is_empty() {
        refuse!("name at least one package");
    }
    let offers =
        repositories(machine, call.fromrepo, false)?.offers(names.iter().map(String::as_str))?;
    Ok(offers
        .into_iter()
        .map(|(name, offer)| (name, offer.versions))
        .collect())
}

arguments! {
    /// Returns the version that upgrading would give each package.
    ///
    /// ```sh
    /// salina '*' pkg.list_upgrades
    /// ```
    pub struct ListUpgrades {
        /// Fetches the package lists first.
        refresh: bool = true,
        /// Counts upgrades that install or remove other packages.
        dist_upgrade: bool = true,
        /// The repository to use, or for apt the release.
        fromrepo: Option<String>,
    }
    ignores ["cache_valid_time"]
}

pub fn list_upgrades(machine: &Observe, call: ListUpgrades) -> Result<Map> {
    let packages = repositories(machine, call.fromrepo, call.refresh)?;
    Ok(packages.upgrades(call.dist_upgrade)?.into_iter().collect())
}
