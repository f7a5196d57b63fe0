//! The `job` state, which `salina undo` runs.

use super::{KeptIn, put_back};
use crate::modules::{Plan, State};
use crate::protocol::{Outcome, Restored, Verdict};
use crate::system::{Observe, Result};
use crate::value::Map;
use crate::{arguments, refuse, state};

pub const STATES: &[State] = &[state!("job.undone", undone: Undone)];

arguments! {
    /// Puts back what a job with `--keep-undo` changed on this host, and restarts the services that
    /// watch it. Whatever has changed since stays as it is, and fails the state.
    ///
    /// ```sh
    /// salina undo 20260114093000123456 'web*' test=True
    /// ```
    struct Undone {
        /// The job's ID.
        name: String,
    }
}

fn undone(machine: &Observe, Undone { name: jid }: Undone) -> Result<Plan> {
    let shelf = machine.note::<KeptIn>().0.borrow().clone();
    let found = shelf
        .as_ref()
        .map(|shelf| shelf.load(&jid))
        .transpose()?
        .flatten();
    let Some((shelf, mut undo)) = shelf.zip(found) else {
        refuse!(
            "this host keeps nothing of job {jid}: it ran without --keep-undo, or too long ago"
        );
    };
    let (mut refused, changed) = undo.take_changed_since(machine);
    let refusals = changed
        .iter()
        .map(|what| Restored::of(what, Err::<(), _>("it has changed since the job")));
    let refusals = Vec::from_iter(refusals);
    let (pending, lasting) = (undo.pending(), undo.lasting.clone());
    let report = move |lines: &[Restored], first: String, verdict| {
        let faults = lines.iter().filter(|line| line.fault.is_some());
        let is_whole = faults.clone().next().is_none();
        let comment =
            Vec::from_iter([first].into_iter().chain(faults.map(Restored::to_string))).join("\n");
        let outcome = Outcome::new(if is_whole { verdict } else { Verdict::Failed }, comment);
        lasting.iter().fold(outcome, |outcome, what| {
            outcome.with_warning(Restored::lasting(what))
        })
    };
    if pending.is_empty() {
        return Ok(Plan::Settled(report(
            &refusals,
            format!("Nothing of job {jid} is left to put back"),
            Verdict::Succeeded,
        )));
    }
    let changes = Map::from_iter(pending.iter().map(|what| (what, "would be put back")));
    let preview = report(
        &refusals,
        format!("Job {jid} would be undone"),
        Verdict::Pending,
    )
    .with_changes(changes);
    Ok(Plan::change(preview, move |machine| {
        let mut lines = put_back(machine, &undo);
        // What failed stays on the shelf, for another try.
        if lines.iter().any(|line| line.fault.is_some()) {
            refused.absorb(undo);
        } else if !refusals.is_empty() {
            refused.watchers = undo.watchers;
        }
        shelf.store(machine, &jid, &refused)?;
        let changes = Map::from_iter(
            lines
                .iter()
                .filter(|line| line.fault.is_none())
                .map(|line| (&line.what, "put back")),
        );
        lines.extend(refusals);
        Ok(
            report(&lines, format!("Job {jid} was undone"), Verdict::Succeeded)
                .with_changes(changes),
        )
    }))
}
