//! Python plug-ins on a host: the runner's worker, and the answers to what it asks.

mod own;
pub mod states;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::OnceLock;

use crate::declare::Call;
use crate::map;
use crate::protocol::python::{Ask, Caller, Grant, Kind, Task, Work};
use crate::protocol::{CallError, Returned};
use crate::python::{Conditions, OwnState, Side, Worker};
use crate::system::controller::ForPython;
use crate::system::{Act, Observe, Result, grains};
use crate::value::{Map, Value};

/// Where Salt's source is kept between runs. Unset, it goes with the worker.
pub static CACHE: OnceLock<PathBuf> = OnceLock::new();

/// The worker, with the environment whose plug-ins it has.
#[derive(Default)]
struct Running(RefCell<Option<(String, Rc<Worker>)>>);

pub fn worker(machine: &Observe, grant: &Grant) -> Result<Rc<Worker>, CallError> {
    let running = machine.note::<Running>();
    let mut running = running.0.borrow_mut();
    match &*running {
        Some((environment, worker)) if *environment == grant.environment && !worker.is_dead() => {
            Ok(worker.clone())
        }
        _ => {
            let worker = Rc::new(Worker::start(
                grant.interpreter.as_deref().map(Path::new),
                None,
            )?);
            *running = Some((grant.environment.clone(), worker.clone()));
            Ok(worker)
        }
    }
}

/// For `reload_modules`: the next task loads each plug-in and library anew.
pub fn reload(machine: &Observe) {
    machine.note::<Running>().0.take();
}

/// Whether a plug-in answers this call of the running state.
pub fn offers(machine: &Observe, function: &str) -> bool {
    let Ok(controller) = machine.controller() else {
        return false;
    };
    let grant = controller.python().map(|(grant, _)| grant);
    grant.is_some_and(|grant| grant.functions.iter().any(|name| name == function))
}

pub fn call(machine: &Act, name: &str, call: Call, caller: Caller) -> Result<Returned> {
    let work = Work::Call {
        kind: Kind::Modules,
        name: name.into(),
        call,
        caller,
    };
    run(
        machine,
        &Task {
            work,
            file: name.into(),
            epoch: None,
        },
        None,
    )
}

/// `is_preview` is that of the running state, if the task is one.
pub fn run(machine: &Act, task: &Task, is_preview: Option<bool>) -> Result<Returned> {
    let controller = machine.controller()?;
    let (grant, python) = controller
        .python()
        .ok_or_else(|| CallError::failed("this state may not run Python"))?;
    let mut opts = grant.opts.clone();
    opts.extend(is_preview.map(|is_preview| ("test", is_preview)));
    let side = OnHost {
        machine,
        python,
        is_preview: opts.is_set("test"),
    };
    let environment = Map::from_iter(machine.environment.borrow().clone());
    let conditions = Conditions {
        opts,
        environment,
        limit: grant.limit,
    };
    let returned = worker(machine, grant)?.run(task, conditions, &side);
    machine.changed();
    let mut returned = returned?;
    if let (Work::Grains, Value::Map(found)) = (&task.work, &mut returned.value) {
        // As in Salt, /etc/salt/grains has the last word.
        let written = grains::custom::read()?;
        found.retain(|name, _| !written.contains_key(name));
    }
    Ok(returned)
}

struct OnHost<'a> {
    machine: &'a Act,
    python: &'a dyn ForPython,
    is_preview: bool,
}

impl Side for OnHost<'_> {
    fn answer(&self, ask: Ask) -> Result<Value, CallError> {
        // The plug-in may have changed the host since salina last looked.
        self.machine.changed();
        Ok(match ask {
            Ask::Call { function, call } => {
                own::function(self.machine, self.python, function, call)?
            }
            Ask::Setup => {
                let mut setup = self
                    .python
                    .ask(Ask::Setup)?
                    .into_mapping()
                    .unwrap_or_default();
                setup.extend(
                    CACHE
                        .get()
                        .into_iter()
                        .flat_map(|folder| map! {"cache" => folder.as_path()}),
                );
                setup.into()
            }
            other => self.python.ask(other)?,
        })
    }

    fn own_state(&self, mut state: OwnState) -> Result<Value, CallError> {
        self.machine.changed();
        state.is_preview |= self.is_preview;
        Ok(own::state(self.machine, self.python, state)?)
    }

    fn log(&self, level: u8, text: String) {
        self.python.log(level, text);
    }

    fn must_stop(&self) -> bool {
        self.python.must_stop()
    }
}
