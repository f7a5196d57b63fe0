//! Files that salina finds unasked in the working folder. They can run commands as the user, so one
//! that belongs to someone else is refused, as git refuses such a repository.

use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User};

use super::places::{shown, variable};
use crate::diagnostic::Diagnostic;

/// The variables in which a CI system names its checkout of the project.
const WORKSPACES: [&str; 8] = [
    "BITBUCKET_CLONE_DIR",
    "BUILDKITE_BUILD_CHECKOUT_PATH",
    "BUILD_SOURCESDIRECTORY",
    "CI_PROJECT_DIR",
    "CI_WORKSPACE",
    "DRONE_WORKSPACE",
    "GITHUB_WORKSPACE",
    "WORKSPACE",
];
const CONTAINER_MARKS: [&str; 2] = ["/.dockerenv", "/run/.containerenv"];

/// Fails if `path`, or what it links to, is someone else's. `flag` is the one that names it.
pub fn check(path: &Path, flag: &str) -> Result<(), Diagnostic> {
    let found = [fs::symlink_metadata(path), fs::metadata(path)];
    let mut owners = found.into_iter().flatten().map(|found| found.uid());
    let Some(stranger) = owners.find(|owner| !is_trusted(*owner)) else {
        return Ok(());
    };
    let owner = account(stranger).map_or_else(|| format!("user {stranger}"), |user| user.name);
    let cause = format!("it belongs to {owner}, and could run commands as you");
    let fault = Diagnostic::cannot("trust", shown(path), cause);
    Err(fault.hint(format!("if you trust it, say so with `{flag}`")))
}

fn account(uid: u32) -> Option<User> {
    User::from_uid(Uid::from_raw(uid)).ok()?
}

fn is_trusted(owner: u32) -> bool {
    let me = Uid::effective();
    let called_sudo = || env::var("SUDO_UID").is_ok_and(|uid| uid.parse() == Ok(owner));
    owner == 0 || owner == me.as_raw() || (me.is_root() && called_sudo()) || owns_checkout(owner)
}

/// A job in a container often runs as root, in a checkout that a user outside it made.
fn owns_checkout(owner: u32) -> bool {
    let Ok(here) = env::current_dir() else {
        return false;
    };
    let is_theirs = |folder: &Path| folder.metadata().is_ok_and(|found| found.uid() == owner);
    let workspaces = WORKSPACES.into_iter().filter_map(variable);
    let mut workspaces = workspaces.filter_map(|folder| folder.canonicalize().ok());
    if workspaces.any(|folder| here.starts_with(&folder) && is_theirs(&folder)) {
        return true;
    }
    // Whoever started the container mounted the folder, and its owner cannot log in here.
    let mut their_folders = here.ancestors().take_while(|folder| is_theirs(folder));
    CONTAINER_MARKS.iter().any(|mark| Path::new(mark).exists())
        && account(owner).is_none()
        && their_folders.any(is_mount_point)
}

fn is_mount_point(folder: &Path) -> bool {
    let device = |folder: &Path| folder.metadata().ok().map(|found| found.dev());
    folder
        .parent()
        .is_some_and(|parent| device(parent) != device(folder))
}
