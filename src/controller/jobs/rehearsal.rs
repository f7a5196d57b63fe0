//! Previewing all parts of a job before any of them runs, for `--confirm` and for a saved plan.

use std::sync::Arc;

use super::conductor::{Conductor, Gathered, Ledger, Mode, Part};
use super::{Event, Interrupt, Listener, NotStarted, Plan, Rollout};
use crate::diagnostic::Diagnostic;
use crate::roster::Target;
use crate::secrets::Masker;
use crate::visit::{Activity, Run};

pub struct Rehearsal<'a> {
    pub run: &'a Arc<Run>,
    pub free: &'a Conductor,
    /// Gives the job itself, as a conductor would run it.
    pub whole: &'a dyn Fn(&Conductor) -> Part,
    pub rollout: &'a Rollout,
    pub interrupt: &'a Interrupt,
}

impl Rehearsal<'_> {
    pub fn for_confirmation(&self, listener: &mut dyn Listener) -> Result<Mode, NotStarted> {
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

    pub fn of_plan(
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
                let recorded = answer.masked(&Masker::new());
                listener.hear(Event::Finished {
                    host,
                    answer,
                    recorded,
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
