//! The chunks by every name that a requisite can call them.

use std::cell::OnceCell;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::declaration::Sls;
use super::group::{Group, Member};
use super::lowstate::Chunk;
use super::search::{Hints, Sieve};
use crate::value::pattern::{glob, is_glob};

pub struct Index<'a> {
    chunks: &'a [Chunk],
    /// By ID and by name.
    named: OnceCell<IndexMap<&'a str, Vec<usize>>>,
    files: OnceCell<Files<'a>>,
    /// What may be many states, by module and name.
    found: HashMap<(Option<String>, String), Group>,
    sieve: Sieve,
    hints: Hints,
}

/// The SLS files that have states or include some.
#[derive(Default)]
struct Files<'a> {
    all: IndexMap<*const Sls, File>,
    /// Places in `all`. Environments may have the same name.
    named: IndexMap<&'a str, Vec<usize>>,
    sieve: Sieve,
    hints: Hints,
}

#[derive(Default)]
struct File {
    chunks: Vec<usize>,
    /// The places of the files that it was the first to include.
    included: Vec<usize>,
}

impl<'a> Index<'a> {
    pub fn new(chunks: &'a [Chunk]) -> Self {
        Self {
            chunks,
            named: OnceCell::new(),
            files: OnceCell::new(),
            found: HashMap::new(),
            sieve: Sieve::default(),
            hints: Hints::default(),
        }
    }

    fn named(&self) -> &IndexMap<&'a str, Vec<usize>> {
        self.named.get_or_init(|| {
            let mut named = IndexMap::<_, Vec<_>>::with_capacity(self.chunks.len());
            for (at, chunk) in self.chunks.iter().enumerate() {
                named.entry(&*chunk.id).or_default().push(at);
                if chunk.name != chunk.id {
                    named.entry(&*chunk.name).or_default().push(at);
                }
            }
            named
        })
    }

    fn files(&self) -> &Files<'a> {
        self.files.get_or_init(|| {
            let mut files = Files::default();
            for (at, chunk) in self.chunks.iter().enumerate() {
                let file = files.add(&chunk.origin.sls);
                files.all[file].chunks.push(at);
            }
            files
        })
    }

    pub fn find(&mut self, module: Option<&str>, name: &str) -> Group {
        if module != Some("sls") && !is_glob(name) {
            let found = self.named().get(name).map_or(&[][..], Vec::as_slice);
            if found.len() < 2 {
                return self.of_module(module, found.iter());
            }
        }
        let key = (module.map(String::from), name.to_owned());
        if let Some(known) = self.found.get(&key) {
            return known.clone();
        }
        let group = match module {
            Some("sls") => self.files().find(name),
            _ => {
                let lists = matching(self.named(), &self.sieve, name, |key| key == name);
                self.of_module(module, lists.into_iter().flatten())
            }
        };
        self.found.insert(key, group.clone());
        group
    }

    fn of_module<'f>(&self, module: Option<&str>, found: impl Iterator<Item = &'f usize>) -> Group {
        let fits = |at: &usize| module.is_none_or(|m| m == "id" || m == self.chunks[*at].module);
        found.copied().filter(fits).map(Member::direct).collect()
    }

    /// For a reference that matches nothing. It `is_decisive` if it is a fault only with a hint.
    pub fn hint(&self, module: Option<&str>, name: &str, is_decisive: bool) -> Option<String> {
        if module == Some("sls") {
            let files = self.files();
            let hint = files.hints.if_few(name, files.named.keys());
            return hint.or(Some(format!("add `{name}` to `include`")));
        }
        match self.named().get(name).and_then(|found| found.first()) {
            Some(&at) => Some(format!(
                "did you mean `{}: {name}`?",
                self.chunks[at].module
            )),
            None if is_decisive => self.hints.sure(name, self.named().keys()),
            None => self.hints.if_few(name, self.named().keys()),
        }
    }
}

impl<'a> Files<'a> {
    fn add(&mut self, sls: &'a Sls) -> usize {
        if let Some(known) = self.all.get_index_of(&std::ptr::from_ref(sls)) {
            return known;
        }
        let (at, _) = self.all.insert_full(sls, File::default());
        self.named.entry(&sls.name).or_default().push(at);
        if let Some(includer) = &sls.includer {
            let includer = self.add(includer);
            self.all[includer].included.push(at);
        }
        at
    }

    fn find(&self, pattern: &str) -> Group {
        let mut found = Vec::new();
        for files in matching(&self.named, &self.sieve, pattern, |_| false) {
            let start = found.len();
            let mut waiting = Vec::from_iter(files.iter().map(|file| (*file, false)));
            while let Some((file, is_indirect)) = waiting.pop() {
                let File { chunks, included } = &self.all[file];
                found.extend(chunks.iter().map(|&state| Member { state, is_indirect }));
                waiting.extend(included.iter().rev().map(|file| (*file, true)));
            }
            found[start..].sort_by_key(|member| (member.state, member.is_indirect));
        }
        found.into_iter().collect()
    }
}

/// The lists under a name, or under each that a glob matches or that `is_meant_too`.
fn matching<'l>(
    lists: &'l IndexMap<&str, Vec<usize>>,
    sieve: &Sieve,
    pattern: &str,
    is_meant_too: impl Fn(&str) -> bool,
) -> Vec<&'l Vec<usize>> {
    if !is_glob(pattern) {
        return lists.get(pattern).into_iter().collect();
    }
    let candidates = sieve.candidates(lists.keys().copied(), pattern).into_iter();
    let entries = candidates.filter_map(|at| lists.get_index(at));
    let fitting = entries.filter(|(name, _)| is_meant_too(name) || glob(pattern, name));
    fitting.map(|(_, list)| list).collect()
}
