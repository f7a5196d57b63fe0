//! One host from login to result.

pub mod absent;
mod aim;
mod answer;
mod apply;
mod calls;
pub mod claims;
mod confirm;
mod connection;
pub mod console;
mod edition;
mod explain;
mod gate;
pub mod grain_cache;
mod health;
mod inbox;
mod job;
mod login;
mod mine;
mod notes;
mod offline;
pub mod portable;
mod python;
mod reboot;
mod requests;
mod run;
mod slips;
mod state_functions;
mod steps;
mod tree_grains;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use crate::calls::states::take_pillar_request;
use crate::calls::{Caller, Site, resolve};
use crate::config::Config;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::fileserver::FileServer;
use crate::pillar::{self, Pillars};
use crate::plugins::Plugins;
use crate::protocol::python::{self as plug_ins, Kind};
use crate::protocol::{CallError, Edition, Grains, Returned};
use crate::render::{Facts, HostText, Renderer, Sees, Session, Stage};
use crate::roster::Target;

use crate::value::{Map, Value};
use calls::{Calls, Side};
use connection::Connection;

pub use crate::outputters::StateResult;
pub use aim::{Aim, Condition, judge_by_roster, objection_at_login, standing};
pub use answer::{Answer, Failure, Status};
pub use calls::offline_outside;
pub use confirm::{Previewed, apply_previewed, preview};
pub use job::{Activity, Job, Observer, greet, plan_key, visit};
pub use notes::{Note, Notes};
pub use offline::Offline;
pub use run::{Run, Settings};
pub use slips::asks_for_preview;
pub use steps::{Conducts, Console};

/// The user's files, loaded once for all hosts.
pub struct Trees {
    pub config: Arc<Config>,
    pub renderer: Arc<Renderer>,
    pub states: Arc<FileServer>,
    pub pillars: Pillars,
}

impl Trees {
    pub fn load(config: Arc<Config>) -> Result<Self, Diagnostic> {
        let states = Arc::new(FileServer::states(&config)?);
        let renderer = Renderer::new(config.clone(), states.clone());
        Ok(Self {
            states,
            pillars: Pillars::new(config.clone(), renderer.clone())?,
            renderer,
            config,
        })
    }

    pub fn plugins(&self) -> &Plugins {
        &self.renderer.plugins
    }

    /// Whether a plug-in may answer a job of this name, in place of any function of salina's.
    pub fn has_plug_in(&self, name: &str) -> bool {
        if self.spares_remotes_for(name) {
            return false;
        }
        let (plugins, own) = (self.plugins(), resolve(name, Caller::Job).ok());
        let has = |kind, is_for_controller| {
            plugins
                .find(
                    &plugins.usual_view(is_for_controller),
                    kind,
                    name,
                    own.is_some(),
                )
                .is_some()
        };
        !own.is_some_and(|own| {
            matches!(own.site, Site::States(_) | Site::Reboot | Site::Explain(..))
        }) && (has(Kind::Wrapper, true) || has(Kind::Modules, false))
    }

    /// Trying the link to a host must not wait for git remotes, nor fail with them.
    pub fn spares_remotes_for(&self, name: &str) -> bool {
        resolve(name, Caller::Job).is_ok_and(|own| own.is_probe)
            && self.config.opts.is_set("gitfs_remotes")
    }

    /// A session for no host, in which the controller is the machine.
    pub fn console(&self) -> Session {
        self.session(
            Facts::default(),
            Calls::new(self.states.clone(), Side::Controller(None)),
        )
    }

    /// A session that renders the states.
    pub fn session(&self, facts: Facts, outside: Rc<Calls>) -> Session {
        let (renderer, files) = (self.renderer.clone(), self.states.clone());
        Session::new(renderer, files, Stage::States, facts, outside)
    }
}

struct Host {
    run: Arc<Run>,
    target: Target,
    connection: Connection,
    grains: RefCell<Grains>,
    host_text: Arc<HostText>,
    observer: Observer,
    /// Whether this host is only being asked for its mine, which must not start more of the same.
    is_mined: bool,
}

impl Host {
    fn reach(
        run: &Arc<Run>,
        target: &Target,
        observer: Observer,
        is_mined: bool,
    ) -> Result<Rc<Self>, Failure> {
        Self::reach_with(Edition::Core, run, target, observer, is_mined)
    }

    /// A host that lacks `edition` is sent it, and a larger one later if need be.
    fn reach_with(
        edition: Edition,
        run: &Arc<Run>,
        target: &Target,
        observer: Observer,
        is_mined: bool,
    ) -> Result<Rc<Self>, Failure> {
        let pipe = run.transport.start_runner(target, edition, &|step| {
            observer(Activity::Doing(step.into()))
        })?;
        let (connection, grains) = Connection::open(pipe, run, target, observer.clone())?;
        let pinned = with_roster_grains(Map::new(), target);
        let host = Rc::new(Self {
            run: run.clone(),
            target: target.clone(),
            connection,
            grains: RefCell::default(),
            host_text: HostText::new(pinned.keys().map(Value::to_string)),
            observer,
            is_mined,
        });
        host.learn(grains, || host.session_over(host.facts(&Map::new())));
        Ok(host)
    }

    /// Leaves the job's line in the host's own log.
    fn announce(&self) {
        if let Some(line) = self.run.announcement_for(&self.target) {
            self.connection.announce(line);
        }
    }

    fn journal_folder(&self) -> Option<String> {
        self.target
            .minion_opts
            .get_str("cachedir")
            .map(String::from)
    }

    fn doing(&self, what: &str) {
        (self.observer)(Activity::Doing(what.into()));
    }

    /// `session` gives one with the grains as they then are, for the tree's own to be added to.
    fn learn(&self, mut reported: Grains, session: impl FnOnce() -> Session) {
        let adopt = |reported: &Grains| {
            let mut grains = reported.clone();
            grains.known = with_roster_grains(grains.known, &self.target);
            grains
                .deferred
                .retain(|name| !grains.known.contains_key(name));
            self.grains.replace(grains);
        };
        let with_usual = || {
            adopt(&reported);
            session()
        };
        match self.tree_grains(&reported.known, with_usual) {
            Ok(grains) => reported.known.extend(grains),
            Err(why) => drop(reported.warning.get_or_insert(why)),
        }
        match &reported.warning {
            Some(warning) => log::warn!("{}: {warning}", self.target.id),
            None if self.run.console_of(&self.target).is_some() => {}
            None => grain_cache::store(&self.run.trees.config, &self.target, &reported.known),
        }
        adopt(&reported);
    }

    /// Without its own grains a host passes for another kind, in targets and in top files.
    fn require_whole_grains(&self) -> Result<(), Failure> {
        let Some(why) = self.grains.borrow().warning.clone() else {
            return Ok(());
        };
        let hint = "mend the file; cmd.run still works on a host that is targeted by its ID";
        let fault = Diagnostic::new("cannot tell this host's grains", why);
        Err(Failure::Other(fault.hint(hint.to_owned())))
    }

    /// Takes up the grains that the runner has sent since, if any.
    fn refresh_grains(&self, session: &Session) {
        if let Some(grains) = self.connection.take_fresh_grains() {
            let updated = || {
                session.set_grains(self.grains.borrow().known.clone());
                session.clone()
            };
            self.learn(grains, updated);
            updated();
        }
    }

    /// Asks the runner for the grains that are slow to find, unless it has already.
    fn all_grains(&self) -> Result<Map, CallError> {
        if !self.grains.borrow().deferred.is_empty() {
            let resolved = self.connection.resolve_grains()?;
            let mut grains = self.grains.borrow_mut();
            for name in std::mem::take(&mut grains.deferred) {
                let found = resolved.get(&name).map(|value| (name, value));
                grains.known.extend(found);
            }
        }
        Ok(self.grains.borrow().known.clone())
    }

    fn facts(&self, opts: &Map) -> Facts {
        let grains = self.grains.borrow();
        let mut all_opts = self.target.minion_opts.clone();
        all_opts.extend(opts);
        Facts {
            id: self.target.id.clone(),
            grains: grains.known.clone(),
            deferred_grains: grains.deferred.clone(),
            pillar: Map::new(),
            opts: all_opts,
            host_text: self.host_text.clone(),
            is_trial: false,
        }
    }

    fn pillar(self: &Rc<Self>, opts: &Map, request: &pillar::Request) -> Result<Map, Failure> {
        let draft = self.draft_pillar(opts, request)?;
        let vetted = self.run.gate.aside(|| claims::vet(self, &draft));
        vetted.map_err(|fault| Failure::Compile(fault.into()))?;
        Ok(draft.release())
    }

    fn draft_pillar<'a>(
        self: &'a Rc<Self>,
        opts: &Map,
        request: &'a pillar::Request,
    ) -> Result<pillar::Draft<'a>, Failure> {
        let Trees {
            states, pillars, ..
        } = &*self.run.trees;
        let outside = Calls::new(states.clone(), Side::Controller(Some(self.clone())));
        (pillars.draft_whole(self.facts(opts), request, outside)).map_err(Failure::Compile)
    }

    /// With no `request`, the pillar is left empty, for a function that cannot read it.
    fn session(
        self: &Rc<Self>,
        opts: &Map,
        request: Option<&pillar::Request>,
    ) -> Result<Session, Failure> {
        Ok(self.session_over(match request {
            Some(request) => self.facts_with_pillar(opts, request)?,
            None => self.facts(opts),
        }))
    }

    fn facts_with_pillar(
        self: &Rc<Self>,
        opts: &Map,
        request: &pillar::Request,
    ) -> Result<Facts, Failure> {
        self.require_whole_grains()?;
        self.doing("compiling pillar");
        let mut facts = self.facts(opts);
        facts.pillar = self.pillar(opts, request)?;
        Ok(facts)
    }

    fn session_over(self: &Rc<Self>, facts: Facts) -> Session {
        let trees = &self.run.trees;
        let outside = Calls::new(trees.states.clone(), Side::Host(self.clone()));
        trees.session(facts, outside)
    }

    fn perform(self: &Rc<Self>, name: &str, call: Call) -> Result<Answer, Failure> {
        match resolve(name, Caller::Job).map(|function| &function.site) {
            Ok(Site::States(_)) => state_functions::perform(self, name, call),
            Ok(Site::Explain(_, parse)) => {
                let misused = |error| Diagnostic::new(format!("cannot call {name}"), error);
                explain::perform(self, parse(call).map_err(misused)?)
            }
            Ok(Site::Reboot) => reboot::perform(self, call).map(Answer::Value),
            _ => self.call(name, call).map(Answer::Value),
        }
    }

    fn call(self: &Rc<Self>, name: &str, mut call: Call) -> Result<Returned, Failure> {
        let failed = |why: CallError| Diagnostic::new(format!("{name} failed"), why);
        if self.run.trees.has_plug_in(name) {
            let _turn = self.run.gate.enter();
            let session = self.session(&Map::new(), Some(&pillar::Request::default()))?;
            self.doing(name);
            let found = session
                .plug_in(name, false)
                .ok_or_else(|| failed(CallError::Unknown(name.into())))?;
            let returned = session.call_plug_in(&found, name, call, plug_ins::Caller::Job);
            return Ok(with_own_verdict(returned.map_err(failed)?));
        }
        let function = resolve(name, Caller::Tree).map_err(failed)?;
        let is_on_host = matches!(function.site, Site::Machine);
        let has_template = call.named.is_set("template") || (is_on_host && function.needs_pillar);
        let reads_pillar = has_template || function.needs_pillar;
        let shows_pillar =
            matches!(&function.site, Site::Renderer(own) if own.sees == Sees::Pillar);
        let mut request = pillar::Request::default();
        if shows_pillar || has_template {
            // To `pillar.filter_by`, `pillar=` is the key to go by.
            let is_key = function.signature.declares("pillar")
                && call
                    .named
                    .get("pillar")
                    .is_some_and(|it| it.as_map().is_none());
            let key = is_key.then(|| call.named.remove("pillar")).flatten();
            request = take_pillar_request(&mut call.named)?;
            call.named.extend(key.map(|key| ("pillar", key)));
        }
        let _turn = self.run.gate.enter();
        let shows_nothing_of_the_host =
            function.is_probe && self.run.settings.health_check.is_none();
        let mut is_streamed = self.run.settings.is_streamed;
        if !reads_pillar && !self.is_mined && !shows_nothing_of_the_host {
            // Only so that its secrets are masked in the history, should the answer hold any.
            let has_grains = self.require_whole_grains().is_ok();
            if self.draft_pillar(&Map::new(), &request).is_err() || !has_grains {
                do_without_secrets(&self.run, &self.target);
                is_streamed = false;
            }
        }
        let session = self.session(&Map::new(), reads_pillar.then_some(&request))?;
        self.doing(name);
        let returned = if is_on_host {
            self.call_runner(&session, name, call, is_streamed)
        } else {
            session.call(name, call).map(Returned::from)
        };
        let returned = returned.map_err(failed)?;
        Ok(if is_on_host {
            with_own_verdict(returned)
        } else {
            returned
        })
    }

    fn call_runner(
        &self,
        session: &Session,
        name: &str,
        mut call: Call,
        is_streamed: bool,
    ) -> Result<Returned, CallError> {
        let signature = resolve(name, Caller::Tree)?.signature;
        let named = signature.name_all(&call);
        let mut with_settings = named.clone();
        crate::compile::bundle::inline::add_settings(session, signature, &mut with_settings);
        with_settings.retain(|name, _| !named.contains_key(name));
        call.named.extend(with_settings);
        let returned = self.connection.call(session, name, call, is_streamed);
        if returned.is_ok() {
            claims::note_assigned(self, name, &named);
        }
        self.refresh_grains(session);
        returned
    }
}

/// Salt's convention for a function that reports its own failure.
fn with_own_verdict(mut returned: Returned) -> Returned {
    let says_no = |key| returned.value.get(key) == Some(&Value::Bool(false));
    if returned.retcode == 0 && (says_no("result") || says_no("success")) {
        returned.retcode = 1;
    }
    returned
}

/// A broken pillar must not stand in the way of the command that mends the host.
fn do_without_secrets(run: &Run, target: &Target) {
    let id = &target.id;
    if !run.notes.has(id, Note::SecretsUnknown) {
        log::warn!("{id}: its output is not recorded, since its pillar's secrets are not known");
    }
    run.notes.add(id, Note::SecretsUnknown);
}

/// The roster has the last word, and only the roster says who a host is.
fn with_roster_grains(mut grains: Map, target: &Target) -> Map {
    let configured = target.minion_opts.get("grains").and_then(Value::as_map);
    grains.extend(configured.into_iter().flatten().chain(&target.grains));
    grains.insert("id", &target.id);
    grains
}
