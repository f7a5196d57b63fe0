//! Stands in for a host that is not contacted, so that its pillar and states can be compiled.

use std::rc::Rc;

use super::calls::{Calls, Side};
use super::{Offline, Trees, with_roster_grains};
use crate::diagnostic::Diagnostic;
use crate::render::{Facts, Stage};
use crate::roster::Target;
use crate::system::grains;
use crate::value::{Map, Value};
use crate::{map, pillar};

/// Hosts may have these although this machine does not.
const OCCASIONAL_GRAINS: &str = "biosreleasedate biosvendor biosversion boardname lsb_distrib_description \
    manufacturer osmajorrelease productname selinux serialnumber systemd uuid virtual_subtype";

/// Answers calls in a host's place, and refuses what only the host can answer.
fn absent(trees: &Trees, stage: Stage) -> Rc<Calls> {
    Calls::new(trees.states.clone(), Side::Absent(stage))
}

/// The same for `salina check`, under which Python may only compute.
pub fn guarded(trees: &Trees, stage: Stage) -> Rc<Calls> {
    let calls = Calls::new(trees.states.clone(), Side::Absent(stage));
    calls.is_guarded.set(true);
    calls
}

/// `given` grains beat the cached ones. The ID stands in for the host's name in DNS.
pub fn facts(trees: &Trees, target: &Target, given: &Map) -> Facts {
    let id = &target.id;
    let (host, domain) = id.split_once('.').unwrap_or((id, ""));
    let nothing = || Value::List(Vec::new());
    let mut known = map! {
        "fqdn" => id, "host" => host, "domain" => domain,
        "fqdn_ip4" => nothing(), "fqdn_ip6" => nothing(), "fqdns" => nothing(),
    };
    let mut deferred_grains = Vec::new();
    match Offline::new(trees, target).all_grains() {
        Some(cached) => known.extend(cached),
        None => {
            let (of_salt, of_host): (Vec<_>, Vec<_>) = grains::usual()
                .into_iter()
                .partition(|(name, _)| name.to_string().starts_with("saltversion"));
            known.extend(of_salt);
            deferred_grains.extend(of_host.iter().map(|(name, _)| name.to_string()));
            deferred_grains.extend(OCCASIONAL_GRAINS.split_whitespace().map(String::from));
        }
    }
    known.extend(given);
    let grains = with_roster_grains(known, target);
    deferred_grains.retain(|name| !grains.contains_key(name));
    Facts {
        id: id.clone(),
        grains,
        deferred_grains,
        pillar: Map::new(),
        opts: target.minion_opts.clone(),
        ..Facts::default()
    }
}

pub fn pillar(trees: &Trees, target: &Target, given: &Map) -> Result<Map, Vec<Diagnostic>> {
    let facts = facts(trees, target, given);
    trees.pillars.compile(
        facts,
        &pillar::Request::offline(),
        absent(trees, Stage::Pillar),
    )
}
