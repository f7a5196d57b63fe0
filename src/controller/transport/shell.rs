//! A shell on a host, for the user to type into.

use std::process::Command;
use std::time::Duration;

use tokio::sync::watch;

use super::channel::Channel;
use super::connection::{Carrier, Connection, ends_with_shell};
use super::{Error, Transport};
use crate::roster::{Secret, Target};

/// The terminal that a command is given on its host.
pub struct Terminal {
    /// As in `TERM`.
    pub kind: String,
    /// Rows and columns.
    pub size: watch::Receiver<(u16, u16)>,
}

impl Terminal {
    /// For a program that insists on one, with no user behind it.
    pub(super) fn dumb() -> Self {
        Self {
            kind: "dumb".into(),
            size: watch::channel((0, 0)).1,
        }
    }
}

pub enum Shell {
    Channel(Channel),
    /// Not started yet. It is to have the user's own streams.
    Program(Command),
}

impl Transport {
    /// Runs `text`, or else a shell, as the user who logs in. Nothing is uploaded.
    pub fn open_shell(
        &self,
        target: &Target,
        text: Option<&str>,
        terminal: Option<Terminal>,
    ) -> Result<Shell, Error> {
        let access = self.access(target)?;
        let connection = self.retrying(target, || self.connect(target, &access))?;
        self.prepare(target, &access, &connection)?;
        let Connection {
            carrier, runtime, ..
        } = connection;
        let (has_terminal, own) = (terminal.is_some(), String::from);
        let own_shell = match has_terminal {
            true => r#"exec "${SHELL:-/bin/sh}" -i"#,
            false => r#"exec "${SHELL:-/bin/sh}""#,
        };
        let for_sh = [own("-c"), text.unwrap_or(own_shell).into()];
        let words = match carrier {
            Carrier::Ssh(session) => {
                let mut channel = session.open(&runtime, text, terminal)?;
                // A command may leave its input unread for as long as it likes.
                channel.input.bound = Duration::MAX;
                return Ok(Shell::Channel(channel));
            }
            Carrier::OpenSsh(arguments) => {
                let start = ["ssh", if has_terminal { "-tt" } else { "-T" }].map(own);
                Vec::from_iter(start.into_iter().chain(arguments).chain(text.map(own)))
            }
            Carrier::Command(words) if ends_with_shell(&words) => [words, for_sh.into()].concat(),
            Carrier::Command(words) => [words, vec![own("/bin/sh")], for_sh.into()].concat(),
            Carrier::Local => [vec![own("/bin/sh")], for_sh.into()].concat(),
        };
        let mut program = Command::new(&words[0]);
        program.args(&words[1..]);
        for (variable, _) in Secret::VARIABLES {
            program.env_remove(variable);
        }
        Ok(Shell::Program(program))
    }
}
