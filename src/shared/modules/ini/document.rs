//! An INI file that keeps its comments, its order and any repeated keys.

use crate::system::text::split_word;
use crate::value::Map;

pub struct Document {
    /// The first holds what stands before any heading, and has no name.
    sections: Vec<Section>,
    separator: String,
}

#[derive(Default)]
struct Section {
    name: String,
    lines: Vec<Line>,
}

enum Line {
    Option {
        key: String,
        value: String,
    },
    /// A comment, an empty line, or anything else.
    Other(String),
}

impl Line {
    fn has_key(&self, wanted: &str) -> bool {
        matches!(self, Self::Option { key, .. } if key == wanted)
    }
}

impl Document {
    pub fn parse(text: &str, separator: &str) -> Self {
        let mut document = Self {
            sections: Vec::new(),
            separator: separator.trim().into(),
        };
        let mut section = Section::default();
        let mut option_indent = 0;
        for line in text.lines() {
            let bare = line.trim();
            let indent = line.len() - line.trim_start().len();
            let heading = bare
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'));
            if let Some(name) = heading.filter(|name| !name.is_empty()) {
                document.sections.push(std::mem::take(&mut section));
                section.name = name.into();
            } else if bare.is_empty() || bare.starts_with(['#', ';']) {
                section.lines.push(Line::Other(line.into()));
            } else if let Some(Line::Option { value, .. }) = section.lines.last_mut()
                && indent > option_indent
            {
                value.extend(["\n", line]);
            } else if let Some((key, value)) = document.split(line) {
                option_indent = indent;
                let (key, value) = (key.into(), value.into());
                section.lines.push(Line::Option { key, value });
            } else {
                section.lines.push(Line::Other(line.into()));
            }
        }
        document.sections.push(section);
        document.sections.iter_mut().for_each(Section::trim);
        document
    }

    fn split<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (key, value) = match self.separator.as_str() {
            "" => split_word(line.trim()),
            separator => line.split_once(separator)?,
        };
        Some((key.trim(), value.trim())).filter(|(key, _)| !key.is_empty())
    }

    /// Whether a line that starts with this would be read as the option of that name.
    pub fn can_hold(&self, key: &str) -> bool {
        let line = format!("{key} {} x", self.separator);
        !key.starts_with(['#', ';']) && self.split(&line).is_some_and(|(found, _)| found == key)
    }

    /// The text in Salt's layout: no indent, and one empty line before each heading.
    pub fn text(&self, has_spaces: bool) -> String {
        let separator = match self.separator.as_str() {
            "" => " ".into(),
            sign if has_spaces => format!(" {sign} "),
            sign => sign.into(),
        };
        let mut text = String::new();
        for section in &self.sections {
            if !section.name.is_empty() {
                let gap = if text.is_empty() { "" } else { "\n" };
                text += &format!("{gap}[{}]\n", section.name);
            }
            for line in &section.lines {
                match line {
                    Line::Option { key, value } => text.extend([key, &separator, value, "\n"]),
                    Line::Other(line) => text.extend([line, "\n"]),
                }
            }
        }
        text
    }

    pub fn section_names(&self) -> Vec<String> {
        let names = self.sections.iter().map(|section| section.name.clone());
        let once: indexmap::IndexSet<_> = names.filter(|name| !name.is_empty()).collect();
        once.into_iter().collect()
    }

    /// A section's keys and values, if there is such a section. The last of a repeated key counts.
    pub fn options(&self, name: &str) -> Option<Map> {
        let mut sections = self.sections.iter().filter(|s| s.name == name).peekable();
        sections.peek()?;
        let options = sections
            .flat_map(|s| &s.lines)
            .filter_map(|line| match line {
                Line::Option { key, value } => Some((key, value)),
                Line::Other(_) => None,
            });
        Some(options.collect())
    }

    /// Where the section is, after adding it if need be.
    pub fn add_section(&mut self, name: &str) -> usize {
        let found = self
            .sections
            .iter()
            .rposition(|section| section.name == name);
        found.unwrap_or_else(|| {
            let (name, lines) = (name.into(), Vec::new());
            self.sections.push(Section { name, lines });
            self.sections.len() - 1
        })
    }

    pub fn remove_section(&mut self, name: &str) {
        self.sections
            .retain(|section| section.name != name || name.is_empty());
    }

    /// A new key takes the place of its commented-out form, if there is one.
    pub fn set(&mut self, name: &str, key: &str, value: &str) {
        let (new_key, value) = (key.into(), value.into());
        let option = Line::Option {
            key: new_key,
            value,
        };
        let sections = self.sections.iter_mut().filter(|s| s.name == name);
        if let Some(line) = sections
            .flat_map(|s| &mut s.lines)
            .rfind(|line| line.has_key(key))
        {
            *line = option;
            return;
        }
        let index = self.add_section(name);
        let is_commented_form = |line: &Line| match line {
            Line::Other(text) if text.starts_with('#') => self
                .split(text.trim_start_matches('#'))
                .is_some_and(|(found, _)| found == key),
            _ => false,
        };
        let place = self.sections[index]
            .lines
            .iter()
            .position(is_commented_form);
        let lines = &mut self.sections[index].lines;
        match place {
            Some(place) => lines[place] = option,
            None => lines.push(option),
        }
    }

    pub fn remove(&mut self, name: &str, key: &str) {
        for section in self.sections.iter_mut().filter(|s| s.name == name) {
            section.lines.retain(|line| !line.has_key(key));
            section.trim();
        }
    }
}

impl Section {
    fn trim(&mut self) {
        let is_empty = |line: &Line| matches!(line, Line::Other(text) if text.trim().is_empty());
        while self.lines.pop_if(|line| is_empty(line)).is_some() {}
        let leading = self.lines.iter().take_while(|line| is_empty(line)).count();
        self.lines.drain(..leading);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_repeated_keys_and_lines_that_are_no_options() {
        let text = "[PHP]\nextension = a\nextension = b\n!include x\n; size = 1\nsize = 2\n";
        let mut document = Document::parse(text, "=");
        document.set("PHP", "size", "3");
        assert_eq!(document.text(true), text.replace('2', "3"));
    }
}
