//! `pkg.latest` and `pkg.uptodate`
//!
//! Neither can tell what is new from stale package lists, so the refresh is part of looking.

use std::collections::BTreeMap;

use super::{NOTHING_LISTED, effects, following, listing, problem};
use crate::modules::{Context, Plan};
use crate::protocol::{Effect, Fingerprint, Outcome, Verdict};
use crate::system::Result;
use crate::system::packages::{
    Leniency, Operation, Options, PackageList, Packages, Request, old_and_new, requests,
};
use crate::value::Map;
use crate::{arguments, refuse};

/// Salt counts packages instead of naming them when there are more than this.
const MOST_NAMED: usize = 10;

/// The version that each package is to get.
type Due = BTreeMap<String, String>;

arguments! {
    /// Installs packages, and upgrades them whenever the repositories have a newer version.
    ///
    /// ```yaml
    /// ca-certificates:
    ///   pkg.latest
    /// ```
    pub struct Latest {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Several packages.
        pkgs: Option<PackageList> as Members,
        /// Whether to fetch the package lists first. By default, once in a run.
        refresh: Option<bool>,
        options: Options as Included,
    }
    ignores ["watch_flags", "normalize", "saltenv", "resolve_capabilities", "skip_suggestions"]
    lacks ["sources", "root"]
}

pub fn validate(state: &Latest) -> Result<()> {
    requests(&state.name, None, state.pkgs.as_ref()).map(drop)
}

pub fn latest(context: &Context, state: Latest) -> Result<Plan> {
    if context.lists_nothing(&["pkgs"]) {
        return Ok(Plan::unchanged(NOTHING_LISTED));
    }
    let mut wanted = requests(&state.name, None, state.pkgs.as_ref())?;
    if wanted.is_empty() {
        return Ok(Plan::unchanged(NOTHING_LISTED));
    }
    let packages = Packages::with(context, state.options.clone())?;
    packages.refresh_if(state.refresh)?;
    for request in &mut wanted {
        if let Some(name) = packages.stand_in(&request.name, Some(false))? {
            request.name = name;
        }
    }
    let names = Vec::from_iter(wanted.iter().map(|r| packages.listed_name(&r.name)));
    let mut due = packages.newer_versions(names.iter().copied())?;
    due.retain(|name, _| names.contains(&name.as_str()));

    let (mut current, mut unknown) = (Due::new(), Vec::new());
    for name in names.into_iter().filter(|name| !due.contains_key(*name)) {
        match packages.versions(name)?.join(",") {
            none if none.is_empty() => unknown.push(format!("No information found for '{name}'.")),
            version => drop(current.insert(name.into(), version)),
        }
    }
    if !unknown.is_empty() {
        refuse!("{}", unknown.join(" "));
    }
    if due.is_empty() {
        return Ok(Plan::unchanged(
            match (current.len(), listing(current.keys())) {
                (1, name) => format!("Package {name} is already up-to-date"),
                (..=MOST_NAMED, names) => format!("All packages are up-to-date ({names})."),
                (count, _) => format!("All {count} packages are up-to-date."),
            },
        ));
    }

    let mut lines = Vec::from_iter(following("would be installed/upgraded", due.keys()));
    let with_versions = current
        .iter()
        .map(|(name, version)| format!("{name} ({version})"));
    lines.extend(already(with_versions.collect(), "are"));
    let preview = Outcome::pending(lines.join("\n")).with_changes(expected(&packages, &due)?);
    let touched = upgrades(&packages, &due)?;
    let operation = Operation::Install(due.keys().cloned().collect());
    let conflicts = effects::removals(state.options.clone(), operation);
    let plan = Plan::change(preview, move |machine| {
        let packages = Packages::with(machine, state.options.clone())?;
        let transaction =
            packages.install(machine, &unversioned(&due)?, Leniency::default(), false)?;
        if let Some(error) = &transaction.failure {
            return Ok(problem("installing", error, transaction.changes));
        }
        let failed = behind(&packages, &due)?;
        let done = due.keys().filter(|name| !failed.contains(name));
        let mut sentences = Vec::from_iter(following("failed to update", &failed));
        sentences.extend(following("were successfully installed/upgraded", done));
        sentences.extend(already(current.into_keys().collect(), "were"));
        let verdict = if failed.is_empty() {
            Verdict::Succeeded
        } else {
            Verdict::Failed
        };
        Ok(Outcome::new(verdict, sentences.join(" ")).with_changes(transaction.changes))
    });
    Ok(plan.touching(touched).foreseeing(conflicts))
}

fn already(packages: Vec<String>, verb: &str) -> Option<String> {
    match packages.len() {
        ..=MOST_NAMED => following(&format!("{verb} already up-to-date"), packages),
        count => Some(format!("{count} packages {verb} already up-to-date")),
    }
}

arguments! {
    /// Upgrades every installed package that has a newer version.
    ///
    /// ```yaml
    /// all-packages:
    ///   pkg.uptodate:
    ///     - refresh: True
    /// ```
    pub struct Uptodate {
        /// Only a label.
        _name: String,
        /// Fetches the package lists first.
        refresh: bool = false,
        /// Upgrades only these packages: none, if it is empty or null.
        pkgs: Option<Vec<String>>,
        /// Also installs and removes packages where an upgrade needs that.
        dist_upgrade: bool = false,
        /// Installs only security updates, and the packages that they need (apt, dnf).
        security: bool = false,
        options: Options as Included,
    }
    ignores ["normalize", "saltenv", "resolve_capabilities"]
    lacks ["minimal", "root"]
}

pub fn uptodate(context: &Context, state: Uptodate) -> Result<Plan> {
    if context.is_blank("pkgs") {
        return Ok(Plan::unchanged("No packages to upgrade provided"));
    }
    let packages = Packages::with(context, state.options.clone())?;
    packages.refresh_if(Some(state.refresh))?;
    let mut due = match state.security {
        true => packages.security_upgrades(state.dist_upgrade)?,
        false => packages.upgrades(state.dist_upgrade || state.pkgs.is_some())?,
    };
    due.retain(|name, _| state.pkgs.as_ref().is_none_or(|only| only.contains(name)));
    if due.is_empty() {
        if state.security {
            packages.require_fixed(state.pkgs.as_deref())?;
        }
        return Ok(Plan::unchanged(match state.security {
            true => "No security update is due",
            false => "System is already up-to-date",
        }));
    }
    let preview = Outcome::pending("System update will be performed");
    let touched = upgrades(&packages, &due)?;
    let operation = match state.pkgs.is_some() || state.security {
        true => Operation::Install(due.keys().cloned().collect()),
        false => Operation::Upgrade {
            whole_release: state.dist_upgrade,
        },
    };
    let conflicts = effects::removals(state.options.clone(), operation);
    let preview = preview.with_changes(expected(&packages, &due)?);
    let plan = Plan::change(preview, move |machine| {
        let packages = Packages::with(machine, state.options.clone())?;
        let transaction = match state.pkgs {
            Some(_) => {
                packages.install(machine, &unversioned(&due)?, Leniency::default(), false)?
            }
            None if state.security => packages.upgrade_for_security(machine, state.dist_upgrade)?,
            None => packages.upgrade(machine, state.dist_upgrade)?,
        };
        if let Some(error) = &transaction.failure {
            return Ok(problem("upgrading", error, transaction.changes));
        }
        let fixed = match &state.pkgs {
            Some(only) if state.security => packages.require_fixed(Some(only)),
            _ => Ok(()),
        };
        if let Err(error) = &fixed {
            return Ok(problem("upgrading", error, transaction.changes));
        }
        let failed = match state.pkgs {
            Some(_) => behind(&packages, &due)?,
            None => Vec::new(),
        };
        let outcome = match failed.is_empty() {
            true => Outcome::succeeded("Upgrade ran successfully"),
            false => Outcome::failed(format!(
                "The following package(s) failed to update: {}",
                listing(failed)
            )),
        };
        Ok(outcome.with_changes(transaction.changes))
    });
    Ok(plan.touching(touched).foreseeing(conflicts))
}

fn upgrades(packages: &Packages, due: &Due) -> Result<Vec<Effect>> {
    let upgrade =
        |(name, new): (&String, &String)| effects::change(packages, name, Fingerprint::of(new));
    due.iter().map(upgrade).collect()
}

fn expected(packages: &Packages, due: &Due) -> Result<Map> {
    let change = |(name, new): (&String, &String)| {
        let old = packages.versions(name)?.join(",");
        Ok((name.clone(), old_and_new(&old, new)))
    };
    due.iter().map(change).collect()
}

/// Without a version, since apk would keep a package at one that is named.
fn unversioned(due: &Due) -> Result<Vec<Request>> {
    due.keys().map(|name| Request::new(name, None)).collect()
}

/// The packages that did not get their version.
fn behind<'a>(packages: &Packages, due: &'a Due) -> Result<Vec<&'a String>> {
    let installed = &packages.inventory()?.installed;
    let has = |name, version| installed.get(name).is_some_and(|all| all.contains(version));
    let behind = due.iter().filter(|(name, version)| !has(*name, version));
    Ok(behind.map(|(name, _)| name).collect())
}
