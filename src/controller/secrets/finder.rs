//! Searching a text for many secrets at once.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::{escapes, words};

type Needle = Arc<[u8]>;

const GROWTH: usize = 4;
/// Each searcher costs a pass over every text, so one with fewer needles is built anew instead.
const FEWEST: usize = 128;

/// Each host may add secrets, and a searcher cannot be added to. So there are several, from large
/// to small, and a needle is built into another only when that one is [`GROWTH`] times the size.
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
            while let Some(first) = first_to_merge(searchers, needles.len()) {
                needles.start = searchers[first].needles.start;
                searchers.truncate(first);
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

/// Where the searchers begin that one with `count` needles takes in.
fn first_to_merge(searchers: &[Searcher], count: usize) -> Option<usize> {
    let rank = |count: usize| (count / FEWEST).checked_ilog(GROWTH);
    let rank_at = |index: usize| rank(searchers[index].needles.len());
    let last = searchers.len().checked_sub(1)?;
    if rank_at(last).is_none() || rank_at(last) < rank(count) {
        return Some(last);
    }
    (searchers.len().checked_sub(GROWTH - 1)).filter(|first| rank_at(*first) == rank(count))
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
        for count in 1..=40 {
            (0..count).for_each(|other| needles.insert(format!("{count}/{other}").as_bytes()));
            needles.insert(format!("<{count}>").as_bytes());
            needles.insert(b"<1>");
            text += &format!("<{count}>");
            let finder = needles.finder();
            assert_eq!(finder.in_text(&text).len(), count);
            assert!(finder.0.len() <= 6);
        }
    }
}
