//! A crontab in Salt's layout, so that Salt and salina find each other's jobs.

use std::fmt;

use super::Schedule;
use crate::system::Result;
use crate::system::lines::Edit;
use crate::value::{Map, Value};
use crate::{map, refuse};

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub schedule: Schedule,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub disabled: bool,
}

/// Jobs, and the lines that stand before them. A variable holds for the jobs below it, so no job
/// ever moves from one section to another.
#[derive(Debug, Default)]
struct Section {
    /// Variables, their comments and lines of unknown meaning, as they were written.
    head: Vec<String>,
    jobs: Vec<Job>,
}

#[derive(Debug, Default)]
pub struct Table {
    /// What stands above the marker.
    unmanaged: Vec<String>,
    sections: Vec<Section>,
    /// Comments below the last job.
    leftovers: Vec<String>,
}

impl Job {
    /// A job without an identifier goes by its command.
    fn is(&self, command: &str, identifier: Option<&str>) -> bool {
        match &self.identifier {
            Some(own) => Some(own.as_str()) == identifier,
            None => self.command == command,
        }
    }

    fn is_special(&self) -> bool {
        matches!(self.schedule, Schedule::Special(_))
    }

    fn describe(&self) -> Value {
        let mut job = self.schedule.describe();
        job.extend(map! {
            "identifier" => self.identifier.clone(),
            "cmd" => &self.command,
            "comment" => self.comment.clone(),
            "commented" => self.disabled,
        });
        job.into()
    }
}

/// A comment as it reads back from the crontab.
fn comment_text<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<_> = lines.map(|l| l.trim_start_matches(['#', ' '])).collect();
    lines.join("\n").trim_end().into()
}

fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim();
    (!name.contains(char::is_whitespace) && !name.starts_with('#')).then_some((name, value))
}

fn assigns(line: &str, name: &str) -> bool {
    variable(line).is_some_and(|(found, _)| found == name)
}

/// Whether a crontab runs anything.
pub fn has_jobs(text: &str) -> bool {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| variable(line).is_none() && Schedule::parse(line).is_some())
}

impl Section {
    fn jobs(&self, special: bool) -> impl Iterator<Item = &Job> {
        self.jobs
            .iter()
            .filter(move |job| job.is_special() == special)
    }
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut table = Self::default();
        let mut lines = text.split_terminator('\n');
        let above = lines.by_ref().take_while(|line| *line != MARKER);
        table.unmanaged = above.map(Into::into).collect();
        let (mut remarks, mut section) = (Vec::new(), Section::default());
        for whole in lines.filter(|line| *line != MARKER && !line.trim().is_empty()) {
            let line = whole.strip_prefix(DISABLED).unwrap_or(whole);
            if line.trim_start().starts_with('#') {
                remarks.push(whole);
            } else if variable(whole).is_none()
                && let Some((schedule, command)) = Schedule::parse(line)
            {
                let mut identifier = None;
                let has_comment = !remarks.is_empty();
                let comment = comment_text(remarks.drain(..).map(|remark| {
                    let (text, id) = remark.split_once(IDENTIFIER).unwrap_or((remark, ""));
                    identifier = Some(id).filter(|id| !id.is_empty()).or(identifier);
                    text
                }));
                section.jobs.push(Job {
                    schedule,
                    command: command.into(),
                    identifier: identifier.map(Into::into),
                    comment: has_comment.then_some(comment),
                    disabled: line != whole,
                });
            } else {
                if !section.jobs.is_empty() {
                    table.sections.push(std::mem::take(&mut section));
                }
                if !remarks.iter().any(|remark| remark.contains(IDENTIFIER)) {
                    section.head.extend(remarks.drain(..).map(Into::into));
                }
                section.head.push(whole.into());
            }
        }
        table.sections.push(section);
        // An identifier whose job is gone would attach itself to the next job written below it.
        remarks.retain(|remark| !remark.contains(IDENTIFIER));
        table.leftovers.extend(remarks.into_iter().map(Into::into));
        table
    }

    /// A job without a comment keeps the one that it had.
    pub fn set_job(&mut self, mut job: Job) -> Result<Edit> {
        if job.comment.as_ref().is_some_and(|c| c.contains(IDENTIFIER)) {
            refuse!("`comment` cannot hold {IDENTIFIER}; use `identifier`");
        }
        job.comment = job.comment.map(|comment| comment_text(comment.lines()));
        let is_same = |old: &Job| old.is(&job.command, job.identifier.as_deref());
        let place = self
            .sections
            .iter()
            .enumerate()
            .find_map(|(index, section)| Some((index, section.jobs.iter().position(is_same)?)));
        let Some((section, index)) = place else {
            job.schedule.settle(None);
            let last = self.sections.len().saturating_sub(1);
            self.section(last).jobs.push(job);
            return Ok(Edit::Added);
        };
        let old = self.section(section).jobs.remove(index);
        job.schedule.settle(Some(&old.schedule));
        job.comment = job.comment.or(old.comment.clone());
        let is_unchanged = job.to_string() == old.to_string();
        self.section(section).jobs.push(job);
        Ok(if is_unchanged {
            Edit::Unchanged
        } else {
            Edit::Updated
        })
    }

    fn section(&mut self, index: usize) -> &mut Section {
        if self.sections.is_empty() {
            self.sections.push(Section::default());
        }
        &mut self.sections[index]
    }

    /// Whether there was such a job.
    pub fn remove_job(&mut self, command: &str, id: Option<&str>, at: Option<&Schedule>) -> bool {
        let is_meant =
            |job: &mut Job| job.is(command, id) && at.is_none_or(|at| *at == job.schedule);
        let sections = self.sections.iter_mut();
        sections
            .flat_map(|section| section.jobs.extract_if(.., is_meant))
            .count()
            > 0
    }

    /// Changes it where it is first set. A later setting, for the jobs below that, stays.
    pub fn set_variable(&mut self, name: &str, value: &str) -> Edit {
        let value = if value.is_empty() { "\"\"" } else { value };
        let has_it = |section: &Section| section.head.iter().any(|line| assigns(line, name));
        let index = self.sections.iter().position(has_it).unwrap_or_default();
        let head = &mut self.section(index).head;
        let old = head.iter().rfind(|line| assigns(line, name));
        let edit = match old.and_then(|line| variable(line)) {
            Some((_, old)) if old.trim() == value => return Edit::Unchanged,
            Some(_) => Edit::Updated,
            None => Edit::Added,
        };
        head.retain(|line| !assigns(line, name));
        head.push(format!("{name}={value}"));
        edit
    }

    /// Whether it was set.
    pub fn remove_variable(&mut self, name: &str) -> bool {
        let heads = self.sections.iter_mut().map(|section| &mut section.head);
        heads
            .flat_map(|head| head.extract_if(.., |line| assigns(line, name)))
            .count()
            > 0
    }

    pub fn describe(&self) -> Map {
        let jobs = |special| {
            let jobs = self
                .sections
                .iter()
                .flat_map(|section| section.jobs(special));
            jobs.map(Job::describe).collect::<Value>()
        };
        let heads = self.sections.iter().flat_map(|section| &section.head);
        let variables = heads.filter_map(|line| variable(line));
        let variables = variables.map(|(name, value)| map! {"name" => name, "value" => value});
        map! {
            "pre" => self.unmanaged.clone(),
            "crons" => jobs(false),
            "special" => jobs(true),
            "env" => variables.collect::<Value>(),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comment = self.comment.as_ref().filter(|comment| !comment.is_empty());
        let comment = comment.map(|comment| comment.replace('\n', "\n# "));
        let identifier = self
            .identifier
            .as_ref()
            .map(|id| format!("{IDENTIFIER}{id}"));
        let heading: Vec<_> = comment.into_iter().chain(identifier).collect();
        if !heading.is_empty() {
            writeln!(out, "# {}", heading.join(" "))?;
        }
        let prefix = if self.disabled { DISABLED } else { "" };
        writeln!(out, "{prefix}{} {}", self.schedule, self.command)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for line in &self.unmanaged {
            writeln!(out, "{line}")?;
        }
        writeln!(out, "{MARKER}")?;
        for section in &self.sections {
            section.head.iter().try_for_each(|l| writeln!(out, "{l}"))?;
            for job in section.jobs(false).chain(section.jobs(true)) {
                write!(out, "{job}")?;
            }
        }
        self.leftovers.iter().try_for_each(|l| writeln!(out, "{l}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_random_pick_and_an_untidy_comment_settle() {
        let job = Job {
            schedule: Schedule::fields(["random", "9:11", "*", "*", "Mon"]).unwrap(),
            command: "a=1  run".into(),
            identifier: Some("id".into()),
            comment: Some("# one\n\n  two \n".into()),
            disabled: true,
        };
        let mut table = Table::parse("");
        assert_eq!(table.set_job(job.clone()).unwrap(), Edit::Added);
        let mut table = Table::parse(&table.to_string());
        assert_eq!(table.set_job(job).unwrap(), Edit::Unchanged);
    }

    #[test]
    fn keeps_lines_that_were_added_by_hand() {
        let table = Table::parse(&format!("{MARKER}\n1\t2\t*\t*\t*\trun\nA = b\n# end\n"));
        let expected = format!("{MARKER}\n1 2 * * * run\nA = b\n# end\n");
        assert_eq!(table.to_string(), expected);
    }
}
