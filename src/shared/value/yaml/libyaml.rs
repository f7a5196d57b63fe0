//! The safe face of libyaml, whose syntax and layout are the ones that Salt has.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

#[allow(clippy::unsafe_removed_from_name)]
use unsafe_libyaml as sys;

use super::Style;
use super::compose::Content;

/// What may stand before a node.
#[derive(Default)]
pub struct Properties {
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

pub enum Event {
    DocumentStart,
    Alias(String),
    /// A scalar, or the start of a list or a map, which is still empty.
    Node(Properties, Content),
    /// Of a list, a map or a document.
    End,
    StreamEnd,
}

pub struct SyntaxError {
    pub problem: String,
    /// In bytes from the start of the input.
    pub offset: usize,
    /// What was being read, and the line where that began.
    pub context: Option<(String, usize)>,
    /// Absent for a character that YAML forbids anywhere.
    pub line: Option<usize>,
}

pub struct Parser<'input> {
    /// On the heap and behind a raw pointer, because libyaml keeps a pointer to it.
    raw: *mut sys::yaml_parser_t,
    input: PhantomData<&'input str>,
}

impl<'input> Parser<'input> {
    pub fn new(input: &'input str) -> Self {
        let raw = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `raw` is a fresh allocation of the right type, and `input` outlives it.
        // Initialising fails only where allocation does, which aborts.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw);
            sys::yaml_parser_set_input_string(raw, input.as_ptr(), input.len() as u64);
        }
        let input = PhantomData;
        Self { raw, input }
    }

    /// The next event and its line, counted from 1.
    pub fn next_event(&mut self) -> Result<(Event, usize), SyntaxError> {
        let mut slot = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: the parser is initialised. A parse that succeeds fills `slot`, which is copied
        // before it is deleted.
        unsafe {
            if !sys::yaml_parser_parse(self.raw, slot.as_mut_ptr()).ok {
                return Err(self.error());
            }
            let raw = slot.assume_init_mut();
            let (event, line) = (copy_event(raw), line_of(raw.start_mark));
            sys::yaml_event_delete(raw);
            event.map_or_else(|| self.next_event(), |event| Ok((event, line)))
        }
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the parser is initialised, and its messages are null or static C strings.
        unsafe {
            let parser = &*self.raw;
            let is_reader = parser.error == sys::YAML_READER_ERROR;
            let context = copy_text(parser.context.cast());
            SyntaxError {
                problem: copy_text(parser.problem.cast()).unwrap_or_default(),
                offset: match is_reader {
                    true => parser.problem_offset as usize,
                    false => parser.problem_mark.index as usize,
                },
                context: context.map(|text| (text, line_of(parser.context_mark))),
                line: (!is_reader).then(|| line_of(parser.problem_mark)),
            }
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from a `Box` in `new`, and nothing else frees it.
        unsafe {
            sys::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw));
        }
    }
}

fn line_of(mark: sys::yaml_mark_t) -> usize {
    mark.line as usize + 1
}

/// # Safety
/// `text` is null or a C string.
unsafe fn copy_text(text: *const u8) -> Option<String> {
    // SAFETY: the caller's promise.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) });
    text.map(|text| text.to_string_lossy().into_owned())
}

/// Nothing for the start of the stream, which tells nothing.
///
/// # Safety
/// `raw` was filled by the parser and has not been deleted.
unsafe fn copy_event(raw: &sys::yaml_event_t) -> Option<Event> {
    // SAFETY: each arm reads the member of the union that `type_` names.
    unsafe {
        let properties = |anchor: *mut u8, tag: *mut u8| Properties {
            anchor: copy_text(anchor),
            tag: copy_text(tag).filter(|tag| tag != "!"),
        };
        Some(match raw.type_ {
            sys::YAML_STREAM_START_EVENT => return None,
            sys::YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
            sys::YAML_ALIAS_EVENT => {
                Event::Alias(copy_text(raw.data.alias.anchor).unwrap_or_default())
            }
            sys::YAML_SCALAR_EVENT => {
                let scalar = raw.data.scalar;
                let bytes = slice::from_raw_parts(scalar.value, scalar.length as usize);
                let text = String::from_utf8_lossy(bytes).into_owned();
                let is_plain = scalar.plain_implicit;
                Event::Node(
                    properties(scalar.anchor, scalar.tag),
                    Content::Scalar { text, is_plain },
                )
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                let start = raw.data.sequence_start;
                Event::Node(properties(start.anchor, start.tag), Content::List(vec![]))
            }
            sys::YAML_MAPPING_START_EVENT => {
                let start = raw.data.mapping_start;
                Event::Node(properties(start.anchor, start.tag), Content::Map(vec![]))
            }
            sys::YAML_SEQUENCE_END_EVENT
            | sys::YAML_MAPPING_END_EVENT
            | sys::YAML_DOCUMENT_END_EVENT => Event::End,
            _ => Event::StreamEnd,
        })
    }
}

/// One piece of a document to write.
pub enum Output<'a> {
    Scalar(Scalar<'a>),
    Alias(&'a CStr),
    /// Each start says whether brackets are used, and has the anchor.
    ListStart(bool, Option<&'a CStr>),
    ListEnd,
    MapStart(bool, Option<&'a CStr>),
    MapEnd,
}

pub struct Scalar<'a> {
    pub text: &'a str,
    pub tag: &'static CStr,
    /// Whether a reader would find the tag by itself, were the text left plain, or quoted.
    pub implied_plain: bool,
    pub implied_quoted: bool,
    /// One of `'`, `"`, `|` and `>`, to ask for that style.
    pub quote: Option<char>,
}

/// Takes a document's text in parts. libyaml empties its buffer only between two characters.
type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// Writes the document whose pieces `describe` gives, in order.
pub fn emit(style: &Style, mut written: Sink, describe: impl FnOnce(&mut dyn FnMut(Output))) {
    let mut emitter = Box::<sys::yaml_emitter_t>::new_uninit();
    let raw = emitter.as_mut_ptr();
    let mut slot = MaybeUninit::<sys::yaml_event_t>::uninit();
    let event = slot.as_mut_ptr();
    // SAFETY: `emitter`, `slot` and `written` stay in place and are otherwise untouched until the
    // emitter is deleted. Only an initialised event is emitted, and the emitter then owns it.
    unsafe {
        let send = |is_initialised: bool| {
            if is_initialised {
                // It refuses only events out of order, and `append` cannot fail.
                let _ = sys::yaml_emitter_emit(raw, event);
            }
        };
        let _ = sys::yaml_emitter_initialize(raw);
        sys::yaml_emitter_set_output(raw, append, (&raw mut written).cast());
        sys::yaml_emitter_set_indent(raw, style.indent.try_into().unwrap_or(0));
        sys::yaml_emitter_set_width(raw, style.width.try_into().unwrap_or(-1));
        sys::yaml_emitter_set_unicode(raw, style.allow_unicode);
        sys::yaml_emitter_set_canonical(raw, style.canonical);

        send(sys::yaml_stream_start_event_initialize(event, sys::YAML_UTF8_ENCODING).ok);
        let (version, tags, implicit) = (ptr::null_mut(), ptr::null_mut(), !style.explicit_start);
        send(sys::yaml_document_start_event_initialize(event, version, tags, tags, implicit).ok);
        describe(&mut |output| send(initialise(event, &output)));
        send(sys::yaml_document_end_event_initialize(event, !style.explicit_end).ok);
        send(sys::yaml_stream_end_event_initialize(event).ok);
        sys::yaml_emitter_delete(raw);
    }
}

/// # Safety
/// `event` can be written to.
unsafe fn initialise(event: *mut sys::yaml_event_t, output: &Output) -> bool {
    let name = |anchor: Option<&CStr>| anchor.map_or(ptr::null(), |name| name.as_ptr().cast());
    // SAFETY: libyaml copies the texts, and reads no more of `text` than its length.
    unsafe {
        match *output {
            Output::Scalar(ref scalar) => sys::yaml_scalar_event_initialize(
                event,
                ptr::null(),
                scalar.tag.as_ptr().cast(),
                scalar.text.as_ptr(),
                scalar.text.len().try_into().unwrap_or(i32::MAX),
                scalar.implied_plain,
                scalar.implied_quoted,
                match scalar.quote {
                    Some('\'') => sys::YAML_SINGLE_QUOTED_SCALAR_STYLE,
                    Some('"') => sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                    Some('|') => sys::YAML_LITERAL_SCALAR_STYLE,
                    Some('>') => sys::YAML_FOLDED_SCALAR_STYLE,
                    _ => sys::YAML_PLAIN_SCALAR_STYLE,
                },
            ),
            Output::Alias(anchor) => sys::yaml_alias_event_initialize(event, name(Some(anchor))),
            Output::ListStart(flow, anchor) => {
                let tag = c"tag:yaml.org,2002:seq".as_ptr().cast();
                let style = match flow {
                    true => sys::YAML_FLOW_SEQUENCE_STYLE,
                    false => sys::YAML_BLOCK_SEQUENCE_STYLE,
                };
                sys::yaml_sequence_start_event_initialize(event, name(anchor), tag, true, style)
            }
            Output::MapStart(flow, anchor) => {
                let tag = c"tag:yaml.org,2002:map".as_ptr().cast();
                let style = match flow {
                    true => sys::YAML_FLOW_MAPPING_STYLE,
                    false => sys::YAML_BLOCK_MAPPING_STYLE,
                };
                sys::yaml_mapping_start_event_initialize(event, name(anchor), tag, true, style)
            }
            Output::ListEnd => sys::yaml_sequence_end_event_initialize(event),
            Output::MapEnd => sys::yaml_mapping_end_event_initialize(event),
        }
        .ok
    }
}

/// # Safety
/// `written` points to a [`Sink`], and `buffer` to `size` bytes.
unsafe fn append(written: *mut c_void, buffer: *mut u8, size: u64) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = slice::from_raw_parts(buffer, size as usize);
        (*written.cast::<Sink>())(bytes);
    }
    1
}
