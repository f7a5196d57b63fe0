//! Giving a task to the controller's worker or to the host's, and following a host's text through it.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use super::LocalWorker;
use crate::declare::Call;
use crate::protocol::python::{Ask, Caller, Kind, Task, Work};
use crate::protocol::{CallError, Returned};
use crate::python::{Conditions, OwnState, Side, Worker, require_fit};
use crate::render::{Session, Stage, limits};
use crate::value::pattern::glob;
use crate::value::{Map, Value};

/// Without `python_timeout`. A pillar source that hangs is one that is down.
const LONGEST_FOR_PILLAR: Duration = Duration::from_secs(120);

impl Session {
    /// For what always runs on the controller.
    pub fn run_here(&self, work: Work, file: &str) -> Result<Returned, CallError> {
        self.run_python(work, file, None)
    }

    /// With `on_host`, the task's arguments, whose `salt://` files the host may then ask for.
    pub fn run_python(
        &self,
        work: Work,
        file: &str,
        on_host: Option<Map>,
    ) -> Result<Returned, CallError> {
        limits::require_turn()?;
        let _level = limits::descend()?;
        let task = Task {
            work,
            file: file.into(),
            epoch: Some(self.epoch()),
        };
        let (Some(arguments), Some(outside)) = (on_host, self.python_outside()) else {
            return self.run_locally(&task);
        };
        let returned = outside.run_on_host(self, task, arguments.clone())?;
        self.note_from_python(
            &returned.value,
            &arguments,
            &format!("the answer of {file}"),
        );
        Ok(returned)
    }

    fn run_locally(&self, task: &Task) -> Result<Returned, CallError> {
        let local = self.python().local.borrow().clone();
        let running = local
            .worker
            .borrow()
            .clone()
            .filter(|worker| !worker.is_dead());
        let worker = running.map_or_else(|| self.start_worker(&task.file), Ok)?;
        local.worker.replace(Some(worker.clone()));
        task.work
            .each_value(&mut |given| self.host_text().expose(&local.exposed, given));
        let for_pillar = (self.stage() == Stage::Pillar).then_some(LONGEST_FOR_PILLAR);
        let conditions = Conditions {
            opts: self.task_opts(),
            limit: self.python_limit()?.or(for_pillar),
            ..Conditions::default()
        };
        let returned = worker.run(
            task,
            conditions,
            &Here {
                session: self,
                local: &local,
            },
        )?;
        self.host_text()
            .trace_exposed(&local.exposed, &returned.value);
        Ok(returned)
    }

    fn start_worker(&self, file: &str) -> Result<Rc<Worker>, CallError> {
        let started = Worker::start(
            self.plugins().interpreter().as_deref(),
            std::env::current_dir().ok(),
        );
        started.map(Rc::new).map_err(|why| {
            CallError::NoPython(format!(
                "{file} needs Python 3.8 or later on the controller, and {why}\n\
                 hint: `python_executable` in the master file names one"
            ))
        })
    }

    pub(super) fn python_limit(&self) -> Result<Option<Duration>, CallError> {
        let limit = self.config().setting::<Option<Duration>>("python_timeout");
        Ok(limit
            .map_err(CallError::failed)?
            .filter(|limit| !limit.is_zero()))
    }

    pub(super) fn task_opts(&self) -> Map {
        let setting = |name| (name, self.setting(name).to_value().unwrap_or_default());
        ["test", "saltenv", "pillarenv"]
            .map(setting)
            .into_iter()
            .collect()
    }

    /// Notes what a host's Python has said as the host's text. A text that stands word for word in
    /// the pillar or in `given` was only passed on, and stays what it was.
    pub fn note_from_python(&self, said: &Value, given: &Map, origin: &str) {
        let mut known = HashSet::new();
        given
            .iter()
            .flat_map(<[&Value; 2]>::from)
            .for_each(|it| it.each_text(&mut |text| known.extend([text])));
        let pillar = self.pillar_texts();
        said.each_text(&mut |text| {
            if !known.contains(text) && !pillar.contains(text) {
                self.host_text().note(&text.into(), origin);
            }
        });
    }

    /// With those that a host wrote: see [`crate::render::HostText`].
    pub fn pillar_texts(&self) -> Rc<HashSet<String>> {
        let mut kept = self.python().pillar_texts.borrow_mut();
        let fresh = kept
            .take()
            .filter(|(epoch, _)| *epoch == self.epoch())
            .unwrap_or_else(|| {
                let mut texts = HashSet::new();
                Value::from(self.pillar()).each_text(&mut |text| texts.extend([text.to_owned()]));
                (self.epoch(), Rc::new(texts))
            });
        kept.insert(fresh).1.clone()
    }

    pub fn log_from_python(&self, level: u8, text: String) {
        let level = match level {
            40.. => log::Level::Error,
            30.. => log::Level::Warn,
            20.. => log::Level::Info,
            10.. => log::Level::Debug,
            _ => log::Level::Trace,
        };
        self.log(level, text);
    }

    /// The docstrings of the tree's functions that match a name, a module or a glob.
    pub fn plug_in_docs(&self, kind: Kind, wanted: &str) -> Result<Map, CallError> {
        let index = self.plugins().of_tree(&self.view(true), kind);
        let is_wanted = |module: &str, function: &str| {
            module == wanted || glob(wanted, &format!("{module}.{function}"))
        };
        let mut found = Map::new();
        for (module, plug_ins) in &index.by_module {
            for plug_in in plug_ins.iter().rev() {
                let may_match = module == wanted
                    || plug_in
                        .function_names()
                        .iter()
                        .any(|name| is_wanted(module, name));
                let Some(path) = plug_in.path.clone().filter(|_| may_match) else {
                    continue;
                };
                let docs = self.run_here(Work::Docs { path }, &plug_in.shown)?.value;
                let docs = docs.into_mapping().unwrap_or_default().into_iter();
                let docs = docs.filter(|(name, _)| is_wanted(module, &name.to_string()));
                found.extend(docs.map(|(name, text)| (format!("{module}.{name}"), text)));
            }
        }
        found.sort_by_cached_key(|name, _| name.to_string());
        Ok(found)
    }
}

struct Here<'a> {
    session: &'a Session,
    local: &'a LocalWorker,
}

impl Side for Here<'_> {
    fn answer(&self, ask: Ask) -> Result<Value, CallError> {
        let (session, exposed) = (self.session, &self.local.exposed);
        let trace = |made: &Value| session.host_text().trace_exposed(exposed, made);
        let answer = match ask {
            Ask::Call { function, call } => {
                call.positional
                    .iter()
                    .chain(call.named.values())
                    .for_each(trace);
                self.call(&function, call)?
            }
            other => {
                if let Ask::Store {
                    value: Some(value), ..
                } = &other
                {
                    trace(value);
                }
                session.answer_python(other, false)?
            }
        };
        session.host_text().expose(exposed, &answer);
        Ok(answer)
    }

    fn own_state(&self, state: OwnState) -> Result<Value, CallError> {
        Err(CallError::NeedsHost(state.function))
    }

    fn log(&self, level: u8, text: String) {
        self.session.log_from_python(level, text);
    }

    fn must_stop(&self) -> bool {
        self.session
            .python_outside()
            .is_some_and(|outside| outside.must_stop())
    }
}

impl Here<'_> {
    fn call(&self, function: &str, call: Call) -> Result<Value, CallError> {
        let session = self.session;
        let signature = session
            .python_outside()
            .and_then(|outside| outside.signature(function));
        let on_host = session
            .plug_in(function, signature.is_some())
            .filter(|found| found.is_on_host);
        if let Some(found) = on_host {
            return Ok(session
                .call_plug_in(&found, function, call, Caller::Plain)?
                .value);
        }
        signature.map_or(Ok(()), |signature| require_fit(signature, &call))?;
        session.call_own(function, call)
    }
}
