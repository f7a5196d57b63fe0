//! What the words after the flags ask for.

use std::path::PathBuf;

use clap::ValueEnum;
use clap_complete::Shell;

use super::flags::Flags;
use super::{Stop, keys};
use crate::host::{self, Job};
use crate::matcher::Kind;
use crate::value::arguments::Call;
use crate::value::yaml;

pub enum Command {
    Job {
        target: String,
        job: Job,
    },
    /// `--rerun-failed` with no words.
    Repeat,
    Check {
        target: String,
        call: Call,
    },
    Schedule {
        target: String,
    },
    Init {
        folder: PathBuf,
    },
    Completions(Shell),
    Manual,
    ListHosts {
        target: String,
    },
    Run {
        function: String,
        call: Call,
    },
    Keys {
        action: keys::Action,
        target: String,
    },
}

impl Command {
    pub fn parse(flags: &Flags) -> Result<Self, Stop> {
        let words: Vec<_> = flags.words.iter().map(String::as_str).collect();
        // A host that is called `run` or `keys` is reached with -L.
        let may_be_command = flags.targeting.kind() == Kind::Glob && !flags.raw_shell;
        // To salt-ssh, `check test.ping` is a job for the host `check`.
        let is_job = flags.raw_shell
            || words
                .get(1)
                .is_some_and(|word| host::signatures().any(|(name, _)| name == *word));
        let action = words
            .get(1)
            .and_then(|word| keys::Action::from_str(word, false).ok());
        Ok(match (&words[..], action) {
            (words, _) if flags.targeting.list_hosts => Self::ListHosts {
                target: words.first().map_or("*", |target| target).into(),
            },
            ([], _) if flags.targeting.rerun_failed.is_some() => Self::Repeat,
            (["check", rest @ ..], _) if !is_job => {
                let (target, rest) = match rest {
                    [target, rest @ ..] if keyword(target).is_none() => (*target, rest),
                    _ => ("*", rest),
                };
                Self::Check {
                    target: target.into(),
                    call: call(rest, &flags.no_parse),
                }
            }
            (["schedule", rest @ ..], _) if !is_job && rest.len() <= 1 => Self::Schedule {
                target: rest.first().map_or("*", |target| target).into(),
            },
            (["init", rest @ ..], _) if !is_job && rest.len() <= 1 => Self::Init {
                folder: rest.first().map_or(".", |folder| folder).into(),
            },
            (["completions", rest @ ..], _) if !is_job => {
                let shell = ValueEnum::from_str(&rest.join(" "), true);
                Self::Completions(shell.map_err(|_| {
                    Stop::usage("write `salina completions bash|elvish|fish|powershell|zsh`")
                })?)
            }
            (["man"], _) => Self::Manual,
            (["keys", _, target], Some(action)) if !flags.raw_shell => Self::Keys {
                action,
                target: target.to_string(),
            },
            (["keys", ..], _) if may_be_command => {
                return Err(Stop::usage("write `salina keys list|accept|remove TARGET`"));
            }
            (["run", function, rest @ ..], _) if may_be_command => Self::Run {
                function: function.to_string(),
                call: call(rest, &flags.no_parse),
            },
            ([target, function, rest @ ..], _) => {
                let job = match flags.raw_shell {
                    true => Job::Raw(words[1..].join(" ")),
                    false => Job::Function {
                        name: function.to_string(),
                        call: call(rest, &flags.no_parse),
                    },
                };
                let target = target.to_string();
                Self::Job { target, job }
            }
            _ => {
                return Err(Stop::usage(
                    "a target and a function are needed\n  \
                     hint: try `salina '*' test.ping`, or `salina --help`",
                ));
            }
        })
    }
}

fn call(words: &[&str], kept_as_text: &[String]) -> Call {
    let mut call = Call::default();
    for word in words {
        match keyword(word) {
            Some((name, text)) if kept_as_text.iter().any(|kept| kept == name) => {
                call.named.insert(name, text);
            }
            Some((name, text)) => drop(call.named.insert(name, yaml::load_argument(text))),
            None => call.positional.push(yaml::load_argument(word)),
        }
    }
    call
}

/// `name=value`, but not `a == b` or `ls --color=never`.
fn keyword(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_.-".contains(c));
    (is_name && !value.starts_with('=')).then_some((name, value))
}
