//! Compiling a host's pillar and states without contacting it.

use indexmap::IndexMap;

use super::states::audit;
use crate::calls::states::{Choice, StateJob};
use crate::compile::highstate::Highstate;
use crate::compile::top;
use crate::declare::Call;
use crate::diagnostic::{Diagnostic, Finding, Severity};
use crate::render::Stage;
use crate::roster::Target;
use crate::top::{TopFile, load_all};
use crate::value::Map;
use crate::visit::Trees;
use crate::visit::absent::{facts, guarded};

#[derive(Default)]
pub struct Checked {
    pub states: usize,
    pub findings: Vec<Finding>,
    pub state_tops: Vec<TopFile>,
    pub pillar_tops: Vec<TopFile>,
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
    let Some(job) = StateJob::parse("state.apply", call.clone())? else {
        return Ok(());
    };
    let (options, mut request) = (&job.options, job.options.pillar_request());
    request.is_offline = true;
    let mut facts = facts(trees, target, given);
    facts.opts.extend(options.opts(&trees.config, false));
    let for_pillar = || guarded(trees, Stage::Pillar);
    checked.pillar_tops = trees.pillars.top_files(facts.clone(), for_pillar());
    let pillar = trees.pillars.compile(facts.clone(), &request, for_pillar());
    facts.pillar = pillar.inspect_err(|_| {
        let fault = Diagnostic::new(
            "the states",
            "they depend on the pillar, which did not compile",
        );
        checked.findings.push(Severity::Unchecked.of(fault));
    })?;

    let outside = guarded(trees, Stage::States);
    let session = trees.session(facts, outside.clone());
    let saltenv = options.saltenv(&trees.config);
    let (wanted, mut faults) = match job.choice {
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
    let wanted = top::only_listed(&session, wanted, options.whitelist());
    let (highstate, unrendered) = Highstate::render_partly(&session, &wanted);
    faults.extend(unrendered);
    let (states, findings) = audit(&session, highstate, &options.exclude.0, faults.is_empty());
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
