//! `salina plan apply` and `salina undo`: jobs whose hosts an earlier job has settled.

use std::path::Path;

use super::{Exit, Invocation, Stop};
use crate::declare::Call;
use crate::jobs::history::PastJob;
use crate::jobs::{Expression, Origin, Plan, Planning, Selection};
use crate::matcher::{DELIMITER, Kind};
use crate::visit::Job;

impl Invocation<'_> {
    /// The plan's flags beat the Saltfile, and the command line beats them.
    pub(super) fn apply_plan(&self, path: &Path) -> Result<Exit, Stop> {
        let plan = Plan::read(path)?;
        let is_of_rollout = |flag: &String| {
            let names = "canary batch batch-by batch-wait max-fail max-procs health-check health-timeout \
                         before-batch after-batch verify-login undo-on-failure keep-undo";
            let name = flag
                .strip_prefix("--")
                .and_then(|flag| flag.split('=').next());
            names.split(' ').any(|known| Some(known) == name)
        };
        // Nothing has vouched for the file yet, so it must not name a roster or an ssh option.
        let flags = Some(plan.head.flags.clone()).filter(|flags| flags.iter().all(is_of_rollout));
        let Some(flags) = &flags.and_then(|flags| self.inheriting(flags)) else {
            return Err(Stop::error("the plan's flags cannot be used"));
        };
        if plan.head.lacks_health_check && flags.rollout.health_check.is_none() {
            return Err(Stop::usage(
                "the plan's health check holds a secret, and was not saved: give --health-check again",
            ));
        }
        let (job, hosts) = (plan.job()?, plan.hosts().join(","));
        Invocation {
            flags,
            ..self.clone()
        }
        .launch(&self.listed(&hosts), &job, Planning::Apply(plan.into()))
    }

    pub(super) fn undo(
        &self,
        jid: &str,
        target: Option<&str>,
        mut call: Call,
    ) -> Result<Exit, Stop> {
        if !call.positional.is_empty() {
            return Err(Stop::usage("write `salina undo JID [TARGET] [test=True]`"));
        }
        call.positional = vec!["job.undone".into(), jid.into()];
        let job = Job::Function {
            name: "state.single".into(),
            call,
        };
        let hosts = match (PastJob::find(&self.config, jid), target) {
            (Ok(past), _) => past.hosts_to_undo(),
            // Another machine ran it, and the hosts themselves know.
            (Err(_), Some(target)) => {
                return self.run_job(&self.flags.targeting.selection(target, None), &job);
            }
            (Err(fault), None) => {
                return Err(fault
                    .note("for a job that another machine ran, name its hosts too")
                    .into());
            }
        };
        if hosts.is_empty() {
            return Err(Stop::error(format!(
                "cannot undo job {jid}: it ran on no host with --keep-undo"
            )));
        }
        let list = hosts.join(",");
        let chosen = target.map(|target| self.flags.targeting.selection(target, None));
        self.run_job(
            &Selection {
                origin: Origin::Among(&hosts),
                ..chosen.unwrap_or(self.listed(&list))
            },
            &job,
        )
    }

    fn listed<'a>(&'a self, text: &'a str) -> Selection<'a> {
        let target = Expression {
            kind: Kind::List,
            text,
            delimiter: DELIMITER,
        };
        Selection {
            target,
            ..self.flags.targeting.selection(text, None)
        }
    }
}
