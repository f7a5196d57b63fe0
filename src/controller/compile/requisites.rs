//! Finding the states that each requisite means.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Result;
use super::declaration::References;
use super::extend::references_in;
use super::group::Group;
use super::index::Index;
use super::lowstate::Chunk;
use crate::diagnostic::Diagnostic;
use crate::protocol::Requisite;
use crate::value::Value;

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

#[derive(Clone, Debug)]
pub struct Need {
    pub kind: Requisite,
    pub targets: Group,
}

/// For each chunk, what it needs. `rendered` names the SLS files of the run, the empty ones too.
pub fn resolve(
    chunks: &[Chunk],
    index: &mut Index,
    rendered: &HashSet<String>,
) -> Result<Vec<Vec<Need>>> {
    let mut resolver = Resolver {
        chunks,
        index,
        rendered,
        shared: HashMap::new(),
        faults: Vec::new(),
    };
    let all = Vec::from_iter((0..chunks.len()).map(|at| resolver.needs_of(at)));
    resolver.faults.dedup();
    super::unless_faulty(all, resolver.faults)
}

struct Resolver<'r, 'a> {
    chunks: &'r [Chunk],
    index: &'r mut Index<'a>,
    rendered: &'r HashSet<String>,
    /// All that each shared list means, unless it has a fault.
    shared: HashMap<*const References, Option<Group>>,
    faults: Vec<Diagnostic>,
}

impl Resolver<'_, '_> {
    fn needs_of(&mut self, at: usize) -> Vec<Need> {
        let (chunk, mut needs) = (&self.chunks[at], Vec::new());
        for (key, kind) in KINDS {
            let Some(own) = chunk.arguments.get(key) else {
                continue;
            };
            let mut groups = self.each(at, key, own.as_items().iter());
            for list in chunk.shared_under(key) {
                match self.whole(list).filter(|group| !group.has(at)) {
                    Some(group) => groups.push(group),
                    None => groups.extend(self.each(at, key, list.distinct())),
                }
            }
            groups.retain(|group| !group.is_empty());
            needs.extend(groups.into_iter().map(|targets| Need { kind, targets }));
        }
        needs
    }

    fn find(&mut self, module: Option<&str>, name: &str) -> Option<Group> {
        let found = self.index.find(module, name);
        let may_be_empty =
            || module == Some("sls") && (name.contains('*') || self.rendered.contains(name));
        (!found.is_empty() || may_be_empty()).then_some(found)
    }

    fn each<'v>(
        &mut self,
        at: usize,
        key: &str,
        references: impl Iterator<Item = &'v Value>,
    ) -> Vec<Group> {
        let mut groups = Vec::new();
        for (module, name) in references_in(references) {
            let Some(mut found) = self.find(module, &name) else {
                let fault = self.chunks[at].unmatched(key, module, &name);
                let hint = self.index.hint(module, &name, false);
                self.faults.push(fault.hint(hint));
                continue;
            };
            // A reference that takes in several states is not meant for the one that makes it.
            if (found.len() > 1 || name.contains('*') || module == Some("sls")) && found.has(at) {
                found = found.without(|member| member.state == at);
            }
            groups.push(found);
        }
        groups
    }

    fn whole(&mut self, list: &Rc<References>) -> Option<Group> {
        if let Some(known) = self.shared.get(&Rc::as_ptr(list)) {
            return known.clone();
        }
        let references = references_in(list.distinct()).into_iter();
        let groups = references.map(|(module, name)| self.find(module, &name));
        let whole = groups.collect::<Option<_>>().map(Group::joined);
        self.shared.insert(Rc::as_ptr(list), whole.clone());
        whole
    }
}
