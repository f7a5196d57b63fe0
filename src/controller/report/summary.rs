//! The table that closes a run on several hosts.

use super::tables::table;
use crate::protocol::Verdict;
use crate::visit::{Answer, StateResult, Status};

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub succeeded: usize,
    pub pending: usize,
    pub failed: usize,
    /// Those that list changes, which is what Salt's `changed=` counts.
    pub with_changes: usize,
    /// Those that changed something or would, though a preview may have no changes to list.
    pub changed: usize,
}

impl Counts {
    pub fn of(states: &[StateResult]) -> Self {
        let mut counts = Self::default();
        for state in states {
            let has_changes = !state.outcome.changes.is_empty();
            counts.with_changes += usize::from(has_changes);
            counts.changed += usize::from(has_changes || state.outcome.verdict == Verdict::Pending);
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
    status: Status,
    counts: Option<Counts>,
    result: String,
}

impl Row {
    pub fn new(host: &str, answer: &Answer) -> Self {
        let counts = match answer {
            Answer::States(states) => Some(Counts::of(states)),
            _ => None,
        };
        let result = match answer {
            Answer::Failed(failure) => failure.to_string(),
            _ => answer.status().name().into(),
        };
        Self {
            host: host.into(),
            status: answer.status(),
            counts,
            result: result.lines().next().unwrap_or_default().into(),
        }
    }
}

/// Failed hosts come last, where the eye ends up.
pub fn show(mut rows: Vec<Row>) -> String {
    rows.sort_by(|a, b| (a.status, &a.host).cmp(&(b.status, &b.host)));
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

/// Such as `7 ok, 2 changed, 1 failed`.
pub fn tally(statuses: impl Iterator<Item = Status> + Clone) -> String {
    let counts =
        Status::ALL.map(|status| (statuses.clone().filter(|s| *s == status).count(), status));
    let parts = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(parts.map(|(count, status)| format!("{count} {}", status.name()))).join(", ")
}
