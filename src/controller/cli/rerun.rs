//! `--rerun-failed`: a job again, on the same hosts and under the same guards, or not at all.

use std::ffi::OsString;

use clap::ValueEnum;

use super::{Chosen, Exit, Invocation, Stop, job, saltfile};
use crate::diagnostic::Diagnostic;
use crate::jobs::history::{self, PastJob, Terms};
use crate::jobs::{self, Selection};
use crate::matcher::Kind;
use crate::report::terminal;
use crate::roster::{Backend, Target};
use crate::transport::Transport;
use crate::visit::{self, Aim, Job};

pub(super) struct Rerun {
    past: PastJob,
    terms: Terms,
    /// The hosts that failed, were skipped or never finished.
    failed: Vec<String>,
    /// Whether the target and the function come from the record too.
    is_whole: bool,
}

/// With no `asked`, the recorded target and function are used.
pub(super) fn run(
    invocation: &Invocation,
    asked: Option<(&Selection, &Job)>,
) -> Result<Exit, Stop> {
    let rerun = Rerun::find(invocation, asked.is_none())?;
    let jid = &rerun.past.jid;
    if rerun.is_whole && rerun.failed.is_empty() {
        terminal::say(&format!("job {jid} succeeded on every host"));
        return Ok(Exit::Success);
    }
    let recorded;
    let (selection, job) = match asked {
        Some(asked) => asked,
        None => {
            recorded = (rerun.selection()?, rerun.job()?);
            (&recorded.0, &recorded.1)
        }
    };
    let inherited = rerun.inherited_flags(invocation, job)?;
    // They stand between the Saltfile, which they beat, and the command line, which beats them.
    let mut arguments = invocation.arguments.to_vec();
    let after_program = arguments.len().min(1);
    arguments.splice(
        after_program..after_program,
        inherited.iter().map(OsString::from),
    );
    let Ok((flags, ..)) = saltfile::parse_with(arguments) else {
        return Err(rerun.refusal("its flags cannot be used again").into());
    };
    let invocation = Invocation {
        flags: &flags,
        ..invocation.clone()
    };
    terminal::say(&format!("running {} where job {jid} failed", job.name()));
    job::launch(&invocation, selection, job, Some(&rerun))
}

/// The flags that name the roster in use, whatever chose it.
pub(super) fn roster_flags(invocation: &Invocation) -> Result<Vec<String>, Diagnostic> {
    let config = &invocation.config;
    let options = invocation.flags.connection.roster_options(config)?;
    let has_usual_file = matches!(options.backend, Backend::Flat | Backend::Ansible);
    let file = options
        .file
        .or_else(|| has_usual_file.then(|| config.roster_file.clone()));
    let backend = options.backend.to_possible_value();
    let backend = backend.map(|value| format!("--roster={}", value.get_name()));
    let file = file.map(|path| format!("--roster-file={}", path.display()));
    Ok(backend.into_iter().chain(file).collect())
}

impl Rerun {
    pub fn find(invocation: &Invocation, is_whole: bool) -> Result<Self, Diagnostic> {
        let config = &invocation.config;
        let past = match &invocation.flags.targeting.rerun_failed {
            Some(Some(jid)) => PastJob::find(config, jid)?,
            _ => history::last::find(config)?,
        };
        let terms = past.terms_for_rerun(config);
        Ok(Self {
            terms: terms.map_err(|cause| refusal(&past, cause))?,
            failed: past.unsuccessful(),
            past,
            is_whole,
        })
    }

    fn refusal(&self, cause: impl Into<String>) -> Diagnostic {
        refusal(&self.past, cause.into())
    }

    fn selection(&self) -> Result<Selection<'_>, Diagnostic> {
        let (expression, kind) = self.past.target();
        Ok(Selection {
            kind: Kind::named(kind).map_err(|error| self.refusal(error.to_string()))?,
            expression,
            delimiter: &self.terms.delimiter,
        })
    }

    fn job(&self) -> Result<Job, Diagnostic> {
        self.past.job().ok_or_else(|| {
            let cause = "its arguments are masked in the history, or it was cut off before they \
                         were written";
            let hint = "give the target and the function again, with --rerun-failed";
            self.refusal(cause).hint(hint.to_owned())
        })
    }

    fn inherited_flags(&self, invocation: &Invocation, job: &Job) -> Result<Vec<String>, Stop> {
        let mut flags = self.terms.flags.clone();
        if self.terms.confirms && job.may_apply_states() {
            flags.push("--confirm".into());
        }
        if self.is_whole && roster_flags(invocation)? != self.terms.roster {
            flags.extend_from_slice(&self.terms.roster);
        }
        match self.past.health_check() {
            Some(command) => flags.push(format!("--health-check={command}")),
            None if self.terms.checks_health
                && invocation.flags.rollout.health_check().is_none() =>
            {
                let cause = "its health check is masked in the history, or was never written";
                let hint = "give --health-check again, with --rerun-failed";
                return Err(self.refusal(cause).hint(hint.to_owned()).into());
            }
            None => {}
        }
        Ok(flags)
    }

    /// Keeps the hosts that failed, and holds them to the job's own target and exclusions too.
    pub fn narrow(
        &self,
        invocation: &Invocation,
        chosen: &mut Chosen,
        aim: &mut Aim,
    ) -> Result<(), Diagnostic> {
        if roster_flags(invocation)? != self.terms.roster {
            let roster = self.terms.roster.join(" ");
            return Err(self.refusal(format!("it ran with another roster: {roster}")));
        }
        let asked = aim.clone();
        for condition in &self.terms.conditions {
            if !aim.conditions.iter().any(|(known, _)| known == condition) {
                let matcher = jobs::matcher_of(condition, &chosen.trees, &chosen.roster)?;
                aim.conditions.push((condition.clone(), matcher));
            }
        }
        for id in &self.failed {
            let is_it = |target: &&Target| target.id == *id;
            if chosen.targets.iter().any(|target| is_it(&target)) {
                continue;
            }
            let Some(target) = chosen.roster.targets().iter().find(is_it) else {
                return Err(self.refusal(format!("{id} is no longer in the roster")));
            };
            let is_excluded = asked.conditions.iter().any(|(condition, matcher)| {
                condition.is_exclusion && visit::judge_by_roster(matcher, target) == Some(true)
            });
            if self.is_whole && !is_excluded && self.is_owed(target) {
                return Err(self.refusal(format!("{id} no longer matches its target")));
            }
        }
        chosen
            .targets
            .retain(|target| self.failed.contains(&target.id));
        Ok(())
    }

    /// Whether the job is known to have been meant for this host, which is then not dropped quietly.
    pub fn is_owed(&self, target: &Target) -> bool {
        self.is_whole && !self.terms.unasked.contains(&target.id)
    }

    pub fn check_destinations(
        &self,
        transport: &Transport,
        targets: &[Target],
    ) -> Result<(), Diagnostic> {
        let has_moved = |target: &&Target| {
            transport.destination(target).as_ref() != self.terms.destinations.get(&target.id)
        };
        let moved = targets.iter().filter(has_moved);
        let moved: Vec<_> = moved.map(|target| &*target.id).collect();
        if moved.is_empty() {
            return Ok(());
        }
        Err(self.refusal(format!(
            "the address or the user is not what it was for {}, by the roster, ssh_config or flags \
             such as --user and --sudo",
            moved.join(", ")
        )))
    }
}

fn refusal(past: &PastJob, cause: String) -> Diagnostic {
    let failed = past.unsuccessful().join(",");
    let hint = format!("start a new job, with the flags that it needs and `-L {failed}`");
    Diagnostic::new(format!("cannot repeat job {}", past.jid), cause)
        .hint((!failed.is_empty()).then_some(hint))
}
