//! Previewing all parts of a job before any of them runs, for `--confirm` and for a saved plan.

use std::path::PathBuf;
use std::sync::Arc;

use super::conductor::{Conductor, Gathered, Ledger, Mode, Part};
use super::history::Recording;
use super::plan::Draft;
use super::{Event, Interrupt, Listener, NotStarted, Outcome, Plan, Rollout};
use crate::diagnostic::{Diagnostic, counted};
use crate::roster::Target;
use crate::visit::{Activity, Answer, Job, Run, Status};

pub enum Planning {
    None,
    /// The job is only previewed, and saved here.
    Save(PathBuf),
    Apply(Box<Plan>),
}

/// Whether it is more than one rollout.
pub fn has_parts(job: &Job, rollout: &Rollout) -> bool {
    matches!(job, Job::Orchestration(_)) || rollout.has_hooks()
}

pub struct Rehearsal<'a> {
    pub run: &'a Arc<Run>,
    pub free: &'a Conductor,
    /// Gives the job itself, as a conductor would run it.
    pub whole: &'a dyn Fn(&Conductor) -> Part,
    pub rollout: &'a Rollout,
    pub interrupt: &'a Interrupt,
}

impl Rehearsal<'_> {
    /// How the job is to run, after the rehearsal that this may take. `planned` gives those of a
    /// plan's hosts that the job is for.
    pub fn mode(
        &self,
        planning: &Planning,
        job: &Job,
        planned: impl FnOnce(&Plan) -> Result<Vec<Target>, Diagnostic>,
        listener: &mut dyn Listener,
    ) -> Result<Mode, NotStarted> {
        match planning {
            Planning::Save(_) => Ok(Mode::Rehearsing(Arc::default())),
            Planning::Apply(plan) => self.of_plan(plan, &planned(plan)?, listener),
            Planning::None if self.rollout.confirms && has_parts(job, self.rollout) => {
                self.for_confirmation(listener)
            }
            Planning::None => Ok(Mode::Free),
        }
    }

    /// Saves a rehearsal that has come to its end. A plan that cannot be saved fails the job.
    pub fn save(
        &self,
        draft: Draft,
        mode: &Mode,
        job: &Job,
        preview: Vec<(String, Answer)>,
        outcome: Outcome,
        listener: &mut dyn Listener,
    ) -> Outcome {
        let (Mode::Rehearsing(ledger), Outcome::Finished(_)) = (mode, outcome) else {
            return outcome;
        };
        let (said, outcome) = match draft.save(self.run, job, self.rollout, ledger, preview) {
            Ok(1) => ("the plan is saved, for 1 host".into(), outcome),
            Ok(hosts) => (
                format!("the plan is saved, for {}", counted(hosts, "host")),
                outcome,
            ),
            Err(fault) => (
                format!("salina: {fault}"),
                Outcome::Finished(Status::Failed),
            ),
        };
        listener.hear(Event::Activity(String::new(), Activity::Said(said)));
        outcome
    }

    fn for_confirmation(&self, listener: &mut dyn Listener) -> Result<Mode, NotStarted> {
        if !listener.can_confirm() {
            let fault = Diagnostic::new("cannot ask for confirmation", "there is no terminal");
            return Err(fault
                .hint("use --save-plan, and then `salina plan apply`".to_owned())
                .into());
        }
        let ledger = Arc::default();
        let gathered = self.rehearse(&ledger, listener)?;
        self.conclude(ledger, gathered, listener)
    }

    fn of_plan(
        &self,
        plan: &Plan,
        targets: &[Target],
        listener: &mut dyn Listener,
    ) -> Result<Mode, NotStarted> {
        let ledger = Arc::new(plan.ledger(targets));
        let witness = plan.check_tree(self.run, &ledger, targets, self.rollout)?;
        let gathered = self.rehearse(&ledger, listener)?;
        plan.compare(&ledger, witness)?;
        self.conclude(ledger, gathered, listener)
    }

    fn rehearse(
        &self,
        ledger: &Arc<Ledger>,
        listener: &mut dyn Listener,
    ) -> Result<Gathered, NotStarted> {
        let conductor = self.free.in_mode(Mode::Rehearsing(ledger.clone()));
        let gathered = conductor.gather((self.whole)(&conductor), &mut |seen| {
            if matches!(seen, Activity::Around(..)) {
                listener.hear(Event::Activity(String::new(), seen));
            }
        });
        if self.interrupt.is_set() {
            Err(NotStarted::Interrupted)
        } else {
            Ok(gathered)
        }
    }

    fn conclude(
        &self,
        ledger: Arc<Ledger>,
        gathered: Gathered,
        listener: &mut dyn Listener,
    ) -> Result<Mode, NotStarted> {
        if self.rollout.confirms {
            listener.hear(Event::Previewing(gathered.answers.len()));
            for (host, answer) in gathered.answers {
                listener.hear(Event::Finished {
                    host,
                    answer,
                    recording: Recording::new(),
                });
            }
            listener.hear(Event::Previewed);
            let changing = ledger.hosts_that_may_change();
            if gathered.halt.is_some()
                || (changing > 0 && !self.interrupt.while_idle(|| listener.confirm(changing)))
            {
                return Err(NotStarted::Declined);
            }
        }
        Ok(Mode::Held(ledger))
    }
}
