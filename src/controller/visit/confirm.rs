//! `--confirm`: previewing a bundle, keeping it with no connection open, and then applying it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::apply::{Work, apply, apply_with_effects};
use super::state_functions::{Prepared, prepare};
use super::{Answer, Failure, Host, Job, Observer, Run, StateResult, health};
use crate::compile::bundle::Supplies;
use crate::protocol::{Attachment, Bundle, BundledState, Effect, Verdict};
use crate::render::Session;
use crate::roster::Target;
use crate::value::Map;

const DECIDED_LATER: &str =
    "This state is rendered when it runs, so its change is decided at apply time.";

const GUARDED: &str = "This state's guards are tried again when its turn comes, so whether it runs, \
    and whatever reacts to it, is decided at apply time.";

/// What a preview says that one step would do.
#[derive(PartialEq)]
struct StepPreview {
    id: String,
    verdict: Verdict,
    changes: Map,
    /// Sorted.
    effects: Vec<Effect>,
}

impl StepPreview {
    /// Whether both would change the same things from the same condition, whatever into.
    fn starts_like(&self, other: &Self) -> bool {
        let start = |effect: &Effect| (effect.resource.clone(), effect.before);
        let [own, others] = [self, other].map(|preview| preview.effects.iter().map(start));
        self.verdict == other.verdict && own.eq(others)
    }
}

/// By step.
type Preview = BTreeMap<usize, StepPreview>;

/// A host's bundle, and what it was shown to do.
pub struct Previewed {
    work: Work,
    supplies: Supplies,
    pillar: Map,
    shown: Preview,
}

impl Previewed {
    pub fn may_change(&self) -> bool {
        let is_eventful =
            |shown: &StepPreview| shown.verdict != Verdict::Succeeded || !shown.changes.is_empty();
        self.shown.values().any(is_eventful) || self.work.bundle.states.iter().any(is_late)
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
        let (states, shown) = preview_work(&host, &session, &work)?;
        let supplies = Supplies::default();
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
        let preview = || Ok(preview_work(&host, &session(), &work)?.1);
        if let Some(id) = first_departure(&work.bundle, &shown, preview)? {
            return Ok(Answer::Skipped(format!(
                "its preview has changed since it was confirmed, first in `{id}`"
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

/// The ID of the first state that would no longer do what was shown.
fn first_departure(
    bundle: &Bundle,
    shown: &Preview,
    preview: impl Fn() -> Result<Preview, Failure>,
) -> Result<Option<String>, Failure> {
    let now = preview()?;
    let mut again = None;
    for (&step, either) in now.iter().chain(shown) {
        let (Some(old), Some(new)) = (shown.get(&step), now.get(&step)) else {
            return Ok(Some(either.id.clone()));
        };
        if old == new {
            continue;
        }
        if !is_late_step(bundle, step) || !old.starts_like(new) {
            return Ok(Some(either.id.clone()));
        }
        // A template that prints the time or a random word could otherwise never be confirmed.
        if again.is_none() {
            again = Some(preview()?);
        }
        if again.as_ref().and_then(|again| again.get(&step)) == Some(new) {
            return Ok(Some(either.id.clone()));
        }
    }
    Ok(None)
}

fn preview_work(
    host: &Rc<Host>,
    session: &Session,
    work: &Work,
) -> Result<(Vec<StateResult>, Preview), Failure> {
    let mut preview = work.clone();
    preview.options.is_preview = true;
    (preview.options.is_streamed, preview.options.verifies_login) = (false, false);
    let (Answer::States(mut states), mut effects) = apply_with_effects(host, session, &preview)?
    else {
        return Ok(Default::default());
    };
    let mut steps = Preview::new();
    for state in &mut states {
        let step = work.bundle.steps.get(state.step);
        let bundled = step.map(|step| &work.bundle.states[step.state()]);
        let warnings = &mut state.outcome.warnings;
        warnings.extend(bundled.is_some_and(is_late).then(|| DECIDED_LATER.into()));
        warnings.extend(
            bundled
                .is_some_and(BundledState::has_guards)
                .then(|| GUARDED.into()),
        );

        let mut effects = effects.remove(&state.step).unwrap_or_default();
        effects.sort();
        let preview = StepPreview {
            id: state.id.clone(),
            verdict: state.outcome.verdict,
            changes: state.outcome.lasting_changes(),
            effects,
        };
        steps.insert(state.step, preview);
    }
    Ok((states, steps))
}

fn is_late(state: &BundledState) -> bool {
    let mut sources = state.attachments.sources.values();
    state.has_late_arguments
        || state.has_slots()
        || sources.any(|source| matches!(source, Attachment::Late))
}

fn is_late_step(bundle: &Bundle, step: usize) -> bool {
    bundle
        .steps
        .get(step)
        .is_some_and(|step| is_late(&bundle.states[step.state()]))
}
