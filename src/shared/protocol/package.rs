//! An ordered lowstate with all that it needs to run.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};

use super::Attachments;
use crate::value::Map;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Package {
    pub jid: String,
    /// Who started the run and when, for another run that finds the lock taken.
    pub started: String,
    pub is_preview: bool,
    pub failhard: bool,
    pub locking: Locking,
    /// Where the lock and the journal live, if not in the usual place.
    pub journal_folder: Option<String>,
    /// Whether the journal is to be removed after the run.
    pub is_wiped: bool,
    /// Whether the states' commands send their output as it comes.
    pub is_streamed: bool,
    /// Whether the runner keeps what it needs to undo its changes to files.
    pub verifies_login: bool,
    pub states: Vec<PackagedState>,
    pub steps: Vec<Step>,
    /// Content that travels with the package, by its SHA-256.
    pub content: Vec<([u8; 32], ByteBuf)>,
}

/// What to do when another run holds the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Locking {
    #[default]
    Refuse,
    Queue,
    Concurrent,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackagedState {
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: String,
    /// For the state function.
    pub arguments: Map,
    /// For the engine: `unless`, `retry` and their kin.
    pub controls: Map,
    /// Each is an index into [`Package::states`].
    pub requisites: Vec<(Requisite, usize)>,
    /// The texts among the arguments and controls that are slots. Any other is only text.
    pub slots: Vec<String>,
    pub attachments: Attachments,
    pub has_late_arguments: bool,
    /// Why the state fails if it comes to run.
    pub failure: Option<String>,
    pub warnings: Vec<String>,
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

/// The numbers are indexes into [`Package::states`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Run(usize),
    /// Previews a state, for those that name it in a `prereq`.
    Predict(usize),
    /// Has a state react, at the end of the run, if any of `targets` changed.
    Listen {
        state: usize,
        targets: Vec<usize>,
    },
}

impl Step {
    pub fn state(&self) -> usize {
        match *self {
            Self::Run(state) | Self::Predict(state) | Self::Listen { state, .. } => state,
        }
    }
}

impl PackagedState {
    pub fn full_function(&self) -> String {
        format!("{}.{}", self.module, self.function)
    }

    pub fn has_guards(&self) -> bool {
        let guards = ["onlyif", "unless", "creates"];
        guards.iter().any(|name| self.controls.is_set(name))
    }

    /// Whether templates and calls after this state may see other grains than those before it.
    pub fn may_change_grains(&self) -> bool {
        let is_grains_call = |name: &str| name.starts_with("grains.");
        let mut keys = self.arguments.keys().filter_map(|key| key.as_str());
        self.module == "grains"
            || self.controls.is_set("reload_grains")
            || (self.module == "module" && (is_grains_call(&self.name) || keys.any(is_grains_call)))
    }
}

impl Package {
    /// The state ID and the function under which a step is reported.
    pub fn step_identity(&self, step: &Step) -> (String, &str) {
        let state = &self.states[step.state()];
        match step {
            Step::Listen { .. } => (format!("listener_{}", state.id), "mod_watch"),
            Step::Run(_) | Step::Predict(_) => (state.id.clone(), &state.function),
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
