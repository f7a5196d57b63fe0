//! Starting the runner on a connection, with one more upload if the cached one is broken.

mod exchange;
mod listener;
mod runners;
mod script;

use std::time::Duration;

use super::channel::Channel;
use super::connection::{Carrier, Connection};
use super::pipe::Started;
use super::{Cleanup, Error, Pipe, program, random_bytes};
use crate::diagnostic::Diagnostic;
use crate::protocol::Edition;
use crate::roster::{Access, Escalator, Target};
use exchange::Exchange;
use script::Script;

pub use runners::Runners;

/// A short `timeout` is meant for connecting: a live runner must be allowed a few heartbeats.
const SHORTEST_SILENCE: Duration = Duration::from_secs(10);

pub struct Start<'a> {
    pub connection: &'a Connection,
    pub target: &'a Target,
    pub access: &'a Access,
    pub runners: &'a Runners,
    pub cleanup: Cleanup,
    /// The least that will do.
    pub edition: Edition,
    pub on_step: &'a dyn Fn(&str),
}

#[derive(Clone, Copy, PartialEq)]
enum Upload {
    Never,
    IfMissing,
    Always,
}

impl Start<'_> {
    pub fn run(&self) -> Result<Pipe, Error> {
        match self.attempt(Upload::IfMissing) {
            Err(Error::NoGreeting { .. }) => self.attempt(Upload::Always),
            outcome => outcome,
        }
    }

    /// Starts the runner only if the host has it already. A new host, which may still lack sudo,
    /// gives nothing and no error.
    pub fn if_cached(&self) -> Result<Option<Pipe>, Error> {
        match self.attempt(Upload::Never) {
            Ok(pipe) => Ok(Some(pipe)),
            Err(error @ (Error::PasswordRefused { .. } | Error::Unreachable { .. })) => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn attempt(&self, upload: Upload) -> Result<Pipe, Error> {
        let marker = hex::encode(random_bytes::<12>()?);
        let (channel, rest) = self.open(&marker, upload)?;
        let mut exchange = Exchange::new(self, channel, &marker, rest);
        let edition = exchange.until_greeting()?;
        // `thin_dir` is the first folder that the host tries, so the first refusal is about it.
        if let (Some(_), Some(refusal)) = (&self.access.runner_folder, exchange.refusals.first()) {
            log::warn!(
                "{}: the runner is not in `thin_dir`, {refusal}",
                self.target.id
            );
        }
        let silence = self.connection.timeout.max(SHORTEST_SILENCE);
        // What followed the greeting on standard output is already the runner's.
        let [unread, _] = exchange.listener.pending;
        let started = Started {
            connection: self.connection.clone(),
            edition,
            is_wiped: self.cleanup != Cleanup::KeepRunner,
        };
        Ok(Pipe::new(exchange.channel, unread, silence, started))
    }

    /// Gives the rest of the start-up text too, if that is sent apart.
    fn open(&self, marker: &str, upload: Upload) -> Result<(Channel, Option<String>), Error> {
        let connection = self.connection;
        let escalation = self.access.escalation.as_ref();
        // doas and su read a password only from a terminal.
        let needs_terminal =
            escalation.is_some_and(|it| it.program != Escalator::Sudo && it.password.is_some());
        let terminal = (self.access.tty || needs_terminal) && connection.can_give_terminal();
        let script = Script {
            marker,
            escalation,
            terminal,
        };
        if !matches!(connection.carrier, Carrier::Local) {
            let (command, rest) = script.for_upload(self, upload);
            return Ok((connection.open(&command, terminal)?, rest));
        }
        let controller = std::env::current_exe()
            .map_err(|error| Diagnostic::new("cannot find salina's own program", error))?;
        if escalation.is_some() {
            return Ok((
                connection.open(&script.for_controller(&controller)?, terminal)?,
                None,
            ));
        }
        let mut command = program::detached(controller);
        command.args(["__runner", marker]);
        Ok((
            program::open(&connection.runtime, command, connection.timeout)?,
            None,
        ))
    }
}
