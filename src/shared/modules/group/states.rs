//! The `group` states.

use std::collections::BTreeSet;

use crate::modules::{Context, Plan, State};
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::accounts::{self, Accounts, Membership};
use crate::system::passwd::{Entry, Group};
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("group.present", present: Present, validate = validate),
    state!("group.absent", absent: Absent),
];

arguments! {
    /// Creates a group, or brings its number and members in line.
    ///
    /// ```yaml
    /// docker:
    ///   group.present:
    ///     - system: True
    ///     - addusers: [deploy]
    /// ```
    struct Present {
        /// The group.
        name: String,
        /// Its number.
        gid: Option<String>,
        /// Numbers a new group as a system group.
        system: bool = false,
        /// Users who must be members.
        addusers: Vec<String>,
        /// Users who must not be members.
        delusers: Vec<String>,
        /// All of the members.
        members: Option<Vec<String>>,
        /// Lets the group share its number with another.
        non_unique: bool = false,
        /// Disregards groups from a directory service.
        local: bool = false,
    }
}

/// What has to change in a group.
struct Difference {
    gid: Option<u32>,
    members: Option<Vec<String>>,
    add: Vec<String>,
    remove: Vec<String>,
}

impl Difference {
    fn describe(&self) -> Map {
        let mut all = map! {
            "gid" => self.gid,
            "members" => self.members.clone(),
            "addusers" => self.add.clone(),
            "delusers" => self.remove.clone(),
        };
        all.retain(|_, value| value.is_truthy());
        all
    }

    /// Tries every step, so that one unknown user does not keep the others out.
    fn apply(&self, machine: &Act, group: &Group, share_gid: bool) -> Result<()> {
        let accounts = Accounts::of(machine);
        let renumbered = self
            .gid
            .map_or(Ok(()), |gid| accounts.renumber_group(group, gid, share_gid));
        let steps = (self.members.iter().map(|names| Membership::Only(names)))
            .chain(self.add.iter().map(|name| Membership::Add(name)))
            .chain(self.remove.iter().map(|name| Membership::Remove(name)));
        steps
            .map(|step| accounts.change_members(group, step))
            .fold(renumbered, Result::and)
    }
}

impl Present {
    /// As in Salt, 0 and the empty text ask for no number.
    fn gid(&self) -> Result<Option<u32>> {
        match self.gid.as_deref().map(|text| (text, text.parse())) {
            None | Some(("" | "0", _)) => Ok(None),
            Some((_, Ok(gid))) => Ok(Some(gid)),
            Some((text, Err(_))) => refuse!("Invalid gid: {text}"),
        }
    }

    fn difference(&self, group: &Group) -> Result<Difference> {
        let current: BTreeSet<_> = group.members.iter().collect();
        let select = |names: &[String], is_member| -> Vec<String> {
            names
                .iter()
                .filter(|name| current.contains(name) == is_member)
                .cloned()
                .collect()
        };
        let empties = self.members.as_ref().is_some_and(Vec::is_empty);
        let differs = |names: &Vec<String>| !empties && current != names.iter().collect();
        Ok(Difference {
            gid: self.gid()?.filter(|&gid| gid != group.gid),
            members: self.members.clone().filter(differs),
            add: select(&self.addusers, false),
            remove: select(
                if empties {
                    &group.members
                } else {
                    &self.delusers
                },
                true,
            ),
        })
    }

    fn read_back(&self) -> Result<Group> {
        match Group::by_name(&self.name) {
            Some(group) => Ok(group),
            None => refuse!("Group {} cannot be found after the change", self.name),
        }
    }

    /// Brings the group in line, and gives the failure if some of it stays out of line.
    fn settle(&self, machine: &Act, group: &Group, comment: &str) -> Result<Option<Outcome>> {
        let applied = self
            .difference(group)?
            .apply(machine, group, self.non_unique);
        let remaining = self.difference(&self.read_back()?)?.describe();
        let cause = applied
            .err()
            .map(|error| format!(": {error}"))
            .unwrap_or_default();
        let failure = Outcome::failed(format!("{comment}{cause}"));
        Ok((!remaining.is_empty()).then(|| failure.with_changes(map! {"Failed" => remaining})))
    }

    fn create(&self, machine: &Act) -> Result<Outcome> {
        let (name, gid) = (&self.name, self.gid()?);
        if let Some(other) = gid.filter(|_| !self.non_unique).and_then(Group::by_id) {
            refuse!(
                "Group {name} is not present but gid {} is already taken by group {}",
                other.gid,
                other.name
            );
        }
        if let Err(error) = Accounts::of(machine).add_group(name, gid, self.system, self.non_unique)
        {
            refuse!("Failed to create new group {name}: {error}");
        }
        let comment =
            format!("Group {name} has been created but, some changes could not be applied");
        let failure = self.settle(machine, &self.read_back()?, &comment)?;
        let created = Outcome::succeeded(format!("New group {name} created"));
        Ok(failure.unwrap_or(created.with_changes(accounts::describe_group(&self.read_back()?))))
    }
}

fn effect(name: &str, group: Option<&Group>, after: Fingerprint) -> Effect {
    let describe = |group| Fingerprint::of(&accounts::describe_group(group));
    let before = group.map_or(Fingerprint::Absent, describe);
    Effect::new(Resource::Account(name.into()), before, after)
}

fn validate(state: &Present) -> Result<()> {
    accounts::check_name(&state.name)?;
    if state.members.is_some() && !(state.addusers.is_empty() && state.delusers.is_empty()) {
        refuse!(
            "Error: Conflicting options \"members\" with \"addusers\" and/or \"delusers\" can not be used together. "
        );
    }
    if state
        .addusers
        .iter()
        .any(|user| state.delusers.contains(user))
    {
        refuse!("Error. Same user(s) can not be added and deleted simultaneously");
    }
    state.gid().map(drop)
}

fn present(context: &Context, state: Present) -> Result<Plan> {
    let name = &state.name;
    let Some(group) = accounts::find::<Group>(name, state.local) else {
        let preview = Outcome::pending(format!("Group {name} set to be added"));
        let touched = effect(name, None, Fingerprint::of(context.arguments));
        return Ok(Plan::change(preview, move |machine| state.create(machine)).touching([touched]));
    };
    let due = state.difference(&group)?.describe();
    if due.is_empty() {
        return Ok(Plan::unchanged(format!(
            "Group {name} is present and up to date"
        )));
    }
    let lines: String = due
        .iter()
        .map(|(key, value)| format!("{key}: {value}\n"))
        .collect();
    let comment = format!("The following group attributes are set to be changed:\n{lines}");
    let touched = effect(name, Some(&group), Fingerprint::of(&due));
    Ok(Plan::change(Outcome::pending(&comment), move |machine| {
        let failure = state.settle(
            machine,
            &group,
            &format!("{comment}Some changes could not be applied"),
        )?;
        let changes = map! {"Final" => "All changes applied successfully"};
        Ok(failure.unwrap_or(Outcome::succeeded(comment).with_changes(changes)))
    })
    .touching([touched]))
}

arguments! {
    /// Removes a group.
    ///
    /// ```yaml
    /// contractors:
    ///   group.absent
    /// ```
    struct Absent {
        /// The group.
        name: String,
        /// Disregards groups from a directory service.
        local: bool = false,
    }
}

fn absent(_: &Observe, Absent { name, local }: Absent) -> Result<Plan> {
    let Some(group) = accounts::find::<Group>(&name, local) else {
        return Ok(Plan::unchanged("Group not present"));
    };
    let preview = Outcome::pending(format!("Group {name} is set for removal"));
    let touched = effect(&name, Some(&group), Fingerprint::Absent);
    Ok(Plan::change(preview, move |machine| {
        match Accounts::of(machine).remove_group(&group) {
            Ok(()) => {
                Ok(Outcome::succeeded(format!("Removed group {name}"))
                    .with_changes(map! {name => ""}))
            }
            Err(error) => refuse!("Failed to remove group {name}: {error}"),
        }
    })
    .touching([touched]))
}
