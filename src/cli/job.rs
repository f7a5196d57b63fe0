//! Running a job on hosts, from the flags to the exit code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::{Chosen, Exit, Invocation, Stop};
use crate::diagnostic::Diagnostic;
use crate::fileserver::git;
use crate::fleet::history::Record;
use crate::fleet::{Fleet, Selection, guard};
use crate::host::{Job, Run, Settings, Status};
use crate::matcher::{DELIMITER, Kind};
use crate::report::terminal::{self, Questions};
use crate::report::{Output, Reporter};
use crate::roster::Target;
use crate::transport::Prompter;

pub(super) fn run(invocation: &Invocation, selection: &Selection, job: &Job) -> Result<Exit, Stop> {
    let chosen = invocation.choose(selection)?;
    let (run, targets) = begin(invocation, chosen, Arc::default())?;
    listen_for_signals(&run.settings.interrupted)?;
    perform(invocation, &run, &targets, selection, job)
}

/// `--rerun-failed` alone: the recorded job, on the hosts where it did not succeed.
pub(super) fn repeat(invocation: &Invocation) -> Result<Exit, Stop> {
    let Some(past) = invocation.past_job()? else {
        return Ok(Exit::Success);
    };
    let expression = &past.unsuccessful().join(",");
    if expression.is_empty() {
        terminal::say(&format!("job {} succeeded on every host", past.jid));
        return Ok(Exit::Success);
    }
    let job = past.job().ok_or_else(|| {
        let fault = Diagnostic::new(
            format!("cannot repeat job {}", past.jid),
            "its arguments are masked in the history, or it was cut off before they were written",
        );
        fault.hint("give the target and the function again, with --rerun-failed".to_owned())
    })?;
    terminal::say(&format!("repeating {} of job {}", job.name(), past.jid));
    run(
        invocation,
        &Selection {
            kind: Kind::List,
            expression,
            delimiter: DELIMITER,
        },
        &job,
    )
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
    interrupted: Arc<AtomicBool>,
) -> Result<(Arc<Run>, Vec<Target>), Stop> {
    let flags = invocation.flags;
    let settings = Settings {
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
    targets: &[Target],
    selection: &Selection,
    job: &Job,
) -> Result<Exit, Stop> {
    let Invocation {
        flags,
        config,
        output,
    } = invocation;
    let jid = &run.settings.jid;
    guard::admit(config, job)?;
    let fleet = Fleet::new(run, targets, job)?;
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

    let record = Record::begin(config, jid, selection, job, targets)?;
    let mut reporter = Reporter::new(output, &mut reports, targets.len());
    fleet.run(&flags.rollout.rollout(), record.as_ref(), |event| {
        reporter.show(event)
    });
    record.into_iter().for_each(|record| record.end(job));
    let exit = match reporter.finish() {
        _ if run.is_interrupted() => Exit::Interrupted,
        Status::Failed | Status::Skipped => Exit::HostFailed,
        Status::Changed | Status::WouldChange if flags.ci.detailed_exit_code => Exit::Changed,
        _ => Exit::Success,
    };
    reports.finish(exit as u8)?;
    Ok(exit)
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
