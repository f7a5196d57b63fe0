//! `salina check`.

use std::fs;
use std::path::Path;

use super::job::new_jid;
use super::{Chosen, Exit, Invocation, Stop};
use crate::config::text;
use crate::diagnostic::{Diagnostic, Severity};
use crate::fleet::audit::{self, Audit};
use crate::host::{Answer, Failure};
use crate::report::findings;
use crate::secrets::Masker;
use crate::value::arguments::{Call, FromValue};
use crate::value::{Map, yaml};

pub(super) fn run(invocation: &Invocation, target: &str, call: &Call) -> Result<Exit, Stop> {
    let flags = &invocation.flags.ci;
    let grains = flags
        .grains
        .as_deref()
        .map(read_grains)
        .transpose()?
        .unwrap_or_default();
    let Chosen {
        trees,
        roster,
        targets,
    } = invocation.choose(&invocation.selection(target))?;
    let mut reports = flags.open(&new_jid(), "check", &targets)?;
    let audit = audit::check(&trees, &roster, &targets, &grains, call);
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

fn read_grains(path: &Path) -> Result<Map, Diagnostic> {
    let fault = |cause: String| Diagnostic::new(format!("cannot read {}", path.display()), cause);
    let bytes = fs::read(path).map_err(|error| fault(error.to_string()))?;
    let text = text::decode(&bytes).map_err(|error| fault(error.to_string()))?;
    let document =
        yaml::load(&text).map_err(|error| fault(error.to_string()).at_line(error.line))?;
    let grains =
        Option::<Map>::from_value(document).map_err(|problem| fault(format!("it {problem}")))?;
    Ok(grains.unwrap_or_default())
}
