//! Jinja with Python's data model, Salt's filters and data functions, and renderer pipelines.
//!
//! A [`Renderer`] parses each template once for the whole run ([`syntax`]). A [`Session`] holds
//! one host's data as [`object`]s, and runs templates over it ([`eval`]).

mod chance;
mod confinement;
mod error;
mod eval;
mod filters;
mod functions;
pub mod gpg;
mod host_text;
mod limits;
mod lines;
mod methods;
mod object;
mod pipeline;
mod python;
mod readings;
mod session;
pub mod sops;
mod stores;
mod syntax;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::config::Config;
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Kind};
use crate::fileserver::{FileServer, SourceFile};
use crate::plugins::Plugins;
use crate::protocol::CallError;
use crate::value::{Map, Value};
use readings::Readings;
use syntax::{Options, Parsed, Source};

pub use confinement::TRUST_TEMPLATE;
pub use functions::{DataFunction, Sees, data_functions};
pub use host_text::HostText;
pub use lines::Outline;
pub use python::{LocalWorker, Placement, PythonOutside};
pub use readings::Reading;
pub use session::Session;

/// The entry of `opts` that templates see as `batch`, around a batch of a rollout.
pub const BATCH: &str = "__batch__";

/// What all hosts of a run share.
pub struct Renderer {
    config: Arc<Config>,
    pub plugins: Plugins,
    /// By the name that errors give a template.
    parsed: Mutex<HashMap<String, Vec<Cached>>>,
    readings: Readings,
}

struct Cached {
    options: Options,
    header: Option<usize>,
    template: Arc<Parsed>,
}

/// Inline templates share a name and can differ for each host, so only so many are kept.
const MOST_VERSIONS: usize = 64;

/// What is known of one host.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub id: String,
    pub grains: Map,
    /// Grains that only [`Outside::deferred_grains`] can give.
    pub deferred_grains: Vec<String>,
    pub pillar: Map,
    /// Laid over the settings: `test`, `saltenv`, `pillarenv`.
    pub opts: Map,
    /// Which of these facts, and of later answers, are the host's own words.
    pub host_text: Arc<HostText>,
    /// Renders only to learn what other grains would give: a statement that fails is passed over.
    pub is_trial: bool,
}

impl From<CallError> for Diagnostic {
    fn from(error: CallError) -> Self {
        Self::new(error.to_string(), "").of_kind(match error {
            CallError::NeedsHost(_) => Kind::NeedsHost,
            _ => Kind::Fault,
        })
    }
}

/// What a session renders.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Roster,
    Pillar,
    States,
}

/// What a session has to know of a function in order to call it.
pub enum Callee {
    Data(DataFunction),
    Outside {
        /// Whether no state can change its answer and it has no side effect.
        may_run_ahead: bool,
        /// Whether its answer is a host's own words.
        asks_host: bool,
    },
}

/// The catalogue of functions, and what answers them. Calls may re-enter the session.
pub trait Outside {
    fn resolve(&self, function: &str) -> Option<Callee>;

    /// The hint for a name that does not resolve.
    fn suggest(&self, function: &str) -> Option<String>;

    /// For a [`Callee::Outside`].
    fn call(&self, session: &Session, function: &str, call: Call) -> Result<Value, CallError>;

    /// Asked only when one of these grains is read, or when all grains are listed.
    fn deferred_grains(&self) -> Result<Map, CallError>;

    /// Without it, plug-ins run on the controller and can call nothing.
    fn python(&self) -> Option<&dyn PythonOutside> {
        None
    }
}

/// The template of a managed file.
pub struct Template<'a> {
    pub text: Text<'a>,
    pub saltenv: &'a str,
    pub author: Author,
}

/// Who wrote a template, which decides what it may see.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Tree,
    /// A host or a web server. It sees the grains and its own variables.
    Stranger,
    /// The same under [`TRUST_TEMPLATE`]. It sees all but the credentials in the settings.
    TrustedStranger,
}

pub enum Text<'a> {
    File(&'a SourceFile),
    Inline { name: &'a str, text: &'a str },
}

impl Renderer {
    pub fn new(config: Arc<Config>, states: Arc<FileServer>) -> Arc<Self> {
        Arc::new(Self {
            plugins: Plugins::new(config.clone(), states),
            config,
            parsed: Mutex::default(),
            readings: Readings::default(),
        })
    }

    fn parse(
        &self,
        source: Source,
        header: Option<usize>,
        options: &Options,
    ) -> error::Result<Arc<Parsed>> {
        // Held while parsing, so that hosts that start together parse a file once between them.
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        let versions = parsed.entry(source.name.clone()).or_default();
        let is_same = |cached: &&Cached| {
            let text = &cached.template.source.text;
            (cached.header, &cached.options) == (header, options)
                && (Arc::ptr_eq(text, &source.text) || *text == source.text)
        };
        if let Some(cached) = versions.iter().find(is_same) {
            return Ok(cached.template.clone());
        }
        let source = Arc::new(source);
        let template = syntax::parse(&source, header, options);
        let template =
            Arc::new(template.map_err(|error| error.certain().leaving(&source, "loaded"))?);
        if versions.len() < MOST_VERSIONS {
            versions.push(Cached {
                options: options.clone(),
                header,
                template: template.clone(),
            });
        }
        Ok(template)
    }
}
