//! `selinux.fcontext_policy_applied`.

use std::collections::BTreeMap;

use super::super::Mode;
use super::super::policy::Label;
use super::{waiting, waiting_for_program};
use crate::modules::Plan;
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::files::FilePath;
use crate::system::process::Command;
use crate::system::{Act, Error, Observe, Result};
use crate::value::Map;
use crate::{arguments, map};

arguments! {
    /// Gives files the labels that the policy has for them, with `restorecon -F`.
    ///
    /// ```yaml
    /// /srv/www:
    ///   selinux.fcontext_policy_applied:
    ///     - recursive: True
    /// ```
    pub struct Applied {
        /// A path, and no pattern of the policy.
        name: FilePath,
        /// Also labels what is below it.
        recursive: bool = false,
    }
}

impl Applied {
    fn restorecon<'a>(&self, machine: &'a Observe, options: &[&str]) -> Command<'a> {
        let command = machine.command("restorecon").args(options);
        command
            .args(self.recursive.then_some("-R"))
            .arg(&self.name.0)
    }
}

/// Each path that `restorecon -n -v` would label, with its old and its new label.
fn relabellings(listing: &str) -> BTreeMap<&str, (&str, &str)> {
    let each = listing.lines().filter_map(|line| {
        // The second form is that of policycoreutils before 2.6.
        let newer = line
            .strip_prefix("Would relabel ")
            .map(|rest| (rest, " from ", " to "));
        let older = || Some((line.strip_prefix("restorecon reset ")?, " context ", "->"));
        let (rest, from, to) = newer.or_else(older)?;
        let (path, labels) = rest.rsplit_once(from)?;
        Some((path, labels.split_once(to)?))
    });
    each.collect()
}

/// The parts that differ.
fn change(old: &str, new: &str) -> Map {
    let (old, new) = (Label::parse(old), Label::parse(new));
    let pairs = old.parts().into_iter().zip(new.parts());
    let (old, new): (Vec<_>, Vec<_>) = pairs.filter(|(old, new)| old != new).unzip();
    map! {"old" => Map::from_iter(old), "new" => Map::from_iter(new)}
}

pub fn applied(machine: &Observe, state: Applied) -> Result<Plan> {
    state.name.require_absolute()?;
    let name = state.name.0.display().to_string();
    if Mode::running()? == Mode::Disabled {
        return Ok(Plan::unchanged(
            "SELinux is disabled, so no label is checked or set",
        ));
    }
    if let Some(plan) = waiting_for_program("restorecon") {
        return Ok(plan);
    }
    // Only a wrong type counts, since each file that is made has the SELinux user of its maker.
    let wrong = match state.restorecon(machine, &["-n", "-v"]).read() {
        Err(error @ Error::Command { .. }) if state.name.entry().is_none() => {
            return Ok(waiting(error.to_string()));
        }
        listing => listing?,
    };
    if relabellings(&wrong).is_empty() {
        let comment = format!("SElinux policies are already applied for filespec \"{name}\"");
        return Ok(Plan::unchanged(comment));
    }
    let listing = state.restorecon(machine, &["-n", "-v", "-F"]).read()?;
    let due = relabellings(&listing);
    let changes = Map::from_iter(
        due.iter()
            .map(|(&path, (old, new))| (path, change(old, new))),
    );
    let before = Vec::from_iter(due.iter().map(|(path, (old, _))| (path, old)));
    let after = Vec::from_iter(due.values().map(|(_, new)| new));
    let labels = Resource::Selinux(format!("labels of {name}"));
    let effect = Effect::new(labels, Fingerprint::of(&before), Fingerprint::of(&after));
    let preview = Outcome::pending("").with_changes(changes.clone());
    let action = move |machine: &Act| {
        state.restorecon(machine, &["-F"]).run(machine)?;
        Ok(Outcome::succeeded("").with_changes(changes))
    };
    Ok(Plan::change(preview, action).touching([effect]))
}
