//! Previewing a bundle, keeping it with no connection open, and then applying it: for `--confirm`
//! and for saved plans.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::apply::{Work, apply, apply_with_effects};
use super::state_functions::{Prepared, prepare};
use super::{Answer, Failure, Host, Job, Observer, Run, StateResult, health};
use crate::compile::bundle::Supplies;
use crate::modules::Reaction;
use crate::modules::states::traits_of;
use crate::protocol::{Attachment, Bundle, BundledState, Effect, Fingerprint, MASK, Verdict};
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
    fn is_eventful(&self) -> bool {
        self.verdict != Verdict::Succeeded || !self.changes.is_empty()
    }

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
        self.shown.values().any(StepPreview::is_eventful)
            || self.work.bundle.states.iter().any(is_late)
    }

    /// The ID of a state whose template has failed.
    pub fn broken_template(&self) -> Option<&str> {
        let is_broken = |source: &Attachment| matches!(source, Attachment::Broken(_));
        let mut states = self.with_states();
        let found = states.find(|(shown, state)| {
            let has_failed_late = is_late(state) && shown.verdict == Verdict::Failed;
            has_failed_late
                || state.failure.is_some()
                || state.attachments.sources.values().any(is_broken)
        });
        found.map(|(shown, _)| &*shown.id)
    }

    /// Stands for which states there are. It takes in the arguments of commands that wait for a
    /// requisite, or with `is_whole` of all. Those of a converged state may hold a random word.
    pub fn outline(&self, is_whole: bool) -> Fingerprint {
        let bundle = &self.work.bundle;
        let outline = |state: &BundledState| {
            let is_command = matches!(
                traits_of(state).reaction,
                Reaction::Command | Reaction::Call
            );
            let given = (is_whole || (is_command && !state.has_guards())).then(|| given_to(state));
            Fingerprint::of(&(
                state.full_function(),
                &state.id,
                &state.name,
                &state.requisites,
                given,
            ))
        };
        Fingerprint::of(&(
            &bundle.steps,
            &bundle.groups,
            Vec::from_iter(bundle.states.iter().map(outline)),
        ))
    }

    /// For each state that would do something, its ID and what stands for all that it would do.
    pub fn changes(&self) -> Vec<(&str, Fingerprint)> {
        let eventful = self.with_states().filter(|(shown, _)| shown.is_eventful());
        let each = eventful.map(|(shown, state)| {
            let id = if state.controls.is_set("no_log") {
                MASK
            } else {
                &*shown.id
            };
            (
                id,
                Fingerprint::of(&(
                    shown.verdict,
                    &shown.changes,
                    &shown.effects,
                    given_to(state),
                )),
            )
        });
        each.collect()
    }

    fn with_states(&self) -> impl Iterator<Item = (&StepPreview, &BundledState)> {
        let bundle = &self.work.bundle;
        let state_of = |step: &usize| Some(&bundle.states[bundle.steps.get(*step)?.state()]);
        self.shown
            .iter()
            .filter_map(move |(step, shown)| Some((shown, state_of(step)?)))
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
        host.announce();
        let (name, call) = job.on_host();
        let (session, work) = match prepare(&host, name, call)? {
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

/// With `checks`, it is previewed again first. The error is then the ID of the first state that would
/// no longer do what was shown.
pub fn apply_previewed(
    run: &Arc<Run>,
    target: &Target,
    previewed: &Previewed,
    checks: bool,
    observer: Observer,
) -> Result<Answer, String> {
    let Previewed {
        work,
        supplies,
        pillar,
        shown,
    } = previewed;
    let host = match Host::reach(run, target, observer.clone(), false) {
        Ok(host) => host,
        Err(failure) => return Ok(Answer::Failed(failure)),
    };
    // A session for each, so that what a template changes in the pillar happens once.
    let session = || {
        let mut facts = host.facts(&work.opts);
        facts.pillar = pillar.clone();
        host.session_over(facts)
    };
    let visit = || {
        let preview = || Ok(preview_work(&host, &session(), work)?.1);
        if checks && let Some(id) = first_departure(&work.bundle, shown, preview)? {
            return Ok(Err(id));
        }
        apply(&host, &session(), work).map(Ok)
    };
    host.connection.supplies.swap(supplies);
    let applied = visit().unwrap_or_else(|failure| Ok(Answer::Failed(failure)));
    // A step with `retry` needs them again.
    host.connection.supplies.swap(supplies);
    Ok(health::follow_up(
        run,
        target,
        Some(host),
        &observer,
        applied?,
    ))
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
    preview.options.is_streamed = false;
    let (Answer::States(mut states), mut effects) = apply_with_effects(host, session, &preview)?
    else {
        return Ok(Default::default());
    };
    if let Some(steps) = &host.connection.steps {
        steps.rehearse_others(&work.bundle, &mut states, &host.observer);
    }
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

/// Without the modes of its sources, which differ between two checkouts.
fn given_to(state: &BundledState) -> Fingerprint {
    let content = state
        .attachments
        .sources
        .values()
        .filter_map(|source| match source {
            Attachment::File(blob) => Some(blob.sha256),
            _ => None,
        });
    Fingerprint::of(&(&state.arguments, &state.controls, Vec::from_iter(content)))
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
