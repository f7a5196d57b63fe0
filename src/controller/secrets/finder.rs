//! Searching a text for many secrets at once.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{escapes, words};

#[derive(Default)]
pub struct Needles {
    all: BTreeSet<Vec<u8>>,
    /// Built when it is next needed.
    finder: Option<Finder>,
}

#[derive(Clone)]
pub enum Finder {
    Nothing,
    Needles(Arc<AhoCorasick>),
    /// There are too many secrets to search for, so any text counts as one.
    Everything,
}

impl Needles {
    pub fn insert(&mut self, needle: &[u8]) {
        if self.all.insert(needle.into()) {
            self.finder = None;
        }
    }

    pub fn finder(&mut self) -> Finder {
        let build = || {
            if self.all.is_empty() {
                return Finder::Nothing;
            }
            // Each host may add secrets, so being quick to build matters most.
            let kind = Some(AhoCorasickKind::ContiguousNFA);
            let built = AhoCorasick::builder().kind(kind).build(&self.all);
            built.map_or(Finder::Everything, |built| Finder::Needles(built.into()))
        };
        self.finder.get_or_insert_with(build).clone()
    }
}

impl Finder {
    /// Where the needles stand in `text`. The places may overlap.
    pub fn in_text(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = self.in_bytes(text.as_bytes());
        places.retain(|place| !words::is_coincidence(text, place));
        places
    }

    /// The same, for needles that are [`escapes::bare`] and stand in `text` quoted in any way.
    pub fn in_quoted_text(&self, text: &str) -> Vec<Range<usize>> {
        if matches!(self, Self::Nothing) {
            return Vec::new();
        }
        let mut places = escapes::search(text, |bare| self.in_bytes(bare));
        places.retain(|place| !words::is_coincidence(text, place));
        places
    }

    fn in_bytes(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Needles(needles) => {
                let found = needles.find_overlapping_iter(bytes);
                found.map(|found| found.range()).collect()
            }
            Self::Everything => Vec::from_iter((!bytes.is_empty()).then_some(0..bytes.len())),
        }
    }
}
