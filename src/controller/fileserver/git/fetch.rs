//! The remotes of one run. Each is fetched once, when the first file is needed, beside the others.

use std::sync::{Arc, Mutex};

use super::mirror::Mirror;
use super::remote::Role;
use crate::config::Config;
use crate::memo::lock;
use crate::value::{Map, Value};

#[derive(Default)]
pub struct Mirrors(Mutex<Vec<(Arc<Mirror>, Role)>>);

impl Mirrors {
    /// Remotes with one URL share a mirror, so states and pillar see the same commits.
    pub fn add(&self, mirror: Mirror, role: Role) -> Arc<Mirror> {
        let mut entries = lock(&self.0);
        let twin = entries.iter().find(|(known, _)| known.is_same(&mirror));
        let mirror = twin.map_or_else(|| Arc::new(mirror), |(twin, _)| twin.clone());
        entries.push((mirror.clone(), role));
        mirror
    }

    pub fn start_fetching(&self, role: Role) {
        for (mirror, _) in lock(&self.0).iter().filter(|(_, own)| *own == role) {
            mirror.start_fetching();
        }
    }
}

/// For a job that will read both states and pillar: fetches them while its hosts are reached.
pub fn fetch_ahead(config: &Config) {
    let mirrors = config.shared.get::<Mirrors>();
    mirrors.start_fetching(Role::Pillar);
    mirrors.start_fetching(Role::States);
}

/// By remote, the commits whose files this run has read.
pub fn commits_served(config: &Config) -> Map {
    let of = |(mirror, _): &(Arc<Mirror>, Role)| {
        let commits = Value::from_iter(lock(&mirror.served).iter());
        commits.is_truthy().then(|| (mirror.shown(), commits))
    };
    lock(&config.shared.get::<Mirrors>().0)
        .iter()
        .filter_map(of)
        .collect()
}
