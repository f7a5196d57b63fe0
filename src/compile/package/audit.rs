//! What would go wrong with a highstate's states, found without running them.

use std::collections::HashSet;

use super::{Supplies, package_state};
use crate::compile::highstate::Highstate;
use crate::compile::lowstate::{Chunk, Lowstate, chunks_of};
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::protocol::{Answer, Attachment, Attachments, PackagedState, Request};
use crate::render::Session;
use crate::runner::engine::{self, Controls};
use crate::states;
use crate::value::arguments::{Arguments, Call};
use crate::value::{Map, Value};

/// Gives the number of states too. Unless the highstate `is_whole`, its requisites are not
/// followed, since they may lead into a file that did not render.
pub fn audit(
    session: &Session,
    highstate: Highstate,
    exclusions: &[Value],
    is_whole: bool,
) -> (usize, Vec<Finding>) {
    let lowstate = is_whole.then(|| Lowstate::new(&highstate.clone().resolve(exclusions)?));
    let (chunks, faults) = match lowstate {
        Some(Ok(lowstate)) => (lowstate.chunks, Vec::new()),
        Some(Err(faults)) => (chunks_of(&highstate), faults),
        None => (chunks_of(&highstate), Vec::new()),
    };
    let mut findings: Vec<_> = faults
        .into_iter()
        .map(|fault| Severity::Error.of(fault))
        .collect();
    let mut lacking = HashSet::new();
    for chunk in chunks.iter().filter(|chunk| !chunk.function.is_empty()) {
        let supplies = Supplies::default();
        match package_state(session, chunk, &supplies, true) {
            Ok(state) => Audit {
                session,
                chunk,
                supplies,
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

struct Audit<'a> {
    session: &'a Session,
    chunk: &'a Chunk,
    supplies: Supplies,
    state: PackagedState,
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
        for (function, _) in engine::calls_of(&self.state) {
            if !self.session.has(&function) {
                self.add(
                    Severity::Error,
                    format!("it calls `{function}`, which salina does not have"),
                );
            }
        }
        if let Some(failure) = self.state.failure.take() {
            return self.add(Severity::Error, failure);
        }
        if engine::has_slots(&self.state) {
            return self.add(Severity::Unchecked, "its slots are filled on the host");
        }
        self.check_arguments();
        self.check_sources();
    }

    fn ask(&self, request: Request) -> Result<Option<Answer>, String> {
        let (mut answer, scope) = (None, self.state.attachments.scope);
        self.supplies
            .serve(Some(self.session), scope, request, &mut |given| {
                answer.replace(given).is_none()
            });
        answer.transpose()
    }

    fn check_arguments(&mut self) {
        let mut arguments = self.state.arguments.clone();
        if self.state.has_late_arguments {
            match self.ask(Request::Arguments {
                arguments: None,
                accumulator: None,
            }) {
                Ok(Some(Answer::Value(Value::Map(late)))) => arguments.extend(late),
                Ok(_) => {}
                Err(why) => return self.add(Severity::Error, why),
            }
        }
        let declared = states::find(&self.state.full_function());
        if let Some(Err(error)) = declared.map(|state| (state.validate)(arguments)) {
            self.add(Severity::Error, error);
        }
        if let Err(error) = Controls::parse(Call::named(self.state.controls.clone())) {
            self.add(Severity::Error, error);
        }
    }

    fn check_sources(&mut self) {
        let attached = self.state.attachments.sources.clone();
        let sources = self
            .state
            .arguments
            .get("source")
            .map_or(&[][..], Value::as_items);
        let is_missing = |source: &Value| {
            let url = source.as_str().filter(|url| url.starts_with("salt://"));
            url.is_some_and(|url| !attached.contains_key(&Attachments::key(url)))
        };
        if !sources.is_empty() && sources.iter().all(is_missing) {
            let names = Vec::from_iter(sources.iter().map(Value::to_string)).join(" or ");
            return self.add(Severity::Error, format!("the state tree has no {names}"));
        }
        // Of several sources, only the first that exists is used.
        let keys = sources
            .iter()
            .filter_map(Value::as_str)
            .map(Attachments::key);
        let spare: Vec<_> = keys
            .filter(|key| attached.contains_key(key))
            .skip(1)
            .collect();
        let mut attached: Vec<_> = attached
            .into_iter()
            .filter(|(key, _)| !spare.contains(key))
            .collect();
        attached.sort_by(|a, b| a.0.cmp(&b.0));
        for (url, attachment) in attached {
            let failure = match attachment {
                Attachment::Broken(why) => Some(why),
                Attachment::Late => {
                    let accumulator = Some(Map::new().into());
                    self.ask(Request::Render {
                        url,
                        template: None,
                        arguments: None,
                        accumulator,
                    })
                    .err()
                }
                Attachment::File(_) | Attachment::Folder(_) => None,
            };
            self.findings.extend(failure.map(|why| {
                // What has been accumulated is known only once the states before have run.
                let severity = if why.contains("accumulator") {
                    Severity::Unchecked
                } else {
                    Severity::Error
                };
                severity.of(Diagnostic::new(why, ""))
            }));
        }
    }
}
