//! `returner:`, a command that is handed each host's result.

use std::path::PathBuf;
use std::time::Duration;

use super::history;
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::system::Act;
use crate::value::{Value, json};
use crate::visit::{Answer, Job, Run};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Returner {
    words: Vec<String>,
    folder: PathBuf,
}

impl Returner {
    pub fn configured(config: &Config) -> Result<Option<Self>, Diagnostic> {
        let words = match config
            .opts
            .get("returner")
            .filter(|value| value.is_truthy())
        {
            None => return Ok(None),
            Some(Value::Str(script)) => ["/bin/sh", "-c", script].map(String::from).into(),
            Some(_) => config.setting("returner")?,
        };
        Ok(Some(Self {
            words,
            folder: config.config_dir.clone(),
        }))
    }

    /// Its failure does not fail the host, whose work is done.
    pub fn hand_over(&self, run: &Run, job: &Job, host: &str, recorded: &Answer) {
        let (jid, arguments) = (&run.settings.jid, history::arguments(run, job));
        let mut result = map! {"jid" => jid, "fun" => job.name(), "fun_args" => arguments};
        result.extend(history::result(host, recorded));
        let line = json::dump(&result.into(), &json::Style::default()) + "\n";
        let machine = Act::grant();
        let command = machine
            .command(&self.words[0])
            .args(&self.words[1..])
            .cwd(Some(&self.folder));
        if let Err(error) = command
            .keep_locale(true)
            .stdin(line)
            .timeout(Some(PATIENCE))
            .run(&machine)
        {
            log::error!("{host}: the returner did not take the result: {error}");
        }
    }
}
