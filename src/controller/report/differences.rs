//! What `salina diff` has found, as text, Markdown or data.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::ci::markdown::{fenced, literal};
use super::groups::names;
use super::paint::{Color, Painter, defuse};
use super::{Format, Output, destination};
use crate::check::diff::{Argument, Change, Differences, Group, StateChange, Verdict};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::value::{Map, Value, json};

pub fn show(output: &Output, differences: &Differences) {
    match output.style.format {
        None | Some(Format::Highstate | Format::Nested | Format::Summary) => {
            output.text(&text(differences, output.style.painter()))
        }
        Some(Format::Markdown) => output.text(&markdown(differences)),
        _ => output.value(&data(differences).into()),
    }
}

pub fn write_report(
    mut file: File,
    path: &Path,
    differences: &Differences,
) -> Result<(), Diagnostic> {
    let written = file.write_all(markdown(differences).as_bytes());
    destination::fault_of(written, path.display()).map_or(Ok(()), Err)
}

/// The numbers of hosts.
fn counts(differences: &Differences) -> [(&'static str, usize); 4] {
    let is_unchecked = |it: &Change| matches!(it, Change::Unchecked(_) | Change::Unread(_));
    [
        ("hosts", differences.hosts.len()),
        (
            "with differences",
            differences.hosts_with(Change::is_difference),
        ),
        (
            "with errors",
            differences.hosts_with(|it| matches!(it, Change::Error(_))),
        ),
        ("not fully checked", differences.hosts_with(is_unchecked)),
    ]
}

fn summary(differences: &Differences) -> String {
    let counts = counts(differences).map(|(name, count)| format!("{name}: {count}"));
    counts.join(", ")
}

/// A host that gains or loses a secret is always named.
fn heading(group: &Group) -> String {
    let names_all = |it: &Change| matches!(it, Change::Secret(..) | Change::Host(_));
    match group.changes.iter().any(names_all) {
        true => group.hosts.join(", "),
        false => names(&group.hosts),
    }
}

/// One change, for people.
struct Entry {
    kind: &'static str,
    color: Color,
    subject: String,
    /// In the form of a diff.
    details: String,
}

fn kind_of(change: &Change) -> (&'static str, Color) {
    use Verdict::{Added, Changed, Removed};
    match change {
        Change::Host(Removed) => ("host removed", Color::LightRed),
        Change::Host(_) => ("host added", Color::Green),
        Change::Address { .. } => ("address changed", Color::Cyan),
        Change::Secret(Added, _) => ("gains a secret", Color::LightRed),
        Change::Secret(Changed, _) => ("secret changed", Color::Cyan),
        Change::Secret(Removed, _) => ("loses a secret", Color::LightYellow),
        Change::State(Added, _) => ("added", Color::Green),
        Change::State(Changed, _) => ("changed", Color::Cyan),
        Change::State(Removed, _) => ("no longer managed", Color::LightRed),
        Change::Order(_) => ("order changed", Color::Cyan),
        Change::Withheld(_) => ("not shown", Color::LightYellow),
        Change::Unchecked(_) | Change::Unread(_) => ("not checked", Color::LightYellow),
        Change::Error(_) => ("error", Color::Red),
    }
}

fn withheld(file: &str) -> String {
    format!("{file}: some of what differs there depends on the value of a secret")
}

fn entry(change: &Change) -> Entry {
    let (subject, details) = match change {
        Change::Host(_) => Default::default(),
        Change::Address { old, new } => (format!("from {old} to {new}"), String::new()),
        Change::Secret(_, place) => (place.clone(), String::new()),
        Change::State(_, state) => (state_subject(state), state_details(state)),
        Change::Order(diff) => (String::new(), diff.clone()),
        Change::Withheld(file) => (withheld(file), String::new()),
        Change::Unchecked(message) | Change::Unread(message) | Change::Error(message) => {
            let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
            (first.into(), rest.into())
        }
    };
    let (kind, color) = kind_of(change);
    Entry {
        kind,
        color,
        subject,
        details,
    }
}

fn state_subject(state: &StateChange) -> String {
    let StateChange {
        id,
        function,
        name,
        place,
        ..
    } = state;
    let name = match name.lines().next() {
        Some(first) if name != id => format!(", {first}"),
        _ => String::new(),
    };
    format!("{function} {id}{name} ({place})")
}

fn state_details(state: &StateChange) -> String {
    let style = json::Style {
        ensure_ascii: false,
        ..json::Style::default()
    };
    let mut details = String::new();
    for Argument { name, old, new } in &state.arguments {
        for (sign, value) in [('-', old), ('+', new)] {
            let line = |value| format!("{sign}{name}: {}\n", json::dump(value, &style));
            details.extend(value.as_ref().map(line));
        }
    }
    for (label, diff) in &state.contents {
        let separator = if diff.starts_with("@@") { "\n" } else { " " };
        details += &format!("# {label}:{separator}{}\n", diff.trim_end_matches('\n'));
    }
    details
}

fn text(differences: &Differences, painter: Painter) -> String {
    let mut text = String::new();
    for group in &differences.groups {
        text += &format!("{}:\n", defuse(&heading(group)));
        for entry in group.changes.iter().map(entry) {
            let colon = if entry.subject.is_empty() { "" } else { ": " };
            let kind = painter.paint(entry.color, entry.kind);
            text += &format!(
                "  {kind}{colon}{}\n",
                defuse(&entry.subject.replace('\n', " "))
            );
            for line in entry.details.split_terminator('\n') {
                let line = match line.chars().next() {
                    Some('+') => painter.paint(Color::Green, line),
                    Some('-') => painter.paint(Color::Red, line),
                    _ => defuse(line),
                };
                text += &format!("    {line}\n");
            }
        }
        text += "\n";
    }
    text + &summary(differences)
}

fn markdown(differences: &Differences) -> String {
    let Differences {
        revision, commit, ..
    } = differences;
    let (revision, summary) = (literal(revision), summary(differences));
    let mut text = format!("## salina diff {revision}\n\nSince {commit:.12}; {summary}.\n");
    for group in &differences.groups {
        text += &format!("\n### {}\n", literal(&heading(group)));
        for entry in group.changes.iter().map(entry) {
            let colon = if entry.subject.is_empty() { "" } else { ": " };
            text += &format!("\n**{}**{colon}{}\n", entry.kind, literal(&entry.subject));
            if !entry.details.is_empty() {
                text += "\n";
                text += &fenced("diff", &defuse(entry.details.trim_end_matches('\n')));
            }
        }
    }
    text
}

fn data(differences: &Differences) -> Map {
    let group = |group: &Group| {
        let changes = Value::from_iter(group.changes.iter().map(change_data));
        map! {"hosts" => group.hosts.clone(), "changes" => changes}
    };
    let counts = counts(differences).map(|(name, count)| (name.replace(' ', "_"), count));
    map! {
        "revision" => &differences.revision,
        "commit" => &differences.commit,
        "summary" => Map::from_iter(counts),
        "groups" => Value::from_iter(differences.groups.iter().map(group)),
    }
}

fn change_data(change: &Change) -> Map {
    let mut data = map! {"kind" => kind_of(change).0};
    data.extend(match change {
        Change::Host(_) => Map::new(),
        Change::Address { old, new } => map! {"old" => old, "new" => new},
        Change::Secret(_, place) => map! {"secret" => place},
        Change::Order(diff) => map! {"diff" => diff},
        Change::Withheld(file) => map! {"message" => withheld(file)},
        Change::Unchecked(message) | Change::Unread(message) | Change::Error(message) => {
            map! {"message" => message}
        }
        Change::State(_, state) => {
            let argument = |Argument { name, old, new }: &Argument| {
                let sides = [("old", old), ("new", new)].into_iter();
                let sides = sides.filter_map(|(side, value)| Some((side, value.clone()?)));
                (name.clone(), Map::from_iter(sides))
            };
            let content =
                |(source, diff): &(String, String)| map! {"source" => source, "diff" => diff};
            map! {
                "id" => &state.id, "function" => &state.function, "name" => &state.name,
                "at" => &state.place,
                "arguments" => Map::from_iter(state.arguments.iter().map(argument)),
                "contents" => Value::from_iter(state.contents.iter().map(content)),
            }
        }
    });
    data
}
