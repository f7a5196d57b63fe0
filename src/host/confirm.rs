//! `--confirm`: previewing a package, keeping it with no connection open, and then applying it.

use std::rc::Rc;
use std::sync::Arc;

use super::apply::{Work, apply};
use super::state_functions::{Prepared, prepare};
use super::{Answer, Failure, Host, Job, Observer, Run, StateResult, health};
use crate::compile::package::Supplies;
use crate::protocol::{Attachment, Package, PackagedState, Verdict};
use crate::render::Session;
use crate::roster::Target;
use crate::runner::engine::has_slots;
use crate::value::Map;

const DECIDED_LATER: &str =
    "This state is rendered when it runs, so its change is decided at apply time.";

/// A host's package, and what it was shown to do.
pub struct Previewed {
    work: Work,
    supplies: Supplies,
    pillar: Map,
    shown: Vec<(usize, Verdict, Map)>,
}

impl Previewed {
    pub fn may_change(&self) -> bool {
        let is_eventful = |(_, verdict, changes): &(_, Verdict, Map)| {
            *verdict != Verdict::Succeeded || !changes.is_empty()
        };
        self.shown.iter().any(is_eventful) || self.work.package.states.iter().any(is_late)
    }
}

/// There is nothing to apply if the host cannot be reached or its states do not compile.
pub fn preview(
    run: &Arc<Run>,
    target: &Target,
    job: &Job,
    observer: Observer,
) -> (Answer, Option<Previewed>) {
    let preview = || {
        let host = Host::reach(run, target, observer, false)?;
        let (session, work) = match prepare(&host, job.name(), job.call())? {
            Prepared::Answered(answer) => return Ok((answer, None)),
            Prepared::Ready(session, work) => (session, work),
        };
        let pillar = session.pillar();
        let states = rehearse(&host, &session, &work)?;
        let (supplies, shown) = (Supplies::default(), essence(&states, &work.package));
        supplies.swap(&host.connection.supplies);
        Ok((
            Answer::States(states),
            Some(Previewed {
                work,
                supplies,
                pillar,
                shown,
            }),
        ))
    };
    preview().unwrap_or_else(|failure| (Answer::Failed(failure), None))
}

pub fn apply_previewed(
    run: &Arc<Run>,
    target: &Target,
    previewed: Previewed,
    observer: Observer,
) -> Answer {
    let Previewed {
        work,
        supplies,
        pillar,
        shown,
    } = previewed;
    let visit = || {
        let host = Host::reach(run, target, observer.clone(), false)?;
        host.connection.supplies.swap(&supplies);
        // A session for each, so that what a template changes in the pillar happens once.
        let session = || {
            let mut facts = host.facts(&work.opts);
            facts.pillar = pillar.clone();
            host.session_over(facts)
        };
        let states = rehearse(&host, &session(), &work)?;
        let now = essence(&states, &work.package);
        if now != shown {
            let differs = |state: &&StateResult| {
                let of = |all: &[(usize, Verdict, Map)]| {
                    all.iter().find(|seen| seen.0 == state.step).cloned()
                };
                of(&now) != of(&shown)
            };
            let first = states
                .iter()
                .find(differs)
                .map_or(String::new(), |state| format!(", first in `{}`", state.id));
            return Ok(Answer::Skipped(format!(
                "its preview has changed since it was confirmed{first}"
            )));
        }
        let answer = apply(&host, &session(), &work)?;
        Ok(health::follow_up(
            run,
            target,
            Some(host),
            &observer,
            answer,
        ))
    };
    visit().unwrap_or_else(Answer::Failed)
}

fn rehearse(host: &Rc<Host>, session: &Session, work: &Work) -> Result<Vec<StateResult>, Failure> {
    let package = Package {
        is_preview: true,
        is_streamed: false,
        verifies_login: false,
        ..(*work.package).clone()
    };
    let rehearsal = Work {
        package: package.into(),
        ..work.clone()
    };
    let Answer::States(mut states) = apply(host, session, &rehearsal)? else {
        return Ok(Vec::new());
    };
    for state in states
        .iter_mut()
        .filter(|state| is_late_step(&work.package, state.step))
    {
        state.outcome.warnings.push(DECIDED_LATER.into());
    }
    Ok(states)
}

fn is_late(state: &PackagedState) -> bool {
    let mut sources = state.attachments.sources.values();
    state.has_late_arguments
        || has_slots(state)
        || sources.any(|source| matches!(source, Attachment::Late))
}

fn is_late_step(package: &Package, step: usize) -> bool {
    package
        .steps
        .get(step)
        .is_some_and(|step| is_late(&package.states[step.state()]))
}

/// What two previews have to agree on.
fn essence(states: &[StateResult], package: &Package) -> Vec<(usize, Verdict, Map)> {
    let settled = states
        .iter()
        .filter(|state| !is_late_step(package, state.step));
    settled
        .map(|state| {
            (
                state.step,
                state.outcome.verdict,
                state.outcome.changes.clone(),
            )
        })
        .collect()
}
