//! Outputters and progress: the only code that prints.

mod highstate;
mod nested;
mod paint;
mod progress;
mod summary;
pub mod terminal;

use std::fs::File;
use std::io::{self, Write};

use clap::ValueEnum;

use crate::fleet::Event;
use crate::host::Answer;
use crate::map;
use crate::value::{Map, Value, json, yaml};
use paint::{Color, Painter};
use progress::Progress;

pub use highstate::StateOutput;
pub use summary::table;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Highstate,
    Nested,
    Json,
    Yaml,
    Txt,
    #[value(alias = "pprint")]
    Raw,
    Quiet,
}

pub struct Style {
    /// By default, highstate for state runs and nested for the rest.
    pub format: Option<Format>,
    /// Negative for one line.
    pub indent: Option<i32>,
    pub is_colored: bool,
    /// Holds all results back, and shows them as one document.
    pub is_static: bool,
    pub state_output: StateOutput,
    pub state_verbose: bool,
}

/// Where results go. Standard output holds nothing else.
pub struct Output {
    style: Style,
    file: Option<File>,
    error: Option<io::Error>,
}

impl Output {
    pub fn new(style: Style, file: Option<File>) -> Self {
        Self {
            style,
            file,
            error: None,
        }
    }

    /// A failure is kept for the end: a run must not stop halfway because its output did.
    pub fn text(&mut self, text: &str) {
        let text = text.to_owned() + if text.ends_with('\n') { "" } else { "\n" };
        let written = match &mut self.file {
            Some(file) => file.write_all(text.as_bytes()),
            None => terminal::above_progress(|| io::stdout().write_all(text.as_bytes())),
        };
        let lost = written
            .err()
            .filter(|e| e.kind() != io::ErrorKind::BrokenPipe);
        self.error = self.error.take().or(lost);
    }

    pub fn value(&mut self, value: &Value) {
        if let Some(text) = self.style.data(value, true) {
            self.text(&text);
        }
    }

    fn answers(&mut self, answers: &[(String, Answer)]) {
        let style = &self.style;
        if !matches!(
            style.format,
            None | Some(Format::Highstate | Format::Nested)
        ) {
            let values = answers
                .iter()
                .map(|(host, answer)| (host, answer.to_value()));
            return self.value(&Map::from_iter(values).into());
        }
        let texts = answers
            .iter()
            .map(|(host, answer)| style.for_people(host, answer));
        self.text(&texts.collect::<Vec<_>>().join("\n"));
    }

    pub fn finish(self) -> io::Result<()> {
        self.error.map_or(Ok(()), Err)
    }
}

impl Style {
    fn painter(&self) -> Painter {
        Painter(self.is_colored)
    }

    fn for_people(&self, host: &str, answer: &Answer) -> String {
        match answer {
            Answer::States(states) if self.format != Some(Format::Nested) => {
                highstate::show(host, states, self)
            }
            Answer::Failed(failure) if self.format != Some(Format::Nested) => {
                let each = failure
                    .messages()
                    .into_iter()
                    .map(|m| format!("{host}: {m}"));
                self.painter()
                    .paint(Color::Red, &each.collect::<Vec<_>>().join("\n"))
            }
            _ => {
                let value = map! {host => answer.to_value()}.into();
                self.data(&value, answer.is_success()).unwrap_or_default()
            }
        }
    }

    fn data(&self, value: &Value, is_success: bool) -> Option<String> {
        let indent = self
            .indent
            .map(|indent| usize::try_from(indent.min(64)).ok());
        Some(match self.format.unwrap_or(Format::Nested) {
            Format::Quiet => return None,
            Format::Highstate | Format::Nested => {
                nested::show(value, 0, is_success, self.painter())
            }
            Format::Json => {
                let style = json::Style {
                    indent: indent.unwrap_or(Some(4)),
                    ensure_ascii: false,
                    ..json::Style::default()
                };
                paint::defuse_json(&json::dump(value, &style))
            }
            Format::Yaml => {
                let style = yaml::Style {
                    flow: Some(indent == Some(None)),
                    indent: indent.flatten().unwrap_or(2),
                    ..yaml::Style::default()
                };
                paint::defuse(&yaml::dump(value, &style))
            }
            Format::Raw => paint::defuse(&value.to_string()),
            Format::Txt => paint::defuse(&lines_by_key(value)),
        })
    }
}

/// Salt's `txt`: each line of a host's answer after that host's name.
fn lines_by_key(value: &Value) -> String {
    let Value::Map(entries) = value else {
        return value.to_string();
    };
    let lines = |(key, value): (&Value, &Value)| {
        let lines = value.to_string();
        String::from_iter(lines.lines().map(|line| format!("{key}: {line}\n")))
    };
    entries.iter().map(lines).collect()
}

/// Shows a run as its events come.
pub struct Reporter<'a> {
    output: &'a mut Output,
    progress: Progress,
    held_back: Vec<(String, Answer)>,
    rows: Vec<summary::Row>,
}

impl<'a> Reporter<'a> {
    pub fn new(output: &'a mut Output, hosts: usize) -> Self {
        Self {
            output,
            progress: Progress::new(hosts),
            held_back: Vec::new(),
            rows: Vec::new(),
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Doing { host, what } => self.progress.doing(&host, &what),
            Event::Finished { host, answer } => {
                self.progress.done(&host);
                self.rows.push(summary::Row::new(&host, &answer));
                if self.output.style.is_static {
                    self.held_back.push((host, answer));
                } else {
                    self.output.answers(&[(host, answer)]);
                }
            }
        }
    }

    /// Returns whether every host succeeded.
    pub fn finish(mut self) -> bool {
        drop(self.progress);
        if !self.held_back.is_empty() {
            self.held_back.sort_by(|a, b| a.0.cmp(&b.0));
            self.output.answers(&self.held_back);
        }
        let all_succeeded = self.rows.iter().all(|row| row.is_success);
        if self.rows.len() > 1 && terminal::is_watched() {
            terminal::say(&summary::show(self.rows));
        }
        all_succeeded
    }
}
