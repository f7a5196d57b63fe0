//! `salina run`: what `salt-run` does.

use super::{Exit, Invocation, Stop, reference};
use crate::calls::console::{Command, ListJobs, WhoCanRead};
use crate::calls::{self, Caller, Site};
use crate::check;
use crate::config::Config;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::jobs::history::PastJob;
use crate::value::pattern::glob;
use crate::value::{Map, Value};
use crate::visit::{Job, Trees, console};

type Answer<T = Value> = Result<T, Vec<Diagnostic>>;

pub(super) fn run(invocation: &Invocation, name: &str, call: Call) -> Result<Exit, Stop> {
    let (config, output) = (&invocation.config, invocation.output);
    if let Ok(Site::Explain(_, parse)) =
        calls::resolve(name, Caller::Console).map(|found| &found.site)
    {
        return invocation
            .explain(parse(call).map_err(|error| Diagnostic::cannot("run", name, error))?);
    }
    let trees = || Trees::load(config.clone()).ok();
    let of_tree = calls::resolve(name, Caller::Console)
        .err()
        .and_then(|_| trees());
    if let Some(value) =
        of_tree.and_then(|trees| console::run_plug_in(&trees.console(), name, &call))
    {
        output.value(&value?);
        return Ok(Exit::Success);
    }
    let command = console::parse(name, call.clone())?;
    match console::by_settings(config, command).map_err(|command| *command) {
        Ok(value) => output.value(&value?),
        Err(Command::Orchestrate(asked)) => {
            let selection = invocation.flags.targeting.selection("", None);
            return invocation.run_job(&selection, &Job::Orchestration(asked.into_call()));
        }
        Err(Command::Doc(asked)) => output.text(&reference::doc(asked.name, trees())?),
        Err(Command::ListJobs(asked)) => output.value(&list_jobs(config, asked, output.is_table())),
        Err(Command::LookupJid(asked)) => output.answers(PastJob::answers(config, &asked.jid)?),
        Err(Command::ShowPillar(asked)) => {
            let (trees, roster) = invocation.load()?;
            output.value(&console::show_pillar(&trees, &roster, asked)?);
        }
        Err(Command::WhoCanRead(asked)) => who_can_read(invocation, asked)?,
        Err(_) => output.value(&invocation.launcher()?.call_runner(
            name,
            call,
            &invocation.rollout()?,
        )?),
    }
    Ok(Exit::Success)
}

fn who_can_read(invocation: &Invocation, asked: WhoCanRead) -> Answer<()> {
    let (trees, roster) = invocation.load()?;
    let readers = check::who_can_read(&trees, &roster, &asked.key, asked.expect.as_deref())?;
    invocation.output.value(&readers.hosts.into());
    if readers.faults.is_empty() {
        Ok(())
    } else {
        Err(readers.faults)
    }
}

fn list_jobs(config: &Config, asked: ListJobs, is_table: bool) -> Value {
    let fits = |summary: &Map, field, globs: &[String]| {
        globs.is_empty()
            || globs
                .iter()
                .any(|pattern| glob(pattern, summary.get_str(field).unwrap_or_default()))
    };
    let mut jobs = PastJob::all(config);
    jobs.retain(|job| {
        let summary = job.summary();
        fits(&summary, "Function", &asked.search_function)
            && fits(&summary, "Target", &asked.search_target)
    });
    match is_table {
        true => jobs.iter().map(PastJob::row).collect(),
        false => Map::from_iter(jobs.iter().map(|job| (&job.jid, job.summary()))).into(),
    }
}
