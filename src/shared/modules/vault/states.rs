//! The `vault` states.

use super::{FETCH, WRITE};
use crate::declare::{Arguments, Call};
use crate::modules::{Calls, Plan, State, Traits};
use crate::protocol::Outcome;
use crate::system::{Observe, Result, diff};
use crate::value::Map;
use crate::{arguments, map, state};

const TRAITS: Traits = Traits {
    calls: Some(calls),
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([state!("vault.policy_present", present: Present)]);

arguments! {
    /// Keeps an access policy in Vault. The controller writes it, for a host that the master file's
    /// `vault_policy_writers` names.
    ///
    /// ```yaml
    /// web-servers:
    ///   vault.policy_present:
    ///     - rules: 'path "secret/data/web/*" { capabilities = ["read"] }'
    /// ```
    struct Present {
        /// The policy's name.
        name: String,
        /// Its text, in HCL.
        rules: String as Positional,
    }
}

impl Present {
    fn fetch(&self) -> Call {
        Call::positional([&self.name])
    }

    fn write(&self) -> Call {
        Call::positional([&self.name, &self.rules])
    }
}

fn calls(arguments: &Map) -> Calls {
    let mut own = arguments.clone();
    own.retain(|name, _| name == "name" || name == "rules");
    match Present::parse(Call::named(own)) {
        Ok(state) => vec![(FETCH.into(), state.fetch()), (WRITE.into(), state.write())],
        Err(_) => Vec::new(),
    }
}

fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let found = machine.controller()?.call(FETCH, state.fetch())?;
    let verb = match found.as_str() {
        Some(rules) if rules == state.rules => {
            return Ok(Plan::unchanged("The policy has these rules"));
        }
        Some(_) => "updated",
        None => "created",
    };
    let old = found.as_str().unwrap_or_default();
    let changes = map! {&state.name => diff::unified(old, &state.rules)};
    let preview = Outcome::pending(format!("The policy would be {verb}"));
    Ok(Plan::change(
        preview.with_changes(changes.clone()),
        move |machine| {
            machine.controller()?.call(WRITE, state.write())?;
            Ok(Outcome::succeeded(format!("The policy has been {verb}")).with_changes(changes))
        },
    ))
}
