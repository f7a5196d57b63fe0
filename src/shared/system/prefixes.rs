//! Finding which of many texts another starts with, without trying each.

pub struct Prefixes<'a> {
    /// Sorted, each with its place in the list that was given.
    sorted: Vec<(&'a [u8], usize)>,
    /// For each of those, the nearest one before it that it starts with.
    shorter: Vec<Option<usize>>,
}

impl<'a> Prefixes<'a> {
    pub fn new(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut sorted = Vec::from_iter(texts.map(str::as_bytes).zip(0..));
        sorted.sort_unstable();
        let mut shorter: Vec<Option<usize>> = Vec::new();
        for (at, (text, _)) in sorted.iter().enumerate() {
            let mut before = std::iter::successors(at.checked_sub(1), |&at| shorter[at]);
            let found = before.find(|&at| text.starts_with(sorted[at].0));
            shorter.push(found);
        }
        Self { sorted, shorter }
    }

    /// The places of those that `text` starts with.
    pub fn of(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        // Whatever sorts between a prefix and the text starts with that prefix too.
        let after = self.sorted.partition_point(|(other, _)| *other <= text);
        std::iter::successors(after.checked_sub(1), |&at| self.shorter[at])
            .filter(move |&at| text.starts_with(self.sorted[at].0))
            .map(|at| self.sorted[at].1)
    }
}
