//! `salina check`.

use super::job::new_jid;
use super::{Chosen, Exit, Invocation, Stop};
use crate::check::{self, Audit};
use crate::config::text;
use crate::declare::Call;
use crate::diagnostic::Severity;
use crate::report::findings;
use crate::secrets::Masker;
use crate::visit::{Answer, Failure};

pub(super) fn run(invocation: &Invocation, target: &str, call: &Call) -> Result<Exit, Stop> {
    let flags = &invocation.flags.ci;
    let grains = flags
        .grains
        .as_deref()
        .map(text::read_yaml_mapping)
        .transpose()?
        .unwrap_or_default();
    let Chosen {
        trees,
        roster,
        targets,
    } = invocation.choose(&invocation.selection(target))?;
    let mut reports = flags.open(&new_jid(), "check", &targets)?;
    let audit = check::check(&trees, &roster, &targets, &grains, call);
    findings::show(invocation.output, &audit);

    let failing = if flags.strict {
        Severity::Warning
    } else {
        Severity::Error
    };
    let mut exit = Exit::Success;
    for host in audit.states.keys() {
        let answer = answer_for(host, &audit, failing);
        if !answer.is_success() {
            exit = Exit::HostFailed;
        }
        reports.keep(host, answer.masked(&Masker::new()));
    }
    reports.finish(exit as u8)?;
    Ok(exit)
}

fn answer_for(host: &String, audit: &Audit, failing: Severity) -> Answer {
    let own = audit
        .findings
        .iter()
        .filter(|(_, hosts)| hosts.is_empty() || hosts.contains(host));
    let (faults, remarks): (Vec<_>, Vec<_>) = own
        .map(|(finding, _)| finding)
        .partition(|finding| finding.severity >= failing);
    if faults.is_empty() {
        let remarks = remarks
            .iter()
            .map(|finding| format!("{}: {}", finding.severity.name(), finding.diagnostic));
        return Answer::Value(Vec::from_iter(remarks).into());
    }
    Answer::Failed(Failure::Compile(
        faults
            .iter()
            .map(|finding| finding.diagnostic.clone())
            .collect(),
    ))
}
