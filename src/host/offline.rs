//! A host as far as it is known without contacting it.

use std::cell::OnceCell;

use super::{Trees, grain_cache, offline_outside, with_roster_grains};
use crate::matcher::{Known, Subject};
use crate::pillar;
use crate::render::Facts;
use crate::roster::Target;
use crate::system::grains;
use crate::value::traverse::traverse;
use crate::value::{Map, Value};

pub struct Offline<'a> {
    trees: &'a Trees,
    target: &'a Target,
    /// `None` for a host that has never been reached.
    grains: OnceCell<Option<Map>>,
    pillar: OnceCell<Option<Map>>,
}

impl<'a> Offline<'a> {
    pub fn new(trees: &'a Trees, target: &'a Target) -> Self {
        Self {
            trees,
            target,
            grains: OnceCell::new(),
            pillar: OnceCell::new(),
        }
    }

    pub fn all_grains(&self) -> Option<&Map> {
        let load = || {
            let reported = match self.target.is_local() {
                true => grains::collect().grains,
                false => grain_cache::load(&self.trees.config, &self.target.id)?,
            };
            Some(with_roster_grains(reported, self.target))
        };
        self.grains.get_or_init(load).as_ref()
    }

    /// The grain at an `a:b` path, if it is known.
    pub fn grain_at(&self, path: &str) -> Option<Value> {
        let from_roster = || with_roster_grains(Map::new(), self.target);
        let grains = Value::from(self.all_grains().cloned().unwrap_or_else(from_roster));
        traverse(&grains, path, ":").cloned()
    }

    fn compile_pillar(&self) -> Option<Map> {
        let from_roster = || with_roster_grains(Map::new(), self.target);
        let facts = Facts {
            id: self.target.id.clone(),
            grains: self.all_grains().cloned().unwrap_or_else(from_roster),
            ..Facts::default()
        };
        let outside = offline_outside(self.trees.states.clone());
        let request = pillar::Request::offline();
        self.trees.pillars.compile(facts, &request, outside).ok()
    }
}

impl Subject for Offline<'_> {
    fn id(&self) -> String {
        self.target.id.clone()
    }

    fn grain(&self, top_key: &str) -> Known {
        match self.all_grains() {
            Some(grains) => Known::within(grains, top_key),
            None => match with_roster_grains(Map::new(), self.target).remove(top_key) {
                Some(value) => Known::Is(value),
                None => Known::Unknown,
            },
        }
    }

    fn pillar(&self, top_key: &str) -> Known {
        let pillar = self.pillar.get_or_init(|| self.compile_pillar()).as_ref();
        match pillar.map(|pillar| Known::within(pillar, top_key)) {
            // The key may be granted on a grain that is not known yet.
            Some(Known::Absent) if self.all_grains().is_none() => Known::Unknown,
            known => known.unwrap_or(Known::Unknown),
        }
    }
}
