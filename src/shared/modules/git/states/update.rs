//! `git.latest` where the repository exists.

use super::checkout::{Checkout, Log};
use super::fetch::Drift;
use super::latest::ForceReset;
use super::remote::{Kind, Refs, Wanted, short};
use crate::modules::Plan;
use crate::protocol::Outcome;
use crate::system::{Act, Observe, Result};
use crate::{map, refuse};

/// How the working tree gets from where it is to the wanted revision.
struct Move {
    wanted: Wanted,
    head: Option<String>,
    branch: String,
    /// The branch to check out first, and whether it is yet to be made.
    switch: Option<(String, bool)>,
    /// Where the branch that will be moved stands.
    base: Option<String>,
    has_edits: bool,
    /// Whether the edits make this a forced update, whatever the history.
    must_reset: bool,
    /// Whether the wanted commit has to be fetched first.
    needs_fetch: bool,
    /// Whether `update_head: False` keeps the working tree where it is.
    is_held: bool,
}

impl Move {
    fn observe(
        machine: &Observe,
        checkout: &Checkout,
        local: &Refs,
        wanted: Wanted,
    ) -> Result<Self> {
        let Checkout { state, git, .. } = checkout;
        let (head, branch) = (git.commit(machine, "HEAD")?, git.branch(machine)?);
        let other = state.branch.as_deref().filter(|other| *other != branch);
        let tip = other.and_then(|other| local.commit(&format!("refs/heads/{other}")));
        // Unlike `diff`, `status` can be kept from rewriting the index.
        let mut status = vec!["status", "--porcelain", "--untracked-files=no"];
        // Submodules that the state leaves alone would count as edits for ever.
        status.extend((!state.submodules).then_some("--ignore-submodules=all"));
        let status = git.read(machine, &status)?;
        let has_edits = !status.is_empty();
        Ok(Self {
            base: match other {
                Some(_) => Some(tip.unwrap_or(&wanted.commit).into()),
                None => head.clone(),
            },
            switch: other.map(|other| (other.into(), tip.is_none())),
            is_held: !state.update_head && other.is_none() && !wanted.is(head.as_deref()),
            needs_fetch: git.commit(machine, &wanted.commit)?.is_none(),
            must_reset: has_edits && state.force_reset != ForceReset::OnRemoteChanges,
            wanted,
            head,
            branch,
            has_edits,
        })
    }

    fn is_there(&self) -> bool {
        self.wanted.is(self.head.as_deref())
    }

    /// `None` until the wanted commit has been fetched.
    fn is_fast_forward(&self, machine: &Observe, checkout: &Checkout) -> Result<Option<bool>> {
        let (git, commit) = (&checkout.git, &self.wanted.commit);
        Ok(match &self.base {
            _ if self.must_reset => Some(false),
            _ if git.commit(machine, commit)?.is_none() => None,
            Some(base) => Some(git.is_ancestor(machine, base, commit)?),
            None => Some(true),
        })
    }

    /// Refuses to lose work unless the state allows it.
    fn check(&self, checkout: &Checkout, is_fast_forward: Option<bool>) -> Result<()> {
        let from = short(self.base.as_deref().unwrap_or_default());
        let to = short(&self.wanted.commit);
        if is_fast_forward == Some(false) && checkout.state.force_reset == ForceReset::Never {
            if self.has_edits {
                refuse!(
                    "Repository would be updated from {from} to {to}, but there are uncommitted \
                     changes. Set 'force_reset' to True (or 'remote-changes') to force this update \
                     and discard these changes."
                );
            }
            refuse!(
                "Repository would be updated to {to}, but this is not a fast-forward merge. Set \
                 'force_reset' to True to force this update."
            );
        }
        if self.switch.is_some() && self.has_edits && !checkout.state.force_checkout {
            refuse!(
                "Local branch '{}' has uncommitted changes. Set 'force_checkout' to True to discard \
                 them and proceed.",
                self.branch
            );
        }
        Ok(())
    }

    fn preview(&self, machine: &Observe, checkout: &Checkout, log: &mut Log) -> Result<()> {
        let is_fast_forward = self.is_fast_forward(machine, checkout)?;
        self.check(checkout, is_fast_forward)?;
        let Wanted { commit, shown, .. } = &self.wanted;
        let from = short(self.head.as_deref().unwrap_or("nothing"));
        let to = short(commit);
        let verb = match is_fast_forward {
            Some(true) => "fast-forwarded",
            Some(false) => "hard-reset",
            None => "updated",
        };
        match &self.switch {
            Some((branch, true)) => log.step(format!(
                "New branch '{branch}' would be checked out, with {shown} as a starting point"
            )),
            Some((branch, false)) => log.step(format!(
                "Branch '{branch}' would be checked out and {verb} to {to}"
            )),
            None if self.is_there() => {}
            None => log.step(format!("Repository would be {verb} from {from} to {to}")),
        }
        if !self.is_there() {
            let revision = map! {"old" => self.head.clone(), "new" => commit};
            log.changes.insert("revision", revision);
        } else if self.must_reset {
            log.step("Uncommitted changes would be discarded");
            log.changes.insert("forced update", true);
        }
        let branch = self.switch.as_ref().map_or(&self.branch, |to| &to.0);
        let upstream = checkout.upstream(machine, branch)?;
        let change = self.wanted.retracking(upstream.as_deref());
        if let Some(change) = change.filter(|_| branch != "HEAD") {
            log.step(format!("Tracking branch would be {change}"));
        }
        Ok(())
    }

    fn perform(&self, machine: &Act, checkout: &Checkout, log: &mut Log) -> Result<()> {
        let (Checkout { state, git, .. }, wanted) = (checkout, &self.wanted);
        let Wanted { commit, shown, .. } = wanted;
        if git.commit(machine, commit)?.is_none() {
            let (rev, (url, _)) = (state.rev(), state.shown());
            refuse!("Fetch did not successfully retrieve rev '{rev}' from {url}");
        }
        let is_fast_forward = self.is_fast_forward(machine, checkout)?;
        self.check(checkout, is_fast_forward)?;
        if let Some((branch, is_new)) = &self.switch {
            let switch = git
                .command(machine, &["checkout"])
                .args(state.force_checkout.then_some("--force"));
            if *is_new {
                switch
                    .args(["-b", branch, wanted.start(), "--"])
                    .run(machine)?;
                log.step(format!(
                    "New branch '{branch}' was checked out, with {shown} as a starting point"
                ));
            } else {
                switch.args([branch, "--"]).run(machine)?;
                log.step(format!("'{branch}' was checked out"));
            }
        }
        if self.has_edits {
            checkout.reset(machine, "HEAD")?;
            log.step("Uncommitted changes were discarded");
        }
        // After a fetch Salt goes by the history alone, since the edits are gone by now.
        let is_forced = match &self.base {
            Some(base) if self.needs_fetch => !git.is_ancestor(machine, base, commit)?,
            _ => is_fast_forward == Some(false),
        };
        if is_forced {
            checkout.reset(machine, commit)?;
            log.step(format!("Repository was hard-reset to {shown}"));
            log.changes.insert("forced update", true);
        }
        checkout.track(machine, wanted, log)?;
        if !wanted.is(git.commit(machine, "HEAD")?.as_deref()) {
            git.run(machine, &["merge", "--ff-only", commit])?;
            log.step(match wanted.kind {
                Kind::Head | Kind::Branch => format!("Repository was fast-forwarded to {shown}"),
                Kind::Tag | Kind::Commit => {
                    format!("Repository was reset to {} (fast-forward)", state.rev())
                }
            });
        }
        // A submodule keeps the URL that it was cloned from until it is told of a new one.
        if let Some(old) = self.head.as_deref().filter(|_| state.submodules)
            && git
                .ask(
                    machine,
                    &["diff", "--quiet", old, "HEAD", "--", ".gitmodules"],
                )?
                .is_none()
        {
            git.run(machine, &["submodule", "sync", "--recursive"])?;
        }
        checkout.update_submodules(machine, self.has_edits)
    }

    /// The comment for a working tree that is to be left alone.
    fn reason_to_stay(&self, checkout: &Checkout) -> Option<String> {
        if self.is_held {
            return Some(format!(
                "{} is already present and local HEAD ({}) does not match, but update_head=False. \
                 HEAD has not been updated locally.",
                self.wanted.shown.replacen("remote HEAD", "Remote head", 1),
                short(self.head.as_deref().unwrap_or_default())
            ));
        }
        let keeps_edits = self.has_edits && checkout.state.force_reset != ForceReset::Always;
        (keeps_edits && self.is_there()).then(|| {
            format!(
                "Repository {} is up-to-date, but with uncommitted changes. Set 'force_reset' to \
                 True to purge uncommitted changes.",
                checkout.state.target.display()
            )
        })
    }
}

fn check_moved_tag(checkout: &Checkout, local: &Refs, wanted: &Wanted) -> Result<()> {
    let rev = checkout.state.rev();
    if let Some(own) = local.commit(&format!("refs/tags/{rev}"))
        && wanted.kind == Kind::Tag
        && own != wanted.commit
        && checkout.state.force_reset == ForceReset::Never
    {
        refuse!(
            "'{rev}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 \
             ({}). Set 'force_reset' to True to force this update.",
            short(&wanted.commit),
            short(own)
        );
    }
    Ok(())
}

fn has_stale_submodules(machine: &Observe, checkout: &Checkout) -> Result<bool> {
    let query = ["submodule", "status", "--recursive"];
    let status = || checkout.git.read(machine, &query);
    Ok(checkout.state.submodules && status()?.lines().any(|line| !line.starts_with(' ')))
}

pub fn plan(machine: &Observe, checkout: Checkout, wanted: Option<Wanted>) -> Result<Plan> {
    checkout.git.require_own_repository(machine)?;
    let local = Refs::of_local(machine, &checkout.git)?;
    let old_head = checkout.git.commit(machine, "HEAD")?;
    let drift = Drift::observe(machine, &checkout, &local, wanted.as_ref())?;
    let mut log = Log::default();
    drift.preview(&checkout, &mut log);

    let target = checkout.state.target.display();
    let mut settled = format!("Repository {target} is up-to-date");
    let mut movement = None;
    if let Some(wanted) = wanted.clone() {
        check_moved_tag(&checkout, &local, &wanted)?;
        let planned = Move::observe(machine, &checkout, &local, wanted)?;
        if let Some(reason) = planned.reason_to_stay(&checkout) {
            settled = reason;
        } else {
            planned.preview(machine, &checkout, &mut log)?;
            if has_stale_submodules(machine, &checkout)? {
                log.step("Submodules would be updated");
            }
            movement = Some(planned);
        }
    } else if old_head.is_some() && !checkout.state.is_bare() {
        refuse!(
            "Remote repository is empty, cannot update from a non-empty to an empty repository"
        );
    }
    if log.steps.is_empty() && drift.is_none() {
        return Ok(Plan::unchanged(settled));
    }

    if log.changes.is_empty() {
        log.changes = drift.tag_changes();
    }
    // Salt counts a new URL, branch name or upstream as no change, and trees watch on that basis.
    let preview = match log.changes.is_empty() && !(checkout.state.is_bare() && drift.is_behind) {
        true => Outcome::succeeded(log.after(settled.clone(), "Changes that would be made")),
        false => Outcome::pending(log.text()).with_changes(log.changes),
    };
    Ok(Plan::change(preview, move |machine| {
        Log::record(|log| {
            drift.mend(machine, &checkout, wanted.as_ref(), log)?;
            if let Some(movement) = &movement {
                movement.perform(machine, &checkout, log)?;
            }
            let head = checkout.git.commit(machine, "HEAD")?;
            if head == old_head {
                return Ok(log.after(settled, "Changes made"));
            }
            log.changes
                .insert("revision", map! {"old" => old_head, "new" => head});
            Ok(log.text())
        })
    }))
}
