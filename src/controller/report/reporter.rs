//! Showing a run as its events come.

use super::ci::Reports;
use super::progress::Progress;
use super::{Format, Output, groups, summary, terminal};
use crate::jobs::Event;
use crate::secrets::Masker;
use crate::visit::{Answer, Sign, Status};

pub struct Reporter<'a> {
    output: &'a Output,
    reports: Option<&'a mut Reports>,
    progress: Progress,
    holds_back: bool,
    held_back: Vec<(String, Answer)>,
    rows: Vec<summary::Row>,
}

impl<'a> Reporter<'a> {
    pub fn new(output: &'a Output, reports: &'a mut Reports, hosts: usize) -> Self {
        let style = &output.style;
        Self {
            reports: Some(reports),
            holds_back: style.is_static
                || matches!(style.format, Some(Format::Summary | Format::Table)),
            ..Self::for_preview(output, hosts)
        }
    }

    /// Shows nothing but progress until [`Self::finish_preview`].
    pub fn for_preview(output: &'a Output, hosts: usize) -> Self {
        Self {
            output,
            reports: None,
            progress: Progress::new(hosts),
            holds_back: true,
            held_back: Vec::new(),
            rows: Vec::new(),
        }
    }

    pub fn show(&mut self, event: Event) {
        if let Some(reports) = &mut self.reports {
            reports.note(&event);
        }
        match event {
            Event::Batch {
                number,
                count,
                hosts,
            } => {
                terminal::say(&format!(
                    "batch {number} of {count}: {}",
                    groups::names(&hosts)
                ));
            }
            Event::Halted(why) => terminal::say(&format!("the rollout stops: {why}")),
            Event::Sign {
                host,
                sign: Sign::Doing(what),
            } => self.progress.doing(&host, &what),
            Event::Sign {
                host,
                sign: Sign::Output(lines),
            } => {
                terminal::say(
                    &Vec::from_iter(lines.lines().map(|line| format!("{host}: {line}"))).join("\n"),
                );
            }
            Event::Sign {
                sign: Sign::State(_),
                ..
            }
            | Event::Tick => {}
            Event::Finished {
                host,
                answer,
                recorded,
            } => {
                self.progress.done(&host);
                self.rows.push(summary::Row::new(&host, &recorded));
                if let Some(reports) = &mut self.reports {
                    reports.keep(&host, recorded);
                }
                // A function such as `pillar.items` was asked for what it returns.
                let is_shown_whole =
                    self.output.style.shows_secrets || matches!(answer, Answer::Value(_));
                let answer = if is_shown_whole {
                    answer
                } else {
                    answer.masked(&Masker::new())
                };
                if self.holds_back {
                    self.held_back.push((host, answer));
                } else {
                    self.output.answers(&[(host, answer)]);
                }
            }
        }
        self.progress.tick();
    }

    /// Shows the previews beside the question that follows them.
    pub fn finish_preview(self) {
        drop(self.progress);
        terminal::say_painted(&groups::show(&self.held_back, &self.output.style));
    }

    /// Gives the worst status of any host.
    pub fn finish(mut self) -> Status {
        drop(self.progress);
        if !self.held_back.is_empty() {
            self.held_back.sort_by(|a, b| a.0.cmp(&b.0));
            self.output.answers(&self.held_back);
        }
        let worst = self
            .rows
            .iter()
            .map(|row| row.status)
            .max()
            .unwrap_or(Status::Ok);
        let has_own_summary = matches!(
            self.output.style.format,
            Some(Format::Summary | Format::Table)
        );
        if self.rows.len() > 1 && terminal::is_watched() && !has_own_summary {
            terminal::say(&summary::show(self.rows));
        }
        worst
    }
}
