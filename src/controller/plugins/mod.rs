//! Which Python there is: the tree's plug-ins, and Salt's own source where the controller has it.
//! Nothing here runs a plug-in.

mod library;
mod salt;
mod scan;
mod tree;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::fileserver::{FileServer, SourceFile};
use crate::memo::Memo;
use crate::protocol::python::Kind;
use crate::value::{Map, Value};

pub use library::LIBRARIES;
pub use salt::Salt;

/// One file that may be a Salt module.
pub struct PlugIn {
    /// Its name for `import` in the worker.
    pub dotted: String,
    pub shown: String,
    /// Its path among the worker's files, unless it is Salt's.
    pub path: Option<String>,
    pub text: Arc<str>,
    functions: OnceLock<Option<Vec<String>>>,
}

impl PlugIn {
    fn functions(&self) -> &Option<Vec<String>> {
        (self.functions).get_or_init(|| scan::function_names(&self.text, self.path.is_some()))
    }

    pub fn may_define(&self, function: &str) -> bool {
        (self.functions().as_ref()).is_none_or(|names| names.iter().any(|name| name == function))
    }

    /// Those that its text names.
    pub fn function_names(&self) -> &[String] {
        self.functions().as_deref().unwrap_or_default()
    }

    /// As the worker's loader takes it.
    pub fn as_candidate(&self) -> Value {
        Value::List(vec![(&self.dotted).into(), self.functions().clone().into()])
    }
}

/// A file of a plug-in folder, read once for the run.
pub struct TreeFile {
    pub file: Arc<SourceFile>,
    pub bytes: Vec<u8>,
}

/// The plug-ins of one kind.
#[derive(Default)]
pub struct Index {
    /// By path below the worker's package for the tree, such as `modules/node.py`.
    pub files: IndexMap<String, TreeFile>,
    pub by_module: HashMap<String, Vec<Arc<PlugIn>>>,
    /// Why there may be more.
    pub fault: Option<Diagnostic>,
}

impl Index {
    pub fn candidates(&self, module: &str) -> &[Arc<PlugIn>] {
        self.by_module.get(module).map_or(&[], Vec::as_slice)
    }

    /// The first plug-in that may have a function such as `node.get`.
    pub fn find(&self, name: &str) -> Option<Arc<PlugIn>> {
        let (module, function) = name.split_once('.')?;
        let mut candidates = self.candidates(module).iter();
        candidates.find(|it| it.may_define(function)).cloned()
    }

    pub fn all_candidates(&self) -> Map {
        let listed = |all: &[Arc<PlugIn>]| Value::from_iter(all.iter().map(|it| it.as_candidate()));
        self.by_module
            .iter()
            .map(|(name, all)| (name, listed(all)))
            .collect()
    }

    fn add(&mut self, plug_in: PlugIn) {
        let stem = plug_in.dotted.rsplit('.').next().unwrap_or_default();
        let (names, plug_in) = (scan::module_names(stem, &plug_in.text), Arc::new(plug_in));
        for name in names {
            self.by_module
                .entry(name)
                .or_default()
                .push(plug_in.clone());
        }
    }
}

/// Whose plug-ins are meant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct View {
    /// The environment of the run.
    pub environment: String,
    /// With the folders that the master file names, which no host is sent.
    pub is_for_controller: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reach {
    Usual,
    /// The other branches of git roots. They replace nothing, and run only where they are named.
    Other,
}

/// One for a whole run. It looks at nothing until it is asked.
pub struct Plugins {
    config: Arc<Config>,
    states: Arc<FileServer>,
    indexes: Memo<(View, Kind, Reach), Arc<Index>>,
    salt: OnceLock<Option<Salt>>,
}

impl Plugins {
    pub fn new(config: Arc<Config>, states: Arc<FileServer>) -> Self {
        Self {
            config,
            states,
            indexes: Memo::default(),
            salt: OnceLock::new(),
        }
    }

    pub fn usual_view(&self, is_for_controller: bool) -> View {
        let environment = self.config.saltenv.clone().unwrap_or("base".into());
        View {
            environment,
            is_for_controller,
        }
    }

    /// The tree's, which come before salina's own.
    pub fn of_tree(&self, view: &View, kind: Kind) -> Arc<Index> {
        self.index(view, kind, Reach::Usual)
    }

    pub fn of_other_branches(&self, view: &View, kind: Kind) -> Arc<Index> {
        self.index(view, kind, Reach::Other)
    }

    fn index(&self, view: &View, kind: Kind, reach: Reach) -> Arc<Index> {
        let read = || Arc::new(tree::index(&self.config, &self.states, view, kind, reach));
        self.indexes.get((view.clone(), kind, reach), read)
    }

    /// What may be this module where neither the tree nor salina has the function.
    pub fn last_resorts(&self, view: &View, kind: Kind, module: &str) -> Vec<Arc<PlugIn>> {
        let mut found = self
            .of_other_branches(view, kind)
            .candidates(module)
            .to_vec();
        found.extend(
            self.salt()
                .into_iter()
                .flat_map(|salt| salt.candidates(kind, module)),
        );
        found
    }

    /// The plug-in that may answer `name`. `is_own` says whether salina has it too.
    pub fn find(&self, view: &View, kind: Kind, name: &str, is_own: bool) -> Option<Arc<PlugIn>> {
        self.of_tree(view, kind).find(name).or_else(|| {
            let (module, function) = name.split_once('.').filter(|_| !is_own)?;
            let mut others = self.last_resorts(view, kind, module).into_iter();
            others.find(|it| it.may_define(function))
        })
    }

    /// Finding it starts Python once.
    pub fn salt(&self) -> Option<&Salt> {
        self.salt
            .get_or_init(|| Salt::find(self.named_interpreter()))
            .as_ref()
    }

    fn named_interpreter(&self) -> Option<PathBuf> {
        let named = self.config.opts.get_str("python_executable")?;
        Some(if named.contains('/') {
            self.config.resolve(named)
        } else {
            named.into()
        })
    }

    /// For the controller's worker. Salt's has the libraries that the tree has relied on.
    pub fn interpreter(&self) -> Option<PathBuf> {
        self.named_interpreter()
            .or_else(|| Some(self.salt()?.interpreter.clone()))
    }

    /// What to do about a module that only Salt has.
    pub fn install_hint(&self, module: &str) -> String {
        match (self.salt(), self.named_interpreter()) {
            (Some(salt), _) => format!(
                "the Salt of {} lacks it: `pip install saltext.{module}` there if there is such an \
                 extension, or `pip install salt==3007.13`, which has the modules that 3008 removed",
                salt.interpreter.display()
            ),
            (None, Some(named)) => format!("the `python_executable`, {}, does not start or has no Salt: correct it, or `pip install salt` there", named.display()),
            (None, None) => "`pip install salt` on the controller, and salina runs it from Salt's source; \
                             `python_executable` in the master file names a Python that is not on PATH".into(),
        }
    }
}
