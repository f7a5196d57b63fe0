//! Many states that are tied to many others, held without an entry for each pair.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use indexmap::IndexMap;

const FEW: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    /// Its place among the chunks.
    pub state: usize,
    /// Meant only because its SLS was first included by the one that is named. It is dropped from a
    /// requisite where it would close a cycle.
    pub is_indirect: bool,
}

impl Member {
    pub fn direct(state: usize) -> Self {
        let is_indirect = false;
        Self { state, is_indirect }
    }
}

/// The states that a reference means, which all who make it share. It equals only its own clones.
#[derive(Clone, Debug, Default)]
pub struct Group(Rc<Members>);

#[derive(Debug, Default)]
struct Members {
    listed: Vec<Member>,
    /// Their states, for a search. Empty if they are few.
    sorted: Vec<usize>,
}

impl Group {
    pub fn states(&self) -> impl Iterator<Item = usize> {
        self.iter().map(|member| member.state)
    }

    pub fn has(&self, state: usize) -> bool {
        match &self.0.sorted[..] {
            [] => self.states().any(|own| own == state),
            sorted => sorted.binary_search(&state).is_ok(),
        }
    }

    pub fn without(&self, is_left_out: impl Fn(&Member) -> bool) -> Self {
        self.iter().copied().filter(|it| !is_left_out(it)).collect()
    }

    pub fn joined(groups: Vec<Self>) -> Self {
        match &groups[..] {
            [only] => only.clone(),
            _ => groups.iter().flat_map(|it| it.iter().copied()).collect(),
        }
    }
}

impl FromIterator<Member> for Group {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        let (listed, mut sorted) = (Vec::from_iter(members), Vec::new());
        if listed.len() > FEW {
            sorted.extend(listed.iter().map(|member| member.state));
            sorted.sort_unstable();
        }
        Self(Rc::new(Members { listed, sorted }))
    }
}

impl Deref for Group {
    type Target = [Member];

    fn deref(&self) -> &[Member] {
        &self.0.listed
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Group {}

impl Hash for Group {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

/// A list for each taker. Items that are given to the same takers one after another form a batch,
/// which is stored once and becomes one `Part` of each of their lists.
pub struct Lists<Taker, Key, Item, Part> {
    lists: IndexMap<Taker, Vec<Entry<Part>>>,
    batches: Vec<Batch<Item>>,
    latest: HashMap<Key, usize>,
}

enum Entry<Part> {
    Own(Part),
    Batch(usize),
}

struct Batch<Item> {
    items: Vec<Item>,
    /// Whether it is still the end of each list that has it.
    is_open: bool,
}

impl<Taker: Hash + Eq, Key: Hash + Eq, Item, Part: Clone> Lists<Taker, Key, Item, Part> {
    pub fn new() -> Self {
        Self {
            lists: IndexMap::new(),
            batches: Vec::new(),
            latest: HashMap::new(),
        }
    }

    pub fn give(&mut self, taker: Taker, part: Part) {
        self.append(taker, Entry::Own(part));
    }

    /// `key` stands for `takers`, which are gone through only when a new batch starts.
    pub fn give_all(&mut self, key: Key, takers: impl Iterator<Item = Taker>, item: Item) {
        let latest = self.latest.get(&key).map(|at| &mut self.batches[*at]);
        if let Some(batch) = latest.filter(|batch| batch.is_open) {
            return batch.items.push(item);
        }
        let (at, items, is_open) = (self.batches.len(), vec![item], true);
        self.batches.push(Batch { items, is_open });
        self.latest.insert(key, at);
        takers.for_each(|taker| self.append(taker, Entry::Batch(at)));
    }

    fn append(&mut self, taker: Taker, entry: Entry<Part>) {
        let list = self.lists.entry(taker).or_default();
        if let Some(Entry::Batch(last)) = list.last() {
            self.batches[*last].is_open = false;
        }
        list.push(entry);
    }

    /// The takers come in the order in which each was first given something.
    pub fn finish(self, join: impl Fn(Vec<Item>) -> Part) -> Vec<(Taker, Vec<Part>)> {
        let joined = Vec::from_iter(self.batches.into_iter().map(|batch| join(batch.items)));
        let part = |entry| match entry {
            Entry::Own(part) => part,
            Entry::Batch(at) => joined[at].clone(),
        };
        let lists = self.lists.into_iter();
        (lists.map(|(taker, list)| (taker, list.into_iter().map(part).collect()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::arbitrary::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn batches_keep_each_lists_order(gifts in prop::collection::vec(0..6_usize, 0..20)) {
            let sets: [&[usize]; 5] = [&[0, 1], &[1, 2], &[3], &[0, 1, 2, 3], &[2, 2]];
            let (mut lists, mut plain) = (Lists::new(), IndexMap::<_, Vec<_>>::new());
            for (item, set) in gifts.into_iter().enumerate() {
                match sets.get(set) {
                    Some(takers) => lists.give_all(set, takers.iter().copied(), item),
                    None => lists.give(1, vec![item]),
                }
                for &taker in *sets.get(set).unwrap_or(&&[1][..]) {
                    plain.entry(taker).or_default().push(item);
                }
            }
            let found = lists.finish(|items| items).into_iter();
            let found = Vec::from_iter(found.map(|(taker, parts)| (taker, parts.concat())));
            prop_assert_eq!(found, Vec::from_iter(plain));
        }
    }
}
