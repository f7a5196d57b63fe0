//! Telling a host's text from the tree's, also after a template has printed or reworked it.
//!
//! Grains, command output and the mine are data. They must not become a slot, a template or YAML
//! structure, so each text that holds some of them is remembered with the [`Piece`]s that came from
//! the host. Only text with a character that means something to YAML, Jinja, Python or a slot is a
//! piece.

mod exposed;
mod structure;
mod tracing;

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::limits;
use crate::value::Value;

pub(super) use exposed::Exposed;
pub(super) use structure::Fill;

/// Text that a host chose, and that could pass for syntax.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    text: Arc<str>,
    /// For errors, such as "the grain `rack`".
    origin: Arc<str>,
}

/// What one host has told the renderer. Its pillar and its states share it.
#[derive(Debug, Default)]
pub struct HostText {
    /// The grains that the roster sets, which are the tree's text.
    pinned_grains: BTreeSet<String>,
    hasher: RandomState,
    /// By the hash of a text, so that the steps of a growing text are not all kept.
    texts: Mutex<HashMap<u64, Vec<Piece>>>,
    grains_read: Mutex<BTreeSet<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl HostText {
    pub fn new(pinned_grains: impl IntoIterator<Item = String>) -> Arc<Self> {
        Arc::new(Self {
            pinned_grains: pinned_grains.into_iter().collect(),
            ..Self::default()
        })
    }

    /// Notes that every text within `value` comes from the host.
    pub fn note(&self, value: &Value, origin: &str) {
        let origin = Arc::from(origin);
        value.each_text(&mut |text| self.store(text, Piece::of(text, &origin)));
    }

    /// Notes that a grain was read, even if the host does not have it.
    pub(super) fn note_grain(&self, name: &str, value: Option<&Value>) {
        if self.pinned_grains.contains(name) {
            return;
        }
        lock(&self.grains_read).insert(name.into());
        if let Some(value) = value {
            self.note(value, &format!("the grain `{name}`"));
        }
    }

    pub fn is_pinned(&self, grain: &str) -> bool {
        self.pinned_grains.contains(grain)
    }

    /// The grains of the host's own that were read since the last call.
    pub fn take_grains_read(&self) -> BTreeSet<String> {
        std::mem::take(&mut lock(&self.grains_read))
    }

    /// Whether the host wrote any of the `prefix` with which `text` starts.
    pub fn wrote_prefix(&self, text: &str, prefix: &str) -> bool {
        let overlaps = |piece: &Piece| text.find(&*piece.text).is_some_and(|at| at < prefix.len());
        self.pieces(text).iter().flatten().any(overlaps)
    }

    /// Whether, anywhere in `value`, the host wrote something that could open a Jinja tag.
    pub fn wrote_code(&self, value: &Value) -> bool {
        self.wrote(value, |text| text.contains('{') || text.starts_with('%'))
            .is_some()
    }

    /// Where the first text of the host's within `value` that passes `test` came from.
    pub fn wrote(&self, value: &Value, test: impl Fn(&str) -> bool) -> Option<Arc<str>> {
        let mut origin = None;
        value.each_text(&mut |text| {
            let pieces = self.pieces(text).into_iter().flatten();
            let mut found = pieces.filter(|piece| test(&piece.text));
            origin = origin.take().or(found.next().map(|piece| piece.origin));
        });
        origin
    }

    /// Whether the host wrote nothing in `text` that could pass for syntax.
    pub(super) fn is_harmless(&self, text: &str) -> bool {
        self.pieces(text).is_none_or(|pieces| pieces.is_empty())
    }

    fn is_empty(&self) -> bool {
        lock(&self.texts).is_empty()
    }

    /// `None` for text that is all the tree's.
    fn pieces(&self, text: &str) -> Option<Vec<Piece>> {
        let texts = lock(&self.texts);
        let hash = (!texts.is_empty()).then(|| self.hasher.hash_one(text))?;
        limits::note_effort(text.len() / 4);
        texts.get(&hash).cloned()
    }

    fn store(&self, text: &str, pieces: impl IntoIterator<Item = Piece>) {
        let mut texts = lock(&self.texts);
        let known = texts.entry(self.hasher.hash_one(text)).or_default();
        if known.is_empty() {
            known.extend(indexmap::IndexSet::<_>::from_iter(pieces));
        }
    }
}

impl Piece {
    fn of(text: &str, origin: &Arc<str>) -> Option<Self> {
        let could_start_slot = text.starts_with('_') || text.ends_with('_') || text.contains("__");
        let could_start_item = matches!(text.split(' ').next(), Some("-" | "?"));
        let is_active = text.contains(is_syntax) || could_start_slot || could_start_item;
        is_active.then(|| Self {
            text: text.into(),
            origin: origin.clone(),
        })
    }
}

fn is_syntax(character: char) -> bool {
    ":,()[]{}#&*!|>'\"\\%@`\t\r\n\u{85}\u{2028}\u{2029}".contains(character)
}
