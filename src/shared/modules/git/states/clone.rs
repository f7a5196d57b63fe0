//! `git.latest` where there is no repository yet.

use std::fs;
use std::path::Path;

use super::checkout::{Checkout, Log};
use super::remote::{Kind, Wanted};
use crate::modules::Plan;
use crate::modules::file::effects;
use crate::modules::git::Git;
use crate::protocol::{Effect, Outcome};
use crate::system::files::{self, Mounts};
use crate::system::{Act, IoContext, Result};
use crate::{map, refuse};

pub fn is_occupied(target: &Path) -> bool {
    fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_some())
}

pub fn clone(machine: &Act, git: &Git, options: &[&str], url: &str, target: &Path) -> Result<()> {
    git.check_folder(machine)?;
    let clone = git.anywhere(machine, &["clone"]).args(options);
    let output = clone.args(["--", url]).arg(target).attempt(machine)?;
    if !output.succeeded() {
        refuse!("Clone failed: {}", output.complaint());
    }
    Ok(())
}

/// The effect of [`empty`], if that is safe. `argument` is what asks for it.
pub fn emptying(target: &Path, argument: &str, after: &impl serde::Serialize) -> Result<Effect> {
    if fs::canonicalize(target).doing("read", target)? == Path::new("/") {
        refuse!("`{argument}` will not empty /");
    }
    let (mounts, hint) = (
        Mounts::below(target)?,
        format!("Unmount it, or leave out `{argument}`"),
    );
    for point in mounts.points() {
        mounts.keep_out(point, "remove", &hint)?;
    }
    Ok(effects::replacing(&files::follow(target)?, after))
}

pub fn empty(machine: &Act, target: &Path) -> Result<()> {
    for entry in files::walk(target, Some(1)) {
        machine.remove(&entry?.0)?;
    }
    Ok(())
}

pub fn plan(checkout: Checkout, wanted: Option<Wanted>) -> Result<Plan> {
    let state = &checkout.state;
    let (url, target) = state.shown();
    let is_forced = state.force_clone && state.target.is_dir();
    let mut changes = map! {"new" => format!("{url} => {target}")};
    let mut touched = Vec::new();
    let preview = if is_forced {
        let after = (&url, wanted.as_ref().map(|wanted| &wanted.commit));
        touched.push(emptying(&state.target, "force_clone", &after)?);
        changes.insert("forced clone", true);
        format!(
            "Target directory {target} exists. Since force_clone=True, the contents of {target} \
             would be deleted, and {url} would be cloned into this directory."
        )
    } else if is_occupied(&state.target) {
        refuse!(
            "Target '{target}' exists, is non-empty and is not a git repository. Set the \
             'force_clone' option to True to remove this directory's contents and proceed with \
             cloning the remote repository"
        )
    } else {
        format!("Repository {url} would be cloned to {target}")
    };
    let preview = Outcome::pending(preview).with_changes(changes);
    Ok(Plan::change(preview, move |machine| {
        Log::record(|log| {
            if is_forced {
                empty(machine, &checkout.state.target)?;
                log.changes.insert("forced clone", true);
            }
            checkout.make(machine, wanted.as_ref(), log)?;
            Ok(log.text())
        })
    })
    .touching(touched))
}

impl Checkout {
    fn make(&self, machine: &Act, wanted: Option<&Wanted>, log: &mut Log) -> Result<()> {
        let Self { state, git, .. } = self;
        let (mut options, manner) = match (state.mirror, state.bare) {
            (true, _) => (vec!["--mirror"], " as mirror"),
            (false, true) => (vec!["--bare"], " as bare repository"),
            (false, false) => (Vec::new(), ""),
        };
        if &*state.remote != "origin" {
            options.extend(["--origin", &state.remote]);
        }
        let depth = state.depth.map(|depth| depth.to_string());
        if let Some(depth) = &depth {
            options.extend(["--depth", depth]);
            if wanted.is_some_and(|wanted| wanted.kind != Kind::Head) {
                options.extend(["--branch", state.rev()]);
            }
        }
        clone(machine, git, &options, &state.name, &state.target)?;
        let (url, target) = state.shown();
        log.changes.insert("new", format!("{url} => {target}"));
        log.step(format!("{url} cloned to {target}{manner}"));

        if let Some(wanted) = wanted {
            let tip = |branch| git.commit(machine, &format!("refs/heads/{branch}"));
            if let Some(branch) = &state.branch
                && tip(branch)?.is_none()
            {
                git.run(machine, &["checkout", "-b", branch, wanted.start(), "--"])?;
                let start = &wanted.shown;
                log.step(format!(
                    "Branch '{branch}' checked out, with {start} as a starting point"
                ));
            }
            if !wanted.is(git.commit(machine, "HEAD")?.as_deref()) {
                self.reset(machine, &wanted.commit)?;
                log.step(format!("Repository was reset to {}", wanted.shown));
            }
            self.track(machine, wanted, log)?;
            self.update_submodules(machine, false)?;
        }
        if let Some(head) = git.commit(machine, "HEAD")? {
            log.changes
                .insert("revision", map! {"old" => (), "new" => head});
        }
        Ok(())
    }
}
