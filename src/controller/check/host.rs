//! Compiling a host's pillar and states without contacting it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::managed::Managed;
use super::states::audit;
use crate::calls::states::{Choice, StateJob};
use crate::compile::highstate::Highstate;
use crate::compile::top;
use crate::config::vault;
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Finding, Kind, Severity};
use crate::render::Stage;
use crate::roster::Target;
use crate::secrets::tokens;
use crate::secrets::veil::Veil;
use crate::top::{TopFile, load_all};
use crate::value::Map;
use crate::visit::Trees;
use crate::visit::absent::{facts, guarded, is_assumed};

/// How much is wanted of a host.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Faults,
    /// What its states hold too. The veil only notes the plain secrets.
    Contents(&'a Veil<'a>),
    /// The same, rendered with tokens in their place.
    VeiledContents(&'a Veil<'a>),
}

impl Depth<'_> {
    pub fn look_over(self, data: &mut Map) {
        match self {
            Self::Faults => {}
            Self::Contents(veil) => veil.draw_over(&mut data.clone()),
            Self::VeiledContents(veil) => veil.draw_over(data),
        }
    }
}

#[derive(Default)]
pub struct Checked {
    pub states: usize,
    pub findings: Vec<Finding>,
    /// The stores of secrets that were not looked into.
    pub unread: BTreeSet<String>,
    pub state_tops: Vec<Arc<TopFile>>,
    pub pillar_tops: Vec<Arc<TopFile>>,
    /// Empty for [`Depth::Faults`], or if the pillar did not compile.
    pub compiled: Option<Compiled>,
}

pub struct Compiled {
    /// With tokens for all secrets.
    pub pillar: Map,
    pub states: Vec<Managed>,
    /// Whether those are in the order of a run.
    pub is_ordered: bool,
    /// Those of the top files, and the errors: any state may be missing for them.
    pub general_faults: Vec<Diagnostic>,
    /// The SLS files that did not render.
    pub failed: HashSet<String>,
    /// The grains that were read, and that only the host could have given.
    pub assumed_grains: BTreeSet<String>,
}

/// `call` holds the arguments of `state.apply`.
pub fn check(trees: &Trees, target: &Target, given: &Map, call: &Call, depth: Depth) -> Checked {
    let mut checked = Checked::default();
    let faults = compile(trees, target, given, call, depth, &mut checked).err();
    let findings = faults.into_iter().flatten().map(Finding::from);
    checked.findings.extend(findings);
    checked
}

fn compile(
    trees: &Trees,
    target: &Target,
    given: &Map,
    call: &Call,
    depth: Depth,
    checked: &mut Checked,
) -> Result<(), Vec<Diagnostic>> {
    let Some(job) = StateJob::parse("state.apply", call.clone())? else {
        return Ok(());
    };
    let (options, mut request) = (&job.options, job.options.pillar_request());
    request.is_offline = true;
    let mut facts = facts(trees, target, given);
    facts.opts.extend(options.opts(&trees.config, false));
    let for_pillar = || guarded(trees, Stage::Pillar);
    let wants_tops = matches!(depth, Depth::Faults);
    if wants_tops {
        checked.pillar_tops = trees.pillars.top_files(facts.clone(), for_pillar());
    }
    let draft = trees
        .pillars
        .draft_whole(facts.clone(), &request, for_pillar());
    let draft = draft.inspect_err(|_| {
        let fault = Diagnostic::new(
            "the states",
            "they depend on the pillar, which did not compile",
        );
        checked.findings.push(Severity::Unchecked.of(fault));
    })?;
    let mut grains_read = draft.grains_read.clone();
    facts.pillar = draft.release();
    checked.unread = unread_in(&facts.pillar);
    let mut veiled = Map::new();
    if let Depth::Contents(veil) | Depth::VeiledContents(veil) = depth {
        veiled = facts.pillar.clone();
        veil.draw_over(&mut veiled);
    }
    if let Depth::VeiledContents(_) = depth {
        facts.pillar = veiled.clone();
    }

    let outside = guarded(trees, Stage::States);
    let session = trees.session(facts, outside.clone());
    let saltenv = options.saltenv(&trees.config);
    let (wanted, mut faults) = match job.choice {
        Choice::Sls(names) => (
            IndexMap::from([(saltenv.unwrap_or("base").into(), names)]),
            Vec::new(),
        ),
        _ => {
            if wants_tops {
                let path = trees.config.setting::<String>("state_top")?;
                checked.state_tops = load_all(&session, &path);
            }
            top::matches_partly(&session, saltenv, None)?
        }
    };
    if faults.is_empty() && wanted.values().all(Vec::is_empty) {
        let fault = Diagnostic::new("no top file gives this host any state", "");
        checked.findings.push(Severity::Warning.of(fault));
    }
    let wanted = top::only_listed(&session, wanted, options.whitelist());
    let (highstate, unrendered) = Highstate::render_partly(&session, &wanted);
    let errors = unrendered
        .iter()
        .filter(|fault| fault.kind() == Kind::Fault);
    let general_faults = Vec::from_iter(faults.iter().chain(errors).cloned());
    faults.extend(unrendered);
    let audited = audit(
        &session,
        highstate,
        &options.exclude.0,
        faults.is_empty(),
        depth,
    );
    checked.states = audited.count;
    checked.findings.extend(audited.findings);
    if !wants_tops {
        grains_read.extend(session.host_text().take_grains_read());
        grains_read.retain(is_assumed(trees, target, given));
        checked.compiled = Some(Compiled {
            pillar: veiled,
            states: audited.managed,
            is_ordered: audited.is_ordered,
            general_faults,
            failed: session.failed_sls(),
            assumed_grains: grains_read,
        });
    }
    checked
        .unread
        .extend(session.has_asked_vault().then(|| vault::NAME.into()));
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

fn unread_in(pillar: &Map) -> BTreeSet<String> {
    let mut stores = BTreeSet::new();
    let mut add = |text| {
        stores.extend(tokens::found_in(text).filter_map(|token| tokens::meaning(token)?.store));
    };
    let values = pillar.iter().flat_map(|(key, value)| [key, value]);
    values.for_each(|value| value.each_text(&mut add));
    stores
}

pub fn unread(store: &str) -> Diagnostic {
    Diagnostic::new(format!("the inside of {store}"), "no secret is read here")
}
