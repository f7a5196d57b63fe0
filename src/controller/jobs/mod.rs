//! Many hosts at once. Workers emit events, and the caller shows them.

pub mod guard;
pub mod history;
pub mod pool;
mod returner;
mod rollout;
pub mod schedule;
mod select;
mod survey;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::protocol::Returned;
use crate::roster::Target;
use crate::secrets::Masker;
use crate::visit::{self, Answer, Failure, Job, Note, Observer, Previewed, Run, Sign, Status};
use history::Record;
use pool::Sender;
use returner::Returner;

pub use rollout::{Amount, Rollout};
pub use select::{Selection, Shard, matcher_of, select};
pub use survey::Survey;

const WITHHELD: &str = "not recorded: the secrets of this host's pillar were not known";

/// Each host ends in one `Finished`, whatever becomes of it.
pub enum Event {
    Batch {
        number: usize,
        count: usize,
        hosts: Vec<String>,
    },
    /// The rollout starts no more hosts, for this reason.
    Halted(String),
    Sign {
        host: String,
        sign: Sign,
    },
    /// `recorded` is the answer with every secret masked.
    Finished {
        host: String,
        answer: Answer,
        recorded: Answer,
    },
    /// Nothing has happened for a moment.
    Tick,
}

/// One job on its targets.
pub struct Fleet<'a> {
    run: &'a Arc<Run>,
    survey: &'a Survey,
    targets: &'a [Target],
    job: &'a Job,
    returner: Option<Returner>,
    /// By host, once `--confirm` has previewed: a package to apply, or else the host's answer.
    previewed: Mutex<HashMap<String, Result<Previewed, Answer>>>,
}

impl<'a> Fleet<'a> {
    pub fn new(run: &'a Arc<Run>, survey: &'a Survey, job: &'a Job) -> Result<Self, Diagnostic> {
        job.remember_secrets(&run.trees.pillars.secret_keys);
        let returner = Returner::configured(&run.trees.config)?;
        Ok(Self {
            run,
            survey,
            targets: &survey.targets,
            job,
            returner,
            previewed: Mutex::default(),
        })
    }

    /// Previews on every host, and keeps the packages for [`Self::run`].
    pub fn preview(&self, show: impl FnMut(Event)) {
        let work = |_, target: &Target, sender: &Sender| {
            let mut package = None;
            let answer = self.guarded(target, || {
                let answer;
                (answer, package) =
                    visit::preview(self.run, target, self.job, observer(target, sender));
                answer
            });
            // For a host whose pillar says `test: True`, the preview is the whole job.
            let package = package.filter(|_| !self.is_only_previewed(target));
            let kept = package.ok_or_else(|| answer.masked(&Masker::new()));
            self.previewed().insert(target.id.clone(), kept);
            let _ = sender.send(self.finished(target, answer));
        };
        pool::each(self.run.settings.max_procs, self.targets, work, show);
    }

    pub fn hosts_that_may_change(&self) -> usize {
        self.previewed()
            .values()
            .flatten()
            .filter(|previewed| previewed.may_change())
            .count()
    }

    fn previewed(&self) -> MutexGuard<'_, HashMap<String, Result<Previewed, Answer>>> {
        self.previewed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the job batch by batch, and hands each event to `show` on the calling thread.
    pub fn run(&self, rollout: &Rollout, record: Option<&Record>, mut show: impl FnMut(Event)) {
        let settings = &self.run.settings;
        let group_of = |target: &Target| self.survey.groups.get(&target.id).cloned();
        let batches = rollout.batches(self.targets, group_of);
        let (failures, skipped) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let finish = |target: &Target, answer: Answer| {
            let status = answer.status();
            failures.fetch_add(usize::from(status == Status::Failed), Ordering::Relaxed);
            skipped.fetch_add(usize::from(status == Status::Skipped), Ordering::Relaxed);
            let event = self.finished(target, answer);
            if let Event::Finished { host, recorded, .. } = &event {
                record.inspect(|record| record.add(host, recorded));
                self.returner
                    .as_ref()
                    .inspect(|returner| returner.hand_over(self.run, self.job, host, recorded));
            }
            event
        };

        let mut halted = None;
        for (index, batch) in batches.iter().enumerate() {
            if halted.is_none() {
                let failures = failures.load(Ordering::Relaxed);
                let canaries = (rollout.canary.is_some() && index == 1).then(|| &batches[0]);
                let reason = match canaries {
                    Some(_) if failures > 0 => Some("a canary failed".into()),
                    Some(_) if skipped.load(Ordering::Relaxed) > 0 => {
                        Some("a canary was skipped".into())
                    }
                    Some(canaries) if self.prove_nothing(canaries) => Some(
                        "the canaries were only previewed; --exclude them, or give test=True"
                            .into(),
                    ),
                    _ => rollout.too_many(failures, self.targets.len()),
                };
                halted = reason.inspect(|why| show(Event::Halted(why.clone())));
            }
            if halted.is_none() && batches.len() > 1 {
                self.pause(
                    if index > 0 {
                        rollout.wait
                    } else {
                        Duration::ZERO
                    },
                    &mut show,
                );
                let hosts = batch.iter().map(|target| target.id.clone()).collect();
                show(Event::Batch {
                    number: index + 1,
                    count: batches.len(),
                    hosts,
                });
            }
            let work = |place, target: &&Target, sender: &Sender| {
                // Those that start together do so whatever becomes of the first of them.
                let has_waited = place >= settings.max_procs;
                let halted = halted.clone().or_else(|| {
                    rollout
                        .too_many(failures.load(Ordering::Relaxed), self.targets.len())
                        .filter(|_| has_waited)
                });
                let answer = match halted {
                    Some(why) => Answer::Skipped(why),
                    None => self.guarded(target, || self.visit(target, observer(target, sender))),
                };
                let _ = sender.send(finish(target, answer));
            };
            pool::each(settings.max_procs, batch, work, &mut show);
        }
    }

    fn is_only_previewed(&self, target: &Target) -> bool {
        self.run.notes.has(&target.id, Note::OnlyPreviewed)
    }

    /// Whether these hosts were only previewed, while others may be changed.
    fn prove_nothing(&self, canaries: &[&Target]) -> bool {
        let config = &self.run.trees.config;
        let may_change = |target: &Target| self.job.previews_states(config, target) == Some(false);
        canaries.iter().all(|target| self.is_only_previewed(target))
            && self.targets.iter().any(may_change)
    }

    fn finished(&self, target: &Target, answer: Answer) -> Event {
        let cannot_mask = self.run.notes.has(&target.id, Note::SecretsUnknown);
        let recorded = match &answer {
            Answer::Value(returned) if cannot_mask => Answer::Value(Returned {
                value: WITHHELD.into(),
                retcode: returned.retcode,
            }),
            // An error can quote the command and its output.
            Answer::Failed(Failure::Other(_)) if cannot_mask => {
                Answer::Failed(Failure::Other(Diagnostic::new(WITHHELD, "")))
            }
            _ => answer.for_the_record(&Masker::new()),
        };
        Event::Finished {
            host: target.id.clone(),
            answer,
            recorded,
        }
    }

    fn visit(&self, target: &Target, observer: Observer) -> Answer {
        let previewed = self.previewed().remove(&target.id);
        match previewed {
            Some(Ok(previewed)) => visit::objection_at_login(self.run, target)
                .unwrap_or_else(|| visit::apply_previewed(self.run, target, previewed, observer)),
            Some(Err(answer)) => answer,
            None => visit::visit(self.run, target, self.job, observer),
        }
    }

    /// A fault of ours with one host must not cost the others their run or their report.
    fn guarded(&self, target: &Target, visit: impl FnOnce() -> Answer) -> Answer {
        if self.run.is_interrupted() {
            return Answer::Skipped("the run was interrupted".into());
        }
        if let Some(failure) = self.survey.failure_of(target) {
            return failure;
        }
        let crashed = |_| {
            Answer::Failed(Failure::Other(Diagnostic::new(
                "internal error",
                "the outcome is unknown",
            )))
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(visit)).unwrap_or_else(crashed)
    }

    fn pause(&self, length: Duration, show: &mut impl FnMut(Event)) {
        let started = std::time::Instant::now();
        while started.elapsed() < length && !self.run.is_interrupted() {
            std::thread::sleep(Duration::from_millis(50));
            show(Event::Tick);
        }
    }
}

fn observer(target: &Target, sender: &Sender) -> Observer {
    let (host, sender) = (target.id.clone(), sender.clone());
    Rc::new(move |sign| {
        drop(sender.send(Event::Sign {
            host: host.clone(),
            sign,
        }))
    })
}

/// Fills the grain cache. A host that cannot be reached says so when its own turn comes.
pub fn learn_grains<'a>(run: &Arc<Run>, targets: impl Iterator<Item = &'a Target>) {
    let greet = |_, target: &&Target, _: &Sender| {
        if !run.is_interrupted() {
            drop(visit::greet(run, target));
        }
    };
    pool::each(
        run.settings.max_procs,
        &Vec::from_iter(targets),
        greet,
        drop,
    );
}
