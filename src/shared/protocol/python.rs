//! What the Python worker is given to do, and what it may ask of the controller.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::declare::Call;
use crate::value::{Map, Value};

/// Salt's kinds of plug-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Modules,
    States,
    Grains,
    Utils,
    Serializers,
    Renderers,
    Runners,
    Returners,
    Pillar,
    Tops,
    /// Execution modules that salt-ssh runs on the controller.
    Wrapper,
}

impl Kind {
    /// Each with the name of its folder, which in a tree starts with `_`.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Modules, "modules"),
        (Self::States, "states"),
        (Self::Grains, "grains"),
        (Self::Utils, "utils"),
        (Self::Serializers, "serializers"),
        (Self::Renderers, "renderers"),
        (Self::Runners, "runners"),
        (Self::Returners, "returners"),
        (Self::Pillar, "pillar"),
        (Self::Tops, "tops"),
        (Self::Wrapper, "wrapper"),
    ];

    pub fn folder(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether a host may be sent plug-ins of this kind.
    pub fn runs_on_hosts(self) -> bool {
        use Kind::{Grains, Modules, Serializers, States, Utils};
        matches!(self, Modules | States | Grains | Utils | Serializers)
    }
}

/// Lets a state or a call run Python on its host, and says how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// That of the plug-ins. One worker serves one.
    pub environment: String,
    /// The roster's choice of Python.
    pub interpreter: Option<String>,
    /// How long one task may keep the worker busy.
    pub limit: Option<Duration>,
    /// The settings that differ between the tasks of one worker.
    pub opts: Map,
    /// Those of the state's calls that a plug-in answers.
    pub functions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub work: Work,
    /// The plug-in, for an error that has no better place.
    pub file: String,
    /// While it stays the same, so do the pillar and the grains. `None` where that is not known.
    pub epoch: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// Gives for each of the module's `names` null, or why it did not load.
    Offered {
        kind: Kind,
        module: String,
        names: Vec<String>,
    },
    Call {
        kind: Kind,
        name: String,
        call: Call,
        caller: Caller,
    },
    /// Of an object that a template holds a mark for. Gives a list of one value, or of none.
    Attribute {
        of: Value,
        name: String,
    },
    CallObject {
        of: Value,
        call: Call,
    },
    Grains,
    /// The docstrings in this file of the tree.
    Docs {
        path: String,
    },
    Tops {
        name: String,
    },
    State {
        low: Map,
        reacts: bool,
        umask: u32,
    },
    /// Whether a state's arguments fit its function.
    CheckState {
        low: Map,
    },
    Template {
        language: String,
        text: String,
        variables: Map,
    },
    /// One renderer of a pipeline. Gives its product, and whether that is text.
    Render {
        renderer: String,
        options: String,
        given: Value,
        is_text: bool,
        variables: Map,
    },
}

impl Work {
    /// Visits the data that the task is given.
    pub fn each_value(&self, each: &mut impl FnMut(&Value)) {
        match self {
            Self::Call { call, .. } | Self::CallObject { call, .. } => call
                .positional
                .iter()
                .chain(call.named.values())
                .for_each(each),
            Self::Template { variables, .. } => variables.values().for_each(each),
            Self::Render {
                given, variables, ..
            } => variables.values().chain([given]).for_each(each),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Caller {
    Plain,
    /// The command line, where `test=True` must not be swallowed.
    Job,
    /// It drops the arguments that the function lacks.
    OlderModuleRun,
    /// Gets the answer with marks for tuples, sets and objects, and the arguments that changed.
    Template,
    /// An external pillar's. Gets the answer, and the arguments that changed.
    Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Store {
    Pillar,
    Grains,
}

/// What a worker needs from the controller. From a host, each is vetted.
#[derive(Debug, Serialize, Deserialize)]
pub enum Ask {
    /// The tree's plug-ins, the names of salina's own functions, and the settings.
    Setup,
    /// What could be this module, where neither the tree's usual environments nor salina have it.
    Locate { kind: Kind, module: String },
    /// A plug-in that was too large to come with the setup.
    TreeFile(String),
    /// The hash and the extensions of the controller's Salt, or null.
    Installation,
    /// A module of Salt's source, with those that it is likely to import and the worker lacks.
    Library { module: String, held: Vec<String> },
    /// A mapping that holds at least this key if it exists, or else all.
    Entries { store: Store, key: Option<Value> },
    /// A plug-in has changed or removed a key.
    Store {
        store: Store,
        key: Value,
        value: Option<Value>,
    },
    /// Of one of salina's own functions.
    Call { function: String, call: Call },
}
