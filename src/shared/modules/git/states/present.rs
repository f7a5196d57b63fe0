//! `git.present`: a repository that starts empty.

use super::checkout::Log;
use super::clone::{empty, emptying, is_occupied};
use crate::modules::Plan;
use crate::modules::git::Git;
use crate::protocol::Outcome;
use crate::system::files::FilePath;
use crate::system::text::given;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse};

arguments! {
    /// Makes an empty repository where there is none.
    ///
    /// ```yaml
    /// /srv/git/app.git:
    ///   git.present:
    ///     - user: git
    ///     - shared: group
    /// ```
    pub struct Present {
        /// The repository's folder.
        name: FilePath,
        /// Empties a folder that is not a repository.
        force: bool = false,
        /// Makes a repository without a working tree.
        bare: bool = true,
        /// The folder with the hooks and other files that it starts with.
        template: Option<String>,
        /// Where git's own files go, in place of `.git`.
        separate_git_dir: Option<String>,
        /// Who may write to it, as for `git init --shared`.
        shared: Option<Value>,
        /// The user to run git as.
        user: Option<String>,
    }
    ignores ["password", "output_encoding"]
}

pub fn validate(state: &Present) -> Result<()> {
    state.name.require_absolute()
}

pub fn plan(machine: &Observe, state: Present) -> Result<Plan> {
    let name = &state.name;
    let git = Git::new(Some(name), state.user.clone());
    git.check_folder(machine)?;
    let has = |entry: &str| name.join(entry).exists();
    let (is_bare, has_tree) = (has("HEAD") && has("objects"), has(".git"));
    if if state.bare { is_bare } else { has_tree } {
        return Ok(Plan::unchanged(""));
    }
    if is_bare || has_tree {
        // `bare` is on by default, and `force` must not cost a repository its history for that.
        refuse!(
            "{name} is a repository of the other kind. Set `bare: {}`, or remove it",
            Value::from(is_bare)
        );
    }
    let kind = if state.bare { "bare " } else { "" };
    let mut changes = map! {"new" => name};
    let mut preview = format!("New {kind}repository would be created");
    let mut touched = Vec::new();
    let is_forced = is_occupied(name);
    if is_forced {
        if !state.force {
            refuse!(
                "Target '{name}' exists, is non-empty, and is not a git repository. Set the \
                 'force' option to True to remove this directory's contents and proceed with \
                 initializing a repository"
            );
        }
        touched.push(emptying(name, "force", &state.bare)?);
        changes.insert("forced init", true);
        preview = format!(
            "Target directory {name} exists. Since force=True, the contents of {name} would be \
             deleted, and a {kind}repository would be initialized in its place."
        );
    }
    let preview = Outcome::pending(preview).with_changes(changes.clone());
    let plan = Plan::change(preview, move |machine| {
        let name = &state.name;
        let mut log = Log::default();
        log.step(format!("Initialized {kind}repository in {name}"));
        let mut init = git
            .anywhere(machine, &["init"])
            .args(state.bare.then_some("--bare"));
        if let Some(folder) = given(&state.template) {
            init = init.arg(format!("--template={folder}"));
            log.step(format!("Template directory set to {folder}"));
        }
        if let Some(folder) = given(&state.separate_git_dir) {
            init = init.arg(format!("--separate-git-dir={folder}"));
            log.step(format!("Gitdir set to {folder}"));
        }
        init = init.args(state.shared.as_ref().map(|shared| match shared {
            Value::Int(mode) => format!("--shared=0{mode}"),
            word => format!("--shared={}", word.to_string().to_lowercase()),
        }));
        if is_forced {
            // Nothing is removed unless git is there to go on.
            git.anywhere(machine, &["--version"]).read()?;
            empty(machine, name)?;
        }
        init.arg("--").arg(&name.0).run(machine)?;
        Ok(Outcome::succeeded(log.text()).with_changes(changes))
    });
    Ok(plan.touching(touched))
}
