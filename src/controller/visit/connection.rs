//! The controller's end of the link to one runner, which it does not trust.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::inbox::Inbox;
use super::steps::Steps;
use super::{Activity, Failure, Observer, Run, edition};
use crate::compile::bundle::Supplies;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::memo::lock;
use crate::protocol::python::Task;
use crate::protocol::{
    Answer, CallError, Edition, FromRunner, Grains, HEARTBEAT, Pushed, Request, Returned, ToRunner,
    VERSION, frame,
};
use crate::render::Session;
use crate::roster::Target;
use crate::transport::{Link, Pipe};
use crate::value::{Map, Value};

/// How soon a runner hears of Ctrl-C.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// Messages from parallel states that may wait while a template's call is answered.
const MOST_SET_ASIDE: usize = 1_000;
/// A runner's request may lead to a call, and that to another request, but not without end.
const DEEPEST_REQUEST: usize = 8;

/// Bounds the output that one host can stream.
const MOST_STREAMED_BYTES: usize = 512 << 20;

const READ_AHEAD: usize = 1 << 16;

const PUSHING: [&str; 2] = ["cp.push", "cp.push_dir"];

type Writer = Arc<Mutex<Box<dyn Write + Send>>>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("the link was lost: {0}")]
    Lost(String),
    #[error("the runner broke the protocol: {0}")]
    Misbehaved(String),
    #[error("cannot send to the runner: {0}")]
    Unsendable(String),
    #[error("cannot start the larger runner that this needs: {0}")]
    TooSmall(String),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Other(Diagnostic::new("cannot go on with this host", fault))
    }
}

impl From<Fault> for CallError {
    fn from(fault: Fault) -> Self {
        Self::Unlinked(fault.to_string())
    }
}

pub struct Connection {
    run: Arc<Run>,
    reader: RefCell<BufReader<Box<dyn Read + Send>>>,
    writer: Writer,
    /// Empty between one runner and a larger one.
    link: RefCell<Option<Link>>,
    target: Target,
    is_applying: Cell<bool>,
    pub supplies: Supplies,
    /// Only the runner of an orchestration may ask for any.
    pub steps: Option<Steps>,
    /// The scope of the call of [`PUSHING`] that is under way.
    pushing: Cell<Option<usize>>,
    inbox: RefCell<Option<Inbox>>,
    set_aside: RefCell<VecDeque<FromRunner>>,
    fresh_grains: RefCell<Option<Grains>>,
    depth: Cell<usize>,
    /// Logged, since the run waits a round trip for each message but the closing one.
    messages_sent: Cell<usize>,
    observer: Observer,
    streamed_bytes: Cell<usize>,
    /// The first fault, after which nothing more is read or sent.
    fault: RefCell<Option<Fault>>,
    /// Dropping it ends the heartbeat.
    _heartbeat: Sender<()>,
}

impl Connection {
    pub fn open(
        pipe: Pipe,
        run: &Arc<Run>,
        target: &Target,
        observer: Observer,
    ) -> Result<(Self, Grains), Fault> {
        let writer = Arc::new(Mutex::new(pipe.writer));
        let connection = Self {
            run: run.clone(),
            reader: RefCell::new(BufReader::with_capacity(READ_AHEAD, pipe.reader)),
            _heartbeat: start_heartbeat(writer.clone(), run.clone(), target.id.clone())?,
            writer,
            link: RefCell::new(Some(pipe.link)),
            target: target.clone(),
            is_applying: Cell::new(false),
            supplies: Supplies::default(),
            steps: run.console_of(target).map(Steps::new),
            pushing: Cell::new(None),
            inbox: RefCell::default(),
            set_aside: RefCell::default(),
            fresh_grains: RefCell::default(),
            depth: Cell::new(0),
            messages_sent: Cell::new(0),
            observer,
            streamed_bytes: Cell::new(0),
            fault: RefCell::default(),
        };
        let grains = connection.greet()?;
        Ok((connection, grains))
    }

    fn greet(&self) -> Result<Grains, Fault> {
        match self.read::<u32>()? {
            VERSION => {}
            other => return Err(self.misbehaved(format!("it speaks version {other}"))),
        }
        let grains = loop {
            match self.read()? {
                FromRunner::Heartbeat => {}
                FromRunner::Grains(grains) => break grains,
                _ => return Err(self.misbehaved("it sent no grains")),
            }
        };
        let (path, umask) = (self.target.set_path.clone(), self.target.cmd_umask);
        if path.is_some() || umask.is_some() {
            self.send(&ToRunner::Configure { path, umask })?;
        }
        Ok(grains)
    }

    /// Replaces an idle runner that lacks what `message` needs.
    fn prepare_for(&self, message: &ToRunner) -> Result<(), Fault> {
        let running = || {
            self.link
                .borrow()
                .as_ref()
                .map_or(Edition::Full, Link::edition)
        };
        if running() == Edition::Full || self.is_applying.get() || self.depth.get() > 0 {
            return Ok(());
        }
        let needed = edition::for_message(message, &self.supplies);
        // Each edition is made from the one before it, with far less to send.
        for edition in Edition::ALL {
            if running() < edition && edition <= needed {
                self.run.gate.aside(|| self.replace_runner(edition))?;
                self.greet()?;
            }
        }
        Ok(())
    }

    fn replace_runner(&self, edition: Edition) -> Result<(), Fault> {
        let failed = |why: &dyn std::fmt::Display| self.fail(Fault::TooSmall(why.to_string()));
        write(&self.writer, &ToRunner::Close { wipe: false }).map_err(|why| failed(&why))?;
        // Its session has to end first, on a server that allows only one.
        let mut reader = self.reader.borrow_mut();
        let _ = io::copy(
            &mut reader.by_ref().take(READ_AHEAD as u64),
            &mut io::sink(),
        );
        *lock(&self.writer) = Box::new(io::sink());

        let old = self
            .link
            .take()
            .ok_or_else(|| failed(&"the link is gone"))?;
        let on_step = |step: &str| (self.observer)(Activity::Doing(step.into()));
        let pipe = (self.run.transport).replace_runner(&self.target, old, edition, &on_step);
        let pipe = pipe.map_err(|why| failed(&why))?;
        *reader = BufReader::with_capacity(READ_AHEAD, pipe.reader);
        *lock(&self.writer) = pipe.writer;
        self.link.replace(Some(pipe.link));
        // The word to stop may have gone to the old runner.
        match self.run.is_interrupted() {
            true => Err(failed(&"interrupted")),
            false => Ok(()),
        }
    }

    pub fn is_wiped(&self) -> bool {
        self.link.borrow().as_ref().is_some_and(Link::is_wiped)
    }

    pub fn take_fresh_grains(&self) -> Option<Grains> {
        self.fresh_grains.take()
    }

    pub fn misbehaved(&self, how: impl Into<String>) -> Fault {
        self.fail(Fault::Misbehaved(how.into()))
    }

    fn fail(&self, fault: Fault) -> Fault {
        self.fault.borrow_mut().get_or_insert(fault).clone()
    }

    fn lost(&self, error: &frame::Error) -> Fault {
        let last_words = self.link.borrow().as_ref().map(Link::last_errors);
        let last_words = last_words.unwrap_or_default();
        self.fail(Fault::Lost(format!("{error}\n{last_words}").trim().into()))
    }

    fn check(&self) -> Result<(), Fault> {
        self.fault.borrow().clone().map_or(Ok(()), Err)
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, Fault> {
        self.check()?;
        let read = || frame::read(&mut *self.reader.borrow_mut());
        self.run.gate.aside(read).map_err(|error| match error {
            frame::Error::Closed | frame::Error::Io(_) => self.lost(&error),
            garbage => self.misbehaved(garbage.to_string()),
        })
    }

    pub fn send(&self, message: &ToRunner) -> Result<(), Fault> {
        self.check()?;
        self.prepare_for(message)?;
        if matches!(message, ToRunner::Apply(..)) {
            self.is_applying.set(true);
        }
        self.messages_sent.update(|count| count + 1);
        let sent = self.run.gate.aside(|| write(&self.writer, message));
        sent.map_err(|error| match error {
            frame::Error::Closed | frame::Error::Io(_) => self.lost(&error),
            other => self.fail(Fault::Unsendable(other.to_string())),
        })
    }

    /// The next message that is for the caller. Requests and grains are dealt with on the way;
    /// `before_serving` lets the caller bring the session up to date first.
    pub fn receive(
        &self,
        session: Option<&Session>,
        before_serving: &dyn Fn(),
    ) -> Result<FromRunner, Fault> {
        loop {
            if let Some(message) = self.set_aside.borrow_mut().pop_front() {
                return Ok(message);
            }
            if let Some(message) = self.receive_one(session, before_serving)? {
                return Ok(message);
            }
        }
    }

    fn receive_one(
        &self,
        session: Option<&Session>,
        before_serving: &dyn Fn(),
    ) -> Result<Option<FromRunner>, Fault> {
        match self.read()? {
            FromRunner::Heartbeat => {}
            FromRunner::Grains(grains) => drop(self.fresh_grains.replace(Some(grains))),
            FromRunner::Output(lines) if self.run.settings.is_streamed => {
                self.streamed_bytes
                    .update(|bytes| bytes + lines.len().max(64));
                if self.streamed_bytes.get() > MOST_STREAMED_BYTES {
                    return Err(self.misbehaved("its output has no end"));
                }
                (self.observer)(Activity::Output(lines));
            }
            FromRunner::Log(level, text) => {
                self.streamed_bytes
                    .update(|bytes| bytes + text.len().max(1 << 10));
                if self.streamed_bytes.get() > MOST_STREAMED_BYTES {
                    return Err(self.misbehaved("its log has no end"));
                }
                if let Some(session) = session {
                    session.log_from_python(level, text);
                }
            }
            FromRunner::Request {
                id,
                scope,
                request: Request::Step { ticket, step },
            } => {
                let Some(steps) = &self.steps else {
                    return Err(self.misbehaved("it asked for work on other hosts"));
                };
                if let Some(step) = step {
                    steps.start(ticket, scope, step);
                }
                let answer = Ok(Answer::Step(
                    self.run
                        .gate
                        .aside(|| steps.outcome(ticket, &self.observer)),
                ));
                self.send(&ToRunner::Answer { id, answer })?;
            }
            FromRunner::Request {
                id,
                scope,
                request: Request::Push(piece),
            } => {
                let taken = self.run.gate.aside(|| self.take_pushed(scope, piece));
                let answer = taken.map(|()| Answer::Value(Value::Null));
                self.send(&ToRunner::Answer { id, answer })?;
            }
            FromRunner::Request { id, scope, request } => {
                if self.depth.get() >= DEEPEST_REQUEST {
                    return Err(self.misbehaved("its requests nest without end"));
                }
                before_serving();
                let mut send = |answer| self.send(&ToRunner::Answer { id, answer }).is_ok();
                self.depth.update(|depth| depth + 1);
                let served = self.supplies.serve(session, scope, request, &mut send);
                self.depth.update(|depth| depth - 1);
                if served.is_none() {
                    return Err(self.misbehaved("it asked for something outside its bundle"));
                }
            }
            message => {
                if matches!(message, FromRunner::Ended(_)) {
                    self.is_applying.set(false);
                }
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// A scope's own function does not count, since a host's Python can have one made for any.
    fn take_pushed(&self, at: usize, piece: Pushed) -> Result<(), CallError> {
        let is_push = |(name, _): &(String, Call)| PUSHING.contains(&name.as_str());
        let state_calls_it = self
            .supplies
            .scope(at)
            .is_some_and(|scope| scope.calls.iter().any(is_push));
        if self.pushing.get() != Some(at) && !state_calls_it {
            return Err(CallError::failed(
                "a host may push files only while a job, a template or a state calls cp.push or cp.push_dir",
            ));
        }
        let mut inbox = self.inbox.borrow_mut();
        let inbox = match &mut *inbox {
            Some(inbox) => inbox,
            unopened => {
                let inbox = Inbox::new(&self.run.trees.config, &self.target.id)
                    .map_err(CallError::failed)?;
                let line = format!(
                    "{}: its files go to {}",
                    self.target.id,
                    inbox.folder().display()
                );
                (self.observer)(Activity::Said(line));
                unopened.insert(inbox)
            }
        };
        Ok(inbox.take(piece)?)
    }

    fn ask(&self, session: Option<&Session>, question: &ToRunner) -> Result<Returned, CallError> {
        let answer = self.send(question).and_then(|()| {
            loop {
                match self.receive_one(session, &|| ())? {
                    Some(FromRunner::Returned(returned)) => return Ok(returned),
                    Some(_) if self.set_aside.borrow().len() >= MOST_SET_ASIDE => {
                        return Err(self.misbehaved("it talks on and does not answer"));
                    }
                    other => self.set_aside.borrow_mut().extend(other),
                }
            }
        });
        answer?
    }

    pub fn call(
        &self,
        session: &Session,
        function: &str,
        mut call: Call,
        is_streamed: bool,
    ) -> Result<Returned, CallError> {
        let attachments = self.supplies.attach_to_call(session, function, &mut call)?;
        let outer = self
            .pushing
            .replace(PUSHING.contains(&function).then_some(attachments.scope));
        let function = function.into();
        let returned = self.ask(
            Some(session),
            &ToRunner::Call {
                function,
                call,
                attachments,
                is_streamed,
            },
        );
        self.pushing.set(outer);
        returned
    }

    /// `arguments` are those of the task, whose `salt://` files the host may then ask for.
    pub fn run_python(
        &self,
        session: &Session,
        task: Task,
        arguments: Map,
    ) -> Result<Returned, CallError> {
        let file = task.file.clone();
        let attachments = self.supplies.attach_to_task(session, &file, arguments)?;
        let question = ToRunner::Python {
            task: task.into(),
            attachments,
        };
        self.ask(Some(session), &question)
            .map_err(|error| match error {
                CallError::NoPython(why) => CallError::NoPython(format!(
                    "{file} needs Python 3.8 or later on the host, and {why}"
                )),
                other => other,
            })
    }

    /// Nothing waits for this. If it cannot be sent, the next message says why.
    pub fn announce(&self, line: String) {
        let _ = write(&self.writer, &ToRunner::Announce(line));
    }

    pub fn plan_key(&self, folder: Option<String>) -> Result<String, CallError> {
        Ok(self
            .ask(None, &ToRunner::PlanKey { folder })?
            .value
            .to_string())
    }

    pub fn is_broken(&self) -> bool {
        self.check().is_err()
    }

    pub fn resolve_grains(&self) -> Result<Map, CallError> {
        match self.ask(None, &ToRunner::ResolveGrains)?.value {
            Value::Map(grains) => Ok(grains),
            _ => Err(self.misbehaved("its grains are no mapping").into()),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let wipe = self.is_wiped();
        let _ = self.send(&ToRunner::Close { wipe });
        log::debug!(
            "{}: {} messages sent",
            self.target.id,
            self.messages_sent.get()
        );
    }
}

fn write(writer: &Writer, message: &ToRunner) -> Result<(), frame::Error> {
    frame::write(&mut **lock(writer), message)
}

/// The host's own thread may be rendering or waiting, so another keeps the runner informed.
fn start_heartbeat(writer: Writer, run: Arc<Run>, id: String) -> Result<Sender<()>, Fault> {
    let (alive, dropped) = mpsc::channel();
    let beat = move || {
        let (mut last, mut has_stopped) = (Instant::now(), false);
        while dropped.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if run.is_interrupted() && !std::mem::replace(&mut has_stopped, true) {
                let _ = write(&writer, &ToRunner::Stop);
                log::warn!("{id}: told to stop after what it is doing; Ctrl-C again quits at once");
            } else if last.elapsed() >= HEARTBEAT {
                let _ = write(&writer, &ToRunner::Heartbeat);
                last = Instant::now();
            }
        }
    };
    match thread::Builder::new().spawn(beat) {
        Ok(_) => Ok(alive),
        Err(error) => Err(Fault::Unsendable(error.to_string())),
    }
}
