//! `git.cloned`: a clone that is made once and never updated.

use std::path::PathBuf;

use super::clone::{clone, is_occupied};
use crate::modules::Plan;
use crate::modules::git::{Git, Login};
use crate::protocol::Outcome;
use crate::system::http::redacted;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse};

arguments! {
    /// Clones a repository if it is not there, and never fetches.
    ///
    /// ```yaml
    /// https://git.example.com/dotfiles.git:
    ///   git.cloned:
    ///     - target: /home/ada/dotfiles
    ///     - user: ada
    /// ```
    pub struct Cloned {
        /// The repository's URL.
        name: Operand,
        /// The folder of the clone.
        target: PathBuf,
        /// The branch to have checked out.
        branch: Option<Operand>,
        login: Login as Included,
    }
}

pub fn plan(machine: &Observe, state: Cloned) -> Result<Plan> {
    if !state.target.is_absolute() {
        refuse!("'target' path must be absolute");
    }
    let git = Git::new(Some(&state.target), state.login.user.clone());
    git.check_folder(machine)?;
    if !is_occupied(&state.target) {
        return Ok(plan_clone(git, state));
    }
    git.require_own_repository(machine)?;
    let exists = format!("Repository already exists at {}", state.target.display());
    let Some(branch) = state.branch else {
        return Ok(Plan::unchanged(exists));
    };
    let current = git.branch(machine)?;
    // A tag leaves no branch checked out.
    let is_at_tag = current == "HEAD"
        && git.commit(machine, &format!("refs/tags/{branch}"))? == git.commit(machine, "HEAD")?;
    if current == *branch || is_at_tag {
        return Ok(Plan::unchanged(format!(
            "{exists} and is checked out to branch '{branch}'"
        )));
    }
    let changes = map! {"branch" => map! {"old" => current, "new" => &branch}};
    let preview = Outcome::pending(format!("Branch would be changed to '{branch}'"));
    let preview = preview.with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        if let Err(error) = git.run(machine, &["checkout", &branch, "--"]) {
            refuse!("Failed to change branch to '{branch}': {error}");
        }
        Ok(Outcome::succeeded(format!("Branch changed to '{branch}'")).with_changes(changes))
    }))
}

fn plan_clone(git: Git, state: Cloned) -> Plan {
    let (url, target) = (redacted(&state.name), state.target.display());
    let changes = map! {"new" => format!("{url} => {target}")};
    let cloned = match &state.branch {
        Some(branch) => format!("cloned to {target} with branch '{branch}'"),
        None => format!("cloned to {target}"),
    };
    let preview =
        Outcome::pending(format!("{url} would be {cloned}")).with_changes(changes.clone());
    Plan::change(preview, move |machine| {
        let git = git.logged_in(machine, &state.name, &state.login)?;
        let options = Vec::from_iter(state.branch.iter().flat_map(|branch| ["--branch", branch]));
        clone(machine, &git, &options, &state.name, &state.target)?;
        Ok(Outcome::succeeded(format!("{url} {cloned}")).with_changes(changes))
    })
}
