//! The `webutil` states.

use std::path::{Path, PathBuf};

use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::files::{self, Attributes};
use crate::system::lines::{Edit, Lines};
use crate::system::text::{Line, Word, is_blank};
use crate::system::{Act, Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("webutil.user_exists", exists: Exists),
    state!("webutil.user_absent", absent: Absent),
];

fn is_about(name: &str) -> impl Fn(&str) -> bool {
    move |line| line.split(':').next() == Some(name)
}

fn is_listed(file: &Path, name: &str) -> Result<bool> {
    Ok(Lines::read(file)?.iter().any(|line| is_about(name)(&line)))
}

/// `htpasswd` itself would write through any symlink.
fn edit<T>(machine: &Act, file: &Path, change: impl FnOnce(&mut Lines) -> Result<T>) -> Result<T> {
    let file = files::follow(file)?;
    let mut users = Lines::read(&file)?;
    let changed = change(&mut users)?;
    machine.write(&file, &users.content(), Attributes::default())?;
    Ok(changed)
}

arguments! {
    /// Adds a user to an htpasswd file, with Apache's `htpasswd`.
    ///
    /// ```yaml
    /// viewer:
    ///   webutil.user_exists:
    ///     - password: {{ pillar.viewer_password | json }}
    ///     - htpasswd_file: /etc/apache2/users
    ///     - options: B
    /// ```
    struct Exists {
        /// The user.
        name: Word,
        /// The password, which stays off the command line.
        password: Line,
        /// The file, which is made if need be.
        htpasswd_file: PathBuf,
        /// The letters of `htpasswd`'s options, such as `B` for bcrypt.
        options: String = "",
        /// Sets the password on every run.
        force: bool = false,
        /// Sets the password if it is not the one in the file.
        update: bool = false,
    }
}

fn exists(machine: &Observe, state: Exists) -> Result<Plan> {
    let Exists {
        name,
        password,
        htpasswd_file: file,
        options,
        ..
    } = state;
    if let Some(letter) = options.chars().find(|letter| !"mBdsp25".contains(*letter)) {
        refuse!("`options` takes the letter of a hash, not `{letter}`");
    }
    if is_blank(&password) {
        refuse!("`password` is empty or None, and would let anyone in as {name}");
    }
    let matches = || {
        let verify = machine
            .command("htpasswd")
            .args(["-vi", "--"])
            .arg(&file)
            .arg(&name);
        verify.stdin(password.as_bytes()).succeeds()
    };
    if is_listed(&file, &name)? && !state.force && (!state.update || matches()?) {
        return Ok(Plan::unchanged("User already known"));
    }
    let changes = map! {&name => true};
    let preview = Outcome::pending(format!("User '{name}' is set to be added to htpasswd file"));
    Ok(Plan::change(
        preview.with_changes(changes.clone()),
        move |machine| {
            let add = machine
                .command("htpasswd")
                .args([&format!("-ni{options}"), "--"])
                .arg(&name);
            let output = add.stdin(password.as_bytes()).attempt(machine)?;
            if !output.succeeded() {
                refuse!("{}", output.complaint());
            }
            let verb = match edit(machine, &file, |users| {
                users.set(is_about(&name), &output.text())
            })? {
                Edit::Added => "Adding",
                _ => "Updating",
            };
            Ok(
                Outcome::succeeded(format!("{verb} password for user {name}"))
                    .with_changes(changes),
            )
        },
    ))
}

arguments! {
    /// Takes a user out of an htpasswd file.
    ///
    /// ```yaml
    /// viewer:
    ///   webutil.user_absent:
    ///     - htpasswd_file: /etc/apache2/users
    /// ```
    struct Absent {
        /// The user.
        name: Word,
        /// The file.
        htpasswd_file: PathBuf,
    }
}

fn absent(
    _: &Observe,
    Absent {
        name,
        htpasswd_file: file,
    }: Absent,
) -> Result<Plan> {
    if !is_listed(&file, &name)? {
        return Ok(Plan::unchanged("User already not in file"));
    }
    let changes = map! {&name => true};
    let preview = Outcome::pending(format!(
        "User '{name}' is set to be removed from htpasswd file"
    ));
    Ok(Plan::change(
        preview.with_changes(changes.clone()),
        move |machine| {
            edit(machine, &file, |users| Ok(users.remove(is_about(&name))))?;
            Ok(
                Outcome::succeeded(format!("Deleting password for user {name}"))
                    .with_changes(changes),
            )
        },
    ))
}
