//! Markdown, for a job summary or a pull request.

use crate::outputters::Counts;
use crate::outputters::paint::{Painter, defuse};
use crate::report::groups;
use crate::report::summary::tally;
use crate::visit::Answer;

pub fn document(jid: &str, function: &str, answers: &[(String, Answer)]) -> String {
    let tally = tally(answers.iter().map(|(_, answer)| answer.status()));
    let (function, jid) = (literal(function), literal(jid));
    format!(
        "## salina {function}\n\n{tally}. Job {jid}.\n\n{}",
        results(answers)
    )
}

/// A table of the hosts, and then the details.
pub fn results(answers: &[(String, Answer)]) -> String {
    let mut text = String::from(
        "| Host | Result | States | Changed | Failed |\n| --- | --- | --: | --: | --: |\n",
    );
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
        text += &format!(
            "\n### {}\n\n{}",
            literal(&group.heading()),
            fenced("text", &group.details)
        );
    }
    text
}

/// The fence is longer than any in the text, so that the text cannot end it.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}

pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for c in defuse(text).replace('\n', " ").chars() {
        escaped.extend(r"\`*_[]<>|&~#".contains(c).then_some('\\'));
        escaped.push(c);
    }
    escaped
}
