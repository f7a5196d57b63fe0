//! `returner:`, a command or a Python returner that is handed each host's result.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::history;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::plugins::PlugIn;
use crate::protocol::CallError;
use crate::protocol::python::{Caller, Kind, Work};
use crate::system::{Act, process};
use crate::value::{Value, json};
use crate::visit::{Answer, Job, Run, Trees};

const PATIENCE: Duration = Duration::from_secs(60);

pub enum Returner {
    Command(Vec<String>),
    /// With its function's name.
    PlugIn(Arc<PlugIn>, String),
}

impl Returner {
    pub fn configured(trees: &Trees) -> Result<Option<Self>, Diagnostic> {
        let (config, plugins) = (&trees.config, trees.plugins());
        Ok(
            match config
                .opts
                .get("returner")
                .filter(|value| value.is_truthy())
            {
                None => None,
                Some(Value::Str(text)) => {
                    let (function, is_command) = (
                        format!("{text}.returner"),
                        text.contains(' ') || process::which(text).is_some(),
                    );
                    Some(
                        match plugins.find(
                            &plugins.usual_view(true),
                            Kind::Returners,
                            &function,
                            is_command,
                        ) {
                            Some(plug_in) => Self::PlugIn(plug_in, function),
                            None => Self::Command(["/bin/sh", "-c", text].map(String::from).into()),
                        },
                    )
                }
                Some(_) => Some(Self::Command(config.setting("returner")?)),
            },
        )
    }

    /// Its failure does not fail the host, whose work is done.
    pub fn hand_over(&self, run: &Run, job: &Job, host: &str, recorded: Answer) {
        let (jid, arguments) = (&run.settings.jid, history::arguments(run, job));
        let mut result = map! {"jid" => jid, "fun" => job.name(), "fun_args" => arguments};
        result.extend(history::result(host, recorded));
        let taken = match self {
            Self::Command(words) => run_command(words, &run.trees.config.config_dir, result.into()),
            Self::PlugIn(plug_in, name) => {
                let (name, call) = (name.clone(), Call::positional([result]));
                let work = Work::Call {
                    kind: Kind::Returners,
                    name,
                    call,
                    caller: Caller::Plain,
                };
                run.trees.console().run_here(work, &plug_in.shown).map(drop)
            }
        };
        if let Err(error) = taken {
            log::error!("{host}: the returner did not take the result: {error}");
        }
    }
}

fn run_command(words: &[String], folder: &Path, result: Value) -> Result<(), CallError> {
    let line = json::dump(&result, &json::Style::default()) + "\n";
    let machine = Act::grant();
    let command = machine
        .command(&words[0])
        .args(&words[1..])
        .cwd(Some(folder));
    command
        .keep_locale(true)
        .stdin(line)
        .timeout(Some(PATIENCE))
        .run(&machine)?;
    Ok(())
}
