//! What the package states touch, and what goes with it unasked.

use super::listing;
use crate::modules::Collateral;
use crate::protocol::{Effect, Fingerprint, Resource};
use crate::system::packages::{Hold, Operation, Options, Packages};
use crate::system::{Observe, Result};

/// The effect of taking a package from the versions that it has to `after`.
pub fn change(packages: &Packages, name: &str, after: Fingerprint) -> Result<Effect> {
    let before = match packages.versions(name)? {
        none if none.is_empty() => Fingerprint::Absent,
        versions => Fingerprint::of(&versions),
    };
    Ok(Effect::new(Resource::Package(name.into()), before, after))
}

pub fn holds(holds: &[Hold]) -> Vec<Effect> {
    let effect = |hold: &Hold| {
        let [before, after] = [hold.was_held, hold.is_wanted].map(|held| Fingerprint::of(&held));
        Effect::new(Resource::Package(hold.name.clone()), before, after)
    };
    holds
        .iter()
        .filter(|hold| hold.differs())
        .map(effect)
        .collect()
}

/// Finds the packages that an operation removes although no state names them.
pub fn removals(options: Options, operation: Operation) -> impl FnOnce(&Observe) -> Collateral {
    move |machine: &Observe| match others_removed(machine, options, &operation) {
        Ok(collateral) => collateral,
        Err(error) if matches!(operation, Operation::Remove { .. }) => Collateral {
            line: Some(format!(
                "The package manager refuses a trial of this: {error}"
            )),
            effects: Vec::new(),
        },
        // An earlier state may yet add the repository, and the real run refreshes the lists.
        Err(_) => Collateral::default(),
    }
}

fn others_removed(
    machine: &Observe,
    options: Options,
    operation: &Operation,
) -> Result<Collateral> {
    let packages = Packages::with(machine, options)?;
    let mut others = packages.removals(operation)?;
    if let Operation::Remove { names, .. } = operation {
        others.retain(|other| !names.iter().any(|name| packages.listed_name(name) == other));
    }
    let effects = others
        .iter()
        .map(|name| change(&packages, name, Fingerprint::Absent));
    Ok(Collateral {
        effects: effects.collect::<Result<_>>()?,
        line: (!others.is_empty()).then(|| {
            format!(
                "These packages would be removed along with it: {}",
                listing(&others)
            )
        }),
    })
}
