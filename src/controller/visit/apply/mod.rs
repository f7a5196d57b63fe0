//! Sending a bundle, collecting its results, and finding them again if the link drops.

mod across_reboot;
mod results;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::connection::{Connection, Fault};
use super::requests::Requests;
use super::{Activity, Answer, Failure, Host, claims, health, login};
use crate::diagnostic::Diagnostic;
use crate::protocol::{
    Bundle, Cause, Edition, Effect, FromRunner, JournalRun, Leave, Outcome, Refusal, RunOptions,
    Step, ToRunner, Verdict,
};
use crate::render::Session;
use crate::value::Map;
use crate::{map, pillar};
use results::{Results, bare_report};

/// A runner has only a few things to say besides its reports.
const MOST_NOTICES: usize = 100;
/// Bounds the memory that one host's results can take.
const MOST_RESULT_BYTES: usize = 512 << 20;
const LONGEST_TRY: Duration = Duration::from_secs(15);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

/// A bundle, and what its late renders need.
#[derive(Clone)]
pub struct Work {
    pub bundle: Arc<Bundle>,
    pub options: RunOptions,
    pub opts: Map,
    pub pillar: pillar::Request,
    /// The name of the `state.request` that a run of this fulfils.
    pub request: Option<String>,
}

/// By step.
pub type Effects = HashMap<usize, Vec<Effect>>;

pub fn apply(host: &Rc<Host>, session: &Session, work: &Work) -> Result<Answer, Failure> {
    Ok(apply_with_effects(host, session, work)?.0)
}

/// Gives what each state touches as well.
pub fn apply_with_effects(
    host: &Rc<Host>,
    session: &Session,
    work: &Work,
) -> Result<(Answer, Effects), Failure> {
    let Work {
        bundle, options, ..
    } = work;
    if host.run.is_interrupted() {
        let fault = Diagnostic::new("interrupted", "no state has run on this host");
        return Err(Failure::Other(fault));
    }
    host.doing(if options.is_preview {
        "previewing"
    } else {
        "applying"
    });

    let reboot = across_reboot::leave(host, work)?;
    let mut results = Results::new(bundle, options);
    results.may_reboot = matches!(reboot, Leave::Given) && !options.is_preview;
    let sent = RunOptions {
        reboot,
        ..options.clone()
    };
    let sent = ToRunner::Apply(bundle.clone(), sent);
    send_and_collect(host, session, work, &sent, &mut results)?;
    if let Some(name) = work.request.as_deref().filter(|_| !options.is_preview)
        && let Err(fault) = Requests::of(host).clear(Some(name))
    {
        log::warn!("{}: {fault}", host.target.id);
    }
    if options.undo.on_lock_out && !options.is_preview && !results.has_verified {
        results.lock_out = login::verify_unasked(host, options, results.undone.is_some());
    }
    // A parallel state counts from when it started.
    results.states.sort_by_key(|state| state.step);
    let mut answer = Answer::States(results.states);
    if let Some(complaint) = &results.unhealthy {
        answer = health::failing(answer, complaint);
    }
    for (check, fault) in [
        ("undo", results.undone),
        ("keep_undo", results.undo_not_kept),
        ("reload_pillar", results.stale_pillar),
        (login::CHECK, results.lock_out),
    ] {
        if let Some(fault) = fault {
            answer = answer.failing(check, fault);
        }
    }
    Ok((answer, results.effects))
}

fn send_and_collect(
    host: &Rc<Host>,
    session: &Session,
    work: &Work,
    message: &ToRunner,
    results: &mut Results,
) -> Result<(), Failure> {
    let reload_pillar = &|| host.pillar(&work.opts, &work.pillar);
    let sent = host.connection.send(message);
    let ended = sent.and_then(|()| collect(host, session, results, reload_pillar));
    let pause = results.pause.take();
    match ended {
        Ok(Ok(())) if results.stale_pillar.is_some() => {
            results.fill_in("Not run: the pillar could not be compiled again");
        }
        Ok(Ok(())) if host.run.is_interrupted() => results.fill_in("Not run: interrupted"),
        Ok(Ok(())) => match pause {
            Some(pause) => across_reboot::go_on(host, session, work, pause, results),
            None if results.is_short() => results.fill_in("Not run: the runner ended early"),
            None => {}
        },
        Ok(Err(refusal)) => {
            let fault = Diagnostic::new("cannot start the state run", refusal);
            return Err(Failure::Compile(vec![fault]));
        }
        Err(fault @ Fault::Lost(_)) if !work.options.is_preview => recover(host, &fault, results),
        Err(fault) if results.states.is_empty() => return Err(fault.into()),
        Err(fault) => results.fill_in(&format!("The outcome is unknown: {fault}")),
    }
    Ok(())
}

/// The inner error is the runner's reason for not starting.
fn collect(
    host: &Rc<Host>,
    session: &Session,
    results: &mut Results,
    reload_pillar: &dyn Fn() -> Result<Map, Failure>,
) -> Result<Result<(), Refusal>, Fault> {
    let (connection, id, bundle) = (&host.connection, &host.target.id, results.bundle);
    let options = results.options;
    // The previews of `--confirm` are no results of the job.
    let is_for_confirmation = options.is_preview && !session.is_test();
    let tells_states = host.run.settings.tells_states && !is_for_confirmation;
    let (mut notices, mut bytes) = (0, 0);
    let step = |index: usize| {
        let step = bundle.steps.get(index);
        step.ok_or_else(|| connection.misbehaved("it named a step that does not exist"))
    };
    loop {
        match connection.receive(Some(session), &|| host.refresh_grains(session))? {
            FromRunner::Ended(ended) => {
                host.refresh_grains(session);
                return Ok(ended);
            }
            FromRunner::Busy { step: index } => {
                let state = &bundle.states[step(index)?.state()];
                host.doing(&format!("{} {}", state.full_function(), state.id));
            }
            FromRunner::Report(report) => {
                let state = &bundle.states[step(report.step)?.state()];
                let is_done = report.ran && report.outcome.verdict == Verdict::Succeeded;
                let is_done = is_done && !options.is_preview && state.changes_grains;
                for effect in &report.effects {
                    log::debug!("{id}: touches {}", effect.resource);
                }
                bytes += postcard::experimental::serialized_size(&report).unwrap_or(0);
                if bytes > MOST_RESULT_BYTES || !results.add(report) {
                    return Err(connection.misbehaved("it reports without end"));
                }
                if let Some(result) = results.states.last().filter(|_| tells_states) {
                    (host.observer)(Activity::State(Box::new(result.clone())));
                }
                if is_done {
                    claims::note_assigned_by(host, state);
                }
                if state.controls.is_set("reload_pillar") {
                    host.refresh_grains(session);
                    match reload_pillar() {
                        Ok(pillar) => session.set_pillar(pillar),
                        Err(why) => {
                            results.stale_pillar =
                                Some(Diagnostic::new("cannot reload the pillar", why));
                        }
                    }
                    connection.send(&ToRunner::PillarReloaded(results.stale_pillar.is_none()))?;
                }
            }
            FromRunner::Idle { step: index } => {
                if !matches!(step(index)?, Step::Listen { .. }) || !results.account_for(index) {
                    return Err(connection.misbehaved("it spoke out of turn"));
                }
            }
            FromRunner::Pause(pause) => {
                if !results.note_pause(pause) {
                    return Err(connection.misbehaved("it spoke out of turn"));
                }
            }
            _ if notices == MOST_NOTICES => {
                return Err(connection.misbehaved("it talks without end"));
            }
            other => {
                notices += 1;
                match other {
                    FromRunner::Undone(undone) if options.undo.on_failure => {
                        if let Cause::Unhealthy(complaint) = &undone.cause {
                            results.unhealthy = Some(complaint.clone());
                        }
                        let lines = undone.lines().join("\n");
                        let headline = match undone.is_all_back() && !undone.is_whole() {
                            true => "the run was undone, and the host is still not healthy",
                            false => undo_headline(undone.is_whole()),
                        };
                        results.undone = Some(Diagnostic::new(headline, lines));
                    }
                    FromRunner::UndoNotKept(why) => {
                        results.undo_not_kept =
                            Some(Diagnostic::new("cannot keep what undoes this run", why));
                    }
                    FromRunner::VerifyLogin
                        if options.undo.on_lock_out && !results.has_verified =>
                    {
                        results.has_verified = true;
                        results.lock_out = login::verify_or_undo(host, session, options);
                    }
                    FromRunner::Queued(holder) => log::warn!("{id}: waiting for {holder}"),
                    FromRunner::Notice(notice) => log::warn!("{id}: {notice}"),
                    FromRunner::Undelivered(run) => log::warn!("{id}: {}", describe(&run, bundle)),
                    _ => return Err(connection.misbehaved("it spoke out of turn")),
                }
            }
        }
    }
}

fn undo_headline(is_whole: bool) -> &'static str {
    if is_whole {
        "the run was undone"
    } else {
        "the run was undone only in part"
    }
}

fn steps_by_key(bundle: &Bundle) -> HashMap<String, usize> {
    let steps = bundle.steps.iter().enumerate();
    steps
        .map(|(index, step)| (bundle.step_key(step), index))
        .collect()
}

/// An earlier run that nobody saw the end of. Its states are known by their hashes alone, so only
/// those that this run has too can be named.
fn describe(run: &JournalRun, bundle: &Bundle) -> String {
    let steps = steps_by_key(bundle);
    let name = |key: &String| match steps.get(key) {
        Some(&index) => bundle.step_identity(&bundle.steps[index]).0,
        None => "a state that is not in this run".into(),
    };
    let end = if run.is_complete {
        "went on alone"
    } else {
        "was cut off"
    };
    let (jid, count) = (&run.jid, run.entries.len());
    let mut text = format!("job {jid} lost its controller and {end}; {count} states had run");
    text.extend(
        run.undone
            .map(|is_whole| format!(", and {}", undo_headline(is_whole))),
    );
    for entry in &run.entries {
        match (entry.verdict, entry.changed) {
            (Verdict::Failed, _) => text += &format!("\n  failed: {}", name(&entry.key)),
            (_, true) => text += &format!("\n  changed: {}", name(&entry.key)),
            _ => {}
        }
    }
    text
}

/// Takes the missing results from the host's journal. Nothing is ever run a second time.
fn recover(host: &Host, fault: &Fault, results: &mut Results) {
    let bundle = results.bundle;
    log::warn!("{}: {fault}", host.target.id);
    host.doing("reconnecting");
    let Some(run) = recall(host, results.options) else {
        let comment = "The outcome is unknown: the link was lost, and the host's journal could not \
                       be read. The next run will show what happened.";
        if results.options.undo.on_failure && results.undone.is_none() {
            let cause = "the link was lost; if a state or the health check fails, the host undoes the run by itself";
            results.undone = Some(Diagnostic::new("whether the run stands is unknown", cause));
        }
        return results.fill_in(comment);
    };
    let by_itself = "the link was lost, so the host did that by itself";
    results.undone = results.undone.take().or(run
        .undone
        .map(|is_whole| Diagnostic::new(undo_headline(is_whole), by_itself)));
    let steps = steps_by_key(bundle);
    for entry in run.entries {
        let comment = "The link was lost. This result is from the host's journal.";
        let mut outcome = Outcome::new(entry.verdict, comment);
        if entry.changed {
            outcome.changes = map! {"changed" => true};
        }
        let Some(&step) = steps.get(&entry.key) else {
            continue;
        };
        let is_idle = entry.verdict == Verdict::Succeeded && !entry.changed;
        if is_idle && matches!(bundle.steps[step], Step::Listen { .. }) {
            results.account_for(step);
        } else {
            results.add(bare_report(step, outcome, true));
        }
    }
    results.fill_in(match run.is_complete {
        true => "Not run: the link was lost, and the run could not get this far without it.",
        false => "The outcome is unknown: the runner died before this state had a result.",
    });
}

fn recall(host: &Host, options: &RunOptions) -> Option<JournalRun> {
    let run = &host.run;
    let (patience, pause) = match options.undo.on_lock_out {
        true => (
            run.settings.reconnect.max(login::LONGEST_LOCK_OUT),
            login::BETWEEN_KNOCKS,
        ),
        false => (run.settings.reconnect, BETWEEN_TRIES),
    };
    let deadline = Instant::now() + patience;
    let question = ToRunner::Recall {
        jid: options.record_name(),
        folder: options.journal_folder.clone(),
    };
    loop {
        let left = deadline.checked_duration_since(Instant::now())?;
        let target = host
            .target
            .afresh()
            .with_timeout(left.clamp(Duration::from_secs(1), LONGEST_TRY));
        let ask = || {
            let pipe = run
                .transport
                .start_runner(&target, Edition::Core, &|_| ())
                .ok()?;
            let (connection, _) = Connection::open(pipe, run, &target, Rc::new(|_| ())).ok()?;
            connection.send(&question).ok()?;
            connection.receive(None, &|| ()).ok()
        };
        match ask() {
            Some(FromRunner::Recalled(run)) => return run,
            _ if run.is_interrupted() => return None,
            _ => thread::sleep(pause),
        }
    }
}
