//! `pkg.removed` and `pkg.purged`

use super::{effects, listing, problem};
use crate::declare::Pairs;
use crate::modules::{Context, Plan};
use crate::protocol::{Fingerprint, Outcome};
use crate::system::Result;
use crate::system::packages::{
    Leniency, Operation, Options, PackageList, Packages, Request, old_and_new, requests,
};
use crate::value::pattern::glob;
use crate::{arguments, refuse};

arguments! {
    /// Removes packages. `pkg.purged` also removes their configuration files.
    ///
    /// ```yaml
    /// telnetd:
    ///   pkg.removed
    /// ```
    pub struct Removed {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Removes the package only if it has this version.
        version: Option<String>,
        /// Several packages, each a name or `name: version`. An empty list removes nothing.
        pkgs: Option<PackageList> as Members,
        /// Compares versions without their epochs. By default, only with a version that has none.
        ignore_epoch: Option<bool>,
        /// Environment variables for the package manager.
        env: Pairs,
    }
    ignores ["normalize", "saltenv", "refresh", "fromrepo"]
    lacks ["root"]
}

pub fn validate(state: &Removed) -> Result<()> {
    requests(&state.name, state.version.as_deref(), state.pkgs.as_ref()).map(drop)
}

pub fn removed(context: &Context, state: Removed) -> Result<Plan> {
    state.plan(context, false)
}

pub fn purged(context: &Context, state: Removed) -> Result<Plan> {
    state.plan(context, true)
}

impl Removed {
    fn plan(self, context: &Context, purge: bool) -> Result<Plan> {
        if context.lists_nothing(&["pkgs"]) {
            return Ok(Plan::unchanged("No packages to remove provided"));
        }
        let packages = Packages::of(context)?;
        let mut unwanted = requests(&self.name, self.version.as_deref(), self.pkgs.as_ref())?;
        unwanted.sort_by(|a, b| a.name.cmp(&b.name));
        refuse_patterns(&packages, &unwanted)?;
        let due = self.present(&packages, &unwanted, purge)?;
        if due.is_empty() {
            return nothing_to_remove(&packages, &unwanted, purge).map(Plan::Settled);
        }

        let verb = if purge { "purge" } else { "remove" };
        let changes = due
            .iter()
            .map(|name| (name, old_and_new("", &format!("{verb}d"))));
        let preview = Outcome::pending(format!(
            "The following packages will be {verb}d: {}.",
            listing(&due)
        ));
        let mut names = Vec::new();
        for request in unwanted
            .iter()
            .filter(|request| due.contains(&request.name))
        {
            names.extend(packages.removable(&request.name, request, self.leniency())?);
        }
        let removal = |name: &String| effects::change(&packages, name, Fingerprint::Absent);
        let touched = due.iter().map(removal).collect::<Result<Vec<_>>>()?;
        let options = Options {
            env: self.env.clone(),
            ..Options::default()
        };
        let operation = Operation::Remove {
            names: names.clone(),
            purge,
        };
        let dependants = effects::removals(options.clone(), operation);
        let plan = Plan::change(preview.with_changes(changes.collect()), move |machine| {
            let packages = Packages::with(machine, options)?;
            let transaction = packages.remove(machine, &names, purge)?;
            if let Some(error) = &transaction.failure {
                return Ok(problem("removing", error, transaction.changes));
            }
            let remaining = listing(self.present(&packages, &unwanted, purge)?);
            let names = unwanted.iter().map(|request| &request.name);
            let absent = listing(names.filter(|name| !due.contains(name)));
            let outcome = if !remaining.is_empty() {
                Outcome::failed(format!(
                    "The following packages failed to {verb}: {remaining}."
                ))
            } else if absent.is_empty() {
                Outcome::succeeded(format!("All targeted packages were {verb}d."))
            } else {
                Outcome::succeeded(format!(
                    "The following packages were not installed: {absent} The following packages were {verb}d: {}.",
                    listing(due)
                ))
            };
            Ok(outcome.with_changes(transaction.changes))
        });
        Ok(plan.touching(touched).foreseeing(dependants))
    }

    fn leniency(&self) -> Leniency {
        Leniency {
            ignore_epoch: self.ignore_epoch,
            allow_updates: false,
        }
    }

    /// The names of the packages of which there is something to remove.
    fn present(
        &self,
        packages: &Packages,
        unwanted: &[Request],
        purge: bool,
    ) -> Result<Vec<String>> {
        let inventory = packages.inventory()?;
        let mut present = Vec::new();
        for request in unwanted {
            let name = packages.listed_name(&request.name);
            if packages.has(request, self.leniency())?
                || inventory.unfinished.contains_key(name)
                || (purge && inventory.leftovers.contains_key(name))
            {
                present.push(request.name.clone());
            }
        }
        Ok(present)
    }
}

/// A pattern is taken as a name, which must not pass for the absence of what it matches.
fn refuse_patterns(packages: &Packages, unwanted: &[Request]) -> Result<()> {
    let inventory = packages.inventory()?;
    for Request { name, .. } in unwanted.iter().filter(|r| r.name.contains('*')) {
        let matches = listing(inventory.installed.keys().filter(|found| glob(name, found)));
        if !matches.is_empty() {
            refuse!(
                "{name} is a pattern, and this state takes only names: list {matches} in `pkgs`"
            );
        }
    }
    Ok(())
}

fn nothing_to_remove(packages: &Packages, unwanted: &[Request], purge: bool) -> Result<Outcome> {
    let mut spared_by_version = false;
    for request in unwanted {
        spared_by_version |= !packages.versions(&request.name)?.is_empty();
    }
    Ok(Outcome::succeeded(match (purge, spared_by_version) {
        (true, _) => "None of the targeted packages are installed or partially installed",
        (false, true) => "All specified packages (matching specified versions) are already absent",
        (false, false) => "All specified packages are already absent",
    }))
}
