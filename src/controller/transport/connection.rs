//! A way to run shell text on one host, by whichever route the roster names.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::channel::{Channel, Deadline, Event, Runtime};
use super::{Error, RawOutput, Terminal, program, ssh};

/// More than any report could show, and little enough that one host cannot exhaust the memory.
const LONGEST_OUTPUT: usize = 128 << 20;

#[derive(Clone)]
pub struct Connection {
    pub runtime: Arc<Runtime>,
    pub carrier: Carrier,
    /// The bound on each wait for the host.
    pub timeout: Duration,
}

#[derive(Clone)]
pub enum Carrier {
    Ssh(Arc<ssh::Session>),
    /// The arguments of `ssh`, ending with the host.
    OpenSsh(Vec<String>),
    Command(Vec<String>),
    Local,
}

impl Connection {
    /// Starts `text`, which goes to the login shell where the route has one.
    pub fn open(&self, text: &str, terminal: bool) -> Result<Channel, Error> {
        let mut command = program::carrier("\"$@\"");
        match &self.carrier {
            Carrier::Ssh(session) => {
                return session.open(&self.runtime, Some(text), terminal.then(Terminal::dumb));
            }
            Carrier::OpenSsh(arguments) => {
                command
                    .args(["ssh", if terminal { "-tt" } else { "-T" }])
                    .args(arguments);
            }
            Carrier::Command(words) => {
                let shell = (!ends_with_shell(words)).then_some("/bin/sh");
                command.args(words).args(shell).arg("-c");
            }
            Carrier::Local => {
                command = program::detached("/bin/sh");
                command.arg("-c");
            }
        }
        command.arg(text);
        program::open(&self.runtime, command, self.timeout)
    }

    pub fn can_give_terminal(&self) -> bool {
        matches!(self.carrier, Carrier::Ssh(_) | Carrier::OpenSsh(_))
    }

    /// Runs `text` to its end, or for `limit`. `what` names it in an error.
    pub fn run(
        &self,
        what: &'static str,
        text: &str,
        stdin: &[u8],
        terminal: bool,
        limit: Option<Duration>,
        on_output: &dyn Fn(&[u8]),
    ) -> Result<RawOutput, Error> {
        let failed = |cause: String| Error::Command { what, cause };
        let mut channel = self.open(text, terminal)?;
        // A command that exits without reading is judged by its exit status.
        let _ = channel.input.write_all(stdin);
        drop(channel.input);

        let (mut stdout, mut stderr, mut retcode) = (Vec::new(), Vec::new(), None);
        let deadline = limit.map(Deadline::after);
        let timed_out = |error: io::Error| failed(error.to_string());
        while let Some(event) = channel.output.next(deadline).map_err(timed_out)? {
            if let Event::Stdout(bytes) | Event::Stderr(bytes) = &event {
                on_output(bytes);
            }
            match event {
                Event::Stdout(bytes) => stdout.extend(bytes),
                Event::Stderr(bytes) => stderr.extend(bytes),
                Event::Exit(code) => retcode = Some(code),
            }
            if stdout.len() + stderr.len() > LONGEST_OUTPUT {
                return Err(failed(format!(
                    "it printed more than {} MiB",
                    LONGEST_OUTPUT >> 20
                )));
            }
        }
        let unknown =
            || failed("the connection closed before it ended, so its outcome is unknown".into());
        Ok(RawOutput {
            stdout,
            stderr,
            retcode: retcode.ok_or_else(unknown)?,
        })
    }
}

pub fn ends_with_shell(words: &[String]) -> bool {
    let last = words.last().and_then(|word| Path::new(word).file_name());
    last.is_some_and(|name| {
        ["sh", "ash", "bash", "dash", "ksh", "zsh"]
            .iter()
            .any(|shell| name == *shell)
    })
}

/// One word, quoted so that sh, csh and fish all read it alike. csh cannot quote a newline.
pub fn quote(word: &str) -> String {
    let mut quoted = String::from("'");
    for character in word.chars() {
        match character {
            '\'' | '\\' | '!' => quoted.extend(['\'', '\\', character, '\'']),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// The text by which any login shell hands `script` to `/bin/sh`.
pub fn through_sh(script: &str) -> String {
    format!("exec /bin/sh -c {}", quote(script))
}
