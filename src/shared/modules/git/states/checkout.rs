//! The steps that cloning and updating share, and their account of what was done.

use super::latest::Latest;
use super::remote::{Refs, Wanted};
use crate::modules::git::Git;
use crate::protocol::Outcome;
use crate::refuse;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::value::pattern::glob;

pub struct Checkout {
    pub state: Latest,
    pub git: Git,
    pub remote_refs: Refs,
}

/// What has been done so far, which a failure reports too.
#[derive(Default)]
pub struct Log {
    pub steps: Vec<String>,
    pub changes: Map,
}

impl Log {
    pub fn step(&mut self, step: impl Into<String>) {
        self.steps.push(step.into());
    }

    pub fn text(&self) -> String {
        self.steps.join(". ") + if self.steps.len() > 1 { "." } else { "" }
    }

    /// `comment`, then the steps under a heading if there are any.
    pub fn after(&self, comment: String, heading: &str) -> String {
        match self.steps.is_empty() {
            true => comment,
            false => format!("{comment}\n\n{heading}: {}", self.text()),
        }
    }

    /// Runs steps that end by giving the state's comment.
    pub fn record(steps: impl FnOnce(&mut Self) -> Result<String>) -> Result<Outcome> {
        let mut log = Self::default();
        let outcome = match steps(&mut log) {
            Ok(comment) => Outcome::succeeded(comment),
            Err(error) => Outcome::failed(log.after(error.to_string(), "Changes already made")),
        };
        Ok(outcome.with_changes(log.changes))
    }
}

impl Checkout {
    pub fn upstream(&self, machine: &Observe, branch: &str) -> Result<Option<String>> {
        let upstream = format!("{branch}@{{upstream}}");
        self.git
            .ask(machine, &["rev-parse", "--abbrev-ref", &upstream])
    }

    /// Makes the branch that is checked out track the wanted branch, or nothing.
    pub fn track(&self, machine: &Act, wanted: &Wanted, log: &mut Log) -> Result<()> {
        let branch = self.git.branch(machine)?;
        let change = wanted.retracking(self.upstream(machine, &branch)?.as_deref());
        let Some(change) = change.filter(|_| branch != "HEAD") else {
            return Ok(());
        };
        if wanted.upstream.is_some() {
            self.follow_branch(machine)?;
        }
        let arguments: &[&str] = match &wanted.upstream {
            Some(upstream) => &["branch", "--set-upstream-to", upstream],
            None => &["branch", "--unset-upstream"],
        };
        self.git.run(machine, arguments)?;
        log.step(format!("Tracking branch was {change}"));
        Ok(())
    }

    /// A shallow clone follows one branch of its remote, and git tracks no other.
    fn follow_branch(&self, machine: &Act) -> Result<()> {
        let (git, remote, rev) = (&self.git, &self.state.remote, self.state.rev());
        let setting = format!("remote.{remote}.fetch");
        let refspecs = git.ask(machine, &["config", "--get-all", &setting])?;
        let covers = |refspec: &str| {
            let source = refspec.trim_start_matches('+').split(':').next();
            glob(source.unwrap_or_default(), &format!("refs/heads/{rev}"))
        };
        if !refspecs.unwrap_or_default().lines().any(covers) {
            git.run(
                machine,
                &["remote", "set-branches", "--add", "--", remote, rev],
            )?;
        }
        Ok(())
    }

    pub fn reset(&self, machine: &Act, commit: &str) -> Result<()> {
        self.git
            .run(machine, &["reset", "--hard", commit, "--"])
            .map(drop)
    }

    pub fn update_submodules(&self, machine: &Act, discards_edits: bool) -> Result<()> {
        let mut update = vec!["submodule", "update", "--init", "--recursive"];
        update.extend(discards_edits.then_some("--force"));
        if self.state.submodules
            && let Err(error) = self.git.run(machine, &update)
        {
            refuse!("Failed to update submodules: {error}");
        }
        Ok(())
    }
}
