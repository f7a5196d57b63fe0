//! The `git` functions.

use std::path::PathBuf;

use super::Git;
use crate::modules::Function;
use crate::system::text::Operand;
use crate::system::{Act, Observe, Result};
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("git.revision", revision: Revision),
    function!("git.current_branch", current_branch: CurrentBranch),
    function!("git.version", version: Version),
];

arguments! {
    /// Returns the commit that a name stands for in a repository.
    ///
    /// ```sh
    /// salina '*' git.revision /srv/app
    /// ```
    struct Revision {
        /// The repository.
        cwd: PathBuf,
        /// The name.
        rev: Operand = "HEAD",
        /// Abbreviates the answer.
        short: bool = false,
        /// The user to run git as.
        user: Option<String>,
    }
    ignores ["password", "ignore_retcode", "output_encoding"]
}

fn revision(machine: &Act, call: Revision) -> Result<String> {
    let form = if call.short { "--short" } else { "--verify" };
    Git::new(Some(&call.cwd), call.user).run(machine, &["rev-parse", form, &call.rev])
}

arguments! {
    /// Returns the branch that is checked out in a repository, or `HEAD`.
    ///
    /// ```sh
    /// salina '*' git.current_branch /srv/app
    /// ```
    struct CurrentBranch {
        /// The repository.
        cwd: PathBuf,
        /// The user to run git as.
        user: Option<String>,
    }
    ignores ["password", "ignore_retcode", "output_encoding"]
}

fn current_branch(machine: &Act, call: CurrentBranch) -> Result<String> {
    Git::new(Some(&call.cwd), call.user).run(machine, &["rev-parse", "--abbrev-ref", "HEAD"])
}

arguments! {
    /// Returns the version of git.
    ///
    /// ```sh
    /// salina '*' git.version
    /// ```
    struct Version {}
}

fn version(machine: &Observe, _: Version) -> Result<String> {
    let said = machine.command("git").arg("--version").read()?;
    Ok(said.split(' ').nth(2).unwrap_or_default().into())
}
