//! `git.latest`: its arguments, and the choice between cloning and updating.

use std::path::PathBuf;

use super::checkout::Checkout;
use super::remote::{Kind, Refs, Wanted};
use super::{clone, update};
use crate::declare::FromValue;
use crate::modules::Plan;
use crate::modules::git::{Git, Login};
use crate::modules::waiting::observed;
use crate::system::http::redacted;
use crate::system::text::{Operand, Word};
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

#[derive(Clone, Copy, PartialEq)]
pub enum ForceReset {
    Never,
    Always,
    OnRemoteChanges,
}

impl FromValue for ForceReset {
    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Bool(false) | Value::Int(0) => Ok(Self::Never),
            Value::Bool(true) | Value::Int(1) => Ok(Self::Always),
            Value::Str(text) if text == "remote-changes" => Ok(Self::OnRemoteChanges),
            _ => Err("must be one of True, False, or 'remote-changes'".into()),
        }
    }
}

arguments! {
    /// Clones a repository, or brings its checkout to a revision. Local edits and commits are
    /// discarded only when one of the `force_` arguments says so.
    ///
    /// ```yaml
    /// https://git.example.com/app.git:
    ///   git.latest:
    ///     - target: /srv/app
    ///     - rev: v1.4
    ///     - user: deploy
    /// ```
    pub struct Latest {
        /// The repository's URL.
        pub name: Operand,
        /// The folder of the checkout.
        pub target: PathBuf,
        /// A remote branch, a tag or a commit.
        rev: Option<Operand> = "HEAD",
        /// The local branch to have checked out.
        pub branch: Option<Operand>,
        /// `False` fetches, and leaves the checkout where it is.
        pub update_head: bool = true,
        /// Discards local edits in order to change branch.
        pub force_checkout: bool = false,
        /// Empties a target that is not a repository.
        pub force_clone: bool = false,
        /// Fetches remote branches even if their history was rewritten.
        pub force_fetch: bool = false,
        /// Discards local edits and commits. `remote-changes` does so only when there is an update.
        pub force_reset: ForceReset = ForceReset::Never,
        /// Updates submodules too.
        pub submodules: bool = false,
        /// Makes a repository without a working tree.
        pub bare: bool = false,
        /// Makes a bare repository with all the remote's refs.
        pub mirror: bool = false,
        /// The name of the remote.
        pub remote: Word = "origin",
        /// Fetches all tags.
        pub fetch_tags: bool = true,
        /// Deletes local tags that the remote lacks, and moves those that differ from its. By
        /// default, only in a mirror.
        sync_tags: Option<bool>,
        /// Clones only this many commits.
        pub depth: Option<u32>,
        login: Login as Included,
        /// A glob for the branches to fetch.
        pub refspec_branch: Word = "*",
        /// A glob for the tags to fetch.
        pub refspec_tag: Word = "*",
    }
}

impl Latest {
    /// Empty for an explicit `None`, which does not bring back the default.
    pub fn rev(&self) -> &str {
        self.rev.as_deref().unwrap_or_default()
    }

    pub fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    pub fn syncs_tags(&self) -> bool {
        self.sync_tags.unwrap_or(self.mirror)
    }

    /// The URL and the target, for comments.
    pub fn shown(&self) -> (String, String) {
        (redacted(&self.name), self.target.display().to_string())
    }
}

pub fn validate(state: &Latest) -> Result<()> {
    let target = state.target.display();
    if !state.target.is_absolute() {
        refuse!("target '{target}' is not an absolute path");
    }
    if state.rev().is_empty() {
        refuse!("`rev` is None. Name a revision, or leave it out for the remote's HEAD");
    }
    if state.is_bare() && state.rev() != "HEAD" {
        refuse!("'rev' is not compatible with the 'mirror' and 'bare' arguments");
    }
    Ok(())
}

pub fn plan(machine: &Observe, state: Latest) -> Result<Plan> {
    let (url, target) = state.shown();
    if state.target.is_file() {
        refuse!("Target '{target}' exists and is a regular file, cannot proceed");
    }
    let git = Git::new(Some(&state.target), state.login.user.clone());
    let git = git.logged_in(machine, &state.name, &state.login)?;
    git.check_folder(machine)?;
    let has_git = git.anywhere(machine, &["--version"]).read();
    observed!(has_git, "Repository {url} would be cloned to {target}");

    let remote_refs = Refs::of_remote(machine, &git, &state.name)?;
    let wanted = Wanted::find(&remote_refs, state.rev(), &state.remote)?;
    if state.depth.is_some() && wanted.as_ref().is_some_and(|w| w.kind == Kind::Commit) {
        refuse!(
            "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote \
             repository"
        );
    }
    let sign = if state.is_bare() { "refs" } else { ".git" };
    let exists = state.target.join(sign).exists();
    let wanted = wanted.filter(|_| !state.is_bare());
    let checkout = Checkout {
        state,
        git,
        remote_refs,
    };
    match exists {
        true => update::plan(machine, checkout, wanted),
        false => clone::plan(checkout, wanted),
    }
}
