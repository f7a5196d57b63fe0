//! The remotes of one run. Each is fetched once, when the first file is needed, beside the others.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::mirror::Mirror;
use super::remote::Role;
use crate::config::Config;

#[derive(Default)]
pub struct Mirrors(Mutex<Vec<Entry>>);

struct Entry {
    mirror: Arc<Mirror>,
    role: Role,
    is_started: bool,
}

impl Mirrors {
    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Remotes with one URL share a mirror, so states and pillar see the same commits.
    pub fn add(&self, mirror: Mirror, role: Role) -> Arc<Mirror> {
        let mut entries = self.entries();
        let twin = entries.iter().find(|entry| entry.mirror.is_same(&mirror));
        let mirror = twin.map_or_else(|| Arc::new(mirror), |twin| twin.mirror.clone());
        entries.push(Entry {
            mirror: mirror.clone(),
            role,
            is_started: false,
        });
        mirror
    }

    /// Fetches each mirror on a thread of its own. If a thread cannot be started, the mirror's
    /// first reader fetches it.
    pub fn start_fetching(&self, role: Role) {
        let mut entries = self.entries();
        let waiting = entries.iter_mut().filter(|entry| !entry.is_started);
        for entry in waiting.filter(|entry| entry.role == role) {
            let mirror = entry.mirror.clone();
            let started = thread::Builder::new().spawn(move || mirror.is_down());
            entry.is_started = started.is_ok();
        }
    }
}

/// For a job that will read both states and pillar: fetches them while its hosts are reached.
pub fn fetch_ahead(config: &Config) {
    let mirrors = config.shared.get::<Mirrors>();
    mirrors.start_fetching(Role::Pillar);
    mirrors.start_fetching(Role::States);
}
