//! What a visit finds out that its answer does not show.

use std::collections::HashSet;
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
pub struct Notes(Mutex<HashSet<(String, Note)>>);

impl Notes {
    pub(super) fn add(&self, id: &str, note: Note) {
        self.all().insert((id.into(), note));
    }

    pub fn has(&self, id: &str, note: Note) -> bool {
        self.all().contains(&(id.into(), note))
    }

    pub fn any_has(&self, note: Note) -> bool {
        self.all().iter().any(|(_, found)| *found == note)
    }

    fn all(&self) -> MutexGuard<'_, HashSet<(String, Note)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
