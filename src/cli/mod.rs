//! Flags, the Saltfile, commands and exit codes.

mod check;
mod ci_flags;
mod connection;
mod flags;
mod init;
mod job;
mod keys;
mod output_flags;
mod reference;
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

use crate::config::{self, Config};
use crate::diagnostic::Diagnostic;
use crate::fleet::history::PastJob;
use crate::fleet::{self, Selection};
use crate::host::{self, Trees};
use crate::map;
use crate::report::{self, Output, terminal};
use crate::roster::{Roster, Target};
use crate::transport::Transport;
use crate::value::Map;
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
    let exit = match saltfile::parse_with(arguments) {
        Ok((flags, warnings)) => execute(&flags, &warnings),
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

fn execute(flags: &Flags, warnings: &[String]) -> Result<Exit, Stop> {
    flags.start_log()?;
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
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
struct Invocation<'a> {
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
            Command::Repeat => return job::repeat(self),
            Command::Check { target, call } => return check::run(self, &target, &call),
            Command::Schedule { target } => return schedule::run(self, &target),
            Command::Keys { action, target } => return self.keys(action, &target),
            Command::Run { function, call } => run::run(self, &function, call)?,
            Command::Init { folder } => self.output.text(&init::create(&folder)?),
            Command::ListHosts { target } => {
                let chosen = self.choose(&self.selection(&target))?;
                let hosts = chosen
                    .targets
                    .iter()
                    .map(|target| (&target.id, &target.host));
                let roster = self.flags.connection.roster_options(&self.config)?.file;
                let roster = roster.unwrap_or_else(|| self.config.roster_file.clone());
                self.output
                    .value(&map! {config::shown(&roster) => Map::from_iter(hosts)}.into());
            }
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
        let done = keys::run(
            action,
            &self.config,
            &self.choose(&self.selection(target))?.targets,
            &self.transport()?,
        );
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
        let outside = host::offline_outside(trees.states.clone());
        let roster = Roster::load(&self.config, &trees.renderer, &options, outside)?;
        Ok((trees, roster))
    }

    /// The job that `--rerun-failed` refers to.
    fn past_job(&self) -> Result<Option<PastJob>, Diagnostic> {
        let find = |jid: &Option<String>| match jid {
            Some(jid) => PastJob::find(&self.config, jid),
            None => PastJob::last(&self.config),
        };
        self.flags
            .targeting
            .rerun_failed
            .as_ref()
            .map(find)
            .transpose()
    }

    /// A shard, or the failures of a job, may well be no host at all.
    fn choose(&self, selection: &Selection) -> Result<Chosen, Stop> {
        let (trees, roster) = self.load()?;
        let targeting = &self.flags.targeting;
        let mut targets = fleet::select(&trees, &roster, selection)?;
        for expression in &targeting.exclude {
            fleet::exclude(&trees, &roster, &mut targets, expression)?;
        }
        if targets.is_empty() {
            return Err(Stop::error(format!(
                "--exclude leaves none of the hosts that match `{}`",
                selection.expression
            )));
        }
        targeting.shard.inspect(|shard| shard.keep(&mut targets));
        if let Some(past) = self.past_job()? {
            let failed = past.unsuccessful();
            targets.retain(|target| failed.contains(&target.id));
        }
        Ok(Chosen {
            trees,
            roster,
            targets,
        })
    }

    fn transport(&self) -> Result<Transport, Stop> {
        let options = self.flags.connection.transport_options(&self.config);
        Transport::new(options, Arc::new(terminal::Questions)).map_err(Stop::error)
    }
}
