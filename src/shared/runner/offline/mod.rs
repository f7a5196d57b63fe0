//! A runner that carries its own bundle, and so needs no controller.

pub mod format;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Peer;
use crate::map;
use crate::outputters::paint::{Painter, defuse, defuse_json};
use crate::outputters::{StateResult, as_entries, highstate};
use crate::protocol::{Answer, CallError, FromRunner, MASK, Outcome, Request, ToRunner};
use crate::value::{Value, json, yaml};
use format::Manifest;

const USAGE: &str = "usage: FILE [test=True] [--out=json] [--show-secrets]";
/// As the controller has them.
const HOST_FAILED: u8 = 20;
const WRONG_USAGE: u8 = 64;

/// Plays the controller's part from the file.
struct OwnFile {
    file: File,
    manifest: Manifest,
    talk: Mutex<Talk>,
}

#[derive(Default)]
struct Talk {
    waiting: VecDeque<Waiting>,
    results: Vec<StateResult>,
    refusal: Option<String>,
}

enum Waiting {
    Message(ToRunner),
    /// It is read only when its turn comes.
    Chunk(u32, (u64, u64)),
}

pub fn main(arguments: &[String]) -> ExitCode {
    super::outlive_the_terminal();
    let (text, code) = run(arguments).unwrap_or_else(|(complaint, code)| {
        let _ = writeln!(io::stderr(), "salina: {}", defuse(&complaint));
        (String::new(), code)
    });
    let _ = io::stdout().write_all(text.as_bytes());
    ExitCode::from(code)
}

fn run(arguments: &[String]) -> Result<(String, u8), (String, u8)> {
    let (mut is_preview, mut is_json, mut shows_secrets) = (false, false, false);
    for word in arguments {
        match (
            word.as_str(),
            word.strip_prefix("test=").map(yaml::load_argument),
        ) {
            (_, Some(Value::Bool(flag))) => is_preview |= flag,
            ("--out=json", _) => is_json = true,
            ("--show-secrets", _) => shows_secrets = true,
            _ => return Err((format!("cannot use `{word}`\n{USAGE}"), WRONG_USAGE)),
        }
    }
    let opened = File::open("/proc/self/exe")
        .or_else(|_| File::open(std::env::args_os().next().unwrap_or_default()));
    let read = opened.and_then(|file| Ok((Manifest::read(&file)?, file)));
    let (manifest, file) =
        read.map_err(|error| (format!("cannot read this bundle: {error}"), 1))?;

    let mut options = manifest.options.clone();
    options.is_preview |= is_preview;
    options.jid = jiff::Timestamp::now()
        .strftime("%Y%m%d%H%M%S%6f")
        .to_string();
    super::syslog::write(&format!(
        "job {}: a bundle, made {}",
        options.jid, options.started
    ));
    let apply = ToRunner::Apply(manifest.bundle.clone().into(), options);
    let waiting = [Waiting::Message(apply)].into();
    let own = Arc::new(OwnFile {
        file,
        manifest,
        talk: Mutex::new(Talk {
            waiting,
            ..Talk::default()
        }),
    });
    super::serve(&(own.clone() as Arc<dyn Peer>));

    let (
        Talk {
            mut results,
            refusal,
            ..
        },
        id,
    ) = (std::mem::take(&mut *own.talk()), &own.manifest.id);
    refusal.map_or(Ok(()), |refusal| Err((refusal, HOST_FAILED)))?;
    results.sort_by_key(|result| result.step);
    if !shows_secrets {
        results
            .iter_mut()
            .for_each(|result| mask(result, &own.manifest.secrets));
    }
    let code = if results.iter().any(|result| result.outcome.is_failure()) {
        HOST_FAILED
    } else {
        0
    };
    let style = json::Style {
        indent: Some(4),
        ensure_ascii: false,
        ..json::Style::default()
    };
    Ok(match is_json {
        true => (
            defuse_json(&json::dump(
                &map! {id => as_entries(&results)}.into(),
                &style,
            )) + "\n",
            code,
        ),
        false => (
            highstate::show(id, &results, &highstate::Options::default(), Painter(false)) + "\n",
            code,
        ),
    })
}

/// A diff with a secret in it goes whole, since the line that it replaces holds the old one.
fn mask(result: &mut StateResult, secrets: &[String]) {
    fn within(value: &mut Value, hide: &dyn Fn(&mut String)) {
        match value {
            Value::Str(text) => hide(text),
            Value::List(items) => items.iter_mut().for_each(|item| within(item, hide)),
            Value::Map(map) => map.values_mut().for_each(|item| within(item, hide)),
            _ => {}
        }
    }
    let hide = |text: &mut String| {
        for secret in secrets
            .iter()
            .filter(|secret| text.contains(*secret))
            .collect::<Vec<_>>()
        {
            *text = if text.contains("\n@@ ") {
                MASK.into()
            } else {
                text.replace(secret, MASK)
            };
        }
    };
    let Outcome {
        comment,
        changes,
        warnings,
        ..
    } = &mut result.outcome;
    changes.values_mut().for_each(|value| within(value, &hide));
    warnings
        .iter_mut()
        .chain([comment, &mut result.name, &mut result.id])
        .for_each(hide);
}

impl OwnFile {
    fn talk(&self) -> MutexGuard<'_, Talk> {
        self.talk.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Peer for OwnFile {
    fn send(&self, message: &FromRunner) -> bool {
        let mut talk = self.talk();
        match message {
            FromRunner::Report(report) => talk
                .results
                .push(StateResult::of(&self.manifest.bundle, report.clone())),
            FromRunner::Request {
                id,
                request: Request::Content(blobs),
                ..
            } => {
                let places = blobs
                    .iter()
                    .filter_map(|blob| self.manifest.places.get(&blob.sha256));
                talk.waiting.extend(
                    places
                        .flat_map(|(start, size)| format::chunks(*start, *size))
                        .map(|chunk| Waiting::Chunk(*id, chunk)),
                );
            }
            FromRunner::Request { id, .. } => {
                let answer = Err(CallError::failed(
                    "this needs the controller, and a bundle has none",
                ));
                talk.waiting
                    .push_back(Waiting::Message(ToRunner::Answer { id: *id, answer }));
            }
            FromRunner::Ended(ended) => {
                talk.refusal = ended.as_ref().err().map(ToString::to_string);
                talk.waiting
                    .push_back(Waiting::Message(ToRunner::Close { wipe: false }));
            }
            FromRunner::Notice(text) | FromRunner::Queued(text) => {
                drop(writeln!(io::stderr(), "{}", defuse(text)))
            }
            _ => {}
        }
        true
    }

    fn receive(&self) -> Option<ToRunner> {
        Some(match self.talk().waiting.pop_front()? {
            Waiting::Message(message) => message,
            Waiting::Chunk(id, chunk) => {
                let read = format::read_chunk(&self.file, chunk).map_err(CallError::failed);
                ToRunner::Answer {
                    id,
                    answer: read.map(|bytes| Answer::Chunk(bytes.into())),
                }
            }
        })
    }

    fn must_stop(&self) -> bool {
        false
    }

    fn is_lost(&self) -> bool {
        false
    }
}
