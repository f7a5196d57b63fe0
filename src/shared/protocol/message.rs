//! The conversation. The runner speaks first, so that grains cost no round trip.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::python::{Ask, Task};
use super::{Attachments, Blob, Bundle, CallError, Conducted, Outcome, Refusal, Report, Returned};
use super::{Pause, RunOptions, Undone, Verdict, Word};
use crate::declare::Call;
use crate::value::{Map, Value};

/// The first frame from the runner is this number alone.
pub const VERSION: u32 = 1;

/// How often each side shows that it is still there.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub enum ToRunner {
    Heartbeat,
    /// The roster's settings for every command on this host.
    Configure {
        path: Option<String>,
        umask: Option<u32>,
    },
    /// Answered by [`FromRunner::Returned`]. It may come while a [`Request`] waits for its answer.
    Call {
        function: String,
        call: Call,
        attachments: Attachments,
        /// Whether its commands send [`FromRunner::Output`].
        is_streamed: bool,
    },
    /// For the host's worker. Answered like a call.
    Python {
        task: Box<Task>,
        attachments: Attachments,
    },
    /// Asks for the grains that need DNS. Answered by [`FromRunner::Returned`].
    ResolveGrains,
    /// Answered by reports and then [`FromRunner::Ended`].
    Apply(Arc<Bundle>, RunOptions),
    /// Waits for an earlier runner to end this job. Answered by [`FromRunner::Recalled`].
    Recall {
        jid: String,
        folder: Option<String>,
    },
    /// `id` is that of the [`FromRunner::Request`].
    Answer {
        id: u32,
        answer: Result<Answer, CallError>,
    },
    /// Let the running state finish, and start no other.
    Stop,
    /// All results have arrived. With `wipe`, the journal is removed as well.
    Close {
        wipe: bool,
    },
    /// The answer to [`FromRunner::VerifyLogin`].
    LoginWorks(bool),
    /// The answer to the report of a state with `reload_pillar`: whether the run may go on.
    PillarReloaded(bool),
    /// A line for the host's own log.
    Announce(String),
    /// From a fresh login, for the runner of this record. Answered by [`FromRunner::Confirmed`].
    Confirm {
        name: String,
        folder: Option<String>,
    },
    /// Asks for the key that seals this host's part of saved plans. Answered like a call.
    PlanKey {
        folder: Option<String>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromRunner {
    Heartbeat,
    /// Sent at the start, and again whenever the grains may have changed.
    Grains(Grains),
    Returned(Result<Returned, CallError>),
    /// `scope` is that of the [`Attachments`] which name what is asked for.
    Request {
        id: u32,
        scope: usize,
        request: Request,
    },
    /// Another run holds the lock, as described, and this one waits its turn.
    Queued(String),
    /// Something that the user should know, and that belongs to no state.
    Notice(String),
    /// An earlier run whose results reached no controller.
    Undelivered(JournalRun),
    /// A step that takes long enough to be worth showing.
    Busy {
        step: usize,
    },
    Report(Report),
    /// The run is over, or could not begin.
    Ended(Result<(), Refusal>),
    Recalled(Option<JournalRun>),
    /// Whole lines that a command has just printed.
    Output(String),
    /// From a plug-in, at one of Python's levels.
    Log(u8, String),
    /// The states have run, and are undone unless word of a fresh login comes.
    VerifyLogin,
    Confirmed(Word),
    Undone(Undone),
    /// Why `--keep-undo` could not be done.
    UndoNotKept(String),
    /// A listener has nothing to react to, and so no report.
    Idle {
        step: usize,
    },
    /// The run stops for a reboot. [`FromRunner::Ended`] follows.
    Pause(Pause),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grains {
    pub known: Map,
    /// Those that [`ToRunner::ResolveGrains`] gives.
    pub deferred: Vec<String>,
    /// Why some are missing, such as a broken `/etc/salt/grains`.
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by the bytes of each, in order, as [`Answer::Chunk`]s.
    Content(Vec<Blob>),
    /// Renders the `salt://` file at `url`, or `template` where that is on the host.
    Render {
        url: String,
        template: Option<ByteBuf>,
        /// The state's arguments once their slots are filled, if it has any.
        arguments: Option<Map>,
        accumulator: Option<Value>,
    },
    /// The arguments that could not be worked out ahead, such as templated `contents`.
    Arguments {
        arguments: Option<Map>,
        accumulator: Option<Value>,
    },
    Download {
        url: String,
        verify_ssl: bool,
    },
    Call {
        function: String,
        call: Call,
    },
    Python(Ask),
    /// What a plug-in's call of one of salina's functions or states needs. Answered by
    /// [`Answer::Prepared`].
    Prepare {
        function: String,
        is_state: bool,
        call: Call,
    },
    /// Starts a step of an orchestration, or with none asks after it. Answered by [`Answer::Step`].
    Step {
        ticket: u32,
        step: Option<Conducted>,
    },
    /// Each is answered, and the runner sends only so many ahead of the answers.
    Push(Pushed),
}

/// A piece of a file on its way to the controller.
#[derive(Debug, Serialize, Deserialize)]
pub enum Pushed {
    /// With its path within the host's folder.
    Start(ByteBuf),
    Bytes(ByteBuf),
    /// With its SHA-256.
    End([u8; 32]),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Prepared {
        call: Call,
        attachments: Attachments,
        warnings: Vec<String>,
    },
    Chunk(ByteBuf),
    /// Small content comes along, which saves asking for it.
    Content(Blob, Option<ByteBuf>),
    Value(Value),
    /// Nothing while the step is still running.
    Step(Option<Outcome>),
}

/// What the journal on a host holds of one run.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalRun {
    pub jid: String,
    pub entries: Vec<JournalEntry>,
    /// Whether the runner lived to the end of the bundle.
    pub is_complete: bool,
    /// If the runner undid the run, whether all came back.
    pub undone: Option<bool>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalEntry {
    /// See [`Bundle::step_key`].
    pub key: String,
    pub verdict: Verdict,
    pub changed: bool,
}
