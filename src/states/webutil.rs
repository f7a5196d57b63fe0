//! Users in an htpasswd file.

use std::path::PathBuf;

use super::{Context, Plan, State};
use crate::protocol::Outcome;
use crate::system::text::{Line, Word};
use crate::system::{Result, files};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("webutil.user_exists", exists: Exists),
    state!("webutil.user_absent", absent: Absent),
];

fn is_listed(file: &PathBuf, name: &str) -> Result<bool> {
    let text = files::read_optional(file)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&text)
        .lines()
        .any(|line| line.split(':').next() == Some(name)))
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

fn exists(context: &Context, state: Exists) -> Result<Plan> {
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
    let matches = || {
        let verify = context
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
        move |context| {
            let create = if file.exists() { "" } else { "c" };
            let add = context
                .command("htpasswd")
                .args([&format!("-i{create}{options}"), "--"])
                .arg(&file)
                .arg(&name);
            let output = add.stdin(password.as_bytes()).output()?;
            if !output.succeeded() {
                refuse!("{}", output.complaint());
            }
            Ok(Outcome::succeeded(output.error_text()).with_changes(changes))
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
    _: &Context,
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
        move |context| {
            context
                .command("htpasswd")
                .args(["-D", "--"])
                .arg(&file)
                .arg(&name)
                .run()?;
            Ok(
                Outcome::succeeded(format!("Deleting password for user {name}"))
                    .with_changes(changes),
            )
        },
    ))
}
