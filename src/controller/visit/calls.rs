//! The functions that a template calls and that rendering does not have itself.

use std::rc::Rc;
use std::sync::Arc;

use super::{Host, mine, schedule, state_arguments, state_functions};
use crate::calls;
use crate::declare::{Arguments, Call, Extra, Rest, Signature};
use crate::fileserver::FileServer;
use crate::modules::functions;
use crate::render::{self, CallError, Outside, Session};
use crate::system::Machine;
use crate::value::{Map, Value};
use crate::{arguments, pillar};

type Own = fn(&Calls, &Session, Call) -> Result<Value, String>;

const OWN: [(&str, &Signature, Own); 10] = [
    (
        "schedule.list",
        schedule::List::SIGNATURE,
        |_, session, call| schedule::list(session, call),
    ),
    ("mine.get", mine::Get::SIGNATURE, mine::get),
    (
        "mine.update",
        Needless::SIGNATURE,
        |_, _, _| Ok(true.into()),
    ),
    (
        "saltutil.refresh_pillar",
        RefreshPillar::SIGNATURE,
        refresh_pillar,
    ),
    ("saltutil.refresh_grains", Needless::SIGNATURE, |_, _, _| {
        Ok(true.into())
    }),
    (
        "saltutil.refresh_modules",
        Needless::SIGNATURE,
        |_, _, _| Ok(true.into()),
    ),
    ("saltutil.sync_all", Needless::SIGNATURE, |_, _, _| {
        Ok(Map::new().into())
    }),
    ("saltutil.sync_grains", Needless::SIGNATURE, |_, _, _| {
        Ok(Value::List(Vec::new()))
    }),
    ("saltutil.sync_modules", Needless::SIGNATURE, |_, _, _| {
        Ok(Value::List(Vec::new()))
    }),
    ("saltutil.sync_states", Needless::SIGNATURE, |_, _, _| {
        Ok(Value::List(Vec::new()))
    }),
];

arguments! {
    /// Does nothing, and is there for trees that were written for minions: salina keeps no
    /// modules, grains or mine on a host that could fall out of date.
    ///
    /// ```sh
    /// salina '*' saltutil.sync_all
    /// ```
    struct Needless {
        /// Ignored.
        _args: Rest,
        /// Ignored.
        _kwargs: Extra,
    }
}

arguments! {
    /// Drops the host's entry from the pillar cache, and returns `True`.
    ///
    /// ```sh
    /// salina '*' saltutil.refresh_pillar
    /// ```
    struct RefreshPillar {}
    ignores ["wait", "timeout", "clean_cache"]
}

fn refresh_pillar(calls: &Calls, session: &Session, call: Call) -> Result<Value, String> {
    RefreshPillar::parse(call).map_err(|error| error.to_string())?;
    if let Some(host) = &calls.host {
        pillar::clear_cache(session.config(), &host.target.id).map_err(|e| e.to_string())?;
    }
    Ok(true.into())
}

/// Every function that the command line can call.
pub fn signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    let on_host = functions::all().map(|function| (function.name, function.signature));
    let own = OWN
        .into_iter()
        .map(|(name, signature, _)| (name, signature));
    let on_controller = render::signatures().chain(calls::signatures());
    on_host
        .chain(own)
        .chain(on_controller)
        .chain(state_arguments::signatures())
}

/// Whether a function of the host's is one that the controller answers just as well.
pub fn prefers_controller(name: &str) -> bool {
    functions::find(name).is_some_and(|function| function.is_pure() && !name.starts_with("test."))
}

/// For rendering that involves no host, such as the roster's.
pub fn offline_outside(states: Arc<FileServer>) -> Rc<dyn Outside> {
    Calls::on_controller(states, None)
}

pub struct Calls {
    states: Arc<FileServer>,
    pub(super) host: Option<Rc<Host>>,
    /// Whether functions that act on a machine act on the host. For pillar, it is the controller.
    pub(super) acts_on_host: bool,
    controller: Machine,
}

impl Calls {
    pub(super) fn on_host(host: Rc<Host>) -> Rc<Self> {
        Rc::new(Self {
            states: host.run.trees.states.clone(),
            host: Some(host),
            acts_on_host: true,
            controller: Machine::default(),
        })
    }

    pub(super) fn on_controller(states: Arc<FileServer>, host: Option<Rc<Host>>) -> Rc<Self> {
        Rc::new(Self {
            states,
            host,
            acts_on_host: false,
            controller: Machine::default(),
        })
    }
}

impl Outside for Calls {
    fn has(&self, function: &str) -> bool {
        functions::find(function).is_some()
            || calls::has(function)
            || OWN.iter().any(|(name, ..)| *name == function)
            || state_functions::is_for_templates(function)
    }

    fn is_pure(&self, function: &str) -> bool {
        functions::find(function).is_some_and(|found| found.is_pure())
            || calls::has(function)
            || function == "mine.get"
    }

    fn asks_host(&self, function: &str) -> bool {
        let is_for_runner = self.acts_on_host && !self.is_pure(function);
        function == "mine.get" || (is_for_runner && functions::find(function).is_some())
    }

    fn call(&self, session: &Session, function: &str, call: Call) -> Result<Value, CallError> {
        if calls::has(function) {
            return calls::call(session, &self.states, function, call);
        }
        if let Some((.., own)) = OWN.iter().find(|(name, ..)| *name == function) {
            return Ok(own(self, session, call)?);
        }
        if state_functions::is_for_templates(function) {
            return Ok(state_functions::for_template(session, &self.states, call)?);
        }
        let returned = match &self.host {
            Some(host) if self.acts_on_host && !self.is_pure(function) => {
                host.call_runner(session, function, call, false)?
            }
            _ => functions::call(&self.controller, function, call).map_err(|e| e.to_string())?,
        };
        Ok(returned.value)
    }

    fn deferred_grains(&self) -> Result<Map, CallError> {
        let Some(host) = &self.host else {
            return Ok(Map::new());
        };
        if !host.grains.borrow().deferred.is_empty() {
            let resolved = host
                .connection
                .resolve_grains()
                .map_err(|error| error.to_string())?;
            let mut grains = host.grains.borrow_mut();
            for name in std::mem::take(&mut grains.deferred) {
                grains
                    .known
                    .extend(resolved.get(&name).map(|value| (name, value)));
            }
        }
        Ok(host.grains.borrow().known.clone())
    }
}
