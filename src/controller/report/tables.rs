//! Tables, and the `table` outputter.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use indexmap::IndexSet;

use super::paint::defuse;
use crate::map;
use crate::value::{Map, Value};
use crate::visit::Answer;

/// A mapping with more keys than these, such as all of a host's packages, gets a row for each.
const MOST_KEYS_ACROSS: usize = 8;

pub fn table(headings: &[impl ToString], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_BORDERS_ONLY)
        .set_header(headings.iter().map(ToString::to_string));
    for row in rows {
        table.add_row(row.iter().map(|cell| defuse(cell)));
    }
    if let Some((_, width)) = console::Term::stderr().size_checked() {
        table
            .set_width(width)
            .set_content_arrangement(ContentArrangement::Dynamic);
        // The first column names the row, by a host's or a job's ID, and gets copied in one piece.
        let widths = table.column_max_content_widths();
        if let Some(first) = table.column_mut(0).filter(|_| widths[0] <= width / 2) {
            first.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.to_string()
}

/// A row for each host, state, or member of a list.
pub fn answer_rows(answers: &[(String, Answer)]) -> Vec<Map> {
    let has_states = answers
        .iter()
        .any(|(_, answer)| matches!(answer, Answer::States(_)));
    let keys = answers
        .iter()
        .filter_map(|(_, answer)| fields_of(answer))
        .flat_map(|fields| fields.keys());
    let keys = IndexSet::<_>::from_iter(keys);
    let fits_across = keys.len() <= MOST_KEYS_ACROSS && !keys.contains(&Value::from("Host"));
    let mut rows = Vec::new();
    for (host, answer) in answers {
        let own = match answer {
            Answer::States(states) if !states.is_empty() => {
                Vec::from_iter(states.iter().map(|state| {
                    map! {
                        "ID" => &state.id,
                        "Function" => state.full_function(),
                        "Result" => state.result(),
                        "Comment" => &state.outcome.comment,
                    }
                }))
            }
            Answer::Failed(_) | Answer::Skipped(_) if has_states => vec![
                map! {"ID" => "", "Function" => "", "Result" => answer.status().name(), "Comment" => answer.to_value()},
            ],
            other => match fields_of(other).filter(|_| fits_across) {
                Some(fields) => vec![fields.clone()],
                None => rows_of(&other.to_value()),
            },
        };
        for mut row in own {
            // An answer must not put another name in the first column.
            let claimed = row
                .remove("Host")
                .map(|value| ("Host (answer)".into(), value));
            rows.push(
                map! {"Host" => host}
                    .into_iter()
                    .chain(claimed)
                    .chain(row)
                    .collect(),
            );
        }
    }
    rows
}

/// A mapping that is one record, as that of `grains.item` is, and not a set of records.
fn fields_of(answer: &Answer) -> Option<&Map> {
    let Answer::Value(returned) = answer else {
        return None;
    };
    let fields = returned.value.as_map();
    fields.filter(|fields| fields.values().any(|value| value.as_map().is_none()))
}

pub fn columns(rows: &[Map]) -> IndexSet<&Value> {
    rows.iter().flat_map(|row| row.keys()).collect()
}

pub fn rows_of(value: &Value) -> Vec<Map> {
    let columns = |value: &Value| {
        value
            .as_map()
            .cloned()
            .unwrap_or_else(|| map! {"Value" => value})
    };
    match value {
        Value::List(items) if !items.is_empty() => items.iter().map(columns).collect(),
        Value::Map(entries) if !entries.is_empty() => {
            let is_of_records = entries.values().all(|value| value.as_map().is_some());
            let row = |(key, value): (&Value, &Value)| match is_of_records {
                true => map! {"Key" => key}
                    .into_iter()
                    .chain(columns(value))
                    .collect(),
                false => map! {"Key" => key, "Value" => value},
            };
            entries.iter().map(row).collect()
        }
        other => vec![map! {"Value" => other}],
    }
}

pub fn of_rows(rows: &[Map]) -> String {
    let keys = columns(rows);
    let headings: Vec<_> = keys.iter().map(|key| defuse(&key.to_string())).collect();
    let cells = |row: &Map| {
        keys.iter()
            .map(|key| row.get(*key).map(Value::to_string).unwrap_or_default())
            .collect()
    };
    table(&headings, rows.iter().map(cells))
}
