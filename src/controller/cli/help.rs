//! `--help` for one command or function, and the hint for a flag that asks for a preview.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, CommandFactory};

use super::flags::{Flags, LOGIN, OUTPUT, ROLLOUTS, TARGETS};
use super::{Stop, reference};
use crate::value::Value;
use crate::visit;

struct Page {
    name: &'static str,
    usage: &'static str,
    about: &'static str,
    examples: &'static str,
    /// The flags that bear on the command, by their headings or their IDs.
    flags: &'static [&'static str],
}

const SETTINGS: [&str; 3] = ["config_dir", "saltfile", "log_level"];

const PAGES: &[Page] = &[
    Page {
        name: "check",
        usage: "salina [OPTIONS] check [TARGET [SLS]] [KEY=VALUE ...]",
        about: "Compiles each host's pillar and states and reports their faults. It contacts no host.",
        examples: "salina check\n  salina check 'web*' nginx --strict",
        flags: &[
            TARGETS,
            "grains_file",
            "strict",
            "roster",
            "roster_file",
            "offline",
        ],
    },
    Page {
        name: "diff",
        usage: "salina [OPTIONS] diff REV [TARGET [SLS]] [KEY=VALUE ...]",
        about: "Shows what the working tree changes for each host since a git revision. It contacts no \
                host and needs no key.",
        examples: "salina diff origin/main\n  salina diff HEAD~1 'web*' --out=markdown",
        flags: &[
            TARGETS,
            "output",
            "output_file",
            "detailed_exit_code",
            "report",
            "grains_file",
            "roster",
            "roster_file",
            "offline",
        ],
    },
    Page {
        name: "run",
        usage: "salina [OPTIONS] run FUNCTION [ARG ...] [KEY=VALUE ...]",
        about: "Runs a function on the controller, as salt-run does. `salina run sys.doc` lists them.",
        examples: "salina run jobs.list_jobs --out=table\n  salina run pillar.show_pillar --help",
        flags: &[ROLLOUTS, OUTPUT, "roster", "roster_file", "offline"],
    },
    Page {
        name: "plan",
        usage: "salina [OPTIONS] plan show|apply FILE",
        about: "Shows or applies a plan that --save-plan wrote. A host that would no longer do what \
                the plan shows is refused.",
        examples: "salina 'web*' state.apply --save-plan release.plan\n  \
                   salina plan show release.plan --out=markdown\n  salina plan apply release.plan --canary 1",
        flags: &[
            ROLLOUTS,
            OUTPUT,
            LOGIN,
            "exclude",
            "report",
            "detailed_exit_code",
        ],
    },
    Page {
        name: "undo",
        usage: "salina [OPTIONS] undo JID [TARGET] [test=True]",
        about: "Puts back what a job with --keep-undo changed, apart from what has changed since.",
        examples: "salina undo 20260114093000123456 test=True",
        flags: &[TARGETS, ROLLOUTS, OUTPUT, LOGIN],
    },
    Page {
        name: "bundle",
        usage: "salina [OPTIONS] bundle HOST [SLS] [KEY=VALUE ...] -o FILE",
        about: "Writes one executable that applies a host's states there, with no network. It holds \
                that host's secrets.",
        examples: "salina bundle kiosk1 --grains kiosk.yaml -o kiosk1.run",
        flags: &[
            "bundle_file",
            "grains_file",
            "roster",
            "roster_file",
            "offline",
        ],
    },
    Page {
        name: "ssh",
        usage: "salina [OPTIONS] ssh HOST [--] [COMMAND]",
        about: "Opens a shell on one host, or runs a command there, by the roster's route and as the \
                user who logs in. It exits with the shell's code, or with 255 if there is none.",
        examples: "salina ssh web1\n  salina ssh web1 -- journalctl -f",
        flags: &[TARGETS, LOGIN],
    },
    Page {
        name: "keys",
        usage: "salina [OPTIONS] keys list|accept|remove TARGET",
        about: "Shows, records or forgets the host keys of the targets, and the grains by which they \
                claim secrets. `accept` records a new jump host's key too.",
        examples: "salina keys list '*'\n  salina keys accept web1",
        flags: &[TARGETS, "roster", "roster_file", "ssh_options", "retries"],
    },
    Page {
        name: "schedule",
        usage: "salina [OPTIONS] schedule [TARGET]",
        about: "Runs the `schedule:` entries of the master file and the pillar, until it is stopped.",
        examples: "salina schedule --out=summary",
        flags: &[TARGETS, ROLLOUTS, OUTPUT, LOGIN, "ssh_max_procs"],
    },
    Page {
        name: "init",
        usage: "salina init [FOLDER]",
        about: "Starts a project, with a roster, a state tree and a pillar.",
        examples: "salina init site",
        flags: &[],
    },
    Page {
        name: "completions",
        usage: "salina completions bash|elvish|fish|powershell|zsh",
        about: "Prints the completion script for a shell.",
        examples: "source <(salina completions bash)",
        flags: &[],
    },
    Page {
        name: "man",
        usage: "salina man",
        about: "Prints the manual page.",
        examples: "salina man | man -l -",
        flags: &[],
    },
];

/// The help for what the other words name. Nothing where the general help is the right one.
pub fn for_words(arguments: &[OsString]) -> Option<String> {
    let others = arguments
        .iter()
        .filter(|word| *word != "-h" && *word != "--help");
    let given = Flags::command().try_get_matches_from(others).ok()?;
    let words = Vec::from_iter(given.get_many::<String>("words")?);
    let page = PAGES.iter().find(|page| page.name == words[0]);
    let names_function = page.is_none_or(|page| page.name == "run");
    let function = words.get(1).filter(|_| names_function);
    let doc = function.and_then(|name| reference::doc(Some(name.to_string()), None).ok());
    doc.or_else(|| page.map(Page::render))
}

impl Page {
    fn render(&self) -> String {
        let shown = |flag: Arg| {
            let id = flag.get_id().as_str();
            let is_named = |name: &&str| *name == id || Some(*name) == flag.get_help_heading();
            let is_shown = self.flags.iter().any(is_named)
                || (!self.flags.is_empty() && SETTINGS.contains(&id));
            if is_shown { flag } else { flag.hide(true) }
        };
        let command = Flags::command()
            .mut_args(shown)
            .about(self.about)
            .override_usage(self.usage);
        let mut command = command.after_help(format!("Examples:\n  {}", self.examples));
        command.render_help().to_string()
    }
}

/// The commands and the flags, in Markdown.
#[cfg(test)]
pub fn reference() -> String {
    let mut text = String::new();
    for page in PAGES {
        let examples = page.examples.replace("\n  ", "\n");
        let Page {
            name, usage, about, ..
        } = page;
        text += &format!("\n## {name}\n\n`{usage}`\n\n{about}\n\n```sh\n{examples}\n```\n");
    }
    let flags = Flags::command().term_width(100).render_help().to_string();
    let flags = Vec::from_iter(flags.lines().map(str::trim_end)).join("\n");
    text + &format!("\n## Jobs and flags\n\n```text\n{flags}\n```\n")
}

/// Other tools preview with `--test`, `--dry-run` or `--check`.
pub fn for_preview_flag(error: &clap::Error) -> Option<Stop> {
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let name = flag.split('=').next()?;
    let is_meant =
        error.kind() == ErrorKind::UnknownArgument && visit::asks_for_preview(name, &Value::Null);
    is_meant.then(|| {
        Stop::usage(format!(
            "there is no flag `{name}`\n  \
             hint: add `test=True` for a preview, as in `salina '*' state.apply test=True`"
        ))
    })
}
