//! The `alternatives` functions.

use super::{Group, command, current};

use crate::modules::Function;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("alternatives.show_current", show_current: ShowCurrent),
    function!("alternatives.display", display: Display),
    function!("alternatives.check_exists", check_exists: CheckExists),
    function!("alternatives.check_installed", check_installed: CheckInstalled),
];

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

fn show_current(_: &Observe, call: ShowCurrent) -> Result<Value> {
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

fn display(machine: &Observe, call: Display) -> Result<String> {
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

fn check_exists(machine: &Observe, call: CheckExists) -> Result<bool> {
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

fn check_installed(_: &Observe, call: CheckInstalled) -> Result<bool> {
    Ok(current(&call.name) == Some(call.path))
}
