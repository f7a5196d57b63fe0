//! What the hosts of a job, or of one step of it, share.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::gate::Gate;
use super::mine::Mine;
use super::{Aim, Console, Notes, Trees};
use crate::memo::lock;
use crate::protocol::{HealthCheck, UndoOptions};
use crate::roster::{Roster, Target};
use crate::transport::Transport;

/// `jobs` fills it. What one host says or renders stays with that host's visit, and reaches another
/// only through the mine.
pub struct Run {
    pub trees: Arc<Trees>,
    pub roster: Arc<Roster>,
    pub transport: Arc<Transport>,
    pub settings: Settings,
    pub notes: Notes,
    /// 0 for the job itself, and a number of its own for each step.
    pub(super) part: usize,
    pub(super) gate: Arc<Gate>,
    pub(super) mine: Mine,
    whole: Arc<Whole>,
}

/// What is known across the steps of a job.
#[derive(Default)]
struct Whole {
    parts: AtomicUsize,
    announced: Mutex<HashSet<String>>,
}

#[derive(Clone)]
pub struct Settings {
    pub jid: String,
    /// The line for each host's own log.
    pub announcement: String,
    pub aim: Aim,
    /// The most hosts to be connected to at once.
    pub max_procs: usize,
    /// How long to try to reach a host again whose link dropped during a state run.
    pub reconnect: Duration,
    /// Set by Ctrl-C.
    pub interrupted: Arc<AtomicBool>,
    pub health_check: Option<HealthCheck>,
    pub undo: UndoOptions,
    /// Whether a command's output is passed on as it comes.
    pub is_streamed: bool,
    /// Whether each state's result is passed on as it comes.
    pub tells_states: bool,
    /// Whether its previews are for a saved plan.
    pub is_planned: bool,
    /// Whether the job only tries the link, and so does without the tree's `_grains`.
    pub spares_remotes: bool,
    pub console: Option<Console>,
}

impl Run {
    pub fn new(trees: Trees, roster: Roster, transport: Transport, settings: Settings) -> Self {
        Self {
            trees: trees.into(),
            roster: roster.into(),
            transport: transport.into(),
            settings,
            notes: Notes::default(),
            part: 0,
            gate: Arc::default(),
            mine: Mine::default(),
            whole: Arc::default(),
        }
    }

    /// For a step of the same job. Its mine is gathered anew, since earlier steps change hosts.
    pub fn for_step(&self, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            trees: self.trees.clone(),
            roster: self.roster.clone(),
            transport: self.transport.clone(),
            settings,
            notes: Notes::default(),
            part: self.whole.parts.fetch_add(1, Ordering::Relaxed) + 1,
            gate: self.gate.clone(),
            mine: Mine::default(),
            whole: self.whole.clone(),
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.settings.interrupted.load(Ordering::Relaxed)
    }

    /// Nothing for a host of the roster, such as one that is asked for its mine.
    pub fn console_of(&self, target: &Target) -> Option<&Console> {
        let console = self.settings.console.as_ref();
        console.filter(|console| console.id == target.id && target.is_local())
    }

    /// The line for a host's log, the first time that it is asked for.
    pub(super) fn announcement_for(&self, target: &Target) -> Option<String> {
        let is_first = lock(&self.whole.announced).insert(target.id.clone());
        is_first.then(|| self.settings.announcement.clone())
    }
}
