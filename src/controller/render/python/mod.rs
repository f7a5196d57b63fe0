//! Python from a session: which plug-in answers a name, and where it runs.

mod answers;
mod objects;
mod renderers;
mod tasks;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::host_text::Exposed;
use super::{Session, Stage, limits};
use crate::declare::{Call, Signature};
use crate::plugins::{Index, PlugIn, Plugins, View};
use crate::protocol::python::{Caller, Grant, Kind, Task, Work};
use crate::protocol::{CallError, Returned};
use crate::python::Worker;
use crate::value::{Map, Value};

pub use objects::Foreign;

/// What Python needs of a session's surroundings.
pub trait PythonOutside {
    fn placement(&self) -> Placement;
    /// Whether this is `salina check`, where plug-ins may only compute.
    fn is_guarded(&self) -> bool;
    /// The roster's Python for the host, if it names one.
    fn interpreter(&self) -> Option<String>;
    /// The settings that the roster gives the host.
    fn minion_opts(&self) -> Map;
    /// salina's own functions, each with whether it acts on a machine.
    fn own_functions(&self) -> Map;
    fn signature(&self, function: &str) -> Option<&'static Signature>;
    fn run_on_host(
        &self,
        session: &Session,
        task: Task,
        arguments: Map,
    ) -> Result<Returned, CallError>;
    fn must_stop(&self) -> bool;
}

/// Where execution modules run. Renderers and external pillars always run on the controller.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// As for a pillar, where the controller is the machine.
    Controller,
    Host,
    /// The host has no Python, or is not there: the tree's modules run on the controller, and call
    /// the host through `__salt__`.
    Proxy,
    /// The roster says that the host has no Python.
    Nowhere,
}

/// A function that is written in Python.
pub struct Found {
    pub plug_in: Arc<PlugIn>,
    kind: Kind,
    pub is_on_host: bool,
}

/// The controller's worker for one host, with what it has been told. A trial needs one of its own,
/// since a plug-in may remember the real grains.
#[derive(Default)]
pub struct LocalWorker {
    worker: RefCell<Option<Rc<Worker>>>,
    exposed: Exposed,
}

/// What one session knows of its Python.
#[derive(Default)]
pub(super) struct State {
    pub local: RefCell<Rc<LocalWorker>>,
    /// Its wrappers and modules, which each call of a function has to look at.
    usual: OnceCell<[Arc<Index>; 2]>,
    offered: RefCell<HashSet<String>>,
    /// Why each function did not load when it was last asked for.
    refusals: RefCell<HashMap<String, String>>,
    /// The first of the tree's plug-ins that a template will need on the host.
    wanted_on_host: RefCell<Option<String>>,
    /// Every text of the pillar, as of an epoch.
    pillar_texts: RefCell<Option<(u64, Rc<HashSet<String>>)>>,
}

impl Session {
    pub fn plugins(&self) -> &Plugins {
        &self.renderer().plugins
    }

    pub fn view(&self, is_for_controller: bool) -> View {
        View {
            environment: self.saltenv(),
            is_for_controller,
        }
    }

    pub fn placement(&self) -> Placement {
        self.python_outside()
            .map_or(Placement::Controller, |outside| outside.placement())
    }

    /// Has this session use a worker that others of the same host use too.
    pub fn share_worker(&self, worker: &Rc<LocalWorker>) {
        self.python().local.replace(worker.clone());
    }

    /// The plug-in that may answer a call. `is_own` says whether salina has the function too.
    pub fn plug_in(&self, name: &str, is_own: bool) -> Option<Found> {
        // A roster must not wait for the state tree, which may be in git.
        if self.is_confined() || (is_own && self.stage() == Stage::Roster) {
            return None;
        }
        let placement = self.placement();
        let view = || self.view(placement == Placement::Controller);
        let usual = || {
            [(self.view(true), Kind::Wrapper), (view(), Kind::Modules)]
                .map(|(view, kind)| self.plugins().of_tree(&view, kind))
        };
        let [wrappers, modules] = self.python().usual.get_or_init(usual);
        if let Some(plug_in) = wrappers
            .find(name)
            .filter(|_| placement != Placement::Controller)
        {
            return Some(Found {
                plug_in,
                kind: Kind::Wrapper,
                is_on_host: false,
            });
        }
        let others =
            || (!is_own).then(|| self.plugins().find(&view(), Kind::Modules, name, false))?;
        let plug_in = modules.find(name).or_else(others)?;
        let is_on_host = match placement {
            Placement::Controller => false,
            // Salt's own modules would take the controller for the host.
            Placement::Proxy => plug_in.path.is_none(),
            Placement::Host | Placement::Nowhere => true,
        };
        Some(Found {
            plug_in,
            kind: Kind::Modules,
            is_on_host,
        })
    }

    /// Whether the plug-in loads where it has to run, and then has the function.
    pub(super) fn plug_in_offers(&self, found: &Found, name: &str) -> Result<bool, CallError> {
        let state = self.python();
        if state.offered.borrow().contains(name) {
            return Ok(true);
        }
        let (module, function) = name.split_once('.').unwrap_or_default();
        // One round trip serves a whole module of the tree. Salt's names would load more of Salt.
        let listed = found
            .plug_in
            .function_names()
            .iter()
            .filter(|_| found.plug_in.path.is_some());
        let names = listed.cloned().chain([function.to_owned()]).collect();
        let work = Work::Offered {
            kind: found.kind,
            module: module.into(),
            names,
        };
        let answers = match self.run_plug_in(found, work, Map::new()) {
            Err(CallError::NoPython(why)) if found.plug_in.path.is_none() => {
                crate::map! {function => why}
            }
            answer => answer?.value.into_mapping().unwrap_or_default(),
        };
        for (function, refusal) in answers {
            let name = format!("{module}.{function}");
            match refusal {
                Value::Null => drop(state.offered.borrow_mut().insert(name)),
                why => drop(state.refusals.borrow_mut().insert(name, why.to_string())),
            }
        }
        Ok(state.offered.borrow().contains(name))
    }

    /// Why a plug-in did not have this function.
    pub(super) fn plug_in_refusal(&self, name: &str) -> Option<String> {
        self.python().refusals.borrow().get(name).cloned()
    }

    pub fn call_plug_in(
        &self,
        found: &Found,
        name: &str,
        call: Call,
        caller: Caller,
    ) -> Result<Returned, CallError> {
        let mut arguments = call.named.clone();
        arguments.insert("", Value::List(call.positional.clone()));
        let work = Work::Call {
            kind: found.kind,
            name: name.into(),
            call,
            caller,
        };
        self.run_plug_in(found, work, arguments)
    }

    fn run_plug_in(
        &self,
        found: &Found,
        work: Work,
        arguments: Map,
    ) -> Result<Returned, CallError> {
        let plug_in = &found.plug_in;
        if found.is_on_host && limits::is_ahead() && plug_in.path.is_some() {
            self.python()
                .wanted_on_host
                .borrow_mut()
                .get_or_insert(plug_in.shown.clone());
        }
        self.run_python(work, &plug_in.shown, found.is_on_host.then_some(arguments))
    }

    /// A plug-in that a file's template calls, for which the host has to have Python.
    pub fn python_wanted_on_host(&self) -> Option<String> {
        self.python().wanted_on_host.borrow().clone()
    }

    /// What lets the host run `file`, unless the roster says that it has no Python.
    pub fn grant(&self, file: &str) -> Result<Grant, CallError> {
        if matches!(self.placement(), Placement::Nowhere | Placement::Proxy) && !self.is_guarded() {
            let why =
                format!("{file} needs Python on the host, and the roster says that it has none");
            return Err(CallError::NoPython(why));
        }
        Ok(Grant {
            environment: self.saltenv(),
            interpreter: self
                .python_outside()
                .and_then(|outside| outside.interpreter()),
            limit: self.python_limit()?,
            opts: self.task_opts(),
            functions: Vec::new(),
        })
    }

    fn is_guarded(&self) -> bool {
        self.python_outside()
            .is_some_and(|outside| outside.is_guarded())
    }
}
