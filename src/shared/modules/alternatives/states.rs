//! The `alternatives` states.

use super::{Group, command, current};
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::{arguments, map, state};

pub const STATES: &[State] = &[
    state!("alternatives.install", install: Install),
    state!("alternatives.remove", remove: Remove),
    state!("alternatives.set", set: Set),
    state!("alternatives.auto", auto: Auto),
];

arguments! {
    /// Adds a path to a group of alternatives.
    ///
    /// ```yaml
    /// java:
    ///   alternatives.install:
    ///     - link: /usr/bin/java
    ///     - path: /opt/jdk/bin/java
    ///     - priority: 50
    /// ```
    struct Install {
        /// The group.
        name: Operand,
        /// The symlink through which people reach the chosen path.
        link: Operand,
        /// The path to add.
        path: Operand,
        /// In automatic mode, the highest is chosen.
        priority: i64,
    }
}

fn install(machine: &Observe, state: Install) -> Result<Plan> {
    let Install {
        name,
        link,
        path,
        priority,
    } = state;
    if Group::read(machine, &name)?.priority(&path).is_some() {
        let comment = format!("Alternative {path} for {name} is already registered");
        return Ok(Plan::unchanged(comment));
    }
    let preview = format!("Alternative will be set for {name} to {path} with priority {priority}");
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let install = command(machine)
            .arg("--install")
            .args([&link, &name, &path]);
        install.arg(priority.to_string()).run(machine)?;
        let comment = if current(&name).as_deref() == Some(&path) {
            format!("Alternative for {name} set to path {path} with priority {priority}")
        } else {
            format!(
                "Alternative {path} for {name} registered with priority {priority} and not set to \
                 default"
            )
        };
        let changes =
            map! {"name" => &name, "link" => &link, "path" => &path, "priority" => priority};
        Ok(Outcome::succeeded(comment).with_changes(changes))
    }))
}

arguments! {
    /// Takes a path out of a group of alternatives.
    ///
    /// ```yaml
    /// java:
    ///   alternatives.remove:
    ///     - path: /opt/jdk8/bin/java
    /// ```
    struct Remove {
        /// The group.
        name: Operand,
        /// The path to take out.
        path: Operand,
    }
}

fn remove(machine: &Observe, Remove { name, path }: Remove) -> Result<Plan> {
    if Group::read(machine, &name)?.priority(&path).is_none() {
        return Ok(Plan::unchanged(match current(&name) {
            Some(current) => {
                format!("Alternative for {name} is set to it's default path {current}")
            }
            None => format!("Alternative for {name} doesn't exist"),
        }));
    }
    let preview = Outcome::pending(format!("Alternative for {name} will be removed"));
    Ok(Plan::change(preview, move |machine| {
        command(machine)
            .arg("--remove")
            .args([&name, &path])
            .run(machine)?;
        let current = current(&name);
        let comment = match &current {
            Some(path) => format!("Alternative for {name} removed. Falling back to path {path}"),
            None => format!("Alternative for {name} removed"),
        };
        Ok(Outcome::succeeded(comment).with_changes(map! {"path" => current}))
    }))
}

arguments! {
    /// Chooses one of a group's alternatives.
    ///
    /// ```yaml
    /// editor:
    ///   alternatives.set:
    ///     - path: /usr/bin/vim.basic
    /// ```
    struct Set {
        /// The group.
        name: Operand,
        /// The path to choose.
        path: Operand,
    }
}

fn set(machine: &Observe, Set { name, path }: Set) -> Result<Plan> {
    if current(&name).as_deref() == Some(&path) {
        return Ok(Plan::unchanged(format!(
            "Alternative for {name} already set to {path}"
        )));
    }
    let preview = Outcome::pending(format!("Alternative for {name} will be set to path {path}"));
    if Group::read(machine, &name)?.priority(&path).is_none() {
        let failure = format!("Alternative {path} for {name} doesn't exist");
        return Ok(Plan::waiting_for(preview, failure));
    }
    Ok(Plan::change(preview, move |machine| {
        command(machine)
            .arg("--set")
            .args([&name, &path])
            .run(machine)?;
        let comment = format!("Alternative for {name} set to path {path}");
        Ok(Outcome::succeeded(comment).with_changes(map! {"path" => &path}))
    }))
}

arguments! {
    /// Lets the priorities choose in a group of alternatives.
    ///
    /// ```yaml
    /// editor: alternatives.auto
    /// ```
    struct Auto {
        /// The group.
        name: Operand,
    }
}

fn auto(machine: &Observe, Auto { name }: Auto) -> Result<Plan> {
    if Group::read(machine, &name)?.is_automatic() {
        return Ok(Plan::unchanged(format!("{name} already in auto mode")));
    }
    let preview = Outcome::pending(format!("{name} will be put in auto mode"));
    Ok(Plan::change(preview, move |machine| {
        let said = command(machine).arg("--auto").arg(&name).run(machine)?;
        Ok(Outcome::succeeded("").with_changes(map! {"result" => said}))
    }))
}
