//! What `salina check` prints.

use super::groups::names;
use super::paint::Color;
use super::{Format, Output};
use crate::check::Audit;
use crate::diagnostic::Severity;
use crate::map;
use crate::secrets::Masker;
use crate::value::Value;

pub fn show(output: &Output, audit: &Audit) {
    let masker = Masker::new();
    let findings = Vec::from_iter(audit.findings.iter().map(|(finding, hosts)| {
        let message = masker.text(&finding.diagnostic.to_string());
        (finding.severity, message, hosts)
    }));
    let count = |severity| findings.iter().filter(|it| it.0 == severity).count();
    if !matches!(
        output.style.format,
        None | Some(Format::Highstate | Format::Nested | Format::Summary)
    ) {
        let each = |(severity, message, hosts): (Severity, String, &Vec<String>)| map! {"severity" => severity.name(), "message" => message, "hosts" => hosts.clone()};
        return output.value(&Value::from_iter(findings.into_iter().map(each)));
    }
    let painter = output.style.painter();
    for (severity, message, hosts) in &findings {
        let color = match severity {
            Severity::Unchecked => Color::Cyan,
            Severity::Warning => Color::LightYellow,
            Severity::Error => Color::Red,
        };
        let hosts = if hosts.is_empty() {
            String::new()
        } else {
            format!("\n  on {}", names(hosts))
        };
        let message = super::paint::defuse(&format!("{message}{hosts}"));
        output.text(&format!(
            "{}: {message}\n\n",
            painter.paint(color, severity.name())
        ));
    }
    output.text(&format!(
        "hosts: {}, states: {}, errors: {}, warnings: {}, not checked: {}",
        audit.states.len(),
        audit.states.values().sum::<usize>(),
        count(Severity::Error),
        count(Severity::Warning),
        count(Severity::Unchecked),
    ));
}
