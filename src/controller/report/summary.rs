//! The table that closes a run on several hosts.

use super::tables::table;
use crate::jobs::history::Recording;
use crate::outputters::Counts;
use crate::visit::{Answer, Status};

pub struct Row {
    status: Status,
    /// The host and its result, and for a state run the three counts.
    cells: Vec<String>,
}

impl Row {
    pub fn new(host: &str, answer: &Answer, recording: &Recording) -> Self {
        let status = answer.status();
        let result = match answer {
            Answer::Failed(_) => match recording.of(answer) {
                Answer::Failed(failure) => failure.to_string(),
                _ => status.name().into(),
            },
            _ => status.name().into(),
        };
        let mut cells = vec![host.into(), result.lines().take(1).collect()];
        if let Answer::States(states) = answer {
            let counts = Counts::of(states);
            cells.extend([states.len(), counts.changed, counts.failed].map(|n| n.to_string()));
        }
        Self { status, cells }
    }
}

/// Failed hosts come last, where the eye ends up.
pub fn show(mut rows: Vec<Row>) -> String {
    rows.sort_by(|a, b| (a.status, &a.cells).cmp(&(b.status, &b.cells)));
    let headings = ["Host", "Result", "States", "Changed", "Failed"];
    let columns = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let cells = rows.into_iter().map(|row| row.cells);
    format!("\n{}", table(&headings[..columns], cells))
}

/// Such as `7 ok, 2 changed, 1 failed`.
pub fn tally(statuses: impl Iterator<Item = Status> + Clone) -> String {
    let counts =
        Status::ALL.map(|status| (statuses.clone().filter(|s| *s == status).count(), status));
    let parts = counts.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(parts.map(|(count, status)| format!("{count} {}", status.name()))).join(", ")
}
