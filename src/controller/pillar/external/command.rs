//! `cmd_yaml` and `cmd_json`: what a command on the controller prints.

use super::{Compilation, Layer, Source, failure};
use crate::arguments;
use crate::diagnostic::Diagnostic;
use crate::system::Observe;
use crate::system::process::Command;
use crate::value::{json, text, yaml};

arguments! {
    /// A command that prints a mapping.
    pub struct Program {
        /// `%s` stands for the host's ID.
        command: String,
    }
}

impl Program {
    /// At a git revision, it reads that revision's files.
    fn text(&self, host: &Compilation) -> String {
        let mut text = self.command.clone();
        if let Some(revision) = &host.pillars.config.revision {
            revision.point_at_copy(&mut text);
        }
        text
    }
}

/// Runs in a shell.
pub struct Yaml(pub Program);

/// Runs with no shell, as in Salt.
pub struct Json(pub Program);

impl Source for Yaml {
    fn depends_on_grains(&self) -> bool {
        false
    }

    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let (script, id) = (self.0.text(host), &host.facts.id);
        // Quoting the ID would break a command that has quotes of its own around `%s`.
        let is_inert = |c: char| c.is_alphanumeric() || "-_.:@+=,/".contains(c);
        if script.contains("%s") && !id.chars().all(is_inert) {
            let cause = format!("the ID `{id}` cannot safely be put into a shell command");
            return Err(failure("cmd_yaml", cause).into());
        }
        let printed = output_of(
            "cmd_yaml",
            Observe::default().shell(&script.replace("%s", id)),
        )?;
        let document = yaml::load(&printed).map_err(|error| {
            let unreadable = Diagnostic::new("cannot read the output of cmd_yaml", &error)
                .discreet(!error.problem.quotes_text());
            vec![host.pillars.settings.guard(unreadable.at_line(error.line))]
        })?;
        Layer::public(document, "cmd_yaml")
    }
}

impl Source for Json {
    fn depends_on_grains(&self) -> bool {
        false
    }

    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        let words = shlex::split(&self.0.text(host)).unwrap_or_default();
        let mut words = words.iter().map(|word| word.replace("%s", &host.facts.id));
        let empty = || failure("cmd_json", "the command is empty, or a quote is not closed");
        let machine = Observe::default();
        let command = machine.command(words.next().ok_or_else(empty)?);
        let printed = output_of("cmd_json", command.args(words))?;
        let document = json::load(&printed).map_err(|error| {
            vec![Diagnostic::new("cannot read the output of cmd_json", &error).at_line(error.line)]
        })?;
        Layer::public(document, "cmd_json")
    }
}

/// The error leaves out the command and what it printed as pillar, since both may hold secrets.
fn output_of(source: &str, command: Command) -> Result<String, Diagnostic> {
    let output = command.keep_locale(true).output();
    let output = output.map_err(|error| failure(source, error))?;
    if !output.succeeded() {
        let (code, errors) = (output.code, output.error_text());
        let cause = format!("the command failed with exit code {code}\n{errors}");
        return Err(failure(source, cause));
    }
    let printed = text::decode(&output.stdout).map(String::from);
    printed.map_err(|_| failure(source, "what the command printed is not UTF-8"))
}
