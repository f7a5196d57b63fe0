//! Which of many pieces of text a file lacks, in one pass over the file.

use indexmap::IndexSet;

use crate::system::prefixes::Prefixes;

/// Up to this many, a search for each is quicker than one for all at each byte.
const FEW: usize = 64;

/// The pieces whose words no whole lines of `text` hold, whatever white space is between them.
pub fn lacking_words<'a>(text: &str, pieces: &'a [String]) -> Vec<&'a str> {
    let distinct = IndexSet::<&str>::from_iter(pieces.iter().map(String::as_str));
    let keys = Vec::from_iter(distinct.iter().map(|piece| squeezed(piece)));
    let prefixes = Prefixes::new(keys.iter().map(String::as_str));
    let mut bare = String::with_capacity(text.len());
    let mut starts = vec![(0, 0)];
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        bare.extend(line.split_whitespace());
        end += line.len();
        starts.extend(line.ends_with('\n').then_some((end, bare.len())));
    }
    let mut found = vec![false; distinct.len()];
    for (start, bare_start) in starts {
        for at in prefixes.of(&bare.as_bytes()[bare_start..]) {
            found[at] = found[at] || starts_with_words(&text[start..], distinct[at]);
        }
    }
    lacking(pieces, &distinct, &found)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn starts_with_words(text: &str, piece: &str) -> bool {
    let mut words = piece.split_whitespace();
    let rest = words.try_fold(text, |rest, word| rest.trim_start().strip_prefix(word));
    rest.is_some_and(|rest| rest.lines().next().is_none_or(|end| end.trim().is_empty()))
}

/// The pieces that are nowhere in `text` as they stand, but for the kind of line ending.
pub fn lacking_text<'a>(text: &str, pieces: &'a [String]) -> Vec<&'a str> {
    let unix = |text: &str| text.replace("\r\n", "\n");
    let distinct = IndexSet::<&str>::from_iter(pieces.iter().map(String::as_str));
    let (text, keys) = (unix(text), Vec::from_iter(distinct.iter().map(|p| unix(p))));
    let prefixes = Prefixes::new(keys.iter().map(String::as_str));
    let mut found = vec![false; keys.len()];
    let look_at = |start: usize, found: &mut [bool]| {
        let here = prefixes.of(&text.as_bytes()[start..]);
        here.for_each(|at| found[at] = true);
    };
    // What an earlier run has added starts a line.
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1);
    line_starts.for_each(|start| look_at(start, &mut found));
    if found.iter().filter(|found| !**found).count() > FEW {
        (0..=text.len()).for_each(|start| look_at(start, &mut found));
    } else {
        for (found, key) in found.iter_mut().zip(&keys) {
            *found = *found || text.contains(key);
        }
    }
    lacking(pieces, &distinct, &found)
}

fn lacking<'a>(pieces: &'a [String], distinct: &IndexSet<&str>, found: &[bool]) -> Vec<&'a str> {
    let is_lacking = |piece: &&str| distinct.get_index_of(piece).is_some_and(|at| !found[at]);
    let pieces = pieces.iter().map(String::as_str);
    pieces.filter(is_lacking).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn one_pass_finds_what_a_search_for_each_does(
            text in "[abé \r\n]{0,40}",
            pieces in prop::collection::vec("[abé \r\n]{0,5}", 0..4 * FEW),
        ) {
            let all = || pieces.iter().map(String::as_str);
            let starts = || [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
            let lacks_words = |piece: &&str| !starts().any(|at| starts_with_words(&text[at..], piece));
            prop_assert_eq!(lacking_words(&text, &pieces), Vec::from_iter(all().filter(lacks_words)));
            let lacks_text = |piece: &&str| !text.replace("\r\n", "\n").contains(&piece.replace("\r\n", "\n"));
            prop_assert_eq!(lacking_text(&text, &pieces), Vec::from_iter(all().filter(lacks_text)));
        }
    }
}
