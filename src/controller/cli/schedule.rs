//! `salina schedule`: running the `schedule:` entries until told to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Exit, Invocation, Stop, job};
use crate::diagnostic::Diagnostic;
use crate::jobs::schedule::{self, Entry};
use crate::jobs::{self, Selection, Survey, guard};
use crate::matcher::{DELIMITER, Kind};
use crate::report::terminal;
use crate::visit::STACK_SIZE;

const RELOAD_EVERY: Duration = Duration::from_secs(300);
const CLOCK_TICK: Duration = Duration::from_millis(100);

struct Slot<'scope> {
    entry: Arc<Entry>,
    due: Option<Timestamp>,
    running: Vec<ScopedJoinHandle<'scope, ()>>,
}

pub(super) fn run(invocation: &Invocation, target: &str) -> Result<Exit, Stop> {
    let flags = invocation.flags;
    if flags.rollout.confirm || flags.jid.is_some() || flags.targeting.rerun_failed.is_some() {
        return Err(Stop::usage(
            "--confirm, --jid and --rerun-failed are for one job, not for a schedule",
        ));
    }
    flags.rollout.rollout().map_err(Stop::usage)?;
    let stopped = &Arc::new(AtomicBool::new(false));
    job::listen_for_signals(stopped)?;
    let (entries, faults) = load(invocation, target, stopped)?;
    if entries.is_empty() && faults.is_empty() {
        return Err(Diagnostic::new(
            "nothing is scheduled",
            "neither the master file nor any host's pillar has a `schedule:` entry",
        )
        .into());
    } else if entries.is_empty() {
        return Err(faults.into());
    }

    thread::scope(|threads| {
        let mut slots = renew(Vec::new(), (entries, faults));
        let mut loaded = Instant::now();
        while !stopped.load(Ordering::Relaxed) {
            let now = Timestamp::now();
            for slot in slots
                .iter_mut()
                .filter(|slot| slot.due.is_some_and(|due| due <= now))
            {
                slot.due = slot.entry.time_after(now);
                slot.running.retain(|thread| !thread.is_finished());
                let entry = slot.entry.clone();
                if slot.running.len() >= entry.most_running {
                    announce(
                        &entry,
                        "is skipped, since `maxrunning` of it are still running",
                    );
                    continue;
                }
                let thread = thread::Builder::new().stack_size(STACK_SIZE);
                match thread
                    .spawn_scoped(threads, move || fire(invocation, target, &entry, stopped))
                {
                    Ok(thread) => slot.running.push(thread),
                    Err(error) => announce(&slot.entry, &format!("cannot start: {error}")),
                }
            }
            if loaded.elapsed() >= RELOAD_EVERY {
                match load(invocation, target, stopped) {
                    Ok(fresh) => slots = renew(slots, fresh),
                    Err(stop) => log::error!("the earlier schedule stays in use: {}", stop.message),
                }
                loaded = Instant::now();
            }
            thread::sleep(CLOCK_TICK);
        }
    });
    Ok(Exit::Success)
}

/// With the master file as it is now.
fn afresh<'a>(invocation: &Invocation<'a>) -> Result<Invocation<'a>, Stop> {
    let flags = invocation.flags;
    let config = flags
        .connection
        .load_config(flags.config_dir.as_deref())?
        .into();
    Ok(Invocation {
        config,
        ..*invocation
    })
}

fn load(
    invocation: &Invocation,
    target: &str,
    stopped: &Arc<AtomicBool>,
) -> Result<(Vec<Entry>, Vec<Diagnostic>), Stop> {
    let invocation = afresh(invocation)?;
    let (mut chosen, mut aim) = invocation.candidates(&invocation.selection(target))?;
    invocation.narrow(&mut chosen, &mut aim, None)?;
    let (run, targets) = job::begin(&invocation, chosen, aim, stopped.clone())?;
    // A host's entries depend on its grains. Whether it matches is asked when one falls due.
    jobs::learn_grains(&run, targets.iter());
    Ok(schedule::load(&run.trees, &targets))
}

/// An entry that has not changed keeps its place in time.
fn renew(mut old: Vec<Slot>, (entries, faults): (Vec<Entry>, Vec<Diagnostic>)) -> Vec<Slot> {
    faults.iter().for_each(|fault| log::error!("{fault}"));
    let slot = |entry: Entry| {
        let same = old
            .iter()
            .position(|slot| slot.entry.name == entry.name && slot.entry.written == entry.written);
        match same.map(|at| old.swap_remove(at)) {
            Some(slot) => Slot {
                entry: entry.into(),
                ..slot
            },
            None => Slot {
                due: entry.first_time(Timestamp::now()),
                entry: entry.into(),
                running: Vec::new(),
            },
        }
    };
    entries.into_iter().map(slot).collect()
}

fn announce(entry: &Entry, what: &str) {
    terminal::say(&format!("{:.0} `{}` {what}", Timestamp::now(), entry.name));
}

fn fire(invocation: &Invocation, target: &str, entry: &Entry, stopped: &Arc<AtomicBool>) {
    let (waiting, delay) = (Instant::now(), entry.random_delay());
    while waiting.elapsed() < delay && !stopped.load(Ordering::Relaxed) {
        thread::sleep(CLOCK_TICK);
    }
    if stopped.load(Ordering::Relaxed) {
        return;
    }
    let perform = || {
        let invocation = afresh(invocation)?;
        guard::admit(&invocation.config, &entry.job)?;
        let rollout = invocation.flags.rollout.rollout().map_err(Stop::usage)?;
        let (mut chosen, mut aim) = invocation.candidates(&invocation.selection(target))?;
        chosen.targets.retain(|one| entry.hosts.contains(&one.id));
        aim.scheduled = Some(entry.identity());
        let (run, targets) = job::begin(&invocation, chosen, aim, stopped.clone())?;
        let survey = Survey::take(&run, &targets, rollout.by.as_deref(), |_| false);
        let selection = Selection {
            kind: Kind::List,
            expression: &entry.hosts.join(","),
            delimiter: DELIMITER,
        };
        announce(
            entry,
            &format!("starts {} as job {}", entry.job.name(), run.settings.jid),
        );
        job::perform(&invocation, &run, &survey, &rollout, &selection, &entry.job)
    };
    match perform() {
        Ok(exit) => announce(entry, &format!("ends with exit code {}", exit as u8)),
        Err(stop) => announce(entry, &format!("cannot run: {}", stop.message)),
    }
}
