//! Answering a session's calls, each at the site that the catalogue names.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Host, console, mine};
use crate::calls::console::Command;
use crate::calls::minion::{MineGet, Runner};
use crate::calls::{self, Caller, Context, Function, Site};
use crate::declare::{Arguments, Call};
use crate::fileserver::FileServer;
use crate::modules::functions::{self, Impact};
use crate::protocol::CallError;
use crate::render::{Callee, Outside, PythonOutside, Session, Stage};
use crate::system::Act;
use crate::value::{Map, Value};

/// For rendering that involves no host, such as the roster's.
pub fn offline_outside(states: Arc<FileServer>) -> Rc<dyn Outside> {
    Calls::new(states, Side::Controller(None))
}

/// The machine that a [`Site::Machine`] function acts on.
pub(super) enum Side {
    Host(Rc<Host>),
    /// As for a pillar, with the host that it is for if that has been reached.
    Controller(Option<Rc<Host>>),
    /// As it would be at this stage, but what only the host can answer is refused.
    Absent(Stage),
}

pub struct Calls {
    states: Arc<FileServer>,
    pub(super) side: Side,
    pub(super) is_guarded: Cell<bool>,
    controller: Act,
    pub has_skipped_mine: Cell<bool>,
}

impl Calls {
    pub(super) fn new(states: Arc<FileServer>, side: Side) -> Rc<Self> {
        Rc::new(Self {
            states,
            side,
            is_guarded: Cell::new(false),
            controller: Act::grant(),
            has_skipped_mine: Cell::new(false),
        })
    }

    pub(super) fn host(&self) -> Option<&Rc<Host>> {
        match &self.side {
            Side::Host(host) | Side::Controller(Some(host)) => Some(host),
            Side::Controller(None) | Side::Absent(_) => None,
        }
    }

    fn ask_machine(
        &self,
        session: &Session,
        function: &Function,
        call: Call,
    ) -> Result<Value, CallError> {
        let (name, is_pure) = (&function.name, function.effect == Impact::Pure);
        match &self.side {
            Side::Host(host) if !is_pure => Ok(host.call_runner(session, name, call, false)?.value),
            Side::Absent(Stage::States) if !is_pure => {
                Err(CallError::NeedsHost("this call".into()))
            }
            _ => Ok(functions::call(&self.controller, name, call)?.value),
        }
    }

    fn ask_mine(&self, session: &Session, get: MineGet) -> Result<Value, CallError> {
        if let Some(host) = self.host().filter(|host| !host.is_mined) {
            return mine::get(host, matches!(self.side, Side::Host(_)), session, get);
        }
        // The rest of the file is checked with an empty mine.
        if let Side::Absent(_) = self.side {
            self.has_skipped_mine.set(true);
            session.note_guess();
        }
        Ok(Map::new().into())
    }

    fn ask_runner(&self, session: &Session, asked: Runner) -> Result<Value, CallError> {
        let (name, mut named) = (&asked.name, asked.kwarg);
        named.extend(asked.kwargs.0);
        let call = Call {
            positional: asked.arg,
            named,
        };
        let failed = |faults| CallError::failed(super::Failure::Compile(faults));
        if let Some(answer) = console::run_plug_in(session, name, &call) {
            return answer.map_err(failed);
        }
        let unanswered = || CallError::NeedsHost(format!("the runner {name}"));
        match (
            console::parse(name, call).map_err(CallError::failed)?,
            self.host(),
        ) {
            (Command::MineGet(get), _) => self.ask_mine(session, get),
            (command, Some(host)) => console::by_run(&host.run, name, command).map_err(failed),
            (command @ (Command::DirList(_) | Command::Envs(_) | Command::FileList(_)), None) => {
                console::by_settings(session.config(), command)
                    .map_err(|_| unanswered())?
                    .map_err(failed)
            }
            _ => Err(unanswered()),
        }
    }
}

impl Outside for Calls {
    fn resolve(&self, name: &str) -> Option<Callee> {
        let function = calls::resolve(name, Caller::Tree).ok()?;
        let is_pure = function.effect == Impact::Pure;
        let (may_run_ahead, asks_host) = match &function.site {
            Site::Renderer(own) => return Some(Callee::Data(own.clone())),
            // Its answers are gathered once for the run, so no state changes them.
            Site::Mine => (true, true),
            Site::Runner => (false, true),
            Site::Machine => (is_pure, !is_pure && matches!(self.side, Side::Host(_))),
            _ => (is_pure, false),
        };
        Some(Callee::Outside {
            may_run_ahead,
            asks_host,
        })
    }

    fn suggest(&self, name: &str) -> Option<String> {
        calls::suggest(name, Caller::Tree)
    }

    fn call(&self, session: &Session, name: &str, call: Call) -> Result<Value, CallError> {
        let function = calls::resolve(name, Caller::Tree)?;
        let context = Context {
            session,
            states: &self.states,
            has_host: self.host().is_some(),
        };
        match &function.site {
            Site::Renderer(_) => session.call_own(name, call),
            Site::Controller(answer) => answer(&context, call),
            Site::Machine => self.ask_machine(session, function, call),
            Site::Mine => self.ask_mine(session, MineGet::parse(call)?),
            Site::Runner => self.ask_runner(session, Runner::parse(call)?),
            Site::States(_) | Site::Reboot | Site::Console(_) | Site::Explain(..) => {
                Err(CallError::Unknown(name.into()))
            }
        }
    }

    fn python(&self) -> Option<&dyn PythonOutside> {
        Some(self)
    }

    fn deferred_grains(&self) -> Result<Map, CallError> {
        if let Side::Absent(_) = self.side {
            let what = "a grain that is not in the roster, the cache or --grains";
            return Err(CallError::NeedsHost(what.into()));
        }
        self.host().map_or(Ok(Map::new()), |host| host.all_grains())
    }
}
