//! Keeping a host's text from adding YAML structure.
//!
//! The document is read a second time, with the host's special characters swapped for ones that
//! mean nothing. If that reading has the same shape, the host only filled in values.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::tracing::text_of;
use super::{HostText, Piece, is_syntax};
use crate::render::error::{Error, Result};
use crate::render::eval::Module;
use crate::render::object::Object;
use crate::render::syntax::Source;
use crate::value::{Value, yaml};

/// Characters are swapped for those this far up, in a plane that Unicode leaves to private use.
const SHIFT: u32 = 0x10_0000;

/// What a host's text may stand for where a template prints it.
#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// In pillar, where a key such as `include` fetches secrets.
    Scalar,
    /// Also a whole list or mapping, or several scalars of a list.
    Node,
}

impl HostText {
    /// Checks `read`, the document in `source`, and notes the host's share in each of its values.
    pub(in crate::controller::render) fn check_yaml(
        &self,
        source: &Source,
        read: &Value,
        fill: Fill,
    ) -> Result<()> {
        let text = &*source.text;
        let pieces = self.pieces(text).unwrap_or_default();
        let agrees = |pieces: &[Piece]| {
            let comparison = Comparison {
                host_text: self,
                pieces,
                fill,
            };
            let harmless = disarm(text, pieces).and_then(|text| yaml::load(&text).ok());
            harmless.is_some_and(|harmless| comparison.agrees(&harmless, read))
        };
        if pieces.is_empty() || agrees(&pieces) {
            return Ok(());
        }
        let alone = pieces.chunks(1).take(100).find(|piece| !agrees(piece));
        let Piece {
            text: culprit,
            origin,
        } = &alone.unwrap_or(&pieces)[0];
        let line = text
            .find(&**culprit)
            .map(|at| text[..at].matches('\n').count() + 1);
        let hint = "print it with `| json` to keep it one value, or with `| load_yaml | json` if \
                    the host is meant to give a structure";
        let error = Error::new(format!("{origin} holds text that adds YAML structure here"));
        Err(source.place(error.hint(hint.to_owned()).discreet(true).at(line)))
    }

    /// The same for `load_yaml` and its kin. Given a host's text alone, they ask for its structure.
    pub(in crate::controller::render) fn check_loaded(
        &self,
        input: &Object,
        read: &Object,
        fill: Fill,
    ) -> Result<()> {
        let (Some(text), false) = (text_of(input), self.printed(input).is_empty()) else {
            return Ok(());
        };
        let (pieces, read) = (self.printed(input), read.to_value()?);
        if let Some(whole) = pieces.iter().find(|piece| piece.text.trim() == text.trim()) {
            self.note(&read, &whole.origin);
            return Ok(());
        }
        let source = match input.downcast::<Module>() {
            Some(module) => module.source.rendered_as(text.into()),
            None => Source::new("the text that is loaded", text),
        };
        self.check_yaml(&source, &read, fill)
    }
}

fn disarm(text: &str, pieces: &[Piece]) -> Option<String> {
    let finder = AhoCorasick::new(pieces.iter().map(|piece| &*piece.text)).ok()?;
    // They are found in the order of their ends, and merged where they overlap.
    let mut spans: Vec<Range<usize>> = Vec::new();
    for found in finder.find_overlapping_iter(text) {
        let mut span = found.range();
        while let Some(last) = spans.pop_if(|last| last.end >= span.start) {
            span.start = span.start.min(last.start);
        }
        spans.push(span);
    }
    let mut spans = spans.into_iter().peekable();
    let swap = |(at, character): (usize, char)| {
        spans.next_if(|span| span.end <= at);
        let is_hosts = spans.peek().is_some_and(|span| span.start <= at);
        match is_hosts && (is_syntax(character) || "_-?".contains(character)) {
            true => char::from_u32(SHIFT + u32::from(character)),
            false => Some(character),
        }
    };
    text.char_indices().map(swap).collect()
}

fn original(character: char) -> Option<char> {
    char::from_u32(u32::from(character).checked_sub(SHIFT)?)
}

struct Comparison<'a> {
    host_text: &'a HostText,
    pieces: &'a [Piece],
    fill: Fill,
}

impl Comparison<'_> {
    fn agrees(&self, harmless: &Value, real: &Value) -> bool {
        match (harmless, real) {
            (Value::Str(text), _) if text.chars().any(|c| original(c).is_some()) => {
                self.fills(text, real)
            }
            (Value::Map(ours), Value::Map(theirs)) => {
                let mut pairs = ours.iter().zip(theirs);
                ours.len() == theirs.len()
                    && pairs.all(|(a, b)| self.agrees(a.0, b.0) && self.agrees(a.1, b.1))
            }
            (Value::List(ours), Value::List(theirs)) if ours.len() == theirs.len() => {
                ours.iter().zip(theirs).all(|(a, b)| self.agrees(a, b))
            }
            (Value::List(ours), Value::List(theirs)) => {
                let added = theirs.iter().filter(|item| !ours.contains(item));
                added.for_each(|item| self.host_text.note(item, &self.pieces[0].origin));
                self.fill == Fill::Node && ours.iter().chain(theirs).all(is_scalar)
            }
            // An empty document is read as a mapping, and no `.nan` equals another.
            _ => {
                harmless.to_string() == real.to_string()
                    || !(harmless.is_truthy() || real.is_truthy())
            }
        }
    }

    fn fills(&self, harmless: &str, real: &Value) -> bool {
        let restored = String::from_iter(harmless.chars().map(|c| original(c).unwrap_or(c)));
        let within = |piece: &&Piece| restored.contains(&*piece.text);
        let within = Vec::from_iter(self.pieces.iter().filter(within).cloned());
        let origin = within.first().unwrap_or(&self.pieces[0]).origin.clone();
        match real {
            Value::Str(text) if *text == restored => self.host_text.store(text, within),
            // An alias would copy another value of the file to where the host can read it.
            _ if restored.starts_with('*') => return false,
            // YAML has unquoted it, so all from the first difference on counts as the host's.
            Value::Str(text) => {
                let mut pairs = text.char_indices().zip(harmless.chars());
                let start = pairs.find(|((_, ours), theirs)| ours != theirs);
                let start = start.map_or(text.len(), |((at, _), _)| at);
                (self.host_text).store(text, Piece::of(&text[start..], &origin));
            }
            other => self.host_text.note(other, &origin),
        }
        is_scalar(real) || self.fill == Fill::Node
    }
}

fn is_scalar(value: &Value) -> bool {
    !matches!(value, Value::List(_) | Value::Map(_))
}
