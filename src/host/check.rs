//! Compiling a host's pillar and states without contacting it.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexMap;

use super::state_arguments::{self, Choice};
use super::{Offline, Trees, offline_outside, with_roster_grains};
use crate::compile::highstate::Highstate;
use crate::compile::package::audit::audit;
use crate::compile::top;
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::pillar::top::{TopFile, load_all};
use crate::render::{CallError, Facts, Outside, Session, Stage};
use crate::roster::Target;
use crate::system::grains;
use crate::value::arguments::Call;
use crate::value::{Map, Value};
use crate::{functions, map, pillar};

/// Hosts may have these although this machine does not.
const OCCASIONAL_GRAINS: &str = "biosreleasedate biosvendor biosversion boardname lsb_distrib_description \
    manufacturer osmajorrelease productname selinux serialnumber systemd uuid virtual_subtype";

#[derive(Default)]
pub struct Checked {
    pub states: usize,
    pub findings: Vec<Finding>,
    pub state_tops: Vec<TopFile>,
    pub pillar_tops: Vec<TopFile>,
}

/// Stands in for a host, and refuses what only the host can answer.
struct Absent {
    controller: Rc<dyn Outside>,
    /// A pillar's functions run on the controller.
    stage: Stage,
    has_skipped_mine: Cell<bool>,
}

impl Outside for Absent {
    fn has(&self, function: &str) -> bool {
        self.controller.has(function)
    }

    fn is_pure(&self, function: &str) -> bool {
        self.controller.is_pure(function)
    }

    fn call(&self, session: &Session, function: &str, call: Call) -> Result<Value, CallError> {
        let is_for_host = functions::find(function).is_some_and(|found| !found.is_pure);
        if self.stage == Stage::States && is_for_host {
            return Err(CallError::needs_host("this call"));
        }
        // The controller answers with an empty mine, and the rest of the file is checked with that.
        if function == "mine.get" {
            self.has_skipped_mine.set(true);
            session.note_guess();
        }
        self.controller.call(session, function, call)
    }

    fn deferred_grains(&self) -> Result<Map, CallError> {
        Err(CallError::needs_host(
            "a grain that is not in the roster, the cache or --grains",
        ))
    }
}

fn absent(trees: &Trees, stage: Stage) -> Rc<Absent> {
    Rc::new(Absent {
        controller: offline_outside(trees.states.clone()),
        stage,
        has_skipped_mine: Cell::new(false),
    })
}

/// `given` grains beat the cached ones. The ID stands in for the host's name in DNS.
fn facts(trees: &Trees, target: &Target, given: &Map) -> Facts {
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

/// `call` holds the arguments of `state.apply`.
pub fn check(trees: &Trees, target: &Target, given: &Map, call: &Call) -> Checked {
    let mut checked = Checked::default();
    let faults = compile(trees, target, given, call, &mut checked).err();
    let findings = faults.into_iter().flatten().map(Finding::from);
    checked.findings.extend(findings);
    checked
}

fn compile(
    trees: &Trees,
    target: &Target,
    given: &Map,
    call: &Call,
    checked: &mut Checked,
) -> Result<(), Vec<Diagnostic>> {
    let parsed = state_arguments::parse("state.apply", call.clone());
    let Some((_, choice, mut options)) =
        parsed.map_err(|failure| Diagnostic::new(failure.to_string(), ""))?
    else {
        return Ok(());
    };
    options.pillar.is_offline = true;
    let mut facts = facts(trees, target, given);
    facts.opts.extend(options.opts(&trees.config, false));
    let for_pillar = || absent(trees, Stage::Pillar);
    checked.pillar_tops = trees.pillars.top_files(facts.clone(), for_pillar());
    let pillar = trees
        .pillars
        .compile(facts.clone(), &options.pillar, for_pillar());
    facts.pillar = pillar.inspect_err(|_| {
        let fault = Diagnostic::new(
            "the states",
            "they depend on the pillar, which did not compile",
        );
        checked.findings.push(Severity::Unchecked.of(fault));
    })?;

    let outside = absent(trees, Stage::States);
    let session = Session::new(
        trees.renderer.clone(),
        trees.states.clone(),
        Stage::States,
        facts,
        outside.clone(),
    );
    let saltenv = options.saltenv(&trees.config);
    let (wanted, mut faults) = match choice {
        Choice::Sls(names) => (
            IndexMap::from([(saltenv.unwrap_or("base").into(), names)]),
            Vec::new(),
        ),
        _ => {
            checked.state_tops = load_all(&session, &trees.config.setting::<String>("state_top")?);
            top::matches_partly(&session, saltenv, None)?
        }
    };
    if faults.is_empty() && wanted.values().all(Vec::is_empty) {
        let fault = Diagnostic::new("no top file gives this host any state", "");
        checked.findings.push(Severity::Warning.of(fault));
    }
    let (highstate, unrendered) = Highstate::render_partly(&session, &wanted);
    faults.extend(unrendered);
    let (states, findings) = audit(&session, highstate, &options.exclude, faults.is_empty());
    checked.states = states;
    checked.findings.extend(findings);
    if outside.has_skipped_mine.get() {
        let cause = "it needs the hosts, so the templates were checked with an empty answer";
        (checked.findings).push(Severity::Unchecked.of(Diagnostic::new("`mine.get`", cause)));
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(faults)
    }
}
