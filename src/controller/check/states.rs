//! What would go wrong with a highstate's states, found without running them.

use std::collections::{HashMap, HashSet};

use super::host::Depth;
use super::managed::{Content, Contents, Managed};
use crate::compile::bundle::scope::{Late, Scope};
use crate::compile::bundle::{Supplies, bundle_state, inline};
use crate::compile::highstate::Highstate;
use crate::compile::lowstate::{Chunk, Lowstate, chunks_of};
use crate::declare::{Meaning, Signature};
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::fileserver::parse_url;
use crate::modules::controls::Controls;
use crate::modules::functions;
use crate::modules::{plug_in, states};
use crate::protocol::python::Work;
use crate::protocol::{
    Answer, Attachment, Attachments, Blob, BundledState, CallError, Language, Request, Step,
    TreeEntry, TreeKind,
};
use crate::render::Session;
use crate::secrets::tokens;
use crate::signing;
use crate::value::{Map, Value};

#[derive(Default)]
pub struct Audited {
    pub count: usize,
    pub findings: Vec<Finding>,
    /// Empty for [`Depth::Faults`].
    pub managed: Vec<Managed>,
    /// Whether those are in the order of a run.
    pub is_ordered: bool,
}

/// Unless the highstate `is_whole`, its requisites are not followed, since they may lead into a file
/// that did not render.
pub fn audit(
    session: &Session,
    highstate: Highstate,
    exclusions: &[Value],
    is_whole: bool,
    depth: Depth,
) -> Audited {
    let mut audited = Audited::default();
    let (highstate, faults) = highstate.settle(exclusions, is_whole);
    let lowstate = is_whole.then(|| match faults.is_empty() {
        true => Lowstate::new(session, &highstate),
        false => Err(faults),
    });
    let (mut chunks, faults) = match lowstate {
        Some(Ok(lowstate)) => {
            audited.is_ordered = true;
            (in_order(lowstate), Vec::new())
        }
        other => (
            chunks_of(session, &highstate),
            other.and_then(Result::err).unwrap_or_default(),
        ),
    };
    (audited.findings).extend(faults.into_iter().map(|fault| Severity::Error.of(fault)));
    audited.count = chunks.len();
    let keeps = !matches!(depth, Depth::Faults);
    for chunk in chunks.iter_mut().filter(|_| keeps) {
        chunk.spell_out();
        depth.look_over(&mut chunk.arguments);
    }

    let (mut lacking, accumulators) = (HashSet::new(), accumulators(&chunks));
    for chunk in chunks.iter().filter(|chunk| !chunk.function.is_empty()) {
        let supplies = Supplies::default();
        match bundle_state(session, chunk, &supplies, false) {
            Ok(state) => {
                let mut audit = Audit {
                    session,
                    chunk,
                    supplies,
                    late: Late {
                        arguments: None,
                        accumulator: accumulators.get(&state.name).cloned().map(Value::from),
                    },
                    state,
                    keeps,
                    contents: None,
                    findings: &mut audited.findings,
                };
                audit.run();
                audited.managed.extend(keeps.then(|| audit.into_managed()));
            }
            Err(fault) => {
                // Once for each function that salina lacks, however many states use it.
                if lacking.insert((&chunk.module, &chunk.function)) {
                    audited.findings.push(Severity::Error.of(fault));
                }
                let as_written = || Managed::new(chunk, Signature::EMPTY, &Map::new(), None);
                audited.managed.extend(keeps.then(as_written));
            }
        }
    }
    audited
}

fn in_order(lowstate: Lowstate) -> Vec<Chunk> {
    let steps = lowstate.course(None).steps;
    let mut chunks = Vec::from_iter(lowstate.chunks.into_iter().map(Some));
    let take = |step| match step {
        Step::Run(at) => chunks[at].take(),
        Step::Preview(_) | Step::Listen { .. } => None,
    };
    steps.into_iter().filter_map(take).collect()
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
    /// Whether to fill `contents`.
    keeps: bool,
    contents: Option<Contents>,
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

    fn into_managed(self) -> Managed {
        let signature = states::of(&self.state).map_or(Signature::EMPTY, |it| it.signature);
        let (none, is_native) = (Map::new(), self.state.language == Language::Native);
        let resolved = if is_native {
            &self.state.arguments
        } else {
            &none
        };
        Managed {
            uses_python: self.state.attachments.python.is_some(),
            ..Managed::new(self.chunk, signature, resolved, self.contents)
        }
    }

    fn run(&mut self) {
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
            self.contents = None;
            return self.add(Severity::Unchecked, "its slots are filled on the host");
        }
        self.check_arguments(&scope);
        let has_token = || {
            scope
                .arguments
                .values()
                .any(|it| tokens::is_in(&it.to_string()))
        };
        if scope.signs
            && !has_token()
            && let Some((severity, cause)) = signing::check::state(self.session, &scope.arguments)
        {
            self.add(severity, cause);
        }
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
        if self.state.has_late_arguments {
            match inline::resolve(self.session, scope, Some(&self.late)) {
                Ok(late) => self.state.arguments.extend(late.unwrap_or_default()),
                Err(fault) => {
                    let Finding {
                        mut severity,
                        diagnostic,
                    } = fault.into();
                    let key = scope.signature.given(Meaning::FromPillar, &scope.arguments);
                    if key.is_some_and(Value::is_truthy) && self.session.has_sealed_pillar() {
                        severity = Severity::Unchecked;
                    }
                    self.contents = None;
                    return self.add(severity, diagnostic);
                }
            }
        }
        let mut arguments = self.state.arguments.clone();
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
        let fault = |arguments| Some((declared?.validate)(arguments).err()?.to_string());
        let Some(error) = fault(arguments) else {
            return;
        };
        // A token may not fit where its secret would.
        let mut others = self.state.arguments.clone();
        others.retain(|_, value| !tokens::is_in(&value.to_string()));
        match fault(others).as_ref() == Some(&error) {
            true => self.add(Severity::Error, error),
            false => self.add(
                Severity::Unchecked,
                "an argument depends on what is inside a secret",
            ),
        }
    }

    fn check_sources(&mut self, scope: &Scope, is_slotted: bool) {
        let (attached, mentions) = (self.state.attachments.sources.clone(), scope.mentions());
        let has_folder = mentions.values().any(|mention| mention.is_folder);
        let is_missing = |url: &String| {
            url.starts_with("salt://") && !attached.contains_key(&Attachments::key(url))
        };
        let (alternatives, needed): (Vec<_>, Vec<_>) =
            (mentions.into_iter()).partition(|(_, mention)| mention.is_alternative);
        let alternatives = Vec::from_iter(alternatives.into_iter().map(|(url, _)| url));
        let mut missing = Vec::from_iter(needed.into_iter().map(|(url, _)| url).filter(is_missing));
        if !alternatives.is_empty() && alternatives.iter().all(is_missing) {
            missing.push(alternatives.join(" or "));
        }
        let kind = if has_folder { "folder " } else { "" };
        for names in missing {
            self.add(
                Severity::Error,
                format!("the state tree has no {kind}{names}"),
            );
        }

        // Of several sources, only the first that exists is used.
        let keys = alternatives.iter().map(|url| Attachments::key(url));
        let spare = Vec::from_iter(keys.filter(|key| attached.contains_key(key)).skip(1));
        let mut contents = Contents::new();
        for (key, attachment) in attached.into_iter().filter(|(key, _)| !spare.contains(key)) {
            let url = format!("salt://{key}");
            let content = match attachment {
                Attachment::Broken(why) => Err(Diagnostic::new(why, "")),
                Attachment::Late if is_slotted => Ok(None),
                Attachment::Late => {
                    let at = self.state.attachments.scope;
                    let rendered =
                        (self.supplies).render_deferred(self.session, at, key, &self.late);
                    let rendered = rendered.transpose();
                    rendered.map(|blob| blob.filter(|_| self.keeps).map(|blob| self.text_of(blob)))
                }
                Attachment::File(_) => Ok(parse_url(&url).and_then(|(path, environment)| {
                    let environment = environment.as_ref().unwrap_or(&scope.environment);
                    self.session
                        .files()
                        .find(environment, &path)
                        .map(Content::File)
                })),
                Attachment::Folder(entries) => Ok(Some(listing(&entries))),
            };
            let content = content.map_err(|fault| self.findings.push(fault.into()));
            contents.insert(url, content.ok().flatten().unwrap_or(Content::Unknown));
        }
        self.contents = Some(contents);
    }

    /// As the runner would be sent it.
    fn text_of(&self, blob: Blob) -> Content {
        let (at, mut bytes) = (self.state.attachments.scope, Vec::new());
        let mut take = |answer| match answer {
            Ok(Answer::Chunk(chunk)) => {
                bytes.extend_from_slice(&chunk);
                true
            }
            _ => false,
        };
        (self.supplies).serve(
            Some(self.session),
            at,
            Request::Content(vec![blob]),
            &mut take,
        );
        Content::Rendered(String::from_utf8_lossy(&bytes).into())
    }
}

/// What a folder has besides the content of its files.
fn listing(entries: &[TreeEntry]) -> Content {
    let line = |entry: &TreeEntry| match (&entry.link, entry.kind) {
        (Some(target), _) => Some(format!("{} -> {target}\n", entry.path)),
        (None, TreeKind::Folder) => Some(format!("{}/\n", entry.path)),
        (None, _) => None,
    };
    Content::Rendered(entries.iter().filter_map(line).collect())
}
