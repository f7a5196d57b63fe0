//! Following a host's text through what a template does with it.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::{HostText, Piece};
use crate::render::eval::Module;
use crate::render::limits;
use crate::render::object::{Object, double_quoted};
use crate::render::python::Foreign;
use crate::value::python::repr_str;
use crate::value::{MAX_DEPTH, Value, json};

/// These can make any text out of letters and digits.
const DECODERS: [&str; 4] = [
    "base64_decode",
    "hashutil.base64_b64decode",
    "hashutil.base64_decodestring",
    "decode",
];

/// Bounds a walk through values that contain themselves. Printing them fails anyway.
const MOST_VISITS: usize = 4_000_000;

impl HostText {
    /// Whether there is anything to follow yet.
    pub(in crate::controller::render) fn is_tracing(&self) -> bool {
        !self.is_empty()
    }

    /// The pieces that printing `object` may write.
    pub(in crate::controller::render) fn printed(&self, object: &Object) -> Vec<Piece> {
        if self.is_empty() {
            return Vec::new();
        }
        if let Some(text) = text_of(object) {
            return self.pieces(&text).unwrap_or_default();
        }
        let mut found = Vec::new();
        each_text(object, &mut |text| {
            let pieces = self.pieces(text).into_iter().flatten();
            found.extend(pieces.flat_map(Piece::with_quoted_forms));
        });
        found
    }

    /// Notes the text that a block printed.
    pub(in crate::controller::render) fn note_output(&self, text: &str, pieces: &[Piece]) {
        if !pieces.is_empty() {
            self.store(text, pieces.iter().cloned());
        }
    }

    /// Notes what `operation`, a filter, method, function or operator, made of its operands.
    pub(in crate::controller::render) fn trace(
        &self,
        operation: &str,
        operands: &[Object],
        output: &Object,
    ) {
        // Functions, which have a dot in their names, take keys and not text to split.
        let takes_apart = !operation.contains('.') && operands.first().and_then(text_of).is_some();
        // An output that something else holds too was picked and not made, so it is noted already.
        let is_made = match output {
            Object::Str(text) => Arc::strong_count(text) == 1,
            Object::Bytes(bytes) => Rc::strong_count(bytes) == 1,
            Object::Dict(dict) => Rc::strong_count(dict) == 1 && takes_apart,
            Object::Sequence(items) => Rc::strong_count(items) == 1 && takes_apart,
            _ => false,
        };
        if !is_made || self.is_empty() {
            return;
        }
        let (mut direct, mut nested, mut is_traced) = (Vec::new(), Vec::new(), false);
        for operand in operands {
            match text_of(operand) {
                Some(text) => {
                    let pieces = self.pieces(&text);
                    is_traced |= pieces.is_some();
                    direct.extend(pieces.into_iter().flatten());
                }
                None => nested.extend(self.printed(operand)),
            }
        }
        if !is_traced && nested.is_empty() {
            return;
        }

        let mut outputs = Vec::new();
        each_text(output, &mut |text| outputs.push(text.to_owned()));
        let is_lost = |piece: &&Piece| !outputs.iter().any(|text| text.contains(&*piece.text));
        let decoded = (is_traced && DECODERS.contains(&operation)).then(|| "a host's text".into());
        // Where a piece was reworked, nobody can say which part of the output it became.
        let reworked = direct.iter().find(is_lost).map(|piece| &piece.origin);
        let reworked = reworked.cloned().or(decoded);
        for text in &outputs {
            let all = direct.iter().chain(&nested);
            match &reworked {
                Some(origin) => self.store(text, Piece::of(text, origin)),
                None => self.store(text, all.filter(|p| text.contains(&*p.text)).cloned()),
            }
        }
    }
}

impl Piece {
    /// Inside a printed list or mapping, text stands quoted.
    fn with_quoted_forms(self) -> Vec<Self> {
        let as_json = json::dump(&Value::from(&*self.text), &json::Style::default());
        let quoted = [repr_str(&self.text), double_quoted(&self.text), as_json];
        let inner = quoted.iter().filter_map(|text| text.get(1..text.len() - 1));
        let forms = inner.filter(|text| **text != *self.text);
        let mut pieces = Vec::from_iter(forms.filter_map(|text| Self::of(text, &self.origin)));
        pieces.push(self);
        pieces
    }
}

pub(super) fn text_of(object: &Object) -> Option<Cow<'_, str>> {
    match object {
        Object::Str(text) => Some(Cow::Borrowed(text)),
        Object::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
        _ => {
            let foreign = || Some(&*object.downcast::<Foreign>()?.text);
            let output = object.downcast::<Module>().map(|module| &*module.output);
            output.or_else(foreign).map(Cow::Borrowed)
        }
    }
}

fn each_text(object: &Object, each: &mut impl FnMut(&str)) {
    let mut waiting = vec![(object.clone(), 0)];
    for _ in 0..MOST_VISITS {
        let Some((object, depth)) = waiting.pop() else {
            return;
        };
        let members = match &object {
            // The render is going to fail.
            _ if limits::check().is_err() => return,
            _ if depth > MAX_DEPTH => return,
            Object::Sequence(items)
                if limits::costs::list(items.len(), size_of::<(Object, usize)>()).is_err() =>
            {
                return;
            }
            Object::Sequence(items) => items.to_vec(),
            Object::Dict(dict) | Object::Set(dict) => {
                let entries = dict.known_entries().into_iter();
                entries.flat_map(<[Object; 2]>::from).collect()
            }
            other => {
                text_of(other).iter().for_each(|text| each(text));
                continue;
            }
        };
        waiting.extend(members.into_iter().map(|member| (member, depth + 1)));
    }
}
