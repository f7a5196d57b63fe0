//! The INI form of an inventory.

use super::{Error, Inventory};
use crate::value::{Map, Value, yaml};

enum Section {
    Hosts,
    Variables,
    Children,
}

impl Inventory {
    /// An error is a line's number and its fault.
    pub(super) fn add_ini(&mut self, text: &str) -> Result<(), (usize, Error)> {
        let (mut group, mut section) = ("ungrouped", Section::Hosts);
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            let Some(heading) = heading(line) else {
                self.add_line(group, &section, line)
                    .map_err(|cause| (number, cause))?;
                continue;
            };
            (group, section) = match heading.split_once(':') {
                None => (heading, Section::Hosts),
                Some((name, "vars")) => (name, Section::Variables),
                Some((name, "children")) => (name, Section::Children),
                Some((_, kind)) => return Err((number, Error::Section(kind.into()))),
            };
            self.group(group);
        }
        Ok(())
    }

    fn add_line(&mut self, group: &str, section: &Section, line: &str) -> Result<(), Error> {
        let words = || shlex::split(line).ok_or(Error::OpenQuote);
        match section {
            Section::Variables => self
                .group(group)
                .variables
                .extend([assignment(without_comment(line))?]),
            Section::Children => self
                .group(group)
                .children
                .extend(words()?.into_iter().take(1)),
            Section::Hosts => {
                if let [pattern, assignments @ ..] = &words()?[..] {
                    let variables = assignments.iter().map(|word| assignment(word));
                    self.add_hosts(group, pattern, variables.collect::<Result<Map, _>>()?)?;
                }
            }
        }
        Ok(())
    }
}

fn heading(line: &str) -> Option<&str> {
    let (heading, rest) = line.strip_prefix('[')?.split_once(']')?;
    (rest.trim().is_empty() || rest.trim().starts_with(['#', ';'])).then_some(heading)
}

/// Python skips a comment after a literal. After any other text, it is a part of the value.
fn without_comment(line: &str) -> &str {
    let follows_literal = |(front, _): &(&str, &str)| {
        assignment(front).is_ok_and(|(_, value)| matches!(value, Value::Int(_) | Value::Bool(_)))
    };
    line.split_once('#')
        .filter(follows_literal)
        .map_or(line, |(front, _)| front)
}

/// A value is a Python literal if it reads as one, and otherwise text.
fn assignment(text: &str) -> Result<(&str, Value), Error> {
    let (name, value) = text.split_once('=').ok_or(Error::Assignment)?;
    let value = value.trim();
    let is_number = value
        .parse::<i64>()
        .is_ok_and(|number| number.to_string() == value);
    let is_literal =
        is_number || matches!(value, "True" | "False") || value.starts_with(['\'', '"', '[', '{']);
    let literal = is_literal.then(|| yaml::load(value).ok()).flatten();
    Ok((name.trim(), literal.unwrap_or_else(|| value.into())))
}
