//! `--rerun-failed`: a job again, on the same hosts and under the same guards, or not at all.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::history::{self, PastJob, RerunSettings};
use super::{Expression, Project, Selected};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::matcher::Kind;
use crate::roster::Target;
use crate::transport::Transport;
use crate::visit::{self, Job};

pub struct Rerun {
    pub past: PastJob,
    settings: RerunSettings,
    /// The hosts that failed, were skipped or never finished.
    failed: IndexSet<String>,
    /// Whether the target and the function come from the record too.
    is_whole: bool,
}

impl Rerun {
    /// With no `jid`, of the project's last job.
    pub fn find(config: &Config, jid: Option<&str>, is_whole: bool) -> Result<Self, Diagnostic> {
        let past = match jid {
            Some(jid) => PastJob::find(config, jid)?,
            None => history::last::find(config)?,
        };
        Ok(Self {
            settings: past.settings_for_rerun(config)?,
            failed: past.unsuccessful().into_iter().collect(),
            past,
            is_whole,
        })
    }

    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    pub fn target(&self) -> Result<Expression<'_>, Diagnostic> {
        let (text, kind) = self.past.target();
        Ok(Expression {
            kind: Kind::named(kind).map_err(|error| self.past.refusal(error))?,
            text,
            delimiter: &self.settings.delimiter,
        })
    }

    pub fn job(&self) -> Result<Job, Diagnostic> {
        self.past.job().ok_or_else(|| {
            let cause = "its arguments are masked in the history, or it was cut off before they \
                         were written";
            let hint = "give the target and the function again, with --rerun-failed";
            self.past.refusal(cause).hint(hint.to_owned())
        })
    }

    /// The flags that `job` inherits. A health check that the record lacks has to be given anew.
    pub fn flags(
        &self,
        project: &Project,
        job: &Job,
        has_health_check: bool,
    ) -> Result<Vec<String>, Diagnostic> {
        let mut flags = self.settings.flags.clone();
        if job.of_states().is_none() {
            flags.retain(|flag| flag != "--undo-on-failure" && flag != "--keep-undo");
        }
        if self.settings.confirms && job.may_apply_states() {
            flags.push("--confirm".into());
        }
        if self.is_whole && project.roster_flags != self.settings.roster {
            flags.extend_from_slice(&self.settings.roster);
        }
        match self.past.health_check() {
            Some(command) => flags.push(format!("--health-check={command}")),
            None if self.settings.checks_health && !has_health_check => {
                let cause = "its health check is masked in the history, or was never written";
                let hint = "give --health-check again, with --rerun-failed";
                return Err(self.past.refusal(cause).hint(hint.to_owned()));
            }
            None => {}
        }
        Ok(flags)
    }

    /// Keeps the hosts that failed, and holds them to the job's own target and exclusions too.
    pub(super) fn narrow(
        &self,
        project: &Project,
        selected: &mut Selected,
    ) -> Result<(), Diagnostic> {
        if project.roster_flags != self.settings.roster {
            let roster = self.settings.roster.join(" ");
            return Err(self
                .past
                .refusal(format!("it ran with another roster: {roster}")));
        }
        let (aim, roster, targets) = (&mut selected.aim, &selected.roster, &mut selected.targets);
        let asked = aim.clone();
        for condition in &self.settings.conditions {
            if !aim.conditions.iter().any(|(known, _)| known == condition) {
                let matcher = Expression::recorded(condition)?.matcher(&selected.trees, roster)?;
                aim.conditions.push((condition.clone(), matcher));
            }
        }
        let chosen: HashSet<_> = targets.iter().map(|target| &target.id).collect();
        let listed: HashMap<_, _> = roster.targets().iter().map(|it| (&it.id, it)).collect();
        for id in self.failed.iter().filter(|id| !chosen.contains(id)) {
            let Some(target) = listed.get(id) else {
                return Err(self
                    .past
                    .refusal(format!("{id} is no longer in the roster")));
            };
            let is_excluded = asked.conditions.iter().any(|(condition, matcher)| {
                condition.is_exclusion && visit::judge_by_roster(matcher, target) == Some(true)
            });
            if !is_excluded && self.was_meant_for(target) {
                return Err(self
                    .past
                    .refusal(format!("{id} no longer matches its target")));
            }
        }
        targets.retain(|target| self.failed.contains(&target.id));
        Ok(())
    }

    /// Whether this same job is known to have matched the host, which must then not drop out unseen.
    pub(super) fn was_meant_for(&self, target: &Target) -> bool {
        self.is_whole && !self.settings.unasked.contains(&target.id)
    }

    pub(super) fn check_destinations(
        &self,
        transport: &Transport,
        targets: &[Target],
    ) -> Result<(), Diagnostic> {
        let has_moved = |target: &&Target| {
            transport.destination(target).as_ref() != self.settings.destinations.get(&target.id)
        };
        let moved = targets.iter().filter(has_moved);
        let moved: Vec<_> = moved.map(|target| &*target.id).collect();
        if moved.is_empty() {
            return Ok(());
        }
        Err(self.past.refusal(format!(
            "the address or the user is not what it was for {}, by the roster, ssh_config or flags \
             such as --user and --sudo",
            moved.join(", ")
        )))
    }
}
