//! Where a session's Python runs, and how it reaches the host's worker.

use super::calls::{Calls, Side};
use crate::calls::{self, Caller, Site};
use crate::declare::Signature;
use crate::protocol::python::Task;
use crate::protocol::{CallError, Returned};
use crate::render::{Placement, PythonOutside, Session, Stage};
use crate::roster::Python;
use crate::value::Map;

impl PythonOutside for Calls {
    fn placement(&self) -> Placement {
        match &self.side {
            Side::Host(host) => match host.target.python {
                Python::Usual | Python::At(_) => Placement::Host,
                Python::Controller => Placement::Proxy,
                Python::None => Placement::Nowhere,
            },
            Side::Absent(Stage::States) => Placement::Proxy,
            Side::Controller(_) | Side::Absent(_) => Placement::Controller,
        }
    }

    fn is_guarded(&self) -> bool {
        self.is_guarded.get()
    }

    fn interpreter(&self) -> Option<String> {
        match &self.host()?.target.python {
            Python::At(path) => Some(path.clone()),
            _ => None,
        }
    }

    fn minion_opts(&self) -> Map {
        self.host()
            .map(|host| host.target.minion_opts.clone())
            .unwrap_or_default()
    }

    fn own_functions(&self) -> Map {
        let is_on_machine = |name| {
            calls::resolve(name, Caller::Tree).is_ok_and(|it| matches!(it.site, Site::Machine))
        };
        calls::signatures(Caller::Tree)
            .into_iter()
            .map(|(name, _)| (name, is_on_machine(name)))
            .collect()
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        Some(calls::resolve(function, Caller::Tree).ok()?.signature)
    }

    fn run_on_host(
        &self,
        session: &Session,
        task: Task,
        arguments: Map,
    ) -> Result<Returned, CallError> {
        let Side::Host(host) = &self.side else {
            return Err(CallError::NeedsHost(task.file));
        };
        let returned = host.connection.run_python(session, task, arguments);
        host.refresh_grains(session);
        returned
    }

    fn must_stop(&self) -> bool {
        self.host().is_some_and(|host| host.run.is_interrupted())
    }
}
