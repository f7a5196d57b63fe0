//! A byte pipe to a runner on a host: connecting, escalating and starting it.

mod channel;
mod connection;
mod destination;
mod error;
mod pipe;
mod prepare;
mod program;
mod shell;
mod ssh;
mod start;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::memo::{Memo, lock};
use crate::protocol::Edition;
use crate::roster::{Access, Roster, Route, Secret, Target};
use channel::Runtime;
use connection::{Carrier, Connection};
use start::Start;

pub use channel::{Channel, Event};
pub use error::Error;
pub use pipe::{Link, Pipe};
pub use shell::{Shell, Terminal};
pub use ssh::{HostKey, KeyAction};
pub use start::Runners;

/// The bound on each wait where neither the roster nor ssh_config sets one.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15);

/// Asks the user, one question at a time. `None` means that there is no terminal.
pub trait Prompter: Send + Sync {
    fn confirm(&self, question: &str) -> Option<bool>;
    fn secret(&self, prompt: &str) -> Option<String>;
}

/// The settings that hold for every host of a run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// SSH options that beat the roster's, and hold for jump hosts too.
    pub forced_ssh_options: Vec<String>,
    /// Read in place of `~/.ssh/config`.
    pub ssh_config: Option<PathBuf>,
    /// Tried where the roster names no key. `--key-deploy` makes the last if none exists.
    pub default_keys: Vec<PathBuf>,
    /// Where runners for other processors are looked for.
    pub runner_folder: PathBuf,
    pub ask_password: bool,
    pub ask_sudo_password: bool,
    pub deploy_key: bool,
    pub always_pre_flight: bool,
    pub retries: u32,
    pub cleanup: Cleanup,
    /// Whether a login stays open for the host's next visit, as an orchestration has several.
    pub keeps_logins: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cleanup {
    #[default]
    KeepRunner,
    Wipe,
    /// Use a folder that no other run shares, and wipe it.
    WipeRandomFolder,
}

#[derive(Clone, Debug)]
pub struct RawOutput {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub retcode: i32,
}

/// One per run. Every call blocks the thread of the host that makes it.
pub struct Transport {
    options: Options,
    ssh: ssh::Client,
    runners: Runners,
    password: Option<Secret>,
    sudo_password: Option<Secret>,
    /// The hosts whose hooks have run, so that a second connection does not repeat them.
    prepared: Mutex<HashSet<String>>,
    /// By host ID.
    kept: Memo<String, Arc<Mutex<Option<Arc<ssh::Session>>>>>,
    runtime: Arc<Runtime>,
}

impl Transport {
    pub fn new(
        options: Options,
        roster: &Roster,
        prompter: Arc<dyn Prompter>,
    ) -> Result<Self, Diagnostic> {
        let ask = |wanted: bool, what: &str, variable: &str| {
            let no_terminal = || {
                Diagnostic::cannot("ask for the", what, "there is no terminal")
                    .hint(format!("put it in the environment variable {variable}"))
            };
            let answer = wanted.then(|| {
                prompter
                    .secret(&format!("{what}: "))
                    .ok_or_else(no_terminal)
            });
            answer.transpose().map(|answer| answer.map(Secret::from))
        };
        Ok(Self {
            password: ask(options.ask_password, "SSH password", "SALINA_PASSWD")?,
            sudo_password: ask(
                options.ask_sudo_password,
                "sudo password",
                "SALINA_SUDO_PASSWD",
            )?,
            runtime: Runtime::start()
                .map_err(|error| Diagnostic::new("cannot start threads", error))?,
            ssh: ssh::Client::new(options.clone(), roster.targets().to_vec(), prompter),
            runners: Runners::new(options.runner_folder.clone()),
            prepared: Mutex::default(),
            kept: Memo::default(),
            options,
        })
    }

    /// Returns just after the runner's greeting. `on_step` hears what is being waited for.
    pub fn start_runner(
        &self,
        target: &Target,
        edition: Edition,
        on_step: &dyn Fn(&str),
    ) -> Result<Pipe, Error> {
        let access = self.access(target)?;
        self.retrying(target, || {
            on_step("connecting");
            let connection = self.connect(target, &access)?;
            let is_first = self.prepare(target, &access, &connection)?;
            let start = self.start(target, &access, &connection, edition, on_step);
            // Without --pre-flight, the script is only for a host that has no runner yet.
            if is_first && access.pre_flight.is_some() && !self.options.always_pre_flight {
                if let Some(pipe) = start.if_cached()? {
                    return Ok(pipe);
                }
                on_step("running ssh_pre_flight");
                self.redo_if_failed(target, prepare::pre_flight(&connection, &access))?;
            }
            start.run()
        })
    }

    /// Starts a larger runner on the login of one that has been told to close.
    pub fn replace_runner(
        &self,
        target: &Target,
        old: Link,
        edition: Edition,
        on_step: &dyn Fn(&str),
    ) -> Result<Pipe, Error> {
        let (access, connection) = (self.access(target)?, old.started.connection.clone());
        // A server may allow only one session at a time.
        drop(old);
        match self
            .start(target, &access, &connection, edition, on_step)
            .run()
        {
            // Or only one in all.
            Err(error) if error.is_transient() => self.start_runner(target, edition, on_step),
            outcome => outcome,
        }
    }

    fn start<'a>(
        &'a self,
        target: &'a Target,
        access: &'a Access,
        connection: &'a Connection,
        edition: Edition,
        on_step: &'a dyn Fn(&str),
    ) -> Start<'a> {
        let cleanup = match self.options.cleanup {
            Cleanup::Wipe if access.never_wipe => Cleanup::KeepRunner,
            cleanup => cleanup,
        };
        // A wiped runner leaves nothing to grow from, and another program would log in again.
        let can_grow =
            cleanup == Cleanup::KeepRunner && matches!(connection.carrier, Carrier::Ssh(_));
        Start {
            connection,
            target,
            access,
            runners: &self.runners,
            cleanup,
            edition: if can_grow { edition } else { Edition::Full },
            on_step,
        }
    }

    /// Hands `command` to the login shell as it is: nothing is uploaded, and no one is become.
    /// It fails if it has not ended after `limit`. `on_output` hears both streams as they come.
    pub fn run_raw(
        &self,
        target: &Target,
        command: &str,
        limit: Option<Duration>,
        on_output: &dyn Fn(&[u8]),
    ) -> Result<RawOutput, Error> {
        let access = self.access(target)?;
        let connection = self.retrying(target, || self.connect(target, &access))?;
        self.prepare(target, &access, &connection)?;
        connection.run("the command", command, b"", access.tty, limit, on_output)
    }

    /// Shows, records or forgets a host's key, without logging in to the host.
    pub fn host_keys(&self, target: &Target, action: KeyAction) -> Result<Vec<HostKey>, Error> {
        let access = self.access(target)?;
        if !matches!(access.route, Route::Ssh | Route::OpenSsh) {
            return Ok(Vec::new());
        }
        self.retrying(target, || {
            self.runtime
                .block_on(self.ssh.host_keys(&target.host, &access, action))
        })
    }

    /// Whether something new about a host may be believed, on the terms of a new host key.
    pub fn has_consent(&self, target: &Target, question: &str) -> bool {
        let host = (target.access.as_ref().ok())
            .and_then(|access| self.ssh.resolve(&target.host, access).ok());
        host.is_some_and(|host| self.ssh.has_consent(&host, question))
    }

    /// How the roster says to get in, with the passwords that were typed in where it has none.
    fn access(&self, target: &Target) -> Result<Access, Error> {
        let mut access = target.access.clone()?;
        access.password = access.password.or_else(|| self.password.clone());
        if let Some(escalation) = &mut access.escalation {
            let fallback = self.sudo_password.as_ref().or(access.password.as_ref());
            escalation.password = escalation.password.take().or(fallback.cloned());
        }
        // If another program holds a forward's port, it gets what the states send there, so the
        // login must fail. A second login is excused: the first may still hold the port.
        let is_forward = |option: &String| option.to_lowercase().starts_with("remoteforward");
        if access.ssh_options.iter().any(is_forward) && !lock(&self.prepared).contains(&target.id) {
            access.ssh_options.push("ExitOnForwardFailure yes".into());
        }
        Ok(access)
    }

    fn connect(&self, target: &Target, access: &Access) -> Result<Connection, Error> {
        let own_timeout = access.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let (carrier, timeout) = match &access.route {
            Route::Local => (Carrier::Local, own_timeout),
            Route::Command(words) => (Carrier::Command(words.clone()), own_timeout),
            Route::OpenSsh => {
                let host = self.ssh.resolve(&target.host, access)?;
                let arguments = self.ssh.program_arguments(&host, access)?;
                (Carrier::OpenSsh(arguments), host.timeout)
            }
            Route::Ssh => {
                let host = self.ssh.resolve(&target.host, access)?;
                let log_in = || self.runtime.block_on(self.ssh.log_in(&host));
                let session = match self.options.keeps_logins && !access.is_afresh() {
                    true => self.kept_or(target, log_in)?,
                    false => log_in()?,
                };
                (Carrier::Ssh(session), host.timeout)
            }
        };
        Ok(Connection {
            runtime: self.runtime.clone(),
            carrier,
            timeout,
        })
    }

    /// A kept login that no longer answers, as after a reboot, is replaced.
    fn kept_or(
        &self,
        target: &Target,
        log_in: impl FnOnce() -> Result<Arc<ssh::Session>, Error>,
    ) -> Result<Arc<ssh::Session>, Error> {
        let slot = self.kept.get(target.id.clone(), Arc::default);
        let mut slot = lock(&slot);
        let alive = slot
            .take()
            .filter(|session| self.runtime.block_on(session.answers()));
        Ok(slot.insert(alive.map_or_else(log_in, Ok)?).clone())
    }

    /// Does what is due on a run's first connection to a host, and says whether this is it.
    fn prepare(
        &self,
        target: &Target,
        access: &Access,
        connection: &Connection,
    ) -> Result<bool, Error> {
        if !lock(&self.prepared).insert(target.id.clone()) {
            return Ok(false);
        }
        self.redo_if_failed(target, self.run_hooks(access, connection))?;
        Ok(true)
    }

    /// A later connection must not get past a hook that has failed.
    fn redo_if_failed(&self, target: &Target, outcome: Result<(), Error>) -> Result<(), Error> {
        if outcome.is_err() {
            lock(&self.prepared).remove(&target.id);
        }
        outcome
    }

    fn run_hooks(&self, access: &Access, connection: &Connection) -> Result<(), Error> {
        if self.options.deploy_key && matches!(access.route, Route::Ssh | Route::OpenSsh) {
            prepare::authorize(connection, &self.ssh.key_to_deploy(access)?)?;
        }
        if let Some(command) = &access.pre_hook {
            prepare::succeed(connection, "ssh_pre_hook", command, b"")?;
        }
        if self.options.always_pre_flight {
            prepare::pre_flight(connection, access)?;
        }
        Ok(())
    }

    fn retrying<T>(
        &self,
        target: &Target,
        attempt: impl Fn() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut pause = FIRST_BACK_OFF;
        for _ in 0..self.options.retries {
            match attempt() {
                Err(error) if error.is_transient() => {
                    log::info!("{}: trying again: {error}", target.id)
                }
                outcome => return outcome,
            }
            // Hosts that were turned away together must not come back together.
            std::thread::sleep(pause.mul_f32(0.75 + fastrand::f32() / 2.0));
            pause = LONGEST_BACK_OFF.min(pause * 2);
        }
        attempt()
    }
}

fn random_bytes<const COUNT: usize>() -> Result<[u8; COUNT], Diagnostic> {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes)
        .map_err(|error| Diagnostic::new("cannot get random bytes", error))?;
    Ok(bytes)
}
