//! An INI file in which an edit leaves all other lines as they are.

use crate::system::text::split_word;
use crate::value::Map;

pub struct Document {
    /// The first holds what stands before any heading, and has no name.
    sections: Vec<Section>,
    separator: String,
    newline: &'static str,
}

#[derive(Default)]
struct Section {
    name: String,
    /// The heading is the first.
    lines: Vec<Line>,
}

struct Line {
    /// With its ending, and any lines that continue it.
    text: String,
    /// The key and the value, unless it is a heading, a comment or anything else.
    option: Option<(String, String)>,
}

impl Line {
    fn other(text: impl Into<String>) -> Self {
        let (text, option) = (text.into(), None);
        Self { text, option }
    }

    fn has_key(&self, wanted: &str) -> bool {
        self.option.as_ref().is_some_and(|(key, _)| key == wanted)
    }

    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn is_comment(&self) -> bool {
        self.text.trim_start().starts_with(['#', ';'])
    }

    fn indent(&self) -> &str {
        &self.text[..self.text.len() - self.text.trim_start().len()]
    }

    /// The section that it starts. A comment may follow the name.
    fn heading(&self) -> Option<&str> {
        let rest = self.text.trim().strip_prefix('[')?;
        let is_end = |at: &usize| {
            matches!(
                rest[at + 1..].trim_start().chars().next(),
                None | Some('#' | ';')
            )
        };
        let end = rest.match_indices(']').map(|(at, _)| at).find(is_end)?;
        Some(&rest[..end]).filter(|name| !name.is_empty())
    }
}

impl Document {
    /// New lines will end with `newline`.
    pub fn parse(text: &str, separator: &str, newline: &'static str) -> Self {
        let mut document = Self {
            sections: Vec::new(),
            separator: separator.trim().into(),
            newline,
        };
        let mut section = Section::default();
        for mut line in text.split_inclusive('\n').map(Line::other) {
            if let Some(name) = line.heading() {
                document.sections.push(std::mem::take(&mut section));
                section.name = name.into();
            } else if !line.is_blank() && !line.is_comment() {
                if let Some(last) = section.lines.last_mut()
                    && line.indent().len() > last.indent().len()
                    && let Some((_, value)) = &mut last.option
                {
                    value.extend(["\n", line.text.trim_end()]);
                    last.text += &line.text;
                    continue;
                }
                let option = document.split(&line.text);
                line.option = option.map(|(key, value)| (key.into(), value.into()));
            }
            section.lines.push(line);
        }
        document.sections.push(section);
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

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (index, section) in self.sections.iter().enumerate() {
            for line in &section.lines {
                if !text.is_empty() && !text.ends_with('\n') {
                    text += self.newline;
                }
                text += &line.text;
            }
            // As in Salt, an empty line parts the first heading from what stands before it.
            let is_crowded = section.lines.last().is_some_and(|line| !line.is_blank());
            if index == 0 && is_crowded && self.sections.len() > 1 {
                text += self.newline;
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
        let lines = sections.flat_map(|section| &section.lines);
        Some(lines.filter_map(|line| line.option.clone()).collect())
    }

    /// Where the section is, after adding it if need be.
    pub fn add_section(&mut self, name: &str) -> usize {
        if let Some(found) = self.sections.iter().rposition(|s| s.name == name) {
            return found;
        }
        if let Some(last) = self.sections.last_mut()
            && last.lines.last().is_some_and(|line| !line.is_blank())
        {
            last.lines.push(Line::other(self.newline));
        }
        let lines = vec![Line::other(format!("[{name}]{}", self.newline))];
        let name = name.into();
        self.sections.push(Section { name, lines });
        self.sections.len() - 1
    }

    pub fn remove_section(&mut self, name: &str) {
        let is_it = |section: &Section| section.name == name && !name.is_empty();
        while let Some(index) = self.sections.iter().rposition(is_it) {
            let end = self.end_of(index);
            let rest = self.sections.remove(index).lines.split_off(end);
            let is_last = index == self.sections.len();
            let above = &mut self.sections[index - 1].lines;
            while above.pop_if(|line| line.is_blank()).is_some() {}
            let is_first = above.is_empty();
            let rest = rest
                .into_iter()
                .skip_while(|line| is_first && line.is_blank());
            above.extend(rest.filter(|_| !is_last));
        }
    }

    /// Where a section's own lines end: before empty lines, and any comment on the next heading.
    fn end_of(&self, index: usize) -> usize {
        let lines = &self.sections[index].lines;
        let comments = lines.iter().rev().take_while(|line| line.is_comment());
        let above = &lines[..lines.len() - comments.count()];
        let has_next = index + 1 < self.sections.len();
        let own = match has_next && above.last().is_some_and(Line::is_blank) {
            true => above,
            false => lines,
        };
        own.iter()
            .rposition(|line| !line.is_blank())
            .map_or(0, |last| last + 1)
    }

    /// A new key takes the place of its commented-out form, if there is one.
    pub fn set(&mut self, name: &str, key: &str, value: &str, has_spaces: bool) {
        let separator = match self.separator.as_str() {
            "" => " ".into(),
            sign if has_spaces => format!(" {sign} "),
            sign => sign.into(),
        };
        let text = [key, &separator, value, "\n"]
            .concat()
            .replace('\n', self.newline);
        // With another indent than its neighbours', an option would continue one or be continued.
        let option = |indent: &str| Line {
            text: [indent, &text].concat(),
            option: Some((key.into(), value.into())),
        };
        let sections = self.sections.iter_mut().filter(|s| s.name == name);
        let mut lines = sections.flat_map(|section| &mut section.lines);
        if let Some(line) = lines.rfind(|line| line.has_key(key)) {
            *line = option(line.indent());
            return;
        }
        let index = self.add_section(name);
        let is_commented_form = |line: &Line| {
            let option = self.split(line.text.trim_start_matches('#'));
            line.text.starts_with('#') && option.is_some_and(|(found, _)| found == key)
        };
        let lines = &self.sections[index].lines;
        let last = lines.iter().rfind(|line| line.option.is_some());
        let option = option(last.map_or("", Line::indent));
        let end = self.end_of(index);
        let place = lines.iter().position(is_commented_form);
        let place = place.map_or(end..end, |place| place..place + 1);
        self.sections[index].lines.splice(place, [option]);
    }

    pub fn remove(&mut self, name: &str, key: &str) {
        for section in self.sections.iter_mut().filter(|s| s.name == name) {
            section.lines.retain(|line| !line.has_key(key));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_repeated_keys_and_lines_that_are_no_options() {
        let text = "[PHP]\nextension = a\nextension = b\n!include x\n; size = 1\nsize = 2\n";
        let mut document = Document::parse(text, "=", "\n");
        document.set("PHP", "size", "3", true);
        assert_eq!(document.text(), text.replace('2', "3"));
    }

    #[test]
    fn leaves_the_other_lines_byte_for_byte() {
        let text = "[a] ; first\r\n\tx=1\r\n\ty  =  2 \n\n\n; on b\n[b]\n[c]\nz=3";
        let mut document = Document::parse(text, "=", "\r\n");
        document.set("a", "x", "5", true);
        document.set("a", "w", "6", false);
        let edited = text
            .replace("x=1", "x = 5")
            .replace("2 \n", "2 \n\tw=6\r\n");
        assert_eq!(document.text(), edited);
    }

    #[test]
    fn a_removed_section_leaves_the_comment_on_the_next() {
        let mut document = Document::parse("[a]\n\n[b]\nx=1\n\n; on c\n[c]\n\n[d]\n", "=", "\n");
        document.remove_section("b");
        document.remove_section("d");
        assert_eq!(document.text(), "[a]\n\n; on c\n[c]\n");
    }
}
