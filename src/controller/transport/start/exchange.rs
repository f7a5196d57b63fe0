//! The controller's side of the exchange with `start.sh`.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::Start;
use super::listener::{Heard, Listener};
use super::runners::Runner;
use crate::protocol::Edition;
use crate::roster::{Escalation, Escalator};
use crate::runner::startup::READY;
use crate::transport::channel::{Channel, Deadline};
use crate::transport::connection::Carrier;
use crate::transport::error::{Error, printable};

/// Bytes per second. An upload sits in buffers after it is written, for as long as this link needs.
const SLOWEST_LINK: u64 = 8192;
/// More than `start.sh` can send, so that no host keeps the exchange going for ever.
const MOST_MESSAGES: usize = 40;
/// The exit status by which `ssh` says that it did not get in.
const SSH_FAILED: i32 = 255;

/// How far the start-up text has come.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    LoggingIn,
    Escalating,
    PasswordSent,
    Started,
    Launching,
}

pub struct Exchange<'a> {
    start: &'a Start<'a>,
    pub channel: Channel,
    pub listener: Listener,
    stage: Stage,
    rest_of_script: Option<String>,
    runner: Option<Arc<Runner>>,
    /// Why each folder that was passed over would not do.
    pub refusals: Vec<String>,
}

impl<'a> Exchange<'a> {
    pub fn new(
        start: &'a Start,
        channel: Channel,
        marker: &str,
        rest_of_script: Option<String>,
    ) -> Self {
        Self {
            start,
            channel,
            listener: Listener::new(marker),
            stage: Stage::LoggingIn,
            rest_of_script,
            runner: None,
            refusals: Vec::new(),
        }
    }

    /// Gives the edition that has started.
    pub fn until_greeting(&mut self) -> Result<Edition, Error> {
        let mut in_flight = Duration::ZERO;
        for _ in 0..MOST_MESSAGES {
            let deadline =
                Deadline::after(self.start.connection.timeout + std::mem::take(&mut in_flight));
            let message = match self.listener.next(&mut self.channel.output, deadline) {
                Ok(Heard::Message(message)) => message,
                Ok(Heard::Prompt) => {
                    self.send_password()?;
                    continue;
                }
                Ok(Heard::End) => return Err(self.ended(None)),
                Err(silence) => return Err(self.ended(Some(silence))),
            };
            match message.split_once(' ').unwrap_or((&message, "")) {
                (READY, name) => {
                    let named = Edition::ALL.into_iter().find(|it| it.name() == name);
                    return Ok(named.unwrap_or(Edition::Full));
                }
                ("escalating", _) if self.stage == Stage::LoggingIn => {
                    self.enter(Stage::Escalating)
                }
                ("escalating", _) => {}
                ("started", _) => {
                    self.enter(Stage::Started);
                    if let Some(rest) = self.rest_of_script.take() {
                        self.send(rest.as_bytes());
                    }
                }
                ("launching", _) => self.enter(Stage::Launching),
                ("platform", platform) => self.name_runner(platform)?,
                ("send", form) => in_flight = self.send_runner(form),
                ("refused", refusal) => self.refusals.push(printable(refusal)),
                ("homeless", _) => {
                    let refusals = self.refusals.clone();
                    return Err(Error::NoFolder { refusals });
                }
                _ => break,
            }
        }
        let cause = "the host did not follow the start-up exchange".into();
        let output = self.listener.said();
        Err(Error::Startup { cause, output })
    }

    fn escalation(&self) -> Option<&Escalation> {
        self.start.access.escalation.as_ref()
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        let has_own_prompt = self
            .escalation()
            .is_some_and(|it| it.program == Escalator::Sudo);
        self.listener.expects_foreign_prompt = stage == Stage::Escalating && !has_own_prompt;
    }

    /// A failed write needs no handling here: the next read tells why the far side has gone.
    fn send(&mut self, bytes: &[u8]) {
        let _ = self.channel.input.write_all(bytes);
    }

    fn send_password(&mut self) -> Result<(), Error> {
        let Some(escalation) = self.escalation() else {
            return Ok(());
        };
        let (program, user) = describe(escalation);
        let line = match (&escalation.password, self.stage) {
            // The prompt is on standard error, so it can overtake the word that announces it.
            (Some(password), Stage::LoggingIn | Stage::Escalating) => {
                format!("{}\n", password.reveal())
            }
            (Some(_), _) => return Err(Error::PasswordRefused { program, user }),
            (None, _) => return Err(Error::PasswordNeeded { program, user }),
        };
        self.send(line.as_bytes());
        self.enter(Stage::PasswordSent);
        Ok(())
    }

    fn name_runner(&mut self, platform: &str) -> Result<(), Error> {
        let runner = (self.start.runners).for_platform(platform, self.start.edition)?;
        let mut line = format!("{} {} {}", runner.name, runner.size, runner.gzip().len());
        if let Some((base, delta)) = &runner.grows_from {
            line += &format!(" {} {} {}", base.name, base.size, delta.len());
        }
        self.send((line + "\n").as_bytes());
        self.runner = Some(runner);
        Ok(())
    }

    /// Gives the time that the upload may still take.
    fn send_runner(&mut self, form: &str) -> Duration {
        let Some(runner) = self.runner.clone() else {
            return Duration::ZERO;
        };
        (self.start.on_step)("uploading the runner");
        let bytes = match (form, &runner.grows_from) {
            ("delta", Some((_, delta))) => delta,
            ("gzip", _) => runner.gzip(),
            _ => runner.plain(),
        };
        match self.channel.input.write_all(bytes) {
            Ok(()) => Duration::from_secs(bytes.len() as u64 / SLOWEST_LINK),
            Err(_) => Duration::ZERO,
        }
    }

    /// Explains an exchange that stopped short, through `silence` or by ending.
    fn ended(&mut self, silence: Option<io::Error>) -> Error {
        let (output, exit) = (self.listener.said(), self.listener.exit);
        let cause = match (&silence, exit) {
            (Some(silence), _) => silence.to_string(),
            (None, Some(status)) => format!("the start-up command exited with status {status}"),
            (None, None) => "the connection closed".into(),
        };
        let is_ssh = matches!(self.start.connection.carrier, Carrier::OpenSsh(_));
        let is_cut = (silence.is_none() && exit.is_none()) || (is_ssh && exit == Some(SSH_FAILED));
        let is_refused = ["Permission denied", "Host key verification failed"]
            .iter()
            .any(|words| output.contains(words));
        if is_cut && !is_refused {
            let endpoint = self.start.target.host.clone();
            let cause = format!("{cause}\n{output}");
            return Error::Unreachable { endpoint, cause };
        }
        match (self.stage, self.escalation().map(describe)) {
            (Stage::Launching, _) => Error::NoGreeting { cause, output },
            (Stage::PasswordSent, Some((program, user)))
                if output.contains("Authentication fail") =>
            {
                Error::PasswordRefused { program, user }
            }
            (Stage::Escalating | Stage::PasswordSent, Some((program, user))) => {
                let output = if output.is_empty() || silence.is_some() {
                    format!("{cause}\n{output}")
                } else {
                    output
                };
                Error::Escalation {
                    program,
                    user,
                    output,
                }
            }
            _ => Error::Startup { cause, output },
        }
    }
}

/// The program, and the user that it is to become.
fn describe(escalation: &Escalation) -> (&'static str, String) {
    (
        escalation.program.name(),
        escalation.user.as_deref().unwrap_or("root").into(),
    )
}
