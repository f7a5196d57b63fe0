//! The `summary` outputter: hosts with the same result are shown once, and the odd ones last.

use indexmap::IndexMap;

use super::highstate::color_of;
use super::paint::{Color, Painter};
use super::{Style, nested, summary};
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value};
use crate::visit::{Answer, StateResult, Status};

/// More names than these would bury the result.
const MOST_NAMES: usize = 8;

pub struct Group<'a> {
    pub hosts: Vec<&'a str>,
    pub status: Status,
    pub details: String,
}

impl Group<'_> {
    pub fn heading(&self) -> String {
        format!("{}: {}", names(&self.hosts), self.status.name())
    }

    fn painted_heading(&self, painter: Painter) -> String {
        let color = match self.status {
            Status::Ok => Color::Green,
            Status::Changed => Color::Cyan,
            Status::WouldChange | Status::Skipped => Color::LightYellow,
            Status::Failed => Color::Red,
        };
        painter.paint(color, &self.heading())
    }
}

pub fn names(hosts: &[impl AsRef<str>]) -> String {
    let listed = Vec::from_iter(hosts.iter().take(MOST_NAMES).map(AsRef::as_ref)).join(", ");
    match hosts.len() {
        ..=1 => listed,
        count @ ..=MOST_NAMES => format!("{count} hosts ({listed})"),
        count => format!("{count} hosts ({listed}, ...)"),
    }
}

pub fn group(answers: &[(String, Answer)], painter: Painter) -> Vec<Group<'_>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (host, answer) in answers {
        groups
            .entry((answer.status(), details(answer, painter)))
            .or_default()
            .push(&**host);
    }
    groups.values_mut().for_each(|hosts| hosts.sort_unstable());
    groups.sort_by_cached_key(|(status, _), hosts| {
        (
            !status.is_success(),
            std::cmp::Reverse(hosts.len()),
            hosts[0],
        )
    });
    groups
        .into_iter()
        .map(|((status, details), hosts)| Group {
            hosts,
            status,
            details,
        })
        .collect()
}

pub fn show(answers: &[(String, Answer)], style: &Style) -> String {
    let painter = style.painter();
    let mut text = String::new();
    for group in group(answers, painter) {
        text += &format!("{}\n", group.painted_heading(painter));
        text.extend(group.details.lines().map(|line| format!("    {line}\n")));
        text.push('\n');
    }
    text + &summary::tally(answers.iter().map(|(_, answer)| answer.status()))
}

/// One line for what has run, and the details of a preview.
pub fn briefly_of(label: String, answer: Answer, style: &Style) -> String {
    let answers = [(label, answer)];
    let text = |group: Group| {
        let details = group
            .details
            .lines()
            .filter(|_| group.status == Status::WouldChange);
        group.painted_heading(style.painter())
            + &String::from_iter(details.map(|line| format!("\n    {line}")))
    };
    group(&answers, style.painter())
        .into_iter()
        .map(text)
        .collect()
}

/// Without what differs between any two runs: times and process IDs.
pub fn details(answer: &Answer, painter: Painter) -> String {
    match answer {
        Answer::States(states) => {
            let notable = states
                .iter()
                .filter(|state| !state.is_uneventful() || !state.outcome.warnings.is_empty());
            Vec::from_iter(notable.map(|state| of_state(state, painter))).join("\n")
        }
        Answer::Value(returned) => {
            let mut value = returned.value.clone();
            if let Value::Map(fields) = &mut value
                && fields.contains_key("retcode")
            {
                fields.remove("pid");
            }
            match value {
                Value::Map(fields) if !fields.is_empty() => {
                    briefly(fields, answer.is_success(), painter)
                }
                other => nested::show(&other, answer.is_success(), painter),
            }
        }
        Answer::Failed(failure) => painter.paint(Color::Red, &failure.to_string()),
        Answer::Skipped(why) => painter.paint(Color::LightYellow, why),
    }
}

pub fn of_state(state: &StateResult, painter: Painter) -> String {
    let (function, id, outcome) = (state.full_function(), &state.id, &state.outcome);
    // Salt's standing caveat on a preview would take two lines for every file.
    let comment = outcome
        .comment
        .split("\nNote: No changes made")
        .next()
        .unwrap_or_default();
    let comment = comment.trim().replace('\n', "\n    ");
    let mut lines = vec![painter.paint(color_of(state), &format!("{function} {id}: {comment}"))];
    let mut changes = outcome.changes.clone();
    changes.retain(|key, value| key != "pid" && value != "");
    if let Some(hosts) = state.of_other_hosts() {
        let answer = |results: Result<_, String>| {
            results.map_or_else(
                |why| Answer::Failed(Diagnostic::new(why, "").into()),
                Answer::States,
            )
        };
        let answers = Vec::from_iter(
            hosts
                .into_iter()
                .map(|(host, results)| (host, answer(results))),
        );
        for group in group(&answers, painter) {
            lines.push(format!("    {}", group.painted_heading(painter)));
            lines.extend(group.details.lines().map(|line| format!("        {line}")));
        }
    } else if !changes.is_empty() {
        let shown = briefly(changes, true, painter);
        lines.extend(shown.lines().map(|line| format!("    {line}")));
    }
    for warning in &outcome.warnings {
        lines.push(painter.paint(Color::LightRed, &format!("    {warning}")));
    }
    lines.join("\n")
}

/// One line for each entry that fits one, such as a package with its versions, and then the rest.
fn briefly(mut entries: Map, is_success: bool, painter: Painter) -> String {
    let color = if is_success { Color::Green } else { Color::Red };
    let mut lines = Vec::new();
    entries.retain(|key, value| {
        let line = in_one_line(value).map(|text| format!("{key}: {text}"));
        lines.extend(
            line.iter()
                .map(|line| painter.paint(color, line.trim_end())),
        );
        line.is_none()
    });
    if !entries.is_empty() {
        lines.push(nested::show(&entries.into(), is_success, painter));
    }
    lines.join("\n")
}

fn in_one_line(value: &Value) -> Option<String> {
    match value {
        Value::Map(change) if change.len() == 2 => {
            let side = |name| {
                let text = in_one_line(change.get(name)?)?;
                Some(if text.is_empty() {
                    "(none)".into()
                } else {
                    text
                })
            };
            Some(format!("{} -> {}", side("old")?, side("new")?))
        }
        Value::Map(_) | Value::List(_) => None,
        scalar => Some(scalar.to_string()).filter(|text| !text.contains('\n')),
    }
}
