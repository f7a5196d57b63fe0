//! The command line. Each flag's ID is salt-ssh's name for it, which is its key in a Saltfile.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use log::LevelFilter;

use super::ci_flags::CiFlags;
use super::connection;
use super::output_flags::OutputFlags;
use super::rollout_flags::RolloutFlags;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::jobs::{Expression, Origin, Rerun, Selection, Shard};
use crate::matcher::{DELIMITER, Kind};
use crate::report::{destination, terminal};

// The headings of the help.
pub const TARGETS: &str = "Targets (a glob of host IDs, unless one of these says otherwise)";
pub const ROLLOUTS: &str = "Rollouts";
pub const OUTPUT: &str = "Output";
pub const LOGIN: &str = "Roster and login";

const USAGE: &str = "salina [OPTIONS] TARGET FUNCTION [ARG ...] [KEY=VALUE ...]
       salina [OPTIONS] TARGET -r COMMAND
       salina [OPTIONS] check [TARGET [SLS]]
       salina [OPTIONS] diff REV [TARGET [SLS]]
       salina [OPTIONS] run FUNCTION [ARG ...]
       salina [OPTIONS] plan show|apply FILE
       salina [OPTIONS] undo JID [TARGET]
       salina [OPTIONS] bundle HOST [SLS] -o FILE
       salina [OPTIONS] ssh HOST [COMMAND]
       salina [OPTIONS] keys list|accept|remove TARGET
       salina [OPTIONS] schedule [TARGET]
       salina init [FOLDER]
       salina completions SHELL | man";

const EXAMPLES: &str = "Examples:
  salina init                                Start a project in this folder
  salina check                               Compile the tree, and contact no host
  salina '*' test.ping                       Reach every host in the roster
  salina 'web*' state.apply nginx test=True  Preview one formula
  salina 'web*' state.apply --confirm        Preview, ask, then apply what the top file says
  salina '*' state.apply --canary 1 -b 25%   Roll out to one host, then a quarter at a time
  salina --rerun-failed                      Repeat the last job where it failed
  salina -G os:Debian cmd.run uptime         Run a command on some hosts
  salina run sys.doc file.managed            Read about a state or function
  salina keys --help                         Read about one command

Exit codes: 0 success, 1 an error on the controller, 20 a host failed or was skipped,
64 wrong usage, 130 interrupted; and with --detailed-exit-code, 2 for changes.";

/// Applies Salt states to hosts over SSH, with no agent and no Python on them.
#[derive(Parser)]
#[command(
    name = "salina",
    version,
    override_usage = USAGE,
    after_help = EXAMPLES,
    args_override_self = true,
    infer_long_args = true,
    arg_required_else_help = true,
    max_term_width = 100
)]
#[group(skip)]
pub struct Flags {
    /// The target, the function and its arguments, whose values are read as YAML
    #[arg(value_name = "WORDS", allow_negative_numbers = true, hide = true)]
    pub words: Vec<String>,

    /// The folder that holds `master` and `roster` [default: this project folder, else /etc/salt]
    #[arg(short, long, value_name = "DIR")]
    config_dir: Option<PathBuf>,

    /// Read default options from this file [default: ./Saltfile]
    #[arg(long, value_name = "FILE")]
    pub saltfile: Option<PathBuf>,

    /// Run a shell command and upload nothing
    #[arg(short, long = "raw-shell", alias = "raw")]
    pub raw_shell: bool,

    /// The most hosts to work on at once [default: 25]
    #[arg(long = "max-procs", value_name = "N")]
    ssh_max_procs: Option<NonZero<usize>>,

    /// How long to try to reach a host again whose link drops during a state run
    #[arg(long, value_name = "SECONDS", default_value_t = 15)]
    pub reconnect_timeout: u32,

    /// Arguments whose values stay text, with commas between their names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub no_parse: Vec<String>,

    /// Use this job ID
    #[arg(long)]
    pub jid: Option<String>,

    /// Show the job ID
    #[arg(short, long)]
    pub verbose: bool,

    /// How much to say on standard error
    #[arg(short, long, value_name = "LEVEL", default_value = "warning")]
    log_level: LogLevel,

    /// Add the log to this file too
    #[arg(long = "log-file", value_name = "FILE")]
    ssh_log_file: Option<PathBuf>,

    /// How much to write to the log file
    #[arg(
        long = "log-file-level",
        value_name = "LEVEL",
        default_value = "warning",
        hide_possible_values = true
    )]
    log_level_logfile: LogLevel,

    #[command(
        flatten,
        next_help_heading = TARGETS
    )]
    pub targeting: Targeting,

    #[command(flatten, next_help_heading = ROLLOUTS)]
    pub rollout: RolloutFlags,

    #[command(flatten, next_help_heading = "CI")]
    pub ci: CiFlags,

    #[command(flatten, next_help_heading = OUTPUT)]
    pub output: OutputFlags,

    #[command(flatten, next_help_heading = LOGIN)]
    pub connection: connection::Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Quiet,
    #[value(alias = "critical")]
    Error,
    #[value(alias = "warn")]
    Warning,
    #[value(alias = "profile")]
    Info,
    Debug,
    #[value(alias = "garbage", alias = "all")]
    Trace,
}

impl From<LogLevel> for LevelFilter {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Quiet => Self::Off,
            LogLevel::Error => Self::Error,
            LogLevel::Warning => Self::Warn,
            LogLevel::Info => Self::Info,
            LogLevel::Debug => Self::Debug,
            LogLevel::Trace => Self::Trace,
        }
    }
}

impl Flags {
    pub fn load_config(&self, is_keyless: bool) -> Result<Config, Diagnostic> {
        let mut config = Config::load(self.config_dir.as_deref(), is_keyless)?;
        config.is_offline = self.connection.offline;
        Ok(config)
    }

    pub fn max_procs(&self, config: &Config) -> Result<usize, Diagnostic> {
        const SETTING: &str = "ssh_max_procs";
        match (self.ssh_max_procs, config.setting(SETTING)?) {
            (Some(given), _) => Ok(given.get()),
            (None, Some(0)) => Err(config.complaint(SETTING, "it must be 1 or more")),
            (None, written) => Ok(written.unwrap_or(25)),
        }
    }

    pub fn start_log(&self) -> Result<(), Diagnostic> {
        let file = match &self.ssh_log_file {
            Some(path) => Some((
                destination::open(path, true)?,
                self.log_level_logfile.into(),
            )),
            None => None,
        };
        terminal::start_log(self.log_level.into(), file);
        Ok(())
    }
}

#[derive(Args)]
pub struct Targeting {
    /// A regular expression of host IDs
    #[arg(short = 'E', long, group = "kind")]
    pcre: bool,
    /// Host IDs with commas between them
    #[arg(short = 'L', long, group = "kind")]
    list: bool,
    /// A grain, as in os:Debian, from the roster or else from each host
    #[arg(short = 'G', long, group = "kind")]
    grain: bool,
    /// A grain and a regular expression
    #[arg(short = 'P', long, group = "kind")]
    grain_pcre: bool,
    /// A pillar key and value
    #[arg(short = 'I', long, group = "kind")]
    pillar: bool,
    /// A pillar key and a regular expression
    #[arg(short = 'J', long, group = "kind")]
    pillar_pcre: bool,
    /// An address or a network
    #[arg(short = 'S', long, group = "kind")]
    ipcidr: bool,
    /// A nodegroup
    #[arg(short = 'N', long, group = "kind")]
    nodegroup: bool,
    /// A compound expression, as in 'web* and G@os:Debian'
    #[arg(short = 'C', long, group = "kind")]
    compound: bool,
    /// What separates the keys in a grain or pillar target
    #[arg(long, value_name = "TEXT", default_value = DELIMITER)]
    delimiter: String,
    /// Leave out the hosts that this glob, list or compound expression matches
    #[arg(long, value_name = "TARGET")]
    exclude: Vec<String>,
    /// Take only the Kth of N even parts of the hosts, for a CI matrix
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Go on where the last job, or this one, did not succeed, with its roster and guards
    #[arg(long, value_name = "JID", num_args = 0..=1, require_equals = true)]
    pub rerun_failed: Option<Option<String>>,
    /// List the hosts that match, and contact none
    #[arg(short = 'H', long = "hosts")]
    pub list_hosts: bool,
}

impl Targeting {
    pub fn selection<'a>(&'a self, text: &'a str, rerun: Option<&'a Rerun>) -> Selection<'a> {
        Selection {
            target: Expression {
                kind: self.kind(),
                text,
                delimiter: &self.delimiter,
            },
            exclusions: &self.exclude,
            shard: self.shard,
            origin: rerun.map_or(Origin::Command, Origin::Rerun),
        }
    }

    pub fn kind(&self) -> Kind {
        let kinds = [
            (self.pcre, Kind::Pcre),
            (self.list, Kind::List),
            (self.grain, Kind::Grain),
            (self.grain_pcre, Kind::GrainPcre),
            (self.pillar, Kind::Pillar),
            (self.pillar_pcre, Kind::PillarPcre),
            (self.ipcidr, Kind::Ipcidr),
            (self.nodegroup, Kind::Nodegroup),
            (self.compound, Kind::Compound),
        ];
        let chosen = kinds.into_iter().find(|(is_chosen, _)| *is_chosen);
        chosen.map_or(Kind::Glob, |(_, kind)| kind)
    }
}
