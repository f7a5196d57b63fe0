//! Starting each entry when it falls due.

use std::fmt::Display;
use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Entry, Schedule};
use crate::diagnostic::Diagnostic;
use crate::jobs::Interrupt;
use crate::pool::STACK_SIZE;

const RELOAD_EVERY: Duration = Duration::from_secs(300);
const CLOCK_TICK: Duration = Duration::from_millis(100);

struct Slot<'scope> {
    entry: Arc<Entry>,
    due: Option<Timestamp>,
    running: Vec<ScopedJoinHandle<'scope, ()>>,
}

/// Calls `run` on a thread of its own for each entry that falls due, until it is interrupted.
/// `missed` hears why an entry that was due did not start.
pub fn serve<E: Display + From<Vec<Diagnostic>>>(
    load: impl Fn() -> Result<Schedule, E>,
    run: impl Fn(&Entry) + Sync,
    missed: impl Fn(&Entry, &str),
    interrupt: &Interrupt,
) -> Result<(), E> {
    interrupt.catch_signals().map_err(Vec::from)?;
    let mut first = load()?;
    if first.entries.is_empty() {
        if first.faults.is_empty() {
            let cause = "neither the master file nor any host's pillar has a `schedule:` entry";
            (first.faults).push(Diagnostic::new("nothing is scheduled", cause));
        }
        return Err(first.faults.into());
    }
    let run_after_splay = &|entry: &Entry| {
        interrupt.sleep(entry.random_delay(), || ());
        if !interrupt.is_set() {
            run(entry);
        }
    };
    thread::scope(|threads| {
        let (mut slots, mut loaded) = (renew(Vec::new(), first), Instant::now());
        while !interrupt.is_set() {
            let now = Timestamp::now();
            let is_due = |slot: &&mut Slot| slot.due.is_some_and(|due| due <= now);
            for slot in slots.iter_mut().filter(is_due) {
                slot.due = slot.entry.time_after(now);
                slot.running.retain(|thread| !thread.is_finished());
                let entry = slot.entry.clone();
                if slot.running.len() >= entry.most_running {
                    let why = "is skipped, since `maxrunning` of it are still running";
                    missed(&entry, why);
                    continue;
                }
                let thread = thread::Builder::new().stack_size(STACK_SIZE);
                match thread.spawn_scoped(threads, move || run_after_splay(&entry)) {
                    Ok(thread) => slot.running.push(thread),
                    Err(error) => missed(&slot.entry, &format!("cannot start: {error}")),
                }
            }
            if loaded.elapsed() >= RELOAD_EVERY {
                match load() {
                    Ok(fresh) => slots = renew(slots, fresh),
                    Err(error) => log::error!("the earlier schedule stays in use: {error}"),
                }
                loaded = Instant::now();
            }
            thread::sleep(CLOCK_TICK);
        }
    });
    Ok(())
}

/// An entry that has not changed stays due when it was.
fn renew(mut old: Vec<Slot>, Schedule { entries, faults }: Schedule) -> Vec<Slot> {
    faults.iter().for_each(|fault| log::error!("{fault}"));
    let now = Timestamp::now();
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
                due: entry.runs_on_start.then_some(now).or(entry.time_after(now)),
                entry: entry.into(),
                running: Vec::new(),
            },
        }
    };
    entries.into_iter().map(slot).collect()
}
