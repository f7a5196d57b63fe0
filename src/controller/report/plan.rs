//! `salina plan show`.

use super::ci::markdown::{self, literal};
use super::{Format, Output, groups};
use crate::jobs::Plan;
use crate::outputters::paint::defuse;
use crate::value::{Map, Value};

pub fn show(output: &Output, plan: &Plan) {
    let (head, preview) = (&plan.head, plan.preview());
    let call = plan.job().map(|job| job.call()).unwrap_or_default();
    let named = call
        .named
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let words = [head.function.clone()]
        .into_iter()
        .chain(call.positional.iter().map(Value::to_string))
        .chain(named);
    let dirty = if head.git_dirty {
        ", with uncommitted changes"
    } else {
        ""
    };
    let revision = head
        .git_revision
        .iter()
        .map(|commit| format!("Revision: {commit}{dirty}"));
    let mut lines = vec![
        format!("Job: {}", Vec::from_iter(words).join(" ")),
        format!("Hosts: {}", plan.hosts().join(", ")),
        format!("Flags: {}", head.flags.join(" ")),
        format!("Saved: {} by {}", head.saved, head.user),
    ];
    lines.extend(revision);
    match output.style.format {
        Some(Format::Markdown) => {
            let list = String::from_iter(lines.iter().map(|line| format!("- {}\n", literal(line))));
            output.text(&format!(
                "## salina plan\n\n{list}\n{}",
                markdown::results(&preview)
            ));
        }
        None | Some(Format::Summary) => {
            output.text(&format!(
                "{}\n\n{}",
                defuse(&lines.join("\n")),
                groups::show(&preview, &output.style)
            ));
        }
        Some(Format::Highstate | Format::Table | Format::Csv) => output.answers(preview),
        _ => {
            let mut all = plan.summary();
            all.insert(
                "preview",
                Map::from_iter(
                    preview
                        .iter()
                        .map(|(host, answer)| (host, answer.to_value())),
                ),
            );
            output.value(&all.into());
        }
    }
}
