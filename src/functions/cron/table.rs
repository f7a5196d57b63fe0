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

#[derive(Debug, Default)]
pub struct Table {
    /// What stands above the marker.
    unmanaged: Vec<String>,
    variables: Vec<(String, String)>,
    jobs: Vec<Job>,
    /// Lines below the marker that belong to no job.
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

fn variable(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim();
    (!name.contains(char::is_whitespace)).then(|| (name.into(), value.into()))
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut table = Self::default();
        let mut lines = text.lines();
        let above = lines.by_ref().take_while(|line| *line != MARKER);
        table.unmanaged = above.map(Into::into).collect();
        let mut remarks = Vec::new();
        for whole in lines.filter(|line| *line != MARKER && !line.trim().is_empty()) {
            let line = whole.strip_prefix(DISABLED).unwrap_or(whole);
            if line.trim_start().starts_with('#') {
                remarks.push(whole);
            } else if let Some(variable) = variable(line).filter(|_| line == whole) {
                table.variables.push(variable);
            } else if let Some((schedule, command)) = Schedule::parse(line) {
                let mut identifier = None;
                let has_comment = !remarks.is_empty();
                let comment = comment_text(remarks.drain(..).map(|remark| {
                    let (text, id) = remark.split_once(IDENTIFIER).unwrap_or((remark, ""));
                    identifier = Some(id).filter(|id| !id.is_empty()).or(identifier);
                    text
                }));
                table.jobs.push(Job {
                    schedule,
                    command: command.into(),
                    identifier: identifier.map(Into::into),
                    comment: has_comment.then_some(comment),
                    disabled: line != whole,
                });
            } else {
                table.leftovers.push(whole.into());
            }
        }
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
        let old = self.jobs.iter().position(is_same);
        let Some(old) = old.map(|index| self.jobs.remove(index)) else {
            job.schedule.settle(None);
            self.jobs.push(job);
            return Ok(Edit::Added);
        };
        job.schedule.settle(Some(&old.schedule));
        job.comment = job.comment.or(old.comment.clone());
        let is_unchanged = job.to_string() == old.to_string();
        self.jobs.push(job);
        Ok(if is_unchanged {
            Edit::Unchanged
        } else {
            Edit::Updated
        })
    }

    /// Whether there was such a job.
    pub fn remove_job(&mut self, command: &str, id: Option<&str>, at: Option<&Schedule>) -> bool {
        let before = self.jobs.len();
        self.jobs
            .retain(|job| !job.is(command, id) || at.is_some_and(|at| *at != job.schedule));
        self.jobs.len() != before
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> Edit {
        let value = if value.is_empty() { "\"\"" } else { value };
        let old = self.variables.iter().rfind(|(found, _)| found == name);
        let edit = match old {
            Some((_, old)) if old.trim() == value => return Edit::Unchanged,
            Some(_) => Edit::Updated,
            None => Edit::Added,
        };
        self.remove_variable(name);
        self.variables.push((name.into(), value.into()));
        edit
    }

    /// Whether it was set.
    pub fn remove_variable(&mut self, name: &str) -> bool {
        let before = self.variables.len();
        self.variables.retain(|(found, _)| found != name);
        self.variables.len() != before
    }

    fn jobs(&self, special: bool) -> impl Iterator<Item = &Job> {
        self.jobs
            .iter()
            .filter(move |job| job.is_special() == special)
    }

    pub fn describe(&self) -> Map {
        let jobs = |special| self.jobs(special).map(Job::describe).collect::<Value>();
        let variable = |(name, value): &(String, String)| map! {"name" => name, "value" => value};
        map! {
            "pre" => self.unmanaged.clone(),
            "crons" => jobs(false),
            "special" => jobs(true),
            "env" => self.variables.iter().map(variable).collect::<Value>(),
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
        for (name, value) in &self.variables {
            writeln!(out, "{name}={value}")?;
        }
        for job in self.jobs(false).chain(self.jobs(true)) {
            write!(out, "{job}")?;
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
        let expected = format!("{MARKER}\nA= b\n1 2 * * * run\n# end\n");
        assert_eq!(table.to_string(), expected);
    }
}
