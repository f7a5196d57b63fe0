//! Flags, the Saltfile, commands and exit codes.

mod connection;
mod flags;
mod keys;
mod reference;
mod run;
mod saltfile;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::config::{self, Config};
use crate::diagnostic::Diagnostic;
use crate::fleet::{self, Selection};
use crate::host::{self, Job, Run, Trees};
use crate::map;
use crate::report::{self, Output, Reporter, terminal};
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
    let config = Arc::new(Config::load(flags.config_dir.as_deref())?);
    let mut output = flags.output.open(&config)?;
    let exit = match command {
        Command::Run { function, call } if function == "sys.doc" => {
            output.text(&reference::doc(call)?);
            Exit::Success
        }
        Command::Run { function, call } => {
            output.value(&run::run(config, &function, call)?);
            Exit::Success
        }
        Command::ListHosts { target } => {
            let (trees, _, targets) = choose(flags, config, &target)?;
            let hosts = targets.iter().map(|target| (&target.id, &target.host));
            let roster = flags.connection.roster_options(&trees.config)?.file;
            let roster = roster.unwrap_or_else(|| trees.config.roster_file.clone());
            output.value(&map! {config::shown(&roster) => Map::from_iter(hosts)}.into());
            Exit::Success
        }
        Command::Keys { action, target } => {
            let (trees, _, targets) = choose(flags, config, &target)?;
            let done = keys::run(action, &targets, &transport(flags, &trees.config)?);
            output.text(&report::table(
                &keys::HEADINGS,
                done.rows.into_iter().map(Vec::from),
            ));
            for (host, error) in &done.failures {
                terminal::say(&format!("{host}: {error}"));
            }
            if done.failures.is_empty() {
                Exit::Success
            } else {
                Exit::HostFailed
            }
        }
        Command::Job { target, job } => run_job(flags, config, &target, &job, &mut output)?,
    };
    let written = output.finish();
    written.map_err(|error| Diagnostic::new("cannot write the results", error))?;
    Ok(exit)
}

fn choose(
    flags: &Flags,
    config: Arc<Config>,
    expression: &str,
) -> Result<(Trees, Roster, Vec<Target>), Stop> {
    let trees = Trees::load(config)?;
    let options = flags.connection.roster_options(&trees.config)?;
    let outside = host::offline_outside(trees.states.clone());
    let roster = Roster::load(&trees.config, &trees.renderer, &options, outside)?;
    let selection = Selection {
        kind: flags.targeting.kind(),
        expression,
        delimiter: &flags.targeting.delimiter,
    };
    let targets = fleet::select(&trees, &roster, &selection)?;
    Ok((trees, roster, targets))
}

fn transport(flags: &Flags, config: &Config) -> Result<Transport, Stop> {
    let options = flags.connection.transport_options(config);
    Transport::new(options, Arc::new(terminal::Questions)).map_err(Stop::error)
}

fn run_job(
    flags: &Flags,
    config: Arc<Config>,
    expression: &str,
    job: &Job,
    output: &mut Output,
) -> Result<Exit, Stop> {
    let (trees, roster, targets) = choose(flags, config, expression)?;
    let transport = transport(flags, &trees.config)?;
    let settings = host::Settings {
        jid: flags.jid.clone().unwrap_or_else(new_jid),
        max_procs: flags.ssh_max_procs.get(),
        reconnect: Duration::from_secs(flags.reconnect_timeout.into()),
    };
    if flags.verbose {
        terminal::say(&format!("Executing job with jid {}", settings.jid));
    }
    let run = Arc::new(Run::new(trees, roster, transport, settings));
    for signal in [SIGINT, SIGTERM] {
        // The first signal sets the flag, and one that finds it set ends the program.
        let (flag, code) = (&run.interrupted, Exit::Interrupted as i32);
        flag::register_conditional_shutdown(signal, code, flag.clone())
            .and_then(|_| flag::register(signal, flag.clone()))
            .map_err(|error| Diagnostic::new("cannot listen for Ctrl-C", error))?;
    }

    let mut reporter = Reporter::new(output, targets.len());
    fleet::run(&run, &targets, job, |event| reporter.show(event));
    Ok(match reporter.finish() {
        _ if run.is_interrupted() => Exit::Interrupted,
        true => Exit::Success,
        false => Exit::HostFailed,
    })
}

/// Salt's form: the time in UTC, to the microsecond.
fn new_jid() -> String {
    jiff::Timestamp::now()
        .strftime("%Y%m%d%H%M%S%6f")
        .to_string()
}
