//! Looking through a run's many names for many patterns, or for many names that are missing.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use crate::value::suggest::did_you_mean;

/// Up to this many patterns, trying each name is quicker than making an index.
const FEW_PATTERNS: usize = 16;
const MOST_HINTS: usize = 50;

/// Tells which of a list of names a glob may match.
#[derive(Default)]
pub struct Sieve {
    asked: Cell<usize>,
    /// The places of the names that hold each three bytes.
    holding: OnceCell<HashMap<[u8; 3], Vec<usize>>>,
}

impl Sieve {
    /// The places, in order, of all `names` that match or equal `pattern`, and of some that do not.
    /// `names` is the same each time.
    pub fn candidates<'a>(
        &self,
        names: impl ExactSizeIterator<Item = &'a str>,
        pattern: &str,
    ) -> Vec<usize> {
        let all = 0..names.len();
        if self.asked.replace(self.asked.get() + 1) < FEW_PATTERNS {
            return all.collect();
        }
        let holding = self.holding.get_or_init(|| {
            let mut holding = HashMap::<_, Vec<_>>::new();
            for (at, name) in names.enumerate() {
                for piece in pieces(name) {
                    let places = holding.entry(piece).or_default();
                    places.extend((places.last() != Some(&at)).then_some(at));
                }
            }
            holding
        });
        // All from the first `[` to the last `]` may be part of a set.
        let (head, rest) = pattern.split_once('[').unwrap_or((pattern, ""));
        let tail = rest.rsplit(']').next().unwrap_or_default();
        let literals = head.split(['*', '?']).chain(tail.split(['*', '?']));
        let places = |piece| holding.get(&piece).map_or(&[][..], Vec::as_slice);
        let rarest = (literals.flat_map(pieces).map(places)).min_by_key(|places| places.len());
        rarest.map_or_else(|| all.collect(), <[usize]>::to_vec)
    }
}

fn pieces(text: &str) -> impl Iterator<Item = [u8; 3]> {
    text.as_bytes().windows(3).map(|it| [it[0], it[1], it[2]])
}

/// "Did you mean" among one list of names. Each search reads all of them.
#[derive(Default)]
pub struct Hints(RefCell<HashMap<String, Option<String>>>);

impl Hints {
    /// For a hint that decides whether something is a fault.
    pub fn sure<T: AsRef<str>>(
        &self,
        typed: &str,
        names: impl Iterator<Item = T>,
    ) -> Option<String> {
        let mut found = self.0.borrow_mut();
        let search = || did_you_mean(typed, names);
        found.entry(typed.into()).or_insert_with(search).clone()
    }

    /// For one that only adorns a fault, which the first few get.
    pub fn if_few<T: AsRef<str>>(
        &self,
        typed: &str,
        names: impl Iterator<Item = T>,
    ) -> Option<String> {
        let is_spent = self.0.borrow().len() >= MOST_HINTS;
        match is_spent {
            true => self.0.borrow().get(typed)?.clone(),
            false => self.sure(typed, names),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::seeded;
    use crate::value::pattern::glob;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn the_sieve_loses_no_match(
            names in vec("(a|b|aa|é|\\[|\\]){0,6}", 40),
            patterns in vec("(a|b|aa|aba|é|\\*|\\*|\\?|\\[|\\]|!|\\[ab\\]){0,6}", 60),
        ) {
            let sieve = Sieve::default();
            for pattern in &patterns {
                let fits = |at: &usize| names[*at] == *pattern || glob(pattern, &names[*at]);
                let mut found = sieve.candidates(names.iter().map(String::as_str), pattern);
                found.retain(fits);
                prop_assert_eq!(found, Vec::from_iter((0..names.len()).filter(fits)));
            }
        }
    }
}
