//! A host as far as it is known without contacting it. That may be out of date, so it decides no
//! job's hosts.

use std::cell::OnceCell;

use super::aim::Listed;
use super::{Trees, grain_cache, offline_outside, with_roster_grains};
use crate::matcher::{DELIMITER, Kind, Known, Matcher, Subject};
use crate::pillar;
use crate::render::Facts;
use crate::roster::Target;
use crate::system::grains;
use crate::top::Concerns;
use crate::value::Map;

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
            let by_id = || grain_cache::load_by_id(&self.trees.config, &self.target.id);
            let reported = self.last_reported().or_else(by_id)?;
            Some(with_roster_grains(reported, self.target))
        };
        self.grains.get_or_init(load).as_ref()
    }

    fn last_reported(&self) -> Option<Map> {
        if self.target.is_local() {
            return Some(grains::collect().grains);
        }
        let config = &self.trees.config;
        let revision = config.revision.as_ref();
        grain_cache::load(revision.map_or(config, |it| &it.working), self.target)
    }

    /// Whether the pillar's top file asks about grains that this host has never reported.
    pub(super) fn may_have_more_pillar(&self) -> bool {
        let Trees {
            config,
            pillars,
            states,
            ..
        } = self.trees;
        let is_open = |target: &crate::top::Target| {
            let kind = target.option("match");
            let kind = kind.and_then(|name| Kind::named(&name.to_string()).ok());
            let expression = &target.expression;
            let (matcher, _) =
                Matcher::lenient(kind.unwrap_or_default(), expression, DELIMITER, config);
            matcher.judge(&Listed(self.target)).is_none()
        };
        self.last_reported().is_none() && {
            let tops = pillars.top_files(self.facts(), offline_outside(states.clone()));
            let concerns = Concerns::of(&self.target.id, &tops);
            let sections = tops
                .iter()
                .flat_map(|top| concerns.within(top).into_values());
            sections.flatten().any(|(_, target)| is_open(&target))
        }
    }

    fn facts(&self) -> Facts {
        let from_roster = || with_roster_grains(Map::new(), self.target);
        Facts {
            id: self.target.id.clone(),
            grains: self.all_grains().cloned().unwrap_or_else(from_roster),
            ..Facts::default()
        }
    }

    fn compile_pillar(&self) -> Option<Map> {
        let facts = self.facts();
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
            None => Listed(self.target).grain(top_key),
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
