//! YAML as Salt reads and writes it.

mod anchors;
mod compose;
mod construct;
mod dump;
mod forms;
mod libyaml;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::{MAX_DEPTH, Value};
use compose::Content;
use construct::construct;

pub use anchors::Origins;
pub use dump::{Style, dump, dump_with_anchors, write};

/// Displays as the cause alone.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct Error {
    pub line: Option<usize>,
    pub problem: Problem,
}

impl Error {
    /// The cause, for a file in which any value may be a password.
    pub fn without_values(&self) -> String {
        match self.problem {
            Problem::Tag(_) | Problem::UnknownAlias(_) => {
                "a value that starts with `!` or `*` needs quotes".into()
            }
            _ => self.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Syntax(String),
    #[error("there is a tab character here, and YAML indents with spaces only")]
    Tab,
    #[error(
        "there is a no-break space or its kin here (U+{:04X}), which YAML takes for text: use \
         plain spaces, or quotes", u32::from(*.0)
    )]
    FalseSpace(char),
    #[error("YAML does not allow the control character U+{:04X}", u32::from(*.0))]
    ForbiddenCharacter(char),
    #[error("a second document starts here (`---`), and only one is allowed")]
    SecondDocument,
    #[error("found conflicting ID '{0}': the key is given twice")]
    DuplicateKey(String),
    #[error("a key cannot be {0}; is there a `{{{{ }}}}` that was not rendered?")]
    CollectionAsKey(&'static str),
    #[error("`<<` takes a mapping or a list of mappings")]
    UnfitMerge,
    #[error(
        "the tag `{0}` is unknown or does not fit its value; text that starts with `!` needs quotes"
    )]
    Tag(String),
    #[error("the anchor `&{0}` is defined twice")]
    DuplicateAnchor(String),
    #[error("the alias `*{0}` has no anchor above it; text that starts with `*` needs quotes")]
    UnknownAlias(String),
    #[error("the alias `*{0}` is inside the value that it names")]
    RecursiveAlias(String),
    #[error("aliases expand to more than a million values or 64 MB")]
    TooManyAliases,
    #[error("values are nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

impl Problem {
    /// Whether its message repeats any of the document, which may hold secrets.
    pub fn quotes_text(&self) -> bool {
        matches!(
            self,
            Self::DuplicateKey(_)
                | Self::Tag(_)
                | Self::DuplicateAnchor(_)
                | Self::UnknownAlias(_)
                | Self::RecursiveAlias(_)
        )
    }

    fn at(self, line: usize) -> Error {
        Error {
            line: Some(line),
            problem: self,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub value: Value,
    /// The line of each top-level key.
    pub key_lines: HashMap<String, usize>,
}

/// Reads data, as `load_yaml` does. A text with no document in it is null.
pub fn load(text: &str) -> Result<Value, Error> {
    compose::compose(text)?.map_or(Ok(Value::Null), |root| construct(&root, false))
}

/// Reads a whole file, as the `yaml` renderer does: its maps are ordered ones.
pub fn load_document(text: &str) -> Result<Document, Error> {
    let Some(root) = compose::compose(text)? else {
        return Ok(Document::default());
    };
    let value = construct(&root, true)?;
    let mut key_lines = HashMap::new();
    if let Content::Map(entries) = &root.content {
        let keys = entries.iter().map(|(key, _)| key);
        key_lines.extend(keys.filter_map(|key| {
            let name = construct(key, true).ok()?.to_string();
            Some((name, key.line))
        }));
    }
    Ok(Document { value, key_lines })
}

/// How many values `text` has, without keeping any, or the line on which there are more than `most`.
/// The count ends at a fault, which reading the text then reports.
pub fn count_values(text: &str, most: usize) -> Result<usize, usize> {
    use libyaml::{Event, Parser};
    let (mut parser, mut count, mut depth) = (Parser::new(text), 0, 0);
    while depth <= super::MAX_DEPTH {
        match parser.next_event() {
            Ok((Event::StreamEnd, _)) | Err(_) => break,
            Ok((_, line)) if count > most => return Err(line),
            Ok((Event::End, _)) => depth = depth.saturating_sub(1),
            Ok((Event::Node(_, Content::List(_) | Content::Map(_)), _)) => {
                (count, depth) = (count + 1, depth + 1);
            }
            Ok(_) => count += 1,
        }
    }
    Ok(count)
}

/// Reads a word from a command line: as YAML where that is plainly meant, and otherwise as text.
pub fn load_argument(word: &str) -> Value {
    let is_grouped_digits =
        word.contains('_') && word.trim().chars().all(|c| c == '_' || c.is_ascii_digit());
    if word.trim().is_empty()
        || word == "|"
        || is_grouped_digits
        || word.contains(['\t', '\r', '\n'])
    {
        return word.into();
    }
    if word == "None" {
        return Value::Null;
    }
    match load(word) {
        Ok(map @ Value::Map(_)) if word.starts_with('{') => map,
        Ok(list @ Value::List(_)) if word.starts_with('[') => list,
        Ok(Value::Map(_) | Value::List(_) | Value::Bytes(_)) | Err(_) => word.into(),
        // YAML would drop the rest as a comment.
        Ok(_) if word.contains('#') => word.into(),
        Ok(scalar) => scalar,
    }
}
