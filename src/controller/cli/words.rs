//! What the words after the flags ask for.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ValueEnum;
use clap_complete::Shell;

use super::flags::Flags;
use super::{Stop, keys};
use crate::calls::{self, Caller};
use crate::declare::Call;
use crate::matcher::Kind;
use crate::value::yaml;
use crate::visit::{self, Job};

pub enum Command {
    /// With its target.
    OnHosts(String, Action),
    /// `--rerun-failed` with no words.
    Repeat {
        jid: Option<String>,
    },
    Schedule {
        target: String,
    },
    Init {
        folder: PathBuf,
    },
    Completions(Shell),
    Manual,
    Run {
        function: String,
        call: Call,
    },
    ShowPlan(PathBuf),
    ApplyPlan(PathBuf),
    Undo {
        jid: String,
        target: Option<String>,
        call: Call,
    },
}

/// What to do with the hosts that a target selects.
pub enum Action {
    Job(Job),
    /// With the arguments of `state.apply`.
    Check(Call),
    /// With a git revision, and the same arguments.
    Diff(String, Call),
    /// With the same arguments.
    Bundle(Call),
    Keys(keys::Action),
    /// With the words of the command, if any.
    Ssh(Vec<String>),
    List,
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
                .is_some_and(|word| calls::resolve(word, Caller::Job).is_ok());
        let action = match words.get(1).copied() {
            Some("list") => Some(keys::Action::List),
            Some("accept") => Some(keys::Action::Accept),
            Some("remove") => Some(keys::Action::Remove),
            _ => None,
        };
        let or_all = |target: Option<&&str>| target.map_or("*", |target| target).to_owned();
        Ok(match (&words[..], action) {
            (words, _) if flags.targeting.list_hosts => {
                Self::OnHosts(or_all(words.first()), Action::List)
            }
            ([], _) if flags.targeting.rerun_failed.is_some() => Self::Repeat {
                jid: flags.targeting.rerun_failed.clone().flatten(),
            },
            (["check", rest @ ..], _) if !is_job => {
                let (target, rest) = split_target(rest);
                Self::OnHosts(target.into(), Action::Check(call(rest, &flags.no_parse)?))
            }
            (["diff", revision, rest @ ..], _) if !is_job => {
                let (target, rest) = split_target(rest);
                Self::OnHosts(
                    target.into(),
                    Action::Diff(revision.to_string(), call(rest, &flags.no_parse)?),
                )
            }
            (["diff"], _) => return Err(Stop::usage("write `salina diff REV [TARGET]`")),
            (["plan", "show", file], _) if !is_job => Self::ShowPlan(file.into()),
            (["plan", "apply", file], _) if !is_job => Self::ApplyPlan(file.into()),
            (["plan", "show" | "apply", ..] | ["plan"], _) if !is_job => {
                return Err(Stop::usage(
                    "write `salina plan show|apply FILE`; a plan takes no arguments",
                ));
            }
            (["undo", jid, rest @ ..], _) if !is_job && keyword(jid).is_none() => {
                let (target, others) = split_target(rest);
                let target = (others.len() < rest.len()).then(|| target.into());
                Self::Undo {
                    jid: jid.to_string(),
                    target,
                    call: call(others, &flags.no_parse)?,
                }
            }
            (["undo", ..], _) if !is_job => {
                return Err(Stop::usage("write `salina undo JID [TARGET]`"));
            }
            (["bundle", host, rest @ ..], _) if !is_job => Self::OnHosts(
                host.to_string(),
                Action::Bundle(call(rest, &flags.no_parse)?),
            ),
            // With more words, a `-r` is most likely the command's own, as in `grep -r`.
            (["ssh", host, rest @ ..], _) if !is_job || (flags.raw_shell && !rest.is_empty()) => {
                refuse_preview("`salina ssh`", rest)?;
                Self::OnHosts(host.to_string(), Action::Ssh(flags.words[2..].into()))
            }
            (["ssh"], _) => return Err(Stop::usage("write `salina ssh HOST [COMMAND]`")),
            (["schedule", rest @ ..], _) if !is_job && rest.len() <= 1 => Self::Schedule {
                target: or_all(rest.first()),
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
            (["keys", _, target], Some(action)) if !flags.raw_shell => {
                Self::OnHosts(target.to_string(), Action::Keys(action))
            }
            (["keys", ..], _) if may_be_command => {
                return Err(Stop::usage("write `salina keys list|accept|remove TARGET`"));
            }
            (["run", function, rest @ ..], _) if may_be_command => Self::Run {
                function: function.to_string(),
                call: call(rest, &flags.no_parse)?,
            },
            ([target, function, rest @ ..], _) => {
                let job = if flags.raw_shell {
                    raw(function, rest)?
                } else {
                    let (name, call) = (function.to_string(), call(rest, &flags.no_parse)?);
                    Job::Function { name, call }
                };
                Self::OnHosts(target.to_string(), Action::Job(job))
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

/// For a command whose target may be left out.
fn split_target<'a>(words: &'a [&'a str]) -> (&'a str, &'a [&'a str]) {
    match words {
        [target, rest @ ..] if keyword(target).is_none() => (target, rest),
        _ => ("*", words),
    }
}

fn asks_for_preview(word: &str) -> bool {
    keyword(word)
        .is_some_and(|(name, text)| visit::asks_for_preview(name, &yaml::load_argument(text)))
}

/// In `--jid $UNSET test=True`, the flag would take `test=True` as its value, and the job would run.
pub fn refuse_swallowed_preview(arguments: &[OsString], flags: &Flags) -> Result<(), Stop> {
    let mut typed = arguments.iter().filter_map(|word| word.to_str());
    let is_kept = |word: &str| flags.words.iter().any(|kept| kept == word);
    match typed.find(|word| asks_for_preview(word) && !is_kept(word)) {
        Some(word) => Err(Stop::usage(format!(
            "the flag before `{word}` has no value of its own"
        ))),
        None => Ok(()),
    }
}

/// The words make one command, so the shell would get a `test=True` and run for real.
fn refuse_preview(what: &str, rest: &[&str]) -> Result<(), Stop> {
    if let Some(word) = rest.iter().find(|word| asks_for_preview(word)) {
        return Err(Stop::usage(format!(
            "{what} has no preview, and would pass `{word}` to the command\n  \
             hint: if it belongs there, put the whole command in quotes"
        )));
    }
    Ok(())
}

fn raw(first: &str, rest: &[&str]) -> Result<Job, Stop> {
    refuse_preview("-r", rest)?;
    Ok(Job::Raw([&[first], rest].concat().join(" ")))
}

fn call(words: &[&str], kept_as_text: &[String]) -> Result<Call, Stop> {
    let mut call = Call::default();
    for word in words {
        let Some((name, text)) = keyword(word) else {
            call.positional.push(yaml::load_argument(word));
            continue;
        };
        let value = if kept_as_text.iter().any(|kept| kept == name) {
            text.into()
        } else {
            yaml::load_argument(text)
        };
        let earlier = call.named.insert(name, value.clone());
        if earlier.is_some_and(|earlier| earlier != value) {
            return Err(Stop::usage(format!("`{name}` is given twice")));
        }
    }
    Ok(call)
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
