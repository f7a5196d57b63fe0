//! Answers to the questions that Debian packages ask.

pub mod states;

use std::collections::HashMap;
use std::rc::Rc;

use crate::refuse;
use crate::system::files::text_of;
use crate::system::{Act, Observe, Result, files, source};

const FOLDER: &str = "/var/cache/debconf";

/// One line for `debconf-set-selections`.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub owner: String,
    pub question: String,
    pub kind: String,
    pub value: String,
}

impl Selection {
    /// The selections in a file. A backslash at the end of a line continues it.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let mut selections = Vec::new();
        let mut lines = text.lines().map(str::trim).enumerate();
        while let Some((index, first)) = lines.next() {
            let mut line = first.to_owned();
            while let Some(start) = line.strip_suffix('\\') {
                let next = lines.next().map(|(_, next)| next).unwrap_or_default();
                line = format!("{} {next}", start.trim_end());
            }
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let mut rest = line.as_str();
            let [owner, question, kind] = [(); 3].map(|()| {
                let text = rest.trim_start();
                let (word, after) = text.split_once([' ', '\t']).unwrap_or((text, ""));
                rest = after;
                word.to_owned()
            });
            if kind.is_empty() {
                refuse!("line {} needs a package, a question and a type", index + 1);
            }
            let value = rest.to_owned();
            selections.push(Self {
                owner,
                question,
                kind,
                value,
            });
        }
        Ok(selections)
    }

    fn line(&self) -> Result<String> {
        let words = [&self.owner, &self.question, &self.kind];
        let is_word = |text: &&String| !text.is_empty() && !text.contains(char::is_whitespace);
        if !words.iter().all(is_word) || self.value.contains('\n') || self.value.ends_with('\\') {
            refuse!(
                "the answer to {:?} does not fit on one line of debconf's",
                self.question
            );
        }
        Ok(format!(
            "{} {} {} {}\n",
            self.owner, self.question, self.kind, self.value
        ))
    }
}

/// debconf's database: the fields of each question and of each template.
pub struct Database {
    questions: Records,
    templates: Records,
}

type Records = HashMap<String, HashMap<String, String>>;

impl Database {
    pub fn read(machine: &Observe) -> Result<Rc<Self>> {
        machine.observe(|| {
            let mut questions = records("config.dat")?;
            // Only root may read the passwords.
            questions.extend(records("passwords.dat").unwrap_or_default());
            let templates = records("templates.dat")?;
            Ok(Self {
                questions,
                templates,
            })
        })
    }

    pub fn has(&self, selection: &Selection) -> bool {
        let Some(question) = self.questions.get(&selection.question) else {
            return false;
        };
        let field = |name| question.get(name).map_or("", String::as_str);
        if selection.kind == "seen" {
            return field("Flags").contains("seen").to_string() == selection.value;
        }
        let template = self.templates.get(field("Template"));
        let default = template.and_then(|template| template.get("Default"));
        let value = question.get("Value").or(default).map_or("", String::as_str);
        value == selection.value.trim() && field("Owners").split(", ").any(|o| o == selection.owner)
    }
}

fn records(file: &str) -> Result<Records> {
    let bytes = files::read_optional(format!("{FOLDER}/{file}"))?.unwrap_or_default();
    let record = |text: &str| {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        let needed = ["Name", "Template", "Value", "Default", "Owners", "Flags"];
        let fields = fields.filter(|(name, _)| needed.contains(name));
        let mut fields: HashMap<String, String> =
            fields.map(|(n, v)| (n.into(), v.trim().into())).collect();
        Some((fields.remove("Name")?, fields))
    };
    Ok(text_of(&bytes).split("\n\n").filter_map(record).collect())
}

/// Checks that the selections can be stored, and gives the input for [`store`].
pub fn spell(selections: &[Selection]) -> Result<String> {
    selections.iter().map(Selection::line).collect()
}

/// The answers go through a pipe, since some are passwords.
pub fn store(machine: &Act, lines: impl Into<Vec<u8>>) -> Result<()> {
    machine
        .command("debconf-set-selections")
        .stdin(lines)
        .run(machine)?;
    machine.changed();
    Ok(())
}

pub fn load_file(machine: &Act, url: &str) -> Result<()> {
    store(machine, source::fetch(machine, url, None)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_continued_lines_and_empty_answers() {
        let text = "# mail\npostfix\tpostfix/to  string a, \\\n  b\n\npostfix postfix/relay string";
        let selections = Selection::parse_all(text).unwrap();
        let expected = "postfix postfix/to string a, b\npostfix postfix/relay string \n";
        assert_eq!(spell(&selections).unwrap(), expected);
        let error = Selection::parse_all("\npostfix").unwrap_err().to_string();
        assert_eq!(error, "line 2 needs a package, a question and a type");
    }
}
