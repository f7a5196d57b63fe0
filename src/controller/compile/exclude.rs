//! The states that `exclude` leaves out.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::declaration::{Origin, head};
use super::highstate::Highstate;
use super::search::Sieve;
use crate::value::Value;
use crate::value::pattern::{glob, is_glob};

#[derive(Default)]
pub struct Excluded {
    ids: HashSet<String>,
    files: HashSet<String>,
}

impl Excluded {
    pub fn by(exclusions: Vec<Value>, highstate: &Highstate) -> Self {
        let (mut excluded, mut globs) = (Self::default(), Vec::new());
        for exclusion in &exclusions {
            match (exclusion, head(exclusion)) {
                (Value::Str(name), _) | (_, Some(("sls", Value::Str(name)))) => match is_glob(name)
                {
                    true => globs.push(name),
                    false => drop(excluded.files.insert(name.clone())),
                },
                (_, Some(("id", Value::Str(id)))) => drop(excluded.ids.insert(id.clone())),
                _ => {}
            }
        }
        if globs.is_empty() {
            return excluded;
        }
        let extensions = highstate.extensions.iter().map(|(_, it)| it);
        let declared = highstate.declarations.values().chain(extensions);
        let names = IndexSet::<_>::from_iter(declared.map(|it| &*it.origin.sls.name));
        let sieve = Sieve::default();
        for pattern in globs {
            let candidates = sieve.candidates(names.iter().copied(), pattern).into_iter();
            let matching = candidates
                .map(|at| names[at])
                .filter(|it| glob(pattern, it));
            excluded.files.extend(matching.map(String::from));
        }
        excluded
    }

    pub fn has_file(&self, origin: &Origin) -> bool {
        self.files.contains(&origin.sls.name)
    }

    pub fn has(&self, id: &str, origin: &Origin) -> bool {
        self.ids.contains(id) || self.has_file(origin)
    }
}
