//! Searching a text for many secrets at once.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{escapes, words};

type Needle = Arc<[u8]>;

/// Each host may add secrets, and a searcher cannot be added to. So there are several, each under
/// half the size of the one before, and a new needle rebuilds only the small ones.
#[derive(Default)]
pub struct Needles {
    all: HashSet<Needle>,
    /// In the order that they came.
    listed: Vec<Needle>,
    finder: Finder,
}

#[derive(Clone, Default)]
pub struct Finder(Arc<Vec<Searcher>>);

#[derive(Clone)]
struct Searcher {
    /// Which of the listed needles it finds.
    needles: Range<usize>,
    /// `None` if there are too many secrets to search for. Any text then counts as one.
    built: Option<AhoCorasick>,
}

impl Needles {
    pub fn insert(&mut self, needle: &[u8]) {
        let needle = Needle::from(needle);
        if self.all.insert(needle.clone()) {
            self.listed.push(needle);
        }
    }

    pub fn finder(&mut self) -> Finder {
        let covered = self.finder.0.last().map_or(0, |last| last.needles.end);
        let mut needles = covered..self.listed.len();
        if !needles.is_empty() {
            let searchers = Arc::make_mut(&mut self.finder.0);
            while let Some(last) = searchers.pop_if(|last| last.needles.len() <= 2 * needles.len())
            {
                needles.start = last.needles.start;
            }
            // Being quick to build matters most.
            let kind = Some(AhoCorasickKind::ContiguousNFA);
            let built = AhoCorasick::builder()
                .kind(kind)
                .build(&self.listed[needles.clone()])
                .ok();
            searchers.push(Searcher { needles, built });
        }
        self.finder.clone()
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
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut places = escapes::search(text, |bare| self.in_bytes(bare));
        places.retain(|place| !words::is_coincidence(text, place));
        places
    }

    fn in_bytes(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for searcher in self.0.iter() {
            match &searcher.built {
                Some(built) if bytes.len() < built.min_pattern_len() => {}
                Some(built) => {
                    places.extend(built.find_overlapping_iter(bytes).map(|it| it.range()))
                }
                None => places.extend((!bytes.is_empty()).then_some(0..bytes.len())),
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_needle_once_whenever_it_came() {
        let (mut needles, mut text) = (Needles::default(), String::new());
        for count in 1..=100 {
            needles.insert(format!("<{count}>").as_bytes());
            needles.insert(b"<1>");
            text += &format!("<{count}>");
            let finder = needles.finder();
            assert_eq!(finder.in_text(&text).len(), count);
            assert!(finder.0.len() <= 7);
        }
    }
}
