//! Flags, the Saltfile, commands and exit codes.

mod check;
mod choose;
mod ci_flags;
mod connection;
mod flags;
mod init;
mod job;
mod keys;
mod output_flags;
mod reference;
mod rerun;
mod rollout_flags;
mod run;
mod saltfile;
mod schedule;
mod words;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use clap::CommandFactory;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::jobs::Selection;
use crate::report::{self, Output, terminal};
use crate::roster::{Roster, Target};
use crate::transport::Transport;
use crate::value::Map;
use crate::visit::{self, Trees};
use flags::Flags;
use words::Command;

/// salt-ssh's exit codes, and the shell's for Ctrl-C.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    ControllerError = 1,
    /// Only with `--detailed-exit-code`.
    Changed = 2,
    HostFailed = 20,
    Usage = 64,
    Interrupted = 130,
}

/// Why salina stops before it has a result.
struct Stop {
    exit: Exit,
    message: String,
}

impl Stop {
    fn usage(message: impl ToString) -> Self {
        Self {
            exit: Exit::Usage,
            message: message.to_string(),
        }
    }

    fn error(message: impl ToString) -> Self {
        Self {
            exit: Exit::ControllerError,
            message: message.to_string(),
        }
    }
}

impl From<Diagnostic> for Stop {
    fn from(fault: Diagnostic) -> Self {
        Self::error(fault)
    }
}

impl From<Vec<Diagnostic>> for Stop {
    fn from(faults: Vec<Diagnostic>) -> Self {
        let faults: Vec<_> = faults.iter().map(Diagnostic::to_string).collect();
        Self::error(faults.join("\nsalina: "))
    }
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let exit = match saltfile::parse_with(arguments.clone()) {
        Ok((flags, warnings)) => execute(&arguments, &flags, &warnings),
        Err(saltfile::Error::Saltfile(fault)) => Err(fault.into()),
        Err(saltfile::Error::Clap(error)) => {
            // Help and the version come this way too.
            let _ = error.print();
            Ok(if error.use_stderr() {
                Exit::Usage
            } else {
                Exit::Success
            })
        }
    };
    let exit = exit.unwrap_or_else(|stop| {
        terminal::say(&format!("salina: {}", stop.message));
        stop.exit
    });
    ExitCode::from(exit as u8)
}

fn execute(arguments: &[OsString], flags: &Flags, warnings: &[String]) -> Result<Exit, Stop> {
    flags.start_log()?;
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    words::refuse_swallowed_preview(arguments, flags)?;
    let command = Command::parse(flags)?;
    if (flags.ci.strict || flags.ci.grains.is_some()) && !matches!(command, Command::Check { .. }) {
        log::warn!("--strict and --grains have no effect outside `salina check`");
    }
    let config = match &command {
        // These need no settings, so a broken master file is not in their way.
        Command::Init { .. } | Command::Completions(_) | Command::Manual => Config::default(),
        _ => flags.connection.load_config(flags.config_dir.as_deref())?,
    };
    let named = match &command {
        Command::Job { job, .. } => job.call().named,
        _ => Map::new(),
    };
    let output = flags.output.open(&config, &named)?;
    let exit = Invocation {
        arguments,
        flags,
        config: config.into(),
        output: &output,
    }
    .carry_out(command)?;
    output
        .finish()
        .map_err(|error| Diagnostic::new("cannot write the results", error))?;
    Ok(exit)
}

/// What every command works with.
#[derive(Clone)]
struct Invocation<'a> {
    /// The command line as it was typed.
    arguments: &'a [OsString],
    flags: &'a Flags,
    config: Arc<Config>,
    output: &'a Output,
}

/// The hosts that a command is for, and what it took to choose them.
struct Chosen {
    trees: Trees,
    roster: Roster,
    targets: Vec<Target>,
}

impl Invocation<'_> {
    fn carry_out(&self, command: Command) -> Result<Exit, Stop> {
        match command {
            Command::Job { target, job } => return job::run(self, &self.selection(&target), &job),
            Command::Repeat => return rerun::run(self, None),
            Command::Check { target, call } => return check::run(self, &target, &call),
            Command::Schedule { target } => return schedule::run(self, &target),
            Command::Keys { action, target } => return self.keys(action, &target),
            Command::Run { function, call } => run::run(self, &function, call)?,
            Command::Init { folder } => self.output.text(&init::create(&folder)?),
            Command::ListHosts { target } => return self.list_hosts(&target),
            Command::Completions(shell) => self.generate(|text| {
                clap_complete::generate(shell, &mut Flags::command(), "salina", text);
                Ok(())
            })?,
            Command::Manual => {
                self.generate(|text| clap_mangen::Man::new(Flags::command()).render(text))?
            }
        }
        Ok(Exit::Success)
    }

    fn generate(
        &self,
        write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
    ) -> Result<(), Stop> {
        let mut text = Vec::new();
        write(&mut text).map_err(Stop::error)?;
        self.output.text(&String::from_utf8_lossy(&text));
        Ok(())
    }

    fn keys(&self, action: keys::Action, target: &str) -> Result<Exit, Stop> {
        let targets = self.choose_by_roster(&self.selection(target))?.targets;
        let done = keys::run(action, &self.config, &targets, &self.transport()?);
        self.output.text(&report::table(
            &keys::HEADINGS,
            done.rows.into_iter().map(Vec::from),
        ));
        for (host, error) in &done.failures {
            terminal::say(&format!("{host}: {error}"));
        }
        Ok(if done.failures.is_empty() {
            Exit::Success
        } else {
            Exit::HostFailed
        })
    }

    fn selection<'s>(&'s self, expression: &'s str) -> Selection<'s> {
        let targeting = &self.flags.targeting;
        Selection {
            kind: targeting.kind(),
            expression,
            delimiter: &targeting.delimiter,
        }
    }

    fn load(&self) -> Result<(Trees, Roster), Vec<Diagnostic>> {
        let trees = Trees::load(self.config.clone())?;
        let options = self.flags.connection.roster_options(&self.config)?;
        let outside = visit::offline_outside(trees.states.clone());
        let roster = Roster::load(&self.config, &trees.renderer, &options, outside)?;
        Ok((trees, roster))
    }

    fn transport(&self) -> Result<Transport, Stop> {
        let options = self.flags.connection.transport_options(&self.config);
        Transport::new(options, Arc::new(terminal::Questions)).map_err(Stop::error)
    }
}
