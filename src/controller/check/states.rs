//! What would go wrong with a highstate's states, found without running them.

use std::collections::{HashMap, HashSet};

use crate::compile::bundle::scope::{Late, Scope};
use crate::compile::bundle::{Supplies, bundle_state, inline};
use crate::compile::highstate::Highstate;
use crate::compile::lowstate::{Chunk, Lowstate, chunks_of};
use crate::declare::Meaning;
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::modules::controls::Controls;
use crate::modules::functions;
use crate::modules::{plug_in, states};
use crate::protocol::python::Work;
use crate::protocol::{Attachment, Attachments, BundledState, CallError, Language};
use crate::render::Session;
use crate::value::{Map, Value};

/// Gives the number of states too. Unless the highstate `is_whole`, its requisites are not
/// followed, since they may lead into a file that did not render.
pub fn audit(
    session: &Session,
    highstate: Highstate,
    exclusions: &[Value],
    is_whole: bool,
) -> (usize, Vec<Finding>) {
    let lowstate =
        is_whole.then(|| Lowstate::new(session, &highstate.clone().resolve(exclusions)?));
    let (chunks, faults) = match lowstate {
        Some(Ok(lowstate)) => (lowstate.chunks, Vec::new()),
        Some(Err(faults)) => (chunks_of(session, &highstate), faults),
        None => (chunks_of(session, &highstate), Vec::new()),
    };
    let mut findings: Vec<_> = faults
        .into_iter()
        .map(|fault| Severity::Error.of(fault))
        .collect();
    let (mut lacking, accumulators) = (HashSet::new(), accumulators(&chunks));
    for chunk in chunks.iter().filter(|chunk| !chunk.function.is_empty()) {
        let supplies = Supplies::default();
        match bundle_state(session, chunk, &supplies, false) {
            Ok(state) => Audit {
                session,
                chunk,
                supplies,
                late: Late {
                    arguments: None,
                    accumulator: accumulators.get(&state.name).cloned().map(Value::from),
                },
                state,
                findings: &mut findings,
            }
            .run(),
            // Once for each function that salina lacks, however many states use it.
            Err(fault) if lacking.insert((&chunk.module, &chunk.function)) => {
                findings.push(Severity::Error.of(fault))
            }
            Err(_) => {}
        }
    }
    (chunks.len(), findings)
}

/// What is accumulated for each file, if all those states run.
fn accumulators(chunks: &[Chunk]) -> HashMap<String, Map> {
    let mut gathered = HashMap::<String, Map>::new();
    for chunk in chunks {
        let declared = states::find(&format!("{}.{}", chunk.module, chunk.function));
        let given = |meaning| declared?.signature.given(meaning, &chunk.arguments);
        let Some(file) = given(Meaning::AccumulatesFor) else {
            continue;
        };
        let lists = gathered.entry(file.to_string()).or_default();
        let texts = [lists.get(&chunk.name), given(Meaning::Accumulated)];
        let texts = Value::from_iter(texts.into_iter().flatten().flat_map(Value::as_items));
        lists.insert(&chunk.name, texts);
    }
    gathered
}

struct Audit<'a> {
    session: &'a Session,
    chunk: &'a Chunk,
    supplies: Supplies,
    state: BundledState,
    late: Late,
    findings: &'a mut Vec<Finding>,
}

impl Audit<'_> {
    fn add(&mut self, severity: Severity, cause: impl std::fmt::Display) {
        let remark = self
            .chunk
            .origin
            .remark(format!("`{}`: {cause}", self.chunk.id));
        self.findings.push(severity.of(remark));
    }

    fn run(mut self) {
        for warning in std::mem::take(&mut self.state.warnings) {
            self.add(Severity::Warning, warning);
        }
        let Some(scope) = self.supplies.scope(self.state.attachments.scope) else {
            return;
        };
        self.check_calls(&scope);
        if let Some(failure) = self.state.failure.take() {
            return self.add(Severity::Error, failure);
        }
        if let Err(error) = Controls::read(&self.state.controls) {
            self.add(Severity::Error, error);
        }
        match self.state.controls.get("names").map(Value::as_items) {
            Some([]) => return,
            Some(_) => return self.add(Severity::Error, "its name is null"),
            None => {}
        }
        let is_slotted = self.state.has_slots();
        self.check_sources(&scope, is_slotted);
        if is_slotted {
            return self.add(Severity::Unchecked, "its slots are filled on the host");
        }
        self.check_arguments(&scope);
    }

    fn check_calls(&mut self, scope: &Scope) {
        for (name, call) in &scope.calls {
            if !self.session.has(name) {
                self.add(
                    Severity::Error,
                    format!("it calls `{name}`, which salina does not have"),
                );
            }
            // The older form of `module.run` drops the arguments that its function lacks.
            let is_older =
                states::traits_of(&self.state).calls.is_some() && *name == self.state.name;
            let own = functions::find(name).filter(|_| self.session.plug_in(name, true).is_none());
            let signature = own.map(|function| function.signature);
            let checked = signature.map(|signature| match is_older {
                true => signature.check(signature.fit(call.clone(), |_| ())),
                false => signature.check(call.clone()),
            });
            if let Some(Err(error)) = checked {
                self.add(
                    Severity::Error,
                    format!("its call of `{name}` fails: {error}"),
                );
            }
        }
    }

    fn check_arguments(&mut self, scope: &Scope) {
        let mut arguments = self.state.arguments.clone();
        if self.state.has_late_arguments {
            match inline::resolve(self.session, scope, Some(&self.late)) {
                Ok(late) => arguments.extend(late.unwrap_or_default()),
                Err(fault) => {
                    let Finding {
                        severity,
                        diagnostic,
                    } = fault.into();
                    return self.add(severity, diagnostic);
                }
            }
        }
        if self.state.language != Language::Native {
            let file = arguments
                .remove(plug_in::states::FILE)
                .unwrap_or_default()
                .to_string();
            return match self
                .session
                .run_here(Work::CheckState { low: arguments }, &file)
            {
                Err(error @ (CallError::NeedsHost(_) | CallError::NoPython(_))) => {
                    self.add(Severity::Unchecked, error)
                }
                Err(error) => self.add(Severity::Error, error),
                Ok(_) => {}
            };
        }
        let declared = states::find(&self.state.full_function());
        if let Some(Err(error)) = declared.map(|state| (state.validate)(arguments)) {
            self.add(Severity::Error, error);
        }
    }

    fn check_sources(&mut self, scope: &Scope, is_slotted: bool) {
        let attached = self.state.attachments.sources.clone();
        let is_missing = |url: &String| {
            url.starts_with("salt://") && !attached.contains_key(&Attachments::key(url))
        };
        let (alternatives, needed): (Vec<_>, Vec<_>) =
            (scope.mentions().into_iter()).partition(|(_, mention)| mention.is_alternative);
        let alternatives = Vec::from_iter(alternatives.into_iter().map(|(url, _)| url));
        let mut missing = Vec::from_iter(needed.into_iter().map(|(url, _)| url).filter(is_missing));
        if !alternatives.is_empty() && alternatives.iter().all(is_missing) {
            missing.push(alternatives.join(" or "));
        }
        let kind = if scope.mentions().values().any(|mention| mention.is_folder) {
            "folder "
        } else {
            ""
        };
        for names in missing {
            self.add(
                Severity::Error,
                format!("the state tree has no {kind}{names}"),
            );
        }

        // Of several sources, only the first that exists is used.
        let keys = alternatives.iter().map(|url| Attachments::key(url));
        let spare = Vec::from_iter(keys.filter(|key| attached.contains_key(key)).skip(1));
        for (key, attachment) in attached.into_iter().filter(|(key, _)| !spare.contains(key)) {
            let fault = match attachment {
                Attachment::Broken(why) => Some(Diagnostic::new(why, "")),
                Attachment::Late if !is_slotted => {
                    let at = self.state.attachments.scope;
                    let rendered =
                        (self.supplies).render_deferred(self.session, at, key, &self.late);
                    rendered.and_then(Result::err)
                }
                _ => None,
            };
            self.findings.extend(fault.map(Finding::from));
        }
    }
}
