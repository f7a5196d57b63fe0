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

use std::fmt::{self, Write};
use std::fs::File;
use std::io;
use std::sync::OnceLock;

use clap::ValueEnum;

use crate::diagnostic::Diagnostic;
use crate::map;
use crate::outputters::{highstate, nested, paint};
use crate::value::spout::pour;
use crate::value::{Map, Value, json, yaml};
use crate::visit::Answer;
use paint::{Color, Defused, Painter};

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

    pub fn text(&self, text: &str) {
        self.write(|out| out.write_str(text));
    }

    /// Results may be large, so they go out as they are laid out. A failure is kept for the end: a
    /// run must not stop halfway because its output did.
    fn write(&self, lay_out: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result) {
        let written = match self.file.as_ref() {
            Some(mut file) => pour(&mut file, lay_out),
            None => terminal::above_progress(|| pour(&mut io::stdout().lock(), lay_out)),
        };
        if let Some(fault) = destination::fault_of(written, "the results") {
            let _ = self.error.set(fault);
        }
    }

    pub fn value(&self, value: &Value) {
        if self.style.format != Some(Format::Quiet) {
            self.write(|out| self.style.data(value, true, out));
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.style.format, Some(Format::Table | Format::Csv))
    }

    pub fn answers(&self, answers: Vec<(String, Answer)>) {
        let style = &self.style;
        match style.format {
            None | Some(Format::Highstate | Format::Nested) => self.write(|out| {
                for (index, (host, answer)) in answers.into_iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { "\n" })?;
                    style.for_people(&host, answer, out)?;
                }
                Ok(())
            }),
            Some(Format::Summary) => self.text(&groups::show(&answers, style)),
            Some(Format::Markdown) => self.text(&ci::markdown::results(&answers)),
            Some(Format::Table) => self.text(&tables::of_rows(&tables::answer_rows(&answers))),
            Some(Format::Csv) => self.text(&csv::of_rows(&tables::answer_rows(&answers))),
            Some(Format::Quiet) => {}
            Some(Format::Json | Format::Yaml | Format::Txt | Format::Raw) => {
                let values =
                    (answers.into_iter()).map(|(host, answer)| (host, answer.into_value()));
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
                    map! {host => answer.into_value()},
                );
                self.value(
                    &map! {"data" => data, "outputter" => "highstate", "retcode" => retcode}.into(),
                );
            }
            _ => self.answers(vec![(host, answer)]),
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

    fn for_people(&self, host: &str, answer: Answer, out: &mut dyn Write) -> fmt::Result {
        let (painter, is_nested) = (self.painter(), self.format == Some(Format::Nested));
        match answer {
            Answer::States(states) if !is_nested => {
                highstate::write(host, &states, &self.states, painter, out)
            }
            Answer::Failed(failure) if !is_nested => {
                let messages = failure.messages().into_iter();
                let lines = Vec::from_iter(messages.map(|message| format!("{host}: {message}")));
                painter.write(Color::Red, &[&lines.join("\n")], out)
            }
            Answer::Skipped(why) if !is_nested => {
                painter.write(Color::LightYellow, &[host, ": skipped: ", &why], out)
            }
            _ => {
                let is_success = answer.is_success();
                self.data(&map! {host => answer.into_value()}.into(), is_success, out)
            }
        }
    }

    fn data(&self, value: &Value, is_success: bool, out: &mut dyn Write) -> fmt::Result {
        let indent = self
            .indent
            .map(|indent| usize::try_from(indent.min(64)).ok());
        match self.format.unwrap_or(Format::Nested) {
            Format::Quiet => Ok(()),
            Format::Table => out.write_str(&tables::of_rows(&tables::rows_of(value))),
            Format::Csv => out.write_str(&csv::of_rows(&tables::rows_of(value))),
            Format::Highstate | Format::Nested | Format::Summary | Format::Markdown => {
                nested::write(value, is_success, self.painter(), out)
            }
            Format::Json => {
                let style = json::Style {
                    indent: indent.unwrap_or(Some(4)),
                    ensure_ascii: false,
                    ..json::Style::default()
                };
                json::write(value, &style, &mut Defused::json(out))
            }
            Format::Yaml => {
                let style = yaml::Style {
                    flow: Some(indent == Some(None)),
                    indent: indent.flatten().unwrap_or(2),
                    ..yaml::Style::default()
                };
                yaml::write(value, &style, &mut Defused::text(out))
            }
            Format::Raw => write!(Defused::text(out), "{value}"),
            Format::Txt => lines_by_key(value, &mut Defused::text(out)),
        }
    }
}

/// Salt's `txt`: each line of a host's answer after that host's name.
fn lines_by_key(value: &Value, out: &mut dyn Write) -> fmt::Result {
    let Value::Map(entries) = value else {
        return write!(out, "{value}");
    };
    entries.iter().try_for_each(|(key, value)| match value {
        Value::Str(text) => (text.lines()).try_for_each(|line| {
            writeln!(out, "{key}: {}", line.strip_suffix('\r').unwrap_or(line))
        }),
        other => writeln!(out, "{key}: {other}"),
    })
}
