//! Running a job on hosts, from the flags to the exit code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::choose::{cannot_judge, none_matches};
use super::rerun::{self, Rerun};
use super::{Chosen, Exit, Invocation, Stop};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::fileserver::git;
use crate::jobs::history::{Record, Terms};
use crate::jobs::{Fleet, Rollout, Selection, Survey, guard};
use crate::report::terminal::{self, Questions};
use crate::report::{Output, Reporter};
use crate::roster::Target;
use crate::transport::Prompter;
use crate::visit::{Aim, Job, Run, Settings, Status};

pub(super) fn run(invocation: &Invocation, selection: &Selection, job: &Job) -> Result<Exit, Stop> {
    if invocation.flags.targeting.rerun_failed.is_some() {
        return rerun::run(invocation, Some((selection, job)));
    }
    launch(invocation, selection, job, None)
}

pub(super) fn launch(
    invocation: &Invocation,
    selection: &Selection,
    job: &Job,
    rerun: Option<&Rerun>,
) -> Result<Exit, Stop> {
    guard::admit(&invocation.config, job)?;
    let rollout = invocation.flags.rollout.rollout().map_err(Stop::usage)?;
    let (mut chosen, mut aim) = invocation.candidates(selection)?;
    let candidates = chosen.targets.clone();
    invocation.narrow(&mut chosen, &mut aim, rerun)?;
    let (run, targets) = begin(invocation, chosen, aim, Arc::default())?;
    if let Some(rerun) = rerun {
        rerun.check_destinations(&run.transport, &targets)?;
    }
    listen_for_signals(&run.settings.interrupted)?;
    let is_owed = |target: &Target| rerun.is_some_and(|rerun| rerun.is_owed(target));
    let survey = Survey::take(&run, &targets, rollout.by.as_deref(), is_owed);
    if survey.targets.is_empty() && rerun.is_none() {
        // An empty shard is in order, unless all the others are empty too.
        let mut others = candidates;
        others.retain(|other| targets.iter().all(|own| own.id != other.id));
        if Survey::take(&run, &others, None, |_| false)
            .targets
            .is_empty()
        {
            return Err(none_matches(selection));
        }
    }
    perform(invocation, &run, &survey, &rollout, selection, job)
}

/// The first signal sets the flag, and one that finds it set ends the program.
pub fn listen_for_signals(interrupted: &Arc<AtomicBool>) -> Result<(), Diagnostic> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, interrupted.clone())
            .and_then(|_| flag::register(signal, interrupted.clone()))
            .map_err(|error| Diagnostic::new("cannot listen for Ctrl-C", error))?;
    }
    Ok(())
}

pub(super) fn begin(
    invocation: &Invocation,
    chosen: Chosen,
    aim: Aim,
    interrupted: Arc<AtomicBool>,
) -> Result<(Arc<Run>, Vec<Target>), Stop> {
    let flags = invocation.flags;
    // By the flags alone: what the master file sets is meant for every host.
    let typed = flags.connection.transport_options(&Config::default());
    let is_unjudged = |target: &&Target| aim.judge_by_roster(target).is_none();
    let unjudged: Vec<_> = chosen.targets.iter().filter(is_unjudged).collect();
    if (typed.deploy_key || typed.always_pre_flight) && !unjudged.is_empty() {
        return Err(Stop::usage(format!(
            "{}\n  and with --key-deploy or --pre-flight, a login changes a host\n  \
             hint: name the hosts by their IDs, or give their grains in the roster",
            cannot_judge(&unjudged)
        )));
    }
    let settings = Settings {
        aim,
        jid: flags.jid.clone().unwrap_or_else(new_jid),
        max_procs: flags.ssh_max_procs.get(),
        reconnect: Duration::from_secs(flags.reconnect_timeout.into()),
        interrupted,
        health_check: flags.rollout.health_check(),
        verifies_login: flags.rollout.verify_login,
        is_streamed: flags.output.stream,
        tells_states: flags.ci.events.is_some(),
    };
    let run = Run::new(
        chosen.trees,
        chosen.roster,
        invocation.transport()?,
        settings,
    );
    Ok((run.into(), chosen.targets))
}

pub(super) fn perform(
    invocation: &Invocation,
    run: &Arc<Run>,
    survey: &Survey,
    rollout: &Rollout,
    selection: &Selection,
    job: &Job,
) -> Result<Exit, Stop> {
    let Invocation {
        flags,
        config,
        output,
        ..
    } = invocation;
    let (jid, targets) = (&run.settings.jid, &survey.targets[..]);
    if let Some(grain) = &rollout.by {
        survey.require_groups(grain)?;
    }
    let fleet = Fleet::new(run, survey, job)?;
    let mut reports = flags.ci.open(jid, job.name(), targets)?;
    if targets.is_empty() {
        terminal::say("no host is left to run on");
        reports.finish(Exit::Success as u8)?;
        return Ok(Exit::Success);
    }
    if targets
        .iter()
        .any(|target| job.previews_states(config, target).is_some())
    {
        git::fetch_ahead(config);
    }
    if flags.verbose {
        terminal::say(&format!("Executing job with jid {jid}"));
    }
    if flags.rollout.confirm {
        confirm(&fleet, run, targets, job, output)?;
    }

    let terms = terms(invocation, run, survey, selection)?;
    let record = Record::begin(config, jid, selection, job, targets, &terms)?;
    let mut reporter = Reporter::new(output, &mut reports, targets.len());
    fleet.run(rollout, record.as_ref(), |event| reporter.show(event));
    record.into_iter().for_each(|record| record.end(run, job));
    let exit = match reporter.finish() {
        _ if run.is_interrupted() => Exit::Interrupted,
        Status::Failed | Status::Skipped => Exit::HostFailed,
        Status::Changed | Status::WouldChange if flags.ci.detailed_exit_code => Exit::Changed,
        _ => Exit::Success,
    };
    reports.finish(exit as u8)?;
    Ok(exit)
}

fn terms(
    invocation: &Invocation,
    run: &Run,
    survey: &Survey,
    selection: &Selection,
) -> Result<Terms, Diagnostic> {
    let Settings { aim, max_procs, .. } = &run.settings;
    let rollout = &invocation.flags.rollout;
    let destination =
        |target: &Target| Some((target.id.clone(), run.transport.destination(target)?));
    Ok(Terms {
        roster: rerun::roster_flags(invocation)?,
        destinations: survey.targets.iter().filter_map(destination).collect(),
        delimiter: selection.delimiter.into(),
        conditions: Vec::from_iter(aim.conditions.iter().map(|(written, _)| written.clone())),
        unasked: survey.unasked(),
        flags: [rollout.words(), vec![format!("--max-procs={max_procs}")]].concat(),
        confirms: rollout.confirm,
        checks_health: run.settings.health_check.is_some(),
        is_scheduled: aim.scheduled.is_some(),
    })
}

/// Returns only if the job may go ahead.
fn confirm(
    fleet: &Fleet,
    run: &Run,
    targets: &[Target],
    job: &Job,
    output: &Output,
) -> Result<(), Stop> {
    job.check().map_err(Stop::usage)?;
    if !targets
        .iter()
        .all(|target| job.previews_states(&run.trees.config, target) == Some(false))
    {
        return Err(Stop::usage(
            "--confirm is for a function that applies states, without test=True",
        ));
    }
    if !Questions::can_be_asked() {
        let fault = Diagnostic::new("cannot ask for confirmation", "there is no terminal");
        return Err(fault
            .hint("preview with test=True, and then apply without --confirm".to_owned())
            .into());
    }
    let mut reporter = Reporter::for_preview(output, targets.len());
    fleet.preview(|event| reporter.show(event));
    reporter.finish_preview();
    let question = match fleet.hosts_that_may_change() {
        0 => return Ok(()),
        1 => "Apply this to 1 host?".into(),
        count => format!("Apply this to {count} hosts?"),
    };
    if run.is_interrupted() {
        return Err(Stop {
            exit: Exit::Interrupted,
            message: "nothing was applied".into(),
        });
    }
    // Nothing is under way, so one Ctrl-C at the question is enough to quit.
    let interrupted = &run.settings.interrupted;
    interrupted.store(true, Ordering::Relaxed);
    let answer = Questions.confirm(&question);
    interrupted.store(false, Ordering::Relaxed);
    match answer {
        Some(true) => Ok(()),
        _ => Err(Stop::error("nothing was applied")),
    }
}

/// Salt's form: the time in UTC, to the microsecond.
pub fn new_jid() -> String {
    jiff::Timestamp::now()
        .strftime("%Y%m%d%H%M%S%6f")
        .to_string()
}
