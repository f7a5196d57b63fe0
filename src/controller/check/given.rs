//! The grains that `--grains` gives the hosts.

use std::collections::{HashMap, HashSet};

use crate::roster::Roster;
use crate::value::Map;
use crate::value::pattern::{glob, is_glob};

/// Grains for all hosts, and under a host's ID or a glob of IDs, for just those.
#[derive(Default)]
pub struct GivenGrains {
    general: Map,
    /// Each section has its place among them all, since a later one wins.
    by_id: HashMap<String, Vec<(usize, Map)>>,
    by_glob: Vec<(String, (usize, Map))>,
}

impl GivenGrains {
    pub fn new(grains: &Map, roster: &Roster) -> Self {
        let ids = HashSet::<_>::from_iter(roster.targets().iter().map(|target| &*target.id));
        let mut given = Self::default();
        for (place, (key, value)) in grains.iter().enumerate() {
            let name = key.to_string();
            match value.as_map().map(|section| (place, section.clone())) {
                Some(section) if !is_glob(&name) && ids.contains(&*name) => {
                    given.by_id.entry(name).or_default().push(section);
                }
                Some(section) if is_glob(&name) && ids.iter().any(|id| glob(&name, id)) => {
                    given.by_glob.push((name, section));
                }
                _ => drop(given.general.insert(key, value)),
            }
        }
        given
    }

    pub fn of(&self, id: &str) -> Map {
        let globbed = self.by_glob.iter().filter(|(pattern, _)| glob(pattern, id));
        let mut sections = Vec::from_iter(globbed.map(|(_, section)| section));
        sections.extend(self.by_id.get(id).into_iter().flatten());
        sections.sort_by_key(|(place, _)| place);
        let own = sections.into_iter().flat_map(|(_, section)| section);
        self.general.iter().chain(own).collect()
    }
}
