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
    let findings = audit.findings.iter().map(|(finding, hosts)| {
        (
            finding.severity,
            masker.text(&finding.diagnostic.to_string()),
            hosts,
        )
    });
    if !matches!(
        output.style.format,
        None | Some(Format::Highstate | Format::Nested | Format::Summary)
    ) {
        let each = |(severity, message, hosts): (Severity, String, &Vec<String>)| map! {"severity" => severity.name(), "message" => message, "hosts" => hosts.clone()};
        return output.value(&Value::from_iter(findings.map(each)));
    }
    let painter = output.style.painter();
    for (severity, message, hosts) in findings {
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
    let count = |severity| {
        audit
            .findings
            .iter()
            .filter(|(finding, _)| finding.severity == severity)
            .count()
    };
    output.text(&format!(
        "hosts: {}, states: {}, errors: {}, warnings: {}, not checked: {}",
        audit.states.len(),
        audit.states.values().sum::<usize>(),
        count(Severity::Error),
        count(Severity::Warning),
        count(Severity::Unchecked),
    ));
}
