//! Finding the states that each requisite means.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::lowstate::Chunk;
use super::{Result, unless_faulty};
use crate::protocol::Requisite;
use crate::value::pattern::glob;
use crate::value::suggest::did_you_mean;

/// In the order in which Salt reads them, which bears on the order of a run.
pub const KINDS: [(&str, Requisite); 10] = [
    ("require", Requisite::Require),
    ("require_any", Requisite::RequireAny),
    ("watch", Requisite::Watch),
    ("watch_any", Requisite::WatchAny),
    ("prereq", Requisite::Prereq),
    ("onfail", Requisite::Onfail),
    ("onfail_any", Requisite::OnfailAny),
    ("onfail_all", Requisite::OnfailAll),
    ("onchanges", Requisite::Onchanges),
    ("onchanges_any", Requisite::OnchangesAny),
];

/// Whether `key` is a requisite in its plain form.
pub fn is_requisite(key: &str) -> bool {
    key == "listen" || KINDS.iter().any(|(name, _)| *name == key)
}

/// Whether `key` ties a state to others, in any form.
pub fn is_wiring(key: &str) -> bool {
    let plain = key.strip_suffix("_in").unwrap_or(key);
    plain == "use" || is_requisite(plain)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    pub kind: Requisite,
    pub target: usize,
    /// Meant only because its SLS was first included by the one that is named. Such a need is
    /// dropped where it would close a cycle.
    pub is_indirect: bool,
}

/// The chunks by every name that a requisite can call them.
pub struct Index<'a> {
    chunks: &'a [Chunk],
    /// By ID and by name.
    named: IndexMap<&'a str, Vec<usize>>,
    /// With whether the chunk is there only by way of an include.
    in_sls: IndexMap<&'a str, Vec<(usize, bool)>>,
    globbed: HashMap<String, Vec<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(chunks: &'a [Chunk]) -> Self {
        let mut named: IndexMap<_, Vec<_>> = IndexMap::new();
        let mut in_sls: IndexMap<_, Vec<_>> = IndexMap::new();
        for (at, chunk) in chunks.iter().enumerate() {
            named.entry(&*chunk.id).or_default().push(at);
            if chunk.name != chunk.id {
                named.entry(&*chunk.name).or_default().push(at);
            }
            in_sls
                .entry(&*chunk.origin.sls.name)
                .or_default()
                .push((at, false));
            for includer in &chunk.included_from {
                in_sls.entry(&**includer).or_default().push((at, true));
            }
        }
        Self {
            chunks,
            named,
            in_sls,
            globbed: HashMap::new(),
        }
    }

    /// Each match, and whether it is indirect.
    pub fn find(&mut self, module: Option<&str>, name: &str) -> Vec<(usize, bool)> {
        let is_glob = name.contains(['*', '?', '[']);
        if module == Some("sls") {
            if !is_glob {
                return self.in_sls.get(name).cloned().unwrap_or_default();
            }
            let matching = self.in_sls.iter().filter(|(sls, _)| glob(name, sls));
            return matching.flat_map(|(_, found)| found.clone()).collect();
        }
        let found = if is_glob {
            Some(&*self.globbed.entry(name.into()).or_insert_with(|| {
                let matching = self
                    .named
                    .iter()
                    .filter(|(k, _)| **k == name || glob(name, k));
                matching.flat_map(|(_, found)| found.clone()).collect()
            }))
        } else {
            self.named.get(name)
        };
        let fits = |at: &&usize| module.is_none_or(|m| m == "id" || m == self.chunks[**at].module);
        let found = found.into_iter().flatten().filter(fits);
        found.map(|&at| (at, false)).collect()
    }

    pub fn hint(&self, module: Option<&str>, name: &str) -> Option<String> {
        if module == Some("sls") {
            let hint = did_you_mean(name, self.in_sls.keys());
            return hint.or(Some(format!("add `{name}` to `include`")));
        }
        match self.named.get(name).and_then(|found| found.first()) {
            Some(&at) => Some(format!(
                "did you mean `{}: {name}`?",
                self.chunks[at].module
            )),
            None => did_you_mean(name, self.named.keys()),
        }
    }
}

/// For each chunk, what it needs. `rendered` names the SLS files of the run, the empty ones too.
pub fn resolve(chunks: &[Chunk], rendered: &HashSet<String>) -> Result<Vec<Vec<Need>>> {
    let mut index = Index::new(chunks);
    let mut faults = Vec::new();
    let mut all = Vec::new();
    for (at, chunk) in chunks.iter().enumerate() {
        let mut needs = IndexSet::new();
        for (key, kind) in KINDS {
            for (_, module, name) in chunk.references(&[key]) {
                let mut found = index.find(module, &name);
                let is_glob = name.contains('*');
                let may_be_empty = module == Some("sls") && (is_glob || rendered.contains(&name));
                if found.is_empty() && !may_be_empty {
                    faults.push(
                        chunk
                            .unmatched(key, module, &name)
                            .hint(index.hint(module, &name)),
                    );
                }
                // A reference that takes in several states is not meant for the one that makes it.
                if found.len() > 1 || is_glob || module == Some("sls") {
                    found.retain(|(target, _)| *target != at);
                }
                needs.extend(found.into_iter().map(|(target, is_indirect)| Need {
                    kind,
                    target,
                    is_indirect,
                }));
            }
        }
        all.push(needs.into_iter().collect());
    }
    faults.dedup();
    unless_faulty(all, faults)
}
