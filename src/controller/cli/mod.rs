//! Flags, the Saltfile, commands and exit codes.

mod bundle;
mod ci_flags;
mod connection;
mod flags;
mod help;
mod init;
mod inspect;
mod job;
mod keys;
mod output_flags;
mod reference;
mod release;
mod review;
mod rollout_flags;
mod run;
mod saltfile;
mod ssh;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use clap::CommandFactory;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::jobs::{Interrupt, NotStarted, Plan, Project, Rerun};
use crate::report::{Output, plan, terminal};
use crate::roster::Roster;
use crate::value::Map;
use crate::visit::Trees;
use flags::Flags;
use words::{Action, Command};

/// salt-ssh's exit codes, and the shell's for Ctrl-C.
#[derive(Clone, Copy, Debug)]
enum Exit {
    Success = 0,
    ControllerError = 1,
    /// Only with `--detailed-exit-code`.
    Changed = 2,
    HostFailed = 20,
    Usage = 64,
    Interrupted = Interrupt::EXIT_CODE as isize,
    /// `salina ssh` got no exit code from the host. `ssh` has the same number for that.
    NoShell = 255,
}

impl Exit {
    fn of_hosts(all_succeeded: bool) -> Self {
        if all_succeeded {
            Self::Success
        } else {
            Self::HostFailed
        }
    }
}

/// Why salina stops before it has a result.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Stop(Exit, String);

impl Stop {
    fn usage(message: impl ToString) -> Self {
        Self(Exit::Usage, message.to_string())
    }

    fn error(message: impl ToString) -> Self {
        Self(Exit::ControllerError, message.to_string())
    }
}

impl<T: Into<NotStarted>> From<T> for Stop {
    fn from(why: T) -> Self {
        match why.into() {
            NotStarted::Faults(faults) => {
                let faults = Vec::from_iter(faults.iter().map(Diagnostic::to_string));
                Self::error(faults.join("\nsalina: "))
            }
            NotStarted::Usage(fault) => Self::usage(fault),
            NotStarted::Declined => Self::error("nothing was applied"),
            NotStarted::Interrupted => Self(Exit::Interrupted, "nothing was applied".into()),
        }
    }
}

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let exit = match saltfile::parse_with(arguments.clone()) {
        Ok((flags, warnings)) => execute(&arguments, &flags, &warnings),
        Err(saltfile::Error::Saltfile(fault)) => Err(fault.into()),
        Err(saltfile::Error::Clap(error)) => explain(&error, &arguments),
    };
    let exit = exit.unwrap_or_else(|Stop(exit, message)| {
        terminal::say(&format!("salina: {message}"));
        exit
    });
    ExitCode::from(exit as u8)
}

/// Help and the version come from the parser as errors too.
fn explain(error: &clap::Error, arguments: &[OsString]) -> Result<Exit, Stop> {
    if let Some(stop) = help::for_preview_flag(error) {
        return Err(stop);
    }
    let is_help = error.kind() == clap::error::ErrorKind::DisplayHelp;
    let _ = match is_help.then(|| help::for_words(arguments)).flatten() {
        Some(text) => terminal::show_help(&text),
        None => error.print(),
    };
    Ok(if error.use_stderr() {
        Exit::Usage
    } else {
        Exit::Success
    })
}

fn execute(arguments: &[OsString], flags: &Flags, warnings: &[String]) -> Result<Exit, Stop> {
    flags.start_log()?;
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    words::refuse_swallowed_preview(arguments, flags)?;
    let command = Command::parse(flags)?;
    let action = match &command {
        Command::OnHosts(_, action) => Some(action),
        _ => None,
    };
    let explains = matches!(&command, Command::Run { function, .. } if function.ends_with(".explain") || function == "pillar.show_top");
    let is_offline = matches!(
        action,
        Some(Action::Check(_) | Action::Diff(..) | Action::Bundle(_))
    );
    if (flags.ci.strict || flags.ci.grains.is_some()) && !is_offline && !explains {
        log::warn!("--strict and --grains have no effect outside `salina check` and its kin");
    }
    if flags.ci.bundle_file.is_some() && !matches!(action, Some(Action::Bundle(_))) {
        return Err(Stop::usage(
            "-o is for `salina bundle`; --out-file names a file for results",
        ));
    }
    let may_be_saved = match &command {
        Command::Run { function, .. } => function.starts_with("state.orch"),
        Command::Undo { .. } => true,
        _ => matches!(action, Some(Action::Job(_))),
    };
    if flags.rollout.save_plan.is_some() && !may_be_saved {
        return Err(Stop::usage(
            "--save-plan is for a function that applies states",
        ));
    }
    let config = match &command {
        // These need no settings, so a broken master file is not in their way.
        Command::Init { .. } | Command::Completions(_) | Command::Manual | Command::ShowPlan(_) => {
            Config::default()
        }
        _ => flags.load_config(review::is_keyless(&command))?,
    };
    let named = match action {
        Some(Action::Job(job)) => job.call().named,
        _ => Map::new(),
    };
    let output = flags.output.open(&config, &named)?;
    let exit = Invocation {
        arguments,
        flags,
        config: config.into(),
        output: &output,
        interrupt: &Interrupt::default(),
    }
    .carry_out(command)?;
    output.finish()?;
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
    interrupt: &'a Interrupt,
}

impl Invocation<'_> {
    fn carry_out(&self, command: Command) -> Result<Exit, Stop> {
        match command {
            Command::OnHosts(target, action) => return self.on_hosts(&target, action),
            Command::Repeat { jid } => return self.repeat(jid.as_deref()),
            Command::Schedule { target } => return self.schedule(&target),
            Command::Run { function, call } => return run::run(self, &function, call),
            Command::ShowPlan(path) => plan::show(self.output, &Plan::read(&path)?),
            Command::ApplyPlan(path) => return self.apply_plan(&path),
            Command::Undo { jid, target, call } => return self.undo(&jid, target.as_deref(), call),
            Command::Init { folder } => self.output.text(&init::create(&folder)?),
            Command::Completions(shell) => {
                let mut text = Vec::new();
                clap_complete::generate(shell, &mut Flags::command(), "salina", &mut text);
                self.output.text(&String::from_utf8_lossy(&text));
            }
            Command::Manual => {
                let (manual, mut text) = (clap_mangen::Man::new(Flags::command()), Vec::new());
                manual.render(&mut text).map_err(Stop::error)?;
                self.output.text(&String::from_utf8_lossy(&text));
            }
        }
        Ok(Exit::Success)
    }

    fn on_hosts(&self, target: &str, action: Action) -> Result<Exit, Stop> {
        let targeting = &self.flags.targeting;
        let find = |jid: &Option<String>| Rerun::find(&self.config, jid.as_deref(), false);
        let rerun = targeting.rerun_failed.as_ref().map(find).transpose()?;
        let selection = &targeting.selection(target, rerun.as_ref());
        match (action, &rerun) {
            (Action::Job(job), Some(rerun)) => self.rerun(rerun, selection, &job),
            (Action::Job(job), None) => self.run_job(selection, &job),
            (Action::Check(call), _) => self.check(selection, &call),
            (Action::Diff(revision, call), _) => self.diff(selection, &revision, &call),
            (Action::Bundle(call), _) => self.bundle(selection, call),
            (Action::Keys(action), _) => self.keys(action, selection),
            (Action::Ssh(command), _) => self.ssh(selection, &command),
            (Action::List, _) => self.list_hosts(selection),
        }
    }

    fn project(&self) -> Result<Project, Diagnostic> {
        self.flags.connection.project(&self.config)
    }

    fn load(&self) -> Result<(Trees, Roster), Vec<Diagnostic>> {
        self.project()?.load()
    }
}
