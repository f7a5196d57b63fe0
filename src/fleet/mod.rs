//! Many hosts at once. Workers emit events, and the caller shows them.

mod select;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::diagnostic::Diagnostic;
use crate::host::{self, Answer, Failure, Job, Run};
use crate::roster::Target;

pub use select::{Selection, select};

/// Each host ends in one `Finished`, whatever becomes of it.
pub enum Event {
    Doing { host: String, what: String },
    Finished { host: String, answer: Answer },
}

/// Runs the job on every target, and hands each event to `show` on the calling thread.
pub fn run(run: &Arc<Run>, targets: &[Target], job: &Job, mut show: impl FnMut(Event)) {
    raise_descriptor_limit();
    let (sender, events) = mpsc::channel();
    let next = AtomicUsize::new(0);
    let take = || targets.get(next.fetch_add(1, Ordering::Relaxed));
    thread::scope(|threads| {
        for _ in 0..run.settings.max_procs.min(targets.len()) {
            let sender = sender.clone();
            let work = move || {
                while let Some(target) = take() {
                    let answer = visit(run, target, job, &sender);
                    let host = target.id.clone();
                    let _ = sender.send(Event::Finished { host, answer });
                }
            };
            let worker = thread::Builder::new().stack_size(host::STACK_SIZE);
            if let Err(error) = worker.spawn_scoped(threads, work) {
                log::warn!("working on fewer hosts at once than asked: {error}");
                break;
            }
        }
        drop(sender);
        events.iter().for_each(&mut show);
    });
    while let Some(target) = take() {
        let (host, answer) = (
            target.id.clone(),
            failed("not started", "no thread could be had"),
        );
        show(Event::Finished { host, answer });
    }
}

fn visit(run: &Arc<Run>, target: &Target, job: &Job, sender: &Sender<Event>) -> Answer {
    if run.is_interrupted() {
        return failed("not started", "the run was interrupted");
    }
    let (host, sender) = (target.id.clone(), sender.clone());
    let progress = Box::new(move |what: &str| {
        let (host, what) = (host.clone(), what.into());
        let _ = sender.send(Event::Doing { host, what });
    });
    // A fault of ours with one host must not cost the others their run or their report.
    let visit = AssertUnwindSafe(|| host::visit(run, target, job, progress));
    catch_unwind(visit).unwrap_or_else(|_| failed("internal error", "the outcome is unknown"))
}

fn failed(headline: &str, cause: &str) -> Answer {
    Answer::Failed(Failure::Other(Diagnostic::new(headline, cause)))
}

/// The usual soft limit, 256 on macOS, is too low for a few hundred hosts at once.
fn raise_descriptor_limit() {
    const WANTED: u64 = 10_240;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < WANTED
    {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(WANTED), hard);
    }
}
