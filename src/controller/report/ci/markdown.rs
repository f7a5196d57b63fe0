//! Markdown, for a job summary or a pull request.

use crate::report::groups;
use crate::report::paint::{Painter, defuse};
use crate::report::summary::{Counts, tally};
use crate::visit::Answer;

pub fn document(jid: &str, function: &str, answers: &[(String, Answer)]) -> String {
    let tally = tally(answers.iter().map(|(_, answer)| answer.status()));
    let mut text = format!(
        "## salina {}\n\n{tally}. Job {}.\n\n",
        literal(function),
        literal(jid)
    );
    text += "| Host | Result | States | Changed | Failed |\n| --- | --- | --: | --: | --: |\n";
    for (host, answer) in answers {
        let numbers = match answer {
            Answer::States(states) => {
                let counts = Counts::of(states);
                format!("{} | {} | {}", states.len(), counts.changed, counts.failed)
            }
            _ => " | | ".into(),
        };
        text += &format!(
            "| {} | {} | {numbers} |\n",
            literal(host),
            answer.status().name()
        );
    }
    for group in groups::group(answers, Painter(false))
        .iter()
        .filter(|group| !group.details.is_empty())
    {
        // A fence that is longer than any in the host's text, so that the text cannot end it.
        let longest = group
            .details
            .split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        text += &format!(
            "\n### {}\n\n{fence}text\n{}\n{fence}\n",
            literal(&group.heading()),
            group.details
        );
    }
    text
}

fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for c in defuse(text).replace('\n', " ").chars() {
        escaped.extend(r"\`*_[]<>|&~#".contains(c).then_some('\\'));
        escaped.push(c);
    }
    escaped
}
