//! What follows the states of a run that can be undone: the health check, the wait for a fresh
//! login, and putting the host back. None of it needs the link.

use std::thread;
use std::time::{Duration, Instant};

use super::Run;
use super::lock_out::Login;
use super::requisites::Seen;
use crate::declare::Call;
use crate::map;
use crate::modules::{functions, job};
use crate::protocol::{Cause, FromRunner, HealthCheck, Step, ToRunner, Undone, WORD_DUE_WITHIN};
use crate::runner::journal::{Journal, Record};
use crate::runner::word::Awaited;
use crate::system::Act;
use crate::system::undo::kept::Shelf;
use crate::system::undo::{self, Undo};

const BETWEEN_CHECKS: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

pub(super) struct Rollback<'a> {
    run: &'a Run<'a>,
    machine: &'a Act,
    journal: Option<&'a Journal>,
    login: Option<Login>,
}

impl<'a> Rollback<'a> {
    /// `None` for a run that cannot be undone.
    pub fn prepare(
        run: &'a Run<'a>,
        machine: &'a Act,
        journal: Option<&'a Journal>,
    ) -> Option<Self> {
        let options = &run.options.undo;
        (options.is_any() && !run.options.is_preview).then(|| {
            let login = options.on_lock_out.then(|| Login::note(machine));
            undo::current().replace(Undo::default());
            Self {
                run,
                machine,
                journal,
                login,
            }
        })
    }

    /// `is_cut_short` says that some steps did not run.
    pub fn conclude(self, results: &[Option<Seen>], is_cut_short: bool, record: Option<&Record>) {
        let options = &self.run.options.undo;
        let watchers = self.watchers(results);
        let mut undo = undo::current().take().unwrap_or_default();
        let state_of = |step: &usize| &self.run.bundle.states[self.run.bundle.steps[*step].state()];
        undo.watchers.extend(
            watchers
                .iter()
                .map(state_of)
                .map(|state| (state.full_function(), state.arguments.clone())),
        );
        undo.seal(self.machine);

        let has_failed = is_cut_short || results.iter().flatten().any(|seen| seen.has_failed());
        let unhealthy = || self.check_health()?.err().map(Cause::Unhealthy);
        let cause = options
            .on_failure
            .then(|| has_failed.then_some(Cause::States).or_else(unhealthy))
            .flatten();
        if let Some(cause) = cause {
            self.put_back(cause, &undo, &watchers, record);
            return record.into_iter().for_each(Record::end);
        }
        let word = record
            .filter(|_| options.on_lock_out)
            .and_then(Record::await_word);
        record.into_iter().for_each(Record::end);
        if options.on_lock_out && !self.hears_of_login(word.as_ref()) {
            self.put_back(Cause::LockOut, &undo, &watchers, record);
        } else if options.is_kept {
            self.keep(undo);
        }
    }

    /// The steps of the services that watch a state which changed.
    fn watchers(&self, results: &[Option<Seen>]) -> Vec<usize> {
        let changed =
            (0..results.len()).filter(|&state| results[state].is_some_and(|seen| seen.changed));
        let mut steps =
            Vec::from_iter(changed.flat_map(|state| self.run.owed.services_watching(state)));
        steps.retain(|step| !matches!(self.run.bundle.steps[*step], Step::Preview(_)));
        steps.sort_unstable();
        steps.dedup();
        steps
    }

    fn check_health(&self) -> Option<Result<(), String>> {
        let HealthCheck { command, patience } = self.run.options.undo.health_check.as_ref()?;
        let deadline = Instant::now() + *patience;
        loop {
            let limit = deadline
                .saturating_duration_since(Instant::now())
                .max(BETWEEN_CHECKS);
            let call = Call::named(map! {"cmd" => command, "timeout" => limit.as_secs_f64()});
            let complaint = match functions::call(self.machine, "cmd.run", call) {
                Ok(returned) if returned.retcode == 0 => return Some(Ok(())),
                Ok(returned) => format!(
                    "`{command}` ended with exit code {}\n{}",
                    returned.retcode, returned.value
                ),
                Err(error) => error.to_string(),
            };
            if Instant::now() + BETWEEN_CHECKS > deadline {
                return Some(Err(complaint.trim().into()));
            }
            thread::sleep(BETWEEN_CHECKS);
        }
    }

    /// The word comes from a fresh login's runner, or over the link where there is no journal.
    fn hears_of_login(&self, word: Option<&Awaited>) -> bool {
        let (peer, deadline) = (self.run.peer, Instant::now() + WORD_DUE_WITHIN);
        peer.send(&FromRunner::VerifyLogin);
        while Instant::now() < deadline && !word.is_some_and(|word| word.has_come()) {
            match peer.try_receive() {
                Some(ToRunner::LoginWorks(true)) => return true,
                Some(ToRunner::LoginWorks(false)) => break,
                _ => thread::sleep(BETWEEN_LOOKS),
            }
        }
        word.is_some_and(|word| !word.give_up())
    }

    fn put_back(&self, cause: Cause, undo: &Undo, watchers: &[usize], record: Option<&Record>) {
        let put_back = || job::put_back(self.machine, undo);
        let restored = match self.login.as_ref().filter(|_| cause == Cause::LockOut) {
            Some(login) => login.restore_around(self.machine, put_back),
            None => put_back(),
        };
        if restored.iter().all(|line| line.fault.is_none()) {
            watchers.iter().for_each(|step| self.run.owed.settle(*step));
            self.run.owed.forget_this_run();
        }
        let undone = Undone {
            cause,
            restored,
            lasting: undo.lasting.clone(),
            health: self.check_health(),
        };
        record
            .into_iter()
            .for_each(|record| record.note_undone(&undone));
        self.run.peer.send(&FromRunner::Undone(undone));
        if self.run.options.undo.is_kept {
            // So that `salina undo` finds this host done.
            self.keep(Undo::default());
        }
    }

    fn keep(&self, undo: Undo) {
        let jid = &self.run.options.jid;
        let store = |shelf: Shelf| {
            let mut all = shelf.load(jid)?.unwrap_or_default();
            all.absorb(undo);
            shelf.store(self.machine, jid, &all).map(drop)
        };
        let kept = match self.journal {
            Some(journal) => {
                store(Shelf::beside(journal.folder())).map_err(|error| error.to_string())
            }
            None => Err("no folder is writable for it".into()),
        };
        if let Err(why) = kept {
            self.run.peer.send(&FromRunner::UndoNotKept(why));
        }
    }
}
