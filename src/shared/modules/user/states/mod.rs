//! The `user` states.

mod difference;
mod present;

use crate::modules::{Plan, State};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::accounts::{self, Accounts};
use crate::system::passwd::{Entry, Group, User};
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, refuse, state};

pub const STATES: &[State] = &[
    state!("user.present", present::present: present::Present, validate = present::validate),
    state!("user.absent", absent: Absent),
];

arguments! {
    /// Removes a user.
    ///
    /// ```yaml
    /// former-admin:
    ///   user.absent:
    ///     - purge: True
    /// ```
    struct Absent {
        /// The user.
        name: String,
        /// Removes the home and the mail spool too.
        purge: bool = false,
        /// Goes ahead while the user is logged in.
        force: bool = false,
        /// Disregards users from a directory service.
        local: bool = false,
    }
}

fn absent(_: &Observe, state: Absent) -> Result<Plan> {
    let name = state.name;
    let Some(user) = accounts::find::<User>(&name, state.local) else {
        return Ok(Plan::unchanged(format!("User {name} is not present")));
    };
    let preview = Outcome::pending(format!("User {name} set for removal"));
    let before = Fingerprint::of(&present::describe(&user));
    let touched = Effect::new(Resource::Account(name.clone()), before, Fingerprint::Absent);
    // A purge takes the home too, which Salt's preview does not say.
    let preview = match state.purge {
        true => preview.with_warning(format!("{} would be removed as well", user.home.display())),
        false => preview,
    };
    Ok(Plan::change(preview, move |machine| {
        let mut groups = accounts::group_names(&user);
        groups.retain(|group| Group::by_name(group).is_some());
        if let Err(error) = Accounts::of(machine).remove_user(&user, state.purge, state.force) {
            refuse!("Failed to remove user {name}: {error}");
        }
        groups.retain(|group| Group::by_name(group).is_none());
        let gone = groups
            .iter()
            .map(|group| format!("{group} group"))
            .chain([name.clone()]);
        let changes: Map = gone.map(|what| (what, "removed")).collect();
        Ok(Outcome::succeeded(format!("Removed user {name}")).with_changes(changes))
    })
    .touching([touched]))
}
