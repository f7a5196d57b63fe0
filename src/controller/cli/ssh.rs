//! `salina ssh HOST [COMMAND]`: a shell by the roster's route.

use std::error::Error;

use clap::parser::ValueSource;
use clap::{Arg, CommandFactory};

use super::flags::{Flags, OUTPUT, ROLLOUTS};
use super::{Exit, Invocation, Stop};
use crate::jobs::Selection;
use crate::report::shell;
use crate::roster::Target;
use crate::transport::Transport;
use crate::visit::Job;

const JOB_HEADINGS: [&str; 3] = [ROLLOUTS, OUTPUT, "CI"];
const JOB_FLAGS: [&str; 4] = ["raw_shell", "jid", "ssh_sudo", "ask_sudo_pass"];

impl Invocation<'_> {
    pub(super) fn ssh(&self, selection: &Selection, command: &[String]) -> Result<Exit, Stop> {
        self.refuse_stray_flags(command)?;
        let launcher = self.launcher()?;
        let selected = launcher.project.select_by_roster(selection)?;
        let targets = selected.targets.clone();
        let [target] = &targets[..] else {
            return Err(Stop::usage(format!(
                "`salina ssh` is for one host, and the target matches {}\n  \
                 hint: `salina TARGET -r COMMAND` runs a command on many",
                targets.len()
            )));
        };
        let job = Job::Raw(command.join(" "));
        let run = launcher.admit_shell(selected, &job, &self.rollout()?)?;
        let text = (!command.is_empty()).then(|| command.join(" "));
        match attend(&run.transport, target, text.as_deref()) {
            Ok(code) => std::process::exit(code),
            Err(error) => Err(Stop(Exit::NoShell, format!("{}: {error}", target.id))),
        }
    }

    /// In `salina ssh web1 rm -i file`, salina would take the `-i`, and `rm` would run without it.
    fn refuse_stray_flags(&self, command: &[String]) -> Result<(), Stop> {
        let mut typed = Vec::from_iter(self.arguments.iter().map(|word| word.to_string_lossy()));
        let end_of_flags = typed.iter().position(|word| word == "--");
        let is_within = end_of_flags.is_some_and(|at| typed.len() - at <= command.len());
        if let Some(at) = end_of_flags {
            typed.remove(at);
        }
        if is_within || !typed.ends_with(&Vec::from_iter(command.iter().map(Into::into))) {
            return Err(Stop::usage(
                "a flag stands within the command\n  \
                 hint: put the command in quotes, or `--` before it",
            ));
        }
        let flags = Flags::command();
        let given = flags
            .clone()
            .try_get_matches_from(self.arguments)
            .map_err(Stop::usage)?;
        let is_stray = |flag: &&Arg| {
            let (id, heading) = (flag.get_id().as_str(), flag.get_help_heading());
            (JOB_FLAGS.contains(&id) || heading.is_some_and(|it| JOB_HEADINGS.contains(&it)))
                && given.value_source(id) == Some(ValueSource::CommandLine)
        };
        let stray = flags.get_arguments().find(is_stray);
        stray.map_or(Ok(()), |flag| {
            let name = flag.get_long().unwrap_or(flag.get_id().as_str());
            Err(Stop::usage(format!(
                "--{name} is for jobs, not for `salina ssh`"
            )))
        })
    }
}

fn attend(
    transport: &Transport,
    target: &Target,
    text: Option<&str>,
) -> Result<i32, Box<dyn Error>> {
    let terminal = shell::terminal()?;
    let has_terminal = terminal.is_some();
    Ok(shell::attend(
        transport.open_shell(target, text, terminal)?,
        has_terminal,
    )?)
}
