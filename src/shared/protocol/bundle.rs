//! An ordered lowstate with all that it needs to run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use super::python::Grant;
use super::{Attachments, UndoOptions};
use crate::value::Map;

/// What one host is sent: its states in their order, with requisites resolved and sources turned
/// into content. `compile::bundle` fills it. The same tree and facts give the same bytes, so it
/// holds nothing of a run, which is in [`RunOptions`], and no more of the pillar than its states use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bundle {
    pub version: u32,
    pub states: Vec<BundledState>,
    /// What requisites name: lists of indexes into `states`, in which one may come up twice. Many
    /// states that need the same many others share one.
    pub groups: Vec<Vec<usize>>,
    pub steps: Vec<Step>,
    /// The content that travels with it, by SHA-256. The runner asks for the rest.
    pub blobs: Blobs,
    /// The first plug-in that has to run on the host. Without Python, no state starts.
    pub python: Option<(String, Grant)>,
}

pub type Blobs = BTreeMap<[u8; 32], ByteBuf>;

/// How to run a [`Bundle`] this once. The visit fills it, and it says nothing of what the states are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunOptions {
    pub jid: String,
    /// Who started the run and when, for another run that finds the lock taken.
    pub started: String,
    pub is_preview: bool,
    pub failhard: bool,
    /// How many states with `parallel: True` may run at once, or 0 for any number.
    pub max_parallel: usize,
    pub locking: Locking,
    /// Where the lock and the journal live, if not in the usual place.
    pub journal_folder: Option<String>,
    /// Whether the journal is to be removed after the run.
    pub is_wiped: bool,
    /// Whether the states' commands send their output as it comes.
    pub is_streamed: bool,
    pub undo: UndoOptions,
    /// Tells apart the runs of one job on a host, such as the steps of an orchestration.
    pub part: usize,
    /// Whether a preview holds the content of new files.
    pub shows_new_files: bool,
    pub reboot: super::Leave,
}

impl RunOptions {
    /// That of this run in the host's journal.
    pub fn record_name(&self) -> String {
        match self.part {
            0 => self.jid.clone(),
            part => format!("{}.{part}", self.jid),
        }
    }
}

/// What to do when another run holds the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Locking {
    #[default]
    Refuse,
    Queue,
    Concurrent,
}

/// One state as the engine runs it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BundledState {
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: String,
    pub language: Language,
    /// For the state function.
    pub arguments: Map,
    /// For the engine: `unless`, `retry` and their kin.
    pub controls: Map,
    /// Each with an index into [`Bundle::groups`].
    pub requisites: Vec<(Requisite, usize)>,
    /// The texts among the arguments and controls that are slots. Any other is only text.
    pub slots: Vec<String>,
    pub attachments: Attachments,
    /// Whether the runner has to ask for some arguments as the state runs.
    pub has_late_arguments: bool,
    /// Whether templates and calls after this state may see other grains than those before it.
    pub changes_grains: bool,
    /// Why the state fails if it comes to run.
    pub failure: Option<String>,
    pub warnings: Vec<String>,
}

/// What a state's function is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    Native,
    Python {
        has_mod_watch: bool,
    },
}

/// In rising order of Salt's weights, which bear on the order of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Requisite {
    Onfail,
    OnfailAny,
    OnfailAll,
    Require,
    RequireAny,
    Onchanges,
    OnchangesAny,
    Watch,
    WatchAny,
    Prereq,
    /// The other side of a `Prereq`: the state that has to go first.
    Prerequired,
}

/// The numbers are indexes into [`Bundle::states`], or for groups into [`Bundle::groups`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Run(usize),
    /// Previews a state, for those that name it in a `prereq`.
    Preview(usize),
    /// Has a state react, at the end of the run, if any member of `groups` changed.
    Listen {
        state: usize,
        groups: Vec<usize>,
    },
}

impl Step {
    pub fn state(&self) -> usize {
        match *self {
            Self::Run(state) | Self::Preview(state) | Self::Listen { state, .. } => state,
        }
    }
}

impl BundledState {
    pub fn full_function(&self) -> String {
        format!("{}.{}", self.module, self.function)
    }

    pub fn has_guards(&self) -> bool {
        let guards = ["onlyif", "unless", "creates"];
        guards.iter().any(|name| self.controls.is_set(name))
    }

    pub fn has_slots(&self) -> bool {
        let mut found = false;
        for value in self.arguments.values().filter(|_| !self.slots.is_empty()) {
            value.each_text(&mut |text| found |= self.slots.iter().any(|slot| slot == text));
        }
        found
    }
}

impl Bundle {
    pub const VERSION: u32 = 1;

    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(
            postcard::to_stdvec(self).unwrap_or_default(),
        ))
    }

    /// The state ID and the function under which a step is reported.
    pub fn step_identity(&self, step: &Step) -> (String, &str) {
        let state = &self.states[step.state()];
        match step {
            Step::Listen { .. } => (format!("listener_{}", state.id), "mod_watch"),
            Step::Run(_) | Step::Preview(_) => (state.id.clone(), &state.function),
        }
    }

    /// Names a step in the journal, and gives away nothing: a state's name may be a command.
    pub fn step_key(&self, step: &Step) -> String {
        let state = &self.states[step.state()];
        let (id, function) = self.step_identity(step);
        let tag = [&state.module, &id, &state.name, function].join("\0");
        hex::encode(&Sha256::digest(tag)[..16])
    }
}
