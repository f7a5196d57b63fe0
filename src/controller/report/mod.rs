//! Outputters and progress: the only code that prints.

pub mod ci;
mod csv;
pub mod destination;
pub mod differences;
pub mod findings;
mod groups;
pub mod plan;
mod progress;
mod reporter;
pub mod shell;
mod summary;
mod tables;
pub mod terminal;

use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use clap::ValueEnum;

use crate::diagnostic::Diagnostic;
use crate::map;
use crate::outputters::{highstate, nested, paint};
use crate::value::{Map, Value, json, yaml};
use crate::visit::Answer;
use paint::{Color, Painter};

pub use reporter::Reporter;
pub use tables::table;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Highstate,
    Nested,
    Json,
    Yaml,
    Txt,
    #[value(alias = "pprint")]
    Raw,
    Table,
    Csv,
    Summary,
    #[value(alias = "md")]
    Markdown,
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
    pub states: highstate::Options,
    pub shows_secrets: bool,
}

/// Where results go. Standard output holds nothing else.
pub struct Output {
    style: Style,
    file: Option<File>,
    error: OnceLock<Diagnostic>,
}

impl Output {
    pub fn new(style: Style, file: Option<File>) -> Self {
        let error = OnceLock::new();
        Self { style, file, error }
    }

    /// A failure is kept for the end: a run must not stop halfway because its output did.
    pub fn text(&self, text: &str) {
        let text = text.to_owned() + if text.ends_with('\n') { "" } else { "\n" };
        let written = match self.file.as_ref() {
            Some(mut file) => file.write_all(text.as_bytes()),
            None => terminal::above_progress(|| io::stdout().write_all(text.as_bytes())),
        };
        if let Some(fault) = destination::fault_of(written, "the results") {
            let _ = self.error.set(fault);
        }
    }

    pub fn value(&self, value: &Value) {
        if let Some(text) = self.style.data(value, true) {
            self.text(&text);
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.style.format, Some(Format::Table | Format::Csv))
    }

    pub fn answers(&self, answers: &[(String, Answer)]) {
        let style = &self.style;
        match style.format {
            None | Some(Format::Highstate | Format::Nested) => {
                let texts = answers
                    .iter()
                    .map(|(host, answer)| style.for_people(host, answer));
                self.text(&texts.collect::<Vec<_>>().join("\n"));
            }
            Some(Format::Summary) => self.text(&groups::show(answers, style)),
            Some(Format::Markdown) => self.text(&ci::markdown::results(answers)),
            Some(Format::Table) => self.text(&tables::of_rows(&tables::answer_rows(answers))),
            Some(Format::Csv) => self.text(&csv::of_rows(&tables::answer_rows(answers))),
            _ => {
                let values = answers
                    .iter()
                    .map(|(host, answer)| (host, answer.to_value()));
                self.value(&Map::from_iter(values).into());
            }
        }
    }

    /// As data, it has the shape that salt-run gives.
    fn orchestration(&self, host: String, answer: Answer) {
        match self.style.format {
            Some(Format::Json | Format::Yaml | Format::Raw) => {
                let (retcode, data) = (
                    i32::from(!answer.is_success()),
                    map! {host => answer.to_value()},
                );
                self.value(
                    &map! {"data" => data, "outputter" => "highstate", "retcode" => retcode}.into(),
                );
            }
            _ => self.answers(&[(host, answer)]),
        }
    }

    pub fn finish(self) -> Result<(), Diagnostic> {
        self.error.into_inner().map_or(Ok(()), Err)
    }
}

impl Style {
    fn painter(&self) -> Painter {
        Painter(self.is_colored)
    }

    fn for_people(&self, host: &str, answer: &Answer) -> String {
        let (painter, is_nested) = (self.painter(), self.format == Some(Format::Nested));
        match answer {
            Answer::States(states) if !is_nested => {
                highstate::show(host, states, &self.states, painter)
            }
            Answer::Failed(failure) if !is_nested => {
                let messages = failure.messages().into_iter();
                let lines = Vec::from_iter(messages.map(|message| format!("{host}: {message}")));
                painter.paint(Color::Red, &lines.join("\n"))
            }
            Answer::Skipped(why) if !is_nested => {
                painter.paint(Color::LightYellow, &format!("{host}: skipped: {why}"))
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
            Format::Table => tables::of_rows(&tables::rows_of(value)),
            Format::Csv => csv::of_rows(&tables::rows_of(value)),
            Format::Highstate | Format::Nested | Format::Summary | Format::Markdown => {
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
