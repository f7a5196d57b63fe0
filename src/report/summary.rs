//! The table that closes a run on several hosts.

use comfy_table::{ContentArrangement, Table, presets};

use super::paint::defuse;
use crate::host::{Answer, StateResult};
use crate::protocol::Verdict;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub succeeded: usize,
    pub pending: usize,
    pub failed: usize,
    pub changed: usize,
}

impl Counts {
    pub fn of(states: &[StateResult]) -> Self {
        let mut counts = Self::default();
        for state in states {
            counts.changed += usize::from(!state.outcome.changes.is_empty());
            match state.outcome.verdict {
                Verdict::Succeeded => counts.succeeded += 1,
                Verdict::Pending => counts.pending += 1,
                Verdict::Failed => counts.failed += 1,
            }
        }
        counts
    }
}

pub struct Row {
    host: String,
    pub is_success: bool,
    counts: Option<Counts>,
    result: String,
}

impl Row {
    pub fn new(host: &str, answer: &Answer) -> Self {
        let counts = match answer {
            Answer::States(states) => Some(Counts::of(states)),
            _ => None,
        };
        let result = match (answer, counts) {
            (Answer::Failed(failure), _) => failure.to_string(),
            _ if !answer.is_success() => "failed".into(),
            (_, Some(Counts { pending: 1.., .. })) => "would change".into(),
            (_, Some(Counts { changed: 1.., .. })) => "changed".into(),
            _ => "ok".into(),
        };
        Self {
            host: host.into(),
            is_success: answer.is_success(),
            counts,
            result: result.lines().next().unwrap_or_default().into(),
        }
    }
}

/// Failed hosts come last, where the eye ends up.
pub fn show(mut rows: Vec<Row>) -> String {
    rows.sort_by(|a, b| (!a.is_success, &a.host).cmp(&(!b.is_success, &b.host)));
    let headings = ["Host", "Result", "States", "Changed", "Failed"];
    let columns = if rows.iter().any(|row| row.counts.is_some()) {
        5
    } else {
        2
    };
    let cells = |row: Row| {
        let numbers = row
            .counts
            .map(|c| [c.succeeded + c.pending + c.failed, c.changed, c.failed]);
        let numbers = numbers
            .into_iter()
            .flatten()
            .map(|number| number.to_string());
        [row.host, row.result].into_iter().chain(numbers).collect()
    };
    format!(
        "\n{}",
        table(&headings[..columns], rows.into_iter().map(cells))
    )
}

pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_BORDERS_ONLY)
        .set_header(headings);
    if let Some((_, width)) = console::Term::stderr().size_checked() {
        table
            .set_width(width)
            .set_content_arrangement(ContentArrangement::Dynamic);
    }
    for row in rows {
        table.add_row(row.iter().map(|cell| defuse(cell)));
    }
    table.to_string()
}
