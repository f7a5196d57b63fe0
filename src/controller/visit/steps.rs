//! The steps of an orchestration, which its runner asks for and the controller runs on other hosts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Activity, Observer, StateResult};
use crate::modules::states::traits_of;
use crate::pool;
use crate::protocol::{Bundle, Conducted, Outcome};

/// How long one step keeps the link to itself, while others may be waiting to start or to end.
const TURN: Duration = Duration::from_millis(50);

pub trait Conducts: Send + Sync {
    /// `number` tells the step from the others of its orchestration.
    fn conduct(&self, number: usize, step: Conducted, tell: &mut dyn FnMut(Activity)) -> Outcome;
    /// Whether what is previewed now is all that may be run later.
    fn is_rehearsing(&self) -> bool;
}

/// Makes the controller itself the host of a run.
#[derive(Clone)]
pub struct Console {
    pub id: String,
    pub conductor: Arc<dyn Conducts>,
    /// The hosts of the batch that the orchestration goes around.
    pub batch: Option<Vec<String>>,
}

enum News {
    Activity(Activity),
    Ended(Outcome),
}

/// The steps that are running, by ticket.
pub struct Steps {
    conductor: Arc<dyn Conducts>,
    running: RefCell<HashMap<u32, Receiver<News>>>,
}

impl Steps {
    pub fn new(console: &Console) -> Self {
        Self {
            conductor: console.conductor.clone(),
            running: RefCell::default(),
        }
    }

    pub fn start(&self, ticket: u32, number: usize, step: Conducted) {
        let ((sender, news), conductor) = (mpsc::channel(), self.conductor.clone());
        // If it does not start, its channel closes, which fails the step.
        let _ = thread::Builder::new()
            .stack_size(pool::STACK_SIZE)
            .spawn(move || {
                let outcome = conductor.conduct(number, step, &mut |seen| {
                    drop(sender.send(News::Activity(seen)))
                });
                drop(conductor);
                sender.send(News::Ended(outcome)).is_ok()
            });
        self.running.borrow_mut().insert(ticket, news);
    }

    /// Waits a moment for the step's end.
    pub fn outcome(&self, ticket: u32, observer: &Observer) -> Option<Outcome> {
        let (running, deadline) = (self.running.borrow(), Instant::now() + TURN);
        let broken = || Some(Outcome::failed("the step stopped on an internal error"));
        let Some(news) = running.get(&ticket) else {
            return broken();
        };
        loop {
            match news.recv_timeout(deadline.checked_duration_since(Instant::now())?) {
                Ok(News::Activity(seen)) => observer(seen),
                Ok(News::Ended(outcome)) => return Some(outcome),
                Err(RecvTimeoutError::Timeout) => return None,
                Err(RecvTimeoutError::Disconnected) => return broken(),
            }
        }
    }

    /// Previews the steps that a rehearsal has passed over, such as those with `onfail`, since the
    /// run itself may come to them.
    pub fn rehearse_others(
        &self,
        bundle: &Bundle,
        results: &mut [StateResult],
        observer: &Observer,
    ) {
        for result in results
            .iter_mut()
            .filter(|_| self.conductor.is_rehearsing())
        {
            let Some(state) = bundle
                .steps
                .get(result.step)
                .map(|step| &bundle.states[step.state()])
            else {
                continue;
            };
            let is_passed_over =
                result.outcome.changes.is_empty() && (!result.ran || state.has_guards());
            let Some(kind) = traits_of(state)
                .step
                .filter(|_| is_passed_over && !state.has_slots())
            else {
                continue;
            };
            let step = Conducted {
                kind,
                id: state.id.clone(),
                arguments: state.arguments.clone(),
                is_preview: true,
            };
            let preview = self
                .conductor
                .conduct(state.attachments.scope, step, &mut |seen| observer(seen));
            let outcome = &mut result.outcome;
            if preview.is_failure() {
                outcome.verdict = preview.verdict;
            }
            if state.controls.is_set("no_log") {
                continue;
            }
            outcome
                .warnings
                .push(format!("If it comes to run after all: {}", preview.comment));
            outcome.changes = preview.changes;
        }
    }
}
