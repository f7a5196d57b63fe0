//! Many hosts at once: selection, rollouts, the schedule and the history. It prints nothing and
//! parses no flag. What happens goes to a [`Listener`].

mod conductor;
mod guard;
pub mod history;
mod hosts;
mod interrupt;
mod launcher;
mod plan;
mod project;
mod rehearsal;
mod rerun;
mod returner;
mod rollout;
pub mod schedule;
mod select;

use crate::diagnostic::Diagnostic;
use crate::visit::{Activity, Answer, Job, Status};

pub use interrupt::Interrupt;
pub use launcher::{Launcher, new_jid};
pub use plan::Plan;
pub use project::{Project, Selected};
pub use rehearsal::Planning;
pub use rerun::Rerun;
pub use rollout::{Amount, Halt, Rollout};
pub use select::{Expression, Origin, Selection, Shard};

/// The one way to run a job, whoever asks for it. [`Launcher`] does it on real hosts.
///
/// The job's ID belongs to the implementer, so several calls can be the steps of one job.
pub trait Jobs {
    /// Returns when every host has finished. A host's failure is an [`Outcome`], not an error.
    fn run(
        &self,
        selection: &Selection,
        job: &Job,
        rollout: &Rollout,
        listener: &mut dyn Listener,
    ) -> Result<Outcome, NotStarted>;
}

/// Whoever follows a job. It is called only on the thread that called [`Jobs::run`].
pub trait Listener {
    /// Comes first, once the hosts are settled. An error keeps the job from starting.
    fn begin(&mut self, jid: &str, job: &Job, hosts: Vec<String>) -> Result<(), Diagnostic>;
    fn hear(&mut self, event: Event);
    fn can_confirm(&self) -> bool;
    /// Whether to apply what was just previewed, which may change this many hosts.
    fn confirm(&mut self, hosts: usize) -> bool;
}

/// Something that has happened in a job, as the rollout tells its [`Listener`]. It holds facts,
/// and no layout or colour. None of it is masked.
pub enum Event {
    /// The preview of `--confirm` starts on this many hosts, and lasts until `Previewed`.
    Previewing(usize),
    Previewed,
    /// The job itself starts on this many hosts.
    Running(usize),
    /// Comes before each of several batches, while no host is at work.
    Batch {
        number: usize,
        count: usize,
        hosts: Vec<String>,
    },
    /// The rollout starts no more hosts.
    Halted(Halt),
    /// From the host with this ID, during its visit.
    Activity(String, Activity),
    /// Each host has one in the preview and one in the job itself, whatever becomes of it.
    Finished {
        host: String,
        answer: Answer,
        recording: history::Recording,
    },
    /// Nothing has happened for a moment.
    Tick,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// With the worst status of any host.
    Finished(Status),
    Interrupted,
}

/// Why a job was run on no host.
#[derive(Debug, PartialEq)]
pub enum NotStarted {
    /// In the project's files, the target or the history.
    Faults(Vec<Diagnostic>),
    /// What was asked for does not fit together.
    Usage(Diagnostic),
    /// The user said no to the preview.
    Declined,
    /// Ctrl-C came during the preview.
    Interrupted,
}

impl<T: Into<Vec<Diagnostic>>> From<T> for NotStarted {
    fn from(faults: T) -> Self {
        Self::Faults(faults.into())
    }
}
