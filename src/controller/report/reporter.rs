//! Showing a job as its events come.

use super::ci::{Paths, Reports};
use super::progress::Progress;
use super::terminal::{self, Questions, say};
use super::{Format, Output, groups, summary};
use crate::diagnostic::{Diagnostic, counted};
use crate::jobs::history::Recording;
use crate::jobs::{Event, Listener};
use crate::secrets::Masker;
use crate::transport::Prompter;
use crate::visit::{Activity, Answer, Job};

pub struct Reporter<'a> {
    /// The name of the `schedule:` entry that started the job.
    pub schedule_entry: Option<&'a str>,
    output: &'a Output,
    paths: Paths<'a>,
    is_verbose: bool,
    reports: Option<Reports>,
    progress: Option<Progress>,
    /// The preview of `--confirm` is shown beside its question, and goes into no report.
    is_previewing: bool,
    is_orchestration: bool,
    held_back: Vec<(String, Answer)>,
    rows: Vec<summary::Row>,
}

impl Listener for Reporter<'_> {
    fn begin(&mut self, jid: &str, job: &Job, hosts: Vec<String>) -> Result<(), Diagnostic> {
        if let Some(entry) = self.schedule_entry {
            terminal::announce(entry, &format!("starts {} as job {jid}", job.name()));
        }
        self.is_orchestration = matches!(job, Job::Orchestration(_));
        let is_empty = hosts.is_empty();
        self.reports = Some(Reports::open(&self.paths, jid, job.name(), hosts)?);
        if is_empty {
            say("no host is left to run on");
        } else if self.is_verbose {
            say(&format!("Executing job with jid {jid}"));
        }
        Ok(())
    }

    fn hear(&mut self, event: Event) {
        if let Some(reports) = self.reports.as_mut().filter(|_| !self.is_previewing) {
            reports.note(&event);
        }
        if let Some(progress) = &mut self.progress {
            progress.note(&event);
        }
        match event {
            Event::Previewing(hosts) | Event::Running(hosts) => {
                self.is_previewing = matches!(event, Event::Previewing(_));
                self.progress = Some(Progress::new(hosts));
            }
            Event::Previewed => {
                self.progress = None;
                let previews = std::mem::take(&mut self.held_back);
                terminal::say_painted(&groups::show(&previews, &self.output.style));
            }
            Event::Batch {
                number,
                count,
                hosts,
            } => {
                let names = groups::names(&hosts);
                say(&format!("batch {number} of {count}: {names}"));
            }
            Event::Halted(why) => say(&format!("the rollout stops: {why}")),
            Event::Activity(host, Activity::Output(lines)) => {
                let lines = Vec::from_iter(lines.lines().map(|line| format!("{host}: {line}")));
                say(&lines.join("\n"));
            }
            Event::Activity(_, Activity::Said(text)) => say(&text),
            Event::Activity(_, Activity::Around(label, answer)) => {
                terminal::say_painted(&groups::briefly_of(
                    label,
                    answer.masked(&Masker::new()),
                    &self.output.style,
                ));
            }
            Event::Activity(..) | Event::Tick => {}
            Event::Finished {
                host,
                answer,
                recording,
            } => self.show(host, answer, &recording),
        }
    }

    fn can_confirm(&self) -> bool {
        Questions::can_be_asked()
    }

    fn confirm(&mut self, hosts: usize) -> bool {
        Questions.confirm(&format!("Apply this to {}?", counted(hosts, "host"))) == Some(true)
    }
}

impl<'a> Reporter<'a> {
    pub fn new(output: &'a Output, paths: Paths<'a>, is_verbose: bool) -> Self {
        Self {
            schedule_entry: None,
            output,
            paths,
            is_verbose,
            reports: None,
            progress: None,
            is_previewing: false,
            is_orchestration: false,
            held_back: Vec::new(),
            rows: Vec::new(),
        }
    }

    fn show(&mut self, host: String, mut answer: Answer, recording: &Recording) {
        if let Some(reports) = self.reports.as_mut().filter(|_| !self.is_previewing) {
            self.rows.push(summary::Row::new(&host, &answer, recording));
            reports.keep(&host, || recording.of(&answer));
        }
        // A value is not masked: a function such as `pillar.items` was asked for just that.
        if !self.output.style.shows_secrets && !matches!(answer, Answer::Value(_)) {
            answer = answer.into_masked(&Masker::new());
        }
        if self.is_orchestration && !self.is_previewing {
            self.output.orchestration(host, answer);
        } else if self.is_previewing || self.output.style.is_static || self.compares_hosts() {
            self.held_back.push((host, answer));
        } else {
            self.output.answers(vec![(host, answer)]);
        }
    }

    /// Such a format needs all answers at once, and is a summary in itself.
    fn compares_hosts(&self) -> bool {
        let format = self.output.style.format;
        matches!(
            format,
            Some(Format::Summary | Format::Table | Format::Csv | Format::Markdown)
        )
    }

    /// Shows what was held back and the summary, and writes the reports.
    pub fn finish(mut self, exit_code: u8) -> Result<(), Diagnostic> {
        self.progress = None;
        if !self.held_back.is_empty() {
            self.held_back.sort_by(|a, b| a.0.cmp(&b.0));
            self.output.answers(std::mem::take(&mut self.held_back));
        }
        if self.rows.len() > 1 && terminal::is_watched() && !self.compares_hosts() {
            say(&summary::show(self.rows));
        }
        self.reports
            .map_or(Ok(()), |reports| reports.finish(exit_code))
    }
}
