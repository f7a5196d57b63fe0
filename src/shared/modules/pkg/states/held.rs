//! `pkg.held` and `pkg.unheld`

use super::effects;
use crate::modules::{Context, Plan};
use crate::protocol::Outcome;
use crate::system::Result;
use crate::system::packages::{Hold, Leniency, PackageList, Packages, requests};
use crate::{arguments, refuse};

arguments! {
    /// Keeps packages at the version that they have.
    ///
    /// ```yaml
    /// postgresql-15:
    ///   pkg.held
    /// ```
    pub struct Held {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Several packages.
        pkgs: Option<PackageList> as Members,
        /// Releases every other package.
        replace: bool = false,
        /// Fails if another version is installed.
        version: Option<String>,
    }
}

pub fn held(context: &Context, state: Held) -> Result<Plan> {
    let wanted = match context.lists_nothing(&["pkgs"]) {
        true => Vec::new(),
        false => requests(&state.name, state.version.as_deref(), state.pkgs.as_ref())?,
    };
    if wanted.is_empty() {
        if state.replace {
            refuse!(
                "`replace` with no packages would release every hold: use `pkg.unheld` with `all: True` for that"
            );
        }
        return Ok(Plan::unchanged("No packages to be held provided"));
    }
    let packages = Packages::of(context)?;
    for request in wanted.iter().filter(|request| request.version.is_some()) {
        if !packages.has(request, Leniency::default())? {
            let preview =
                Outcome::pending(format!("{request} would be held, once it is installed"));
            return Ok(Plan::waiting_for(
                preview,
                format!("{request} is not installed, so it cannot be held"),
            ));
        }
    }
    let names: Vec<_> = wanted
        .iter()
        .map(|r| packages.listed_name(&r.name))
        .collect();
    let mut holds = packages.survey_holds(names.iter().copied(), true)?;
    if state.replace {
        let all = packages.holds()?.unwrap_or_default();
        let others = all
            .iter()
            .map(String::as_str)
            .filter(|name| !names.contains(name));
        holds.extend(packages.survey_holds(others, false)?);
    }
    Ok(plan(holds))
}

arguments! {
    /// Lets held packages be upgraded again.
    ///
    /// ```yaml
    /// postgresql-15:
    ///   pkg.unheld
    /// ```
    pub struct Unheld {
        /// The package, unless `pkgs` is given.
        name: String,
        /// Several packages.
        pkgs: Option<PackageList> as Members,
        /// Releases every package.
        all: bool = false,
    }
    lacks ["version"]
}

pub fn unheld(context: &Context, state: Unheld) -> Result<Plan> {
    let packages = Packages::of(context)?;
    let names: Vec<_> = if state.all {
        packages.holds()?.into_iter().flatten().collect()
    } else if context.lists_nothing(&["pkgs"]) {
        Vec::new()
    } else {
        let named = requests(&state.name, None, state.pkgs.as_ref())?;
        named.into_iter().map(|request| request.name).collect()
    };
    if names.is_empty() && !state.all {
        return Ok(Plan::unchanged("No packages to be unheld provided"));
    }
    Ok(plan(
        packages.survey_holds(names.iter().map(String::as_str), false)?,
    ))
}

fn plan(mut holds: Vec<Hold>) -> Plan {
    holds.retain(Hold::differs);
    if holds.is_empty() {
        return Plan::unchanged("No changes made");
    }
    let preview = |hold: &Hold| {
        let state = if hold.is_wanted { "held" } else { "unheld" };
        format!("The following package would be {state}: {}", hold.name)
    };
    let news = |hold: &Hold| match hold.is_wanted {
        true => format!("Package {} is now being held", hold.name),
        false => hold.comment(),
    };
    let preview = Outcome::pending(holds.iter().map(preview).collect::<Vec<_>>().join("\n"));
    let touched = effects::holds(&holds);
    Plan::change(preview, move |machine| {
        Packages::of(machine)?.settle_holds(machine, &holds)?;
        let comment = holds.iter().map(news).collect::<Vec<_>>().join("\n");
        let changes = holds.iter().map(|hold| (&hold.name, hold.report()));
        Ok(Outcome::succeeded(comment).with_changes(changes.collect()))
    })
    .touching(touched)
}
