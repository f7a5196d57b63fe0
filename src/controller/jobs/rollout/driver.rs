//! Taking a job's hosts through its rollout.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::visits::Visits;
use super::{Halt, Rollout, When};
use crate::diagnostic::Diagnostic;
use crate::jobs::history::Recording;
use crate::jobs::hosts::{self, Host};
use crate::jobs::{Event, Interrupt, Listener, NotStarted, Outcome};
use crate::memo::lock;
use crate::pool;
use crate::secrets::Masker;
use crate::visit::{Activity, Answer, Failure, Note, Observer, Status};

type Sender = std::sync::mpsc::Sender<Event>;

/// Takes a host's ID and its answer, on that host's thread.
type Store<'a> = &'a (dyn Fn(&str, &Answer, &Recording) + Sync);

/// By host: what `--confirm` left to apply, or else the answer that stands for the job's.
type Previews<P> = HashMap<String, Result<P, Answer>>;

pub struct Driver<'a, V: Visits> {
    visits: &'a V,
    hosts: &'a [Host],
    rollout: &'a Rollout,
    interrupt: &'a Interrupt,
    previews: Mutex<Previews<V::Previewed>>,
    /// How many hosts have finished with each status.
    counts: [AtomicUsize; Status::ALL.len()],
}

impl<'a, V: Visits> Driver<'a, V> {
    pub fn new(
        visits: &'a V,
        hosts: &'a [Host],
        rollout: &'a Rollout,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self {
            visits,
            hosts,
            rollout,
            interrupt,
            previews: Mutex::default(),
            counts: Default::default(),
        }
    }

    /// Previews on every host and asks. [`Self::run`] then applies just what was shown.
    pub fn confirm(&self, listener: &mut dyn Listener) -> Result<(), NotStarted> {
        let applies_states = |host: &Host| self.visits.applies_states(&host.target);
        if !self.hosts.iter().all(applies_states) {
            let headline = "--confirm is for a function that applies states, without test=True";
            return Err(NotStarted::Usage(Diagnostic::new(headline, "")));
        }
        if !listener.can_confirm() {
            let fault = Diagnostic::new("cannot ask for confirmation", "there is no terminal");
            let hint = "preview with test=True, and then apply without --confirm";
            return Err(fault.hint(hint.to_owned()).into());
        }
        listener.hear(Event::Previewing(self.hosts.len()));
        let work = |_, host: &Host, sender: &Sender| self.preview(host, sender);
        pool::each(self.rollout.max_procs, self.hosts, work, |event| {
            listener.hear(event.unwrap_or(Event::Tick))
        });
        listener.hear(Event::Previewed);

        let may_change = |previewed: &&V::Previewed| V::may_change(previewed);
        let changing = lock(&self.previews)
            .values()
            .flatten()
            .filter(may_change)
            .count();
        match changing {
            0 => Ok(()),
            _ if self.interrupt.is_set() => Err(NotStarted::Interrupted),
            _ if self.interrupt.while_idle(|| listener.confirm(changing)) => Ok(()),
            _ => Err(NotStarted::Declined),
        }
    }

    fn preview(&self, host: &Host, sender: &Sender) {
        let preview = || self.visits.preview(&host.target, observer(host, sender));
        let (answer, previewed) = self
            .attempt(host, preview)
            .unwrap_or_else(|answer| (answer, None));
        // For a host whose pillar says `test: True`, the preview is the whole job.
        let previewed = previewed.filter(|_| !self.was_only_previewed(host));
        let kept = previewed.ok_or_else(|| answer.masked(&Masker::new()));
        lock(&self.previews).insert(host.target.id.clone(), kept);
        self.finish(host, answer, &|_, _, _| (), sender);
    }

    pub fn run(&self, store: Store, listener: &mut dyn Listener) -> Outcome {
        listener.hear(Event::Running(self.hosts.len()));
        let batches = self.rollout.batches(self.hosts);
        let (mut halt, mut stays_drained) = (None, false);
        for (index, batch) in batches.iter().enumerate() {
            if halt.is_none() && index > 0 {
                let were_canaries = index == 1 && self.rollout.canary.is_some();
                halt = self.halt_after(were_canaries.then_some(&batches[0]));
                // Going on could drain the whole fleet.
                halt = halt.or(stays_drained.then_some(Halt::BatchFailed));
                match (halt, self.rollout.wait) {
                    (Some(why), _) => listener.hear(Event::Halted(why)),
                    (None, Some(wait)) => self.interrupt.sleep(wait, || listener.hear(Event::Tick)),
                    (None, None) => {}
                }
            }
            if halt.is_none() && batches.len() > 1 {
                listener.hear(Event::Batch {
                    number: index + 1,
                    count: batches.len(),
                    hosts: hosts::ids(batch.iter().copied()),
                });
            }
            halt = halt.or_else(|| self.around(When::Before, batch, store, listener));
            let unsuccessful = || self.count(Status::Failed) + self.count(Status::Skipped);
            let refused = batch.iter().filter(|host| host.fault.is_some()).count();
            let expected = unsuccessful() + refused;
            self.run_batch(batch, halt, store, listener);
            if halt.is_none() && unsuccessful() <= expected {
                halt = self.around(When::After, batch, store, listener);
            } else {
                stays_drained = self.rollout.has_hooks() && self.rollout.max_fail.is_none();
            }
        }
        if self.interrupt.is_set() {
            return Outcome::Interrupted;
        }
        let worst = (Status::ALL.into_iter()).rfind(|status| self.count(*status) > 0);
        Outcome::Finished(worst.unwrap_or(Status::Ok))
    }

    /// A host that is refused beforehand is not drained. A failure is reported as one more result.
    fn around(
        &self,
        when: When,
        batch: &[&Host],
        store: Store,
        listener: &mut dyn Listener,
    ) -> Option<Halt> {
        let ids = hosts::ids(batch.iter().copied().filter(|host| host.fault.is_none()));
        let sls = self
            .rollout
            .hook(when)
            .filter(|_| !ids.is_empty() && !self.interrupt.is_set())?;
        let host = when.label(sls, &ids);
        let answer = self.visits.around(when, &ids, &mut |seen| {
            listener.hear(Event::Activity(host.clone(), seen))
        })?;
        if answer.is_success() {
            listener.hear(Event::Activity(
                host.clone(),
                Activity::Around(host, answer.into()),
            ));
            return None;
        }
        self.counts[Status::Failed as usize].fetch_add(1, Ordering::Relaxed);
        let recording = Recording::new();
        store(&host, &answer, &recording);
        listener.hear(Event::Finished {
            host,
            answer,
            recording,
        });
        listener.hear(Event::Halted(Halt::Around(when)));
        Some(Halt::Around(when))
    }

    /// With a `halt`, its hosts are only reported as skipped.
    fn run_batch(
        &self,
        batch: &[&Host],
        halt: Option<Halt>,
        store: Store,
        listener: &mut dyn Listener,
    ) {
        let most = self.rollout.max_procs;
        let work = |place, host: &&Host, sender: &Sender| {
            // The first `most` start together, so none of them is stopped by another's failure.
            let answer = match halt.or_else(|| self.too_many_failures().filter(|_| place >= most)) {
                Some(why) => Answer::Skipped(why.to_string()),
                None => (self.attempt(host, || self.visit(host, sender)))
                    .unwrap_or_else(|answer| answer),
            };
            self.counts[answer.status() as usize].fetch_add(1, Ordering::Relaxed);
            self.finish(host, answer, store, sender);
        };
        pool::each(most, batch, work, |event| {
            listener.hear(event.unwrap_or(Event::Tick))
        });
    }

    /// `canaries` are given if they were the last batch.
    fn halt_after(&self, canaries: Option<&[&Host]>) -> Option<Halt> {
        let applies_states = |host: &Host| self.visits.applies_states(&host.target);
        match canaries {
            Some(_) if self.count(Status::Failed) > 0 => Some(Halt::CanaryFailed),
            Some(_) if self.count(Status::Skipped) > 0 => Some(Halt::CanarySkipped),
            Some(canaries)
                if canaries.iter().all(|host| self.was_only_previewed(host))
                    && self.hosts.iter().any(applies_states) =>
            {
                Some(Halt::CanariesOnlyPreviewed)
            }
            _ => self.too_many_failures(),
        }
    }

    fn too_many_failures(&self) -> Option<Halt> {
        (self.rollout).too_many(self.count(Status::Failed), self.hosts.len())
    }

    fn visit(&self, host: &Host, sender: &Sender) -> Answer {
        let (target, observer) = (&host.target, observer(host, sender));
        let previewed = lock(&self.previews).remove(&target.id);
        match previewed {
            Some(Ok(previewed)) => self.visits.apply(target, previewed, observer),
            Some(Err(answer)) => answer,
            None => self.visits.visit(target, observer),
        }
    }

    /// The error is the answer of a host that is not to be visited, or whose visit panicked: a
    /// fault of ours with one host must not cost the others their run or their report.
    fn attempt<T>(&self, host: &Host, visit: impl FnOnce() -> T) -> Result<T, Answer> {
        if self.interrupt.is_set() {
            return Err(Answer::Skipped("the run was interrupted".into()));
        }
        if let Some(fault) = &host.fault {
            return Err(failed(fault.clone()));
        }
        catch_unwind(AssertUnwindSafe(visit))
            .map_err(|_| failed(Diagnostic::new("internal error", "the outcome is unknown")))
    }

    fn finish(&self, host: &Host, answer: Answer, store: Store, sender: &Sender) {
        let recording = match self.visits.has_note(&host.target, Note::SecretsUnknown) {
            true => Recording::withholding(&answer),
            false => Recording::new(),
        };
        store(&host.target.id, &answer, &recording);
        let _ = sender.send(Event::Finished {
            host: host.target.id.clone(),
            answer,
            recording,
        });
    }

    fn was_only_previewed(&self, host: &Host) -> bool {
        self.visits.has_note(&host.target, Note::OnlyPreviewed)
    }

    fn count(&self, status: Status) -> usize {
        self.counts[status as usize].load(Ordering::Relaxed)
    }
}

fn failed(fault: Diagnostic) -> Answer {
    Answer::Failed(Failure::Other(fault))
}

fn observer(host: &Host, sender: &Sender) -> Observer {
    let (host, sender) = (host.target.id.clone(), sender.clone());
    Rc::new(move |seen| drop(sender.send(Event::Activity(host.clone(), seen))))
}
