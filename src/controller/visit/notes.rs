//! What a visit finds out that its answer does not show.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Note {
    /// Its states were only previewed, whether the job or the host's own `test` asked for that.
    OnlyPreviewed,
    /// Its pillar did not compile, so what it prints cannot be masked.
    SecretsUnknown,
}

/// By host ID.
#[derive(Default)]
pub struct Notes(Mutex<HashMap<Note, HashSet<String>>>);

impl Notes {
    pub(super) fn add(&self, id: &str, note: Note) {
        self.all().entry(note).or_default().insert(id.into());
    }

    pub fn has(&self, id: &str, note: Note) -> bool {
        self.all().get(&note).is_some_and(|ids| ids.contains(id))
    }

    pub fn any_has(&self, note: Note) -> bool {
        self.all().contains_key(&note)
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Note, HashSet<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
