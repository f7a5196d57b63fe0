//! Salt's `highstate` outputter.

use std::fmt::{self, Write};

use super::nested::Tree;
use super::page::Page;
use super::paint::{Color, Painter};
use super::{Counts, StateResult};
use crate::protocol::Verdict;
use crate::value::spout::collected;

/// Where the values of a state's fields begin.
const MARGIN: usize = 14;

/// Each `_id` form shows a state's ID in place of its name.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(
    feature = "controller",
    derive(clap::ValueEnum),
    value(rename_all = "snake_case")
)]
pub enum StateOutput {
    #[default]
    Full,
    Terse,
    Mixed,
    Changes,
    Filter,
    FullId,
    TerseId,
    MixedId,
    ChangesId,
    FilterId,
}

#[derive(Default)]
pub struct Options {
    pub state_output: StateOutput,
    /// `state_verbose: False`.
    pub hides_uneventful: bool,
    /// For `filter`: the results (`True`, `False`, `None`) to leave out, and to give one line.
    pub excluded_results: Vec<String>,
    pub terse_results: Vec<String>,
}

impl StateOutput {
    fn is_filter(self) -> bool {
        matches!(self, Self::Filter | Self::FilterId)
    }

    fn is_terse_for(self, state: &StateResult, style: &Options) -> bool {
        match self {
            Self::Filter | Self::FilterId => {
                style.terse_results.contains(&state.result().to_string())
            }
            Self::Full | Self::FullId => false,
            Self::Terse | Self::TerseId => true,
            Self::Mixed | Self::MixedId => !state.outcome.is_failure(),
            Self::Changes | Self::ChangesId => state.is_uneventful(),
        }
    }

    fn name_of(self, state: &StateResult) -> &str {
        match self {
            Self::Full | Self::Terse | Self::Mixed | Self::Changes | Self::Filter => {
                state.shown_name()
            }
            _ => &state.id,
        }
    }
}

pub fn show(host: &str, states: &[StateResult], style: &Options, painter: Painter) -> String {
    collected(|out| write(host, states, style, painter, out))
}

pub fn write(
    host: &str,
    states: &[StateResult],
    style: &Options,
    painter: Painter,
    out: &mut dyn Write,
) -> fmt::Result {
    let (page, counts) = (&mut Page::new(out, painter), Counts::of(states));
    let host_color = match counts {
        Counts { failed: 1.., .. } => Color::Red,
        Counts { pending: 1.., .. } => Color::LightYellow,
        _ => Color::Green,
    };
    page.line(0, host_color, &[host, ":"])?;
    for state in states {
        if style.hides_uneventful && state.is_uneventful() && state.outcome.warnings.is_empty() {
            continue;
        }
        if style.state_output.is_filter()
            && style.excluded_results.contains(&state.result().to_string())
        {
            continue;
        }
        let color = color_of(state);
        let name = style.state_output.name_of(state);
        if style.state_output.is_terse_for(state, style) {
            page.line(0, color, &[&terse(state, name)])?;
        } else {
            full(state, name, style, page)?;
        }
        if !state.outcome.warnings.is_empty() {
            field(
                page,
                Color::LightRed,
                "Warnings",
                &state.outcome.warnings.join("\n"),
            )?;
        }
    }
    let closing = closing(host, states, &counts, painter);
    write!(page.out, "\n{}", closing.join("\n"))
}

pub fn color_of(state: &StateResult) -> Color {
    match state.outcome.verdict {
        Verdict::Failed => Color::Red,
        Verdict::Pending => Color::LightYellow,
        Verdict::Succeeded if state.outcome.changes.is_empty() => Color::Green,
        Verdict::Succeeded => Color::Cyan,
    }
}

fn field(page: &mut Page, color: Color, label: &str, text: &str) -> fmt::Result {
    const NEW_LINE: &str = "\n              ";
    let lead = &NEW_LINE[1..=MARGIN - label.len() - ": ".len()];
    match text.trim() {
        text if text.contains('\n') => page.line(
            0,
            color,
            &[lead, label, ": ", &text.replace('\n', NEW_LINE)],
        ),
        text => page.line(0, color, &[lead, label, ": ", text]),
    }
}

fn terse(state: &StateResult, name: &str) -> String {
    let result = match state.outcome.verdict {
        Verdict::Failed => "Failed",
        Verdict::Pending => "Differs",
        Verdict::Succeeded if state.outcome.changes.is_empty() => "Clean",
        Verdict::Succeeded => "Changed",
    };
    format!(
        "  Name: {name} - Function: {} - Result: {result} - Started: {} - Duration: {:?} ms",
        state.full_function(),
        state.start_time,
        state.milliseconds()
    )
}

fn full(state: &StateResult, name: &str, style: &Options, page: &mut Page) -> fmt::Result {
    let (color, painter) = (color_of(state), page.painter);
    page.line(0, color, &["----------"])?;
    field(page, color, "ID", &state.id)?;
    field(page, color, "Function", &state.full_function())?;
    if name != state.id {
        field(page, color, "Name", name)?;
    }
    field(page, color, "Result", &state.result().to_string())?;
    field(page, color, "Comment", &state.outcome.comment)?;
    field(page, color, "Started", &state.start_time)?;
    field(
        page,
        color,
        "Duration",
        &format!("{:?} ms", state.milliseconds()),
    )?;
    page.line(0, color, &["     Changes:   "])?;
    if let Some(hosts) = state.of_other_hosts() {
        for (host, states) in hosts {
            let text = match states {
                Ok(states) => show(&host, &states, style, painter),
                Err(why) => painter.paint(Color::Red, &format!("{host}: {why}")),
            };
            for line in text.lines() {
                page.begin_line(MARGIN)?;
                page.out.write_str(line)?;
            }
        }
    } else if !state.outcome.changes.is_empty() {
        let is_success = true;
        Tree { page, is_success }.add_map(&state.outcome.changes, MARGIN)?;
    }
    Ok(())
}

fn closing(host: &str, states: &[StateResult], counts: &Counts, painter: Painter) -> Vec<String> {
    let warned = states
        .iter()
        .filter(|s| !s.outcome.warnings.is_empty())
        .count();
    let kinds = [counts.succeeded, counts.pending, counts.failed];
    let most = kinds.into_iter().max().filter(|count| *count > 0);
    let width = "Succeeded: ".len() + most.map_or(0, |count| count.to_string().len());
    let rule = "-".repeat(width);
    let count = |color, label: &str, count: usize| {
        let width = width.saturating_sub(label.len() + 2);
        painter.paint(color, &format!("{label}: {count:>width$}"))
    };

    let mut succeeded = count(Color::Green, "Succeeded", counts.succeeded + counts.pending);
    let details = [
        (Color::LightYellow, "unchanged", counts.pending),
        (Color::Green, "changed", counts.with_changes),
    ];
    let details = details.iter().filter(|(.., count)| *count > 0);
    let details: Vec<_> = details
        .map(|(c, label, n)| painter.paint(*c, &format!("{label}={n}")))
        .collect();
    if !details.is_empty() {
        succeeded += &format!(" ({})", details.join(", "));
    }
    let failed_color = if counts.failed > 0 {
        Color::Red
    } else {
        Color::Cyan
    };
    let mut lines = vec![
        painter.paint(Color::Cyan, &format!("\nSummary for {host}\n{rule}")),
        succeeded,
        count(failed_color, "Failed", counts.failed),
    ];
    lines.extend((warned > 0).then(|| count(Color::LightRed, "Warnings", warned)));

    let (time, unit) = match states
        .iter()
        .fold(0.0, |sum, state| sum + state.milliseconds())
    {
        time if time > 999.0 => (time / 1000.0, "s"),
        time => (time, "ms"),
    };
    let (total, total_width, time_width) = (states.len(), width - 7, width - 5);
    let totals = format!(
        "{rule}\nTotal states run: {total:>total_width$}\nTotal run time: {time:>time_width$.3} {unit}"
    );
    lines.push(painter.paint(Color::Cyan, &totals));
    lines
}
