//! The Python worker, and the conversation with it. The runner and the controller each start their
//! own, and only once a plug-in has to run.

mod messages;
mod program;

use std::cell::{Cell, RefCell};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::declare::{ArgumentError, Call, Signature};
use crate::protocol::python::{Ask, Task};
use crate::protocol::{CallError, Raised, Returned, frame};
use crate::system::{Observe, process};
use crate::value::{Map, Value, yaml};
use messages::Said;

pub use messages::OwnState;
pub use program::stands_in_for;

/// After `python3`, which on RHEL 8 is too old, those that may be installed beside it.
const INTERPRETERS: &str = "python3 python3.14 python3.13 python3.12 python3.11 python3.10 python3.9 \
    python3.8 /usr/libexec/platform-python /opt/saltstack/salt/bin/python3";
const CHECK_MILLISECONDS: u8 = 50;
/// How long a task may go on after Ctrl-C, and how long it then has to clean up.
const GRACE: Duration = Duration::from_secs(2);
const LONGEST_START: Duration = Duration::from_secs(60);

/// Whoever gives a worker its task, and answers it meanwhile.
pub trait Side {
    fn answer(&self, ask: Ask) -> Result<Value, CallError>;
    fn own_state(&self, state: OwnState) -> Result<Value, CallError>;
    /// `level` is Python's.
    fn log(&self, level: u8, text: String);
    fn must_stop(&self) -> bool;
}

/// What a task is run with, besides its own arguments.
#[derive(Default)]
pub struct Conditions {
    pub opts: Map,
    /// Changes to the environment; null removes a variable.
    pub environment: Map,
    pub limit: Option<Duration>,
}

/// One Python process. A task may be given while another waits for an answer.
pub struct Worker {
    child: RefCell<Option<Child>>,
    input: ChildStdin,
    output: RefCell<ChildStdout>,
    group: Pid,
    is_dead: Cell<bool>,
}

/// How much longer one task may keep Python busy.
struct Patience {
    left: Option<Duration>,
    /// Why the task is being ended, once it is.
    reason: Option<String>,
    is_interrupted: bool,
}

impl Worker {
    /// With no `interpreter`, the first of the usual ones that is new enough.
    pub fn start(interpreter: Option<&Path>, folder: Option<PathBuf>) -> Result<Self, CallError> {
        let usual = || INTERPRETERS.split(' ').filter_map(process::which).collect();
        let mut first_fault = None;
        for program in interpreter.map_or_else(usual, |named| vec![named.to_owned()]) {
            match Self::start_with(&program, folder.as_deref()) {
                Ok(worker) => return Ok(worker),
                Err(why) => first_fault
                    .get_or_insert(format!("{} does not start: {why}", program.display())),
            };
        }
        Err(CallError::NoPython(
            first_fault.unwrap_or("there is no python3".into()),
        ))
    }

    fn start_with(program: &Path, folder: Option<&Path>) -> Result<Self, String> {
        let machine = Observe::default();
        let command = machine
            .command(program)
            .args(["-X", "utf8", "-c", program::BOOT]);
        let started = command.keep_locale(true).cwd(folder).piped();
        let (child, mut input, output, mut errors) = started.map_err(|error| error.to_string())?;
        // A Python that is too old exits without reading.
        let _ = input.write_all(program::sources().as_bytes());
        let worker = Self {
            group: Pid::from_raw(child.id().cast_signed()),
            child: RefCell::new(Some(child)),
            input,
            output: RefCell::new(output),
            is_dead: Cell::new(false),
        };
        if worker
            .receive(&mut Patience::of(Some(LONGEST_START)), &|| false)
            .is_ok()
        {
            return Ok(worker);
        }
        let mut said = String::new();
        let _ = errors.read_to_string(&mut said);
        Err(said.lines().last().unwrap_or("it gave no reason").into())
    }

    /// The next task needs another worker.
    pub fn is_dead(&self) -> bool {
        self.is_dead.get()
    }

    pub fn run(
        &self,
        task: &Task,
        conditions: Conditions,
        side: &dyn Side,
    ) -> Result<Returned, CallError> {
        let raised = |message| {
            CallError::Raised(Box::new(Raised {
                file: task.file.clone(),
                line: None,
                message,
                is_discreet: true,
            }))
        };
        let mut patience = Patience::of(conditions.limit);
        self.send(&messages::task(
            task,
            &conditions.opts,
            conditions.environment,
        ))?;
        loop {
            let message = self
                .receive(&mut patience, &|| side.must_stop())
                .map_err(raised)?;
            let garbled =
                || raised(self.end(Some("Python said something that makes no sense".into())));
            let answer = match messages::parse(message, &task.file).ok_or_else(garbled)? {
                Said::Ended(Err(CallError::Raised(mut raised))) if patience.is_interrupted => {
                    (raised.message, raised.is_discreet) =
                        (patience.reason.unwrap_or_default(), true);
                    return Err(CallError::Raised(raised));
                }
                Said::Ended(result) => return result,
                Said::Log(level, text) => {
                    side.log(level, text);
                    continue;
                }
                Said::Limit(seconds) => {
                    patience.left = Duration::try_from_secs_f64(seconds).ok();
                    continue;
                }
                // A task that keeps asking must not outlast its time either.
                _ if patience.is_interrupted => return Err(raised(self.end(patience.reason))),
                Said::Ask(ask) => patience.during(|| side.answer(ask)),
                Said::OwnState(state) => patience.during(|| side.own_state(state)),
                Said::LoadYaml(text) => yaml::load(&text).map_err(CallError::failed),
                Said::DumpYaml(value, style) => Ok(yaml::dump(&value, &style).into()),
            };
            if let Err(too_large) = self.send(&messages::answer(answer)) {
                self.send(&messages::answer(Err(too_large)))?;
            }
        }
    }

    /// A failed write needs no handling: the next read tells why Python has gone.
    fn send(&self, message: &Value) -> Result<(), CallError> {
        let _ = (&self.input).write_all(&frame::encode(message).map_err(CallError::failed)?);
        Ok(())
    }

    /// The error says why the worker is no more.
    fn receive(
        &self,
        patience: &mut Patience,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<Value, String> {
        loop {
            if patience.reason.is_none() && must_stop() {
                (patience.reason, patience.left) = (Some("it was interrupted".into()), Some(GRACE));
            }
            let is_overdue = patience.left.is_some_and(|left| left.is_zero());
            if is_overdue {
                patience.reason.get_or_insert("it ran out of time".into());
            }
            if patience.during(|| self.has_spoken()) {
                let read = frame::read(&mut *self.output.borrow_mut());
                patience.is_interrupted |= is_overdue;
                return read.map_err(|error| match error {
                    frame::Error::Closed => self.end(patience.reason.take()),
                    other => self.end(Some(other.to_string())),
                });
            }
            // A process that it forked may hold the pipe open.
            let has_exited = |child: &mut Child| matches!(child.try_wait(), Ok(Some(_)));
            if self.child.borrow_mut().as_mut().is_none_or(has_exited)
                || (is_overdue && patience.is_interrupted)
            {
                return Err(self.end(patience.reason.take()));
            }
            if is_overdue {
                // As an exception, it lets `finally` run, and tells the line.
                let _ = killpg(self.group, Signal::SIGINT);
                (patience.is_interrupted, patience.left) = (true, Some(GRACE));
            }
        }
    }

    fn has_spoken(&self) -> bool {
        let output = self.output.borrow();
        let mut watched = [PollFd::new(output.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, CHECK_MILLISECONDS).is_ok_and(|ready| ready > 0)
    }

    /// Kills it with what it started, and gives `reason` or else how it ended.
    fn end(&self, reason: Option<String>) -> String {
        self.is_dead.set(true);
        let status = self.child.take().and_then(|mut child| {
            let _ = killpg(self.group, Signal::SIGKILL);
            child.wait().ok()
        });
        let how = status.map_or("earlier".into(), |status| format!("with {status}"));
        reason.unwrap_or(format!("Python ended {how}"))
    }
}

impl Patience {
    fn of(left: Option<Duration>) -> Self {
        Self {
            left,
            reason: None,
            is_interrupted: false,
        }
    }

    fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), work());
        self.left = self.left.map(|left| left.saturating_sub(started.elapsed()));
        result
    }
}

impl Drop for Worker {
    /// It ends when its input closes, which nobody needs to wait for.
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }
}

/// Tells an argument that salina's function lacks, and Salt's may have, from any other fault.
pub fn require_fit(signature: &'static Signature, call: &Call) -> Result<(), CallError> {
    use ArgumentError::{TooMany, Unknown, Unsupported};
    match signature.check(call.clone()) {
        Err(error @ (TooMany { .. } | Unknown { .. } | Unsupported(_))) => {
            Err(CallError::Lacks(error.to_string()))
        }
        _ => Ok(()),
    }
}
