//! The system's time zone.

use crate::modules::timezone;
use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, state};

pub const STATES: &[State] = &[state!("timezone.system", system: System)];

arguments! {
    /// Sets the system's time zone.
    ///
    /// ```yaml
    /// Europe/Lisbon: timezone.system
    /// ```
    struct System {
        /// A name below `/usr/share/zoneinfo`.
        name: Word,
        /// Makes the hardware clock keep UTC. `False` leaves it as it is.
        utc: bool = true,
    }
}

fn system(_: &Observe, System { name, utc }: System) -> Result<Plan> {
    let needs_zone = !timezone::is_set(&name);
    let needs_clock = utc && timezone::clock_is_local()?;
    let (mut preview, mut done, mut changes) = (Vec::new(), Vec::new(), Map::new());
    if needs_zone {
        let comment = format!("Timezone {name} needs to be set");
        observed!(timezone::zone_file(&name), "{comment}");
        preview.push(comment);
        done.push(format!("Set timezone {name}"));
        changes.insert("timezone", &name);
    }
    if needs_clock {
        preview.push("UTC needs to be set to True".into());
        done.push("Set UTC to True".into());
        changes.insert("utc", true);
    }
    if changes.is_empty() {
        return Ok(Plan::unchanged(match utc {
            true => format!("Timezone {name} already set, UTC already set to {name}"),
            false => format!("Timezone {name} already set"),
        }));
    }
    Ok(Plan::change(
        Outcome::pending(preview.join(", ")),
        move |machine| {
            if needs_zone {
                timezone::set(machine, &name)?;
            }
            if needs_clock {
                timezone::set_clock_to_utc(machine)?;
            }
            Ok(Outcome::succeeded(done.join(", ")).with_changes(changes))
        },
    ))
}
