//! The system's choices among programs that do one job.

use std::fs;
use std::path::Path;

use super::Function;
use crate::system::process::{Command, which};
use crate::system::text::Operand;
use crate::system::{Machine, Result};
use crate::value::Value;
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("alternatives.show_current", show_current: ShowCurrent),
    function!("alternatives.display", display: Display),
    function!("alternatives.check_exists", check_exists: CheckExists),
    function!("alternatives.check_installed", check_installed: CheckInstalled),
];

/// Red Hat's program, or Debian's.
pub fn command(machine: &Machine) -> Command<'_> {
    machine.command(which("alternatives").unwrap_or("update-alternatives".into()))
}

pub fn current(name: &str) -> Option<String> {
    let target = fs::read_link(Path::new("/etc/alternatives").join(name)).ok()?;
    Some(target.to_string_lossy().into_owned())
}

/// What `--display` says of a group: nothing, if there is no such group.
pub struct Group(String);

impl Group {
    pub fn read(machine: &Machine, name: &Operand) -> Result<Self> {
        Ok(Self(
            command(machine).arg("--display").arg(name).output()?.text(),
        ))
    }

    /// `None` if the path is not in the group.
    pub fn priority(&self, path: &str) -> Option<i64> {
        self.0.lines().find_map(|line| {
            let details = line.strip_prefix(path)?.strip_prefix(" - ")?;
            details.rsplit_once("priority ")?.1.trim().parse().ok()
        })
    }

    pub fn is_automatic(&self) -> bool {
        let status = self.0.lines().next().unwrap_or_default();
        status.ends_with(" auto mode") || status.ends_with(" status is auto.")
    }
}

arguments! {
    /// Returns the path that is chosen in a group, or `False`.
    ///
    /// ```sh
    /// salina '*' alternatives.show_current editor
    /// ```
    struct ShowCurrent {
        /// The group.
        name: String,
    }
}

fn show_current(_: &Machine, call: ShowCurrent) -> Result<Value> {
    Ok(current(&call.name).map_or(false.into(), Into::into))
}

arguments! {
    /// Returns what the alternatives program says about a group.
    ///
    /// ```sh
    /// salina '*' alternatives.display editor
    /// ```
    struct Display {
        /// The group.
        name: Operand,
    }
}

fn display(machine: &Machine, call: Display) -> Result<String> {
    let output = command(machine).arg("--display").arg(call.name).output()?;
    Ok(if output.succeeded() {
        output.text()
    } else {
        output.complaint()
    })
}

arguments! {
    /// Returns whether a path is one of a group's alternatives.
    ///
    /// ```sh
    /// salina '*' alternatives.check_exists editor /usr/bin/vim.basic
    /// ```
    struct CheckExists {
        /// The group.
        name: Operand,
        /// The path.
        path: String,
    }
}

fn check_exists(machine: &Machine, call: CheckExists) -> Result<bool> {
    Ok(Group::read(machine, &call.name)?
        .priority(&call.path)
        .is_some())
}

arguments! {
    /// Returns whether a path is the chosen one in a group.
    ///
    /// ```sh
    /// salina '*' alternatives.check_installed editor /usr/bin/vim.basic
    /// ```
    struct CheckInstalled {
        /// The group.
        name: String,
        /// The path.
        path: String,
    }
}

fn check_installed(_: &Machine, call: CheckInstalled) -> Result<bool> {
    Ok(current(&call.name) == Some(call.path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_red_hat_listing() {
        let listing = "java - status is auto.\n/jvm/11/java - family java-11 priority 1100\n";
        let group = Group(listing.into());
        assert!(group.is_automatic());
        assert_eq!(group.priority("/jvm/11/java"), Some(1100));
        assert_eq!(group.priority("/jvm/11"), None);
    }
}
