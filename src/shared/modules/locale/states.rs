//! The `locale` states.

use super::{Locale, system_default};
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("locale.system", system: System),
    state!("locale.present", present: Present),
];

arguments! {
    /// Sets the system's default locale.
    ///
    /// ```yaml
    /// en_GB.UTF-8: locale.system
    /// ```
    struct System {
        /// The value for `LANG`.
        name: Locale,
    }
}

fn system(_: &Observe, System { name: locale }: System) -> Result<Plan> {
    let name = locale.0.clone();
    if system_default()? == name {
        return Ok(Plan::unchanged(format!("System locale {name} already set")));
    }
    let preview = Outcome::pending(format!("System locale {name} needs to be set"));
    Ok(Plan::change(preview, move |machine| {
        locale.make_default(machine)?;
        let comment = format!("Set system locale {name}");
        Ok(Outcome::succeeded(comment).with_changes(map! {"locale" => name}))
    }))
}

arguments! {
    /// Generates a locale.
    ///
    /// ```yaml
    /// en_GB.UTF-8: locale.present
    /// ```
    struct Present {
        /// The locale, with or without its character map after a space.
        name: Locale,
    }
}

fn present(machine: &Observe, Present { name: locale }: Present) -> Result<Plan> {
    let name = locale.0.clone();
    if locale.is_available(machine)? {
        return Ok(Plan::unchanged(format!("Locale {name} is already present")));
    }
    let preview = Outcome::pending(format!("Locale {name} needs to be generated"));
    Ok(Plan::change(preview, move |machine| {
        if let Err(error) = locale.generate(machine) {
            refuse!("Failed to generate locale {name}: {error}");
        }
        let comment = format!("Generated locale {name}");
        Ok(Outcome::succeeded(comment).with_changes(map! {"locale" => name}))
    }))
}
