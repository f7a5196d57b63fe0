//! Stands in for a host that is not contacted, so that its pillar and states can be compiled.

use std::rc::Rc;
use std::sync::LazyLock;

use super::calls::{Calls, Side};
use super::{Offline, Trees, with_roster_grains};
use crate::calls::explain::{Question, Topic};
use crate::compile;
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
            static USUAL: LazyLock<Map> = LazyLock::new(grains::usual);
            let is_of_salt = |(name, _): &(&Value, _)| name.to_string().starts_with("saltversion");
            let (of_salt, of_host): (Vec<_>, Vec<_>) = USUAL.iter().partition(is_of_salt);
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

/// Tells the grains of which [`facts`] only guesses the value, or that they are absent.
pub fn is_assumed(trees: &Trees, target: &Target, given: &Map) -> impl Fn(&String) -> bool + use<> {
    let is_cached = Offline::new(trees, target).all_grains().is_some();
    let known = with_roster_grains(given.clone(), target);
    move |name| !is_cached && !known.contains_key(name) && !name.starts_with("saltversion")
}

pub fn pillar(trees: &Trees, target: &Target, given: &Map) -> Result<Map, Vec<Diagnostic>> {
    let facts = facts(trees, target, given);
    trees.pillars.compile(
        facts,
        &pillar::Request::offline(),
        absent(trees, Stage::Pillar),
    )
}

pub fn explain(
    trees: &Trees,
    target: &Target,
    given: &Map,
    question: &Question,
) -> Result<Value, Vec<Diagnostic>> {
    if Offline::new(trees, target).all_grains().is_none() && given.is_empty() {
        log::warn!(
            "no grains are cached for {}; any run on it caches them",
            target.id
        );
    }
    let mut facts = facts(trees, target, given);
    let opts = question.opts(trees.config.saltenv.as_deref());
    facts.opts.extend(&opts);
    let for_pillar = guarded(trees, Stage::Pillar);
    let Topic::State { id, sls } = &question.topic else {
        return super::explain::of_pillar(trees, facts, for_pillar, question);
    };
    facts.pillar = (trees.pillars).compile(facts.clone(), &question.pillar, for_pillar)?;
    let session = trees.session(facts, guarded(trees, Stage::States));
    compile::explain::state(&session, id, sls, opts.get_str("saltenv"))
}
