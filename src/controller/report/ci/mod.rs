//! Files for a CI job. All that goes into them is masked.

mod events;
mod junit;
pub(super) mod markdown;

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::destination;
use crate::diagnostic::Diagnostic;
use crate::jobs::Event;
use crate::value::spout::pour;
use crate::value::{Map, json};
use crate::visit::Answer;

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Junit,
    Markdown,
}

/// What `--report` and `--events` ask for.
pub struct Paths<'a> {
    pub documents: &'a [(Kind, PathBuf)],
    pub events: Option<&'a Path>,
    /// Whether a state that would change fails the CI job, and so its JUnit case.
    pub fails_on_drift: bool,
}

struct Destination(File, PathBuf);

pub struct Reports {
    jid: String,
    function: String,
    fails_on_drift: bool,
    documents: Vec<(Kind, Destination)>,
    events: Option<Destination>,
    answers: Vec<(String, Answer)>,
    /// Kept for the end: a full disk must not stop a rollout halfway.
    fault: Option<Diagnostic>,
}

impl Destination {
    fn open(path: &Path) -> Result<Self, Diagnostic> {
        Ok(Self(destination::open(path, false)?, path.into()))
    }

    fn write(&mut self, text: &str) -> Option<Diagnostic> {
        destination::fault_of(self.0.write_all(text.as_bytes()), self.1.display())
    }
}

impl Reports {
    /// Called before the job starts, so that a wrong path costs no job its report.
    pub fn open(
        paths: &Paths,
        jid: &str,
        function: &str,
        hosts: Vec<String>,
    ) -> Result<Self, Diagnostic> {
        let open = |(kind, path): &(Kind, PathBuf)| Destination::open(path).map(|it| (*kind, it));
        let mut reports = Self {
            jid: jid.into(),
            function: function.into(),
            fails_on_drift: paths.fails_on_drift,
            documents: paths.documents.iter().map(open).collect::<Result<_, _>>()?,
            events: paths.events.map(Destination::open).transpose()?,
            answers: Vec::new(),
            fault: None,
        };
        reports.emit(|| Some(events::start(function, hosts)));
        Ok(reports)
    }

    fn emit(&mut self, fields: impl FnOnce() -> Option<Map>) {
        if let Some(events) = &mut self.events
            && let Some(mut fields) = fields()
        {
            fields.insert("jid", &self.jid);
            fields.insert("time", format!("{:.3}", jiff::Timestamp::now()));
            let line = |out: &mut dyn fmt::Write| {
                json::write(&fields.into(), &json::Style::default(), out)
            };
            let fault = destination::fault_of(pour(&mut events.0, line), events.1.display());
            self.fault = self.fault.take().or(fault);
        }
    }

    pub(super) fn note(&mut self, event: &Event) {
        self.emit(|| events::of(event));
    }

    pub fn keep(&mut self, host: &str, recorded: impl FnOnce() -> Answer) {
        if self.keeps_answers() {
            self.answers.push((host.into(), recorded()));
        }
    }

    pub fn keeps_answers(&self) -> bool {
        !self.documents.is_empty()
    }

    pub fn finish(mut self, exit_code: u8) -> Result<(), Diagnostic> {
        self.emit(|| Some(events::end(exit_code)));
        self.answers.sort_by(|a, b| a.0.cmp(&b.0));
        for (kind, destination) in &mut self.documents {
            let text = match kind {
                Kind::Junit => junit::document(&self.function, &self.answers, self.fails_on_drift),
                Kind::Markdown => markdown::document(&self.jid, &self.function, &self.answers),
            };
            self.fault = self.fault.or(destination.write(&text));
        }
        self.fault.map_or(Ok(()), Err)
    }
}
