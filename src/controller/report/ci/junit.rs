//! JUnit XML: a suite for each host, and a case for each state.

use quick_xml::escape::escape;

use crate::outputters::Counts;
use crate::outputters::paint::{Painter, defuse};
use crate::protocol::Verdict;
use crate::report::groups;
use crate::visit::{Answer, Status};

struct Case {
    class: String,
    name: String,
    seconds: f64,
    status: Status,
    message: String,
    details: String,
}

fn cases(host: &str, function: &str, answer: &Answer, fails_on_drift: bool) -> Vec<Case> {
    let plain = Painter(false);
    match answer {
        Answer::States(states) if !states.is_empty() => {
            Vec::from_iter(states.iter().map(|state| Case {
                class: [host, &state.sls].join(".").trim_end_matches('.').into(),
                name: match state.name == state.id {
                    true => format!("{} {}", state.full_function(), state.id),
                    false => format!("{} {} ({})", state.full_function(), state.id, state.name),
                },
                seconds: state.duration.as_secs_f64(),
                status: if state.outcome.is_failure()
                    || (fails_on_drift && state.outcome.verdict == Verdict::Pending)
                {
                    Status::Failed
                } else {
                    Status::Ok
                },
                message: state.outcome.comment.clone(),
                details: groups::of_state(state, plain),
            }))
        }
        _ => {
            let details = groups::details(answer, plain);
            vec![Case {
                class: host.into(),
                name: function.into(),
                seconds: 0.0,
                status: answer.status(),
                message: details.clone(),
                details,
            }]
        }
    }
}

/// XML 1.0 has no way to write control codes, nor these two characters.
fn text(raw: &str) -> String {
    escape(defuse(raw).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let count = |status| cases.clone().filter(|case| case.status == status).count();
    let seconds = cases.clone().fold(0.0, |sum, case| sum + case.seconds);
    format!(
        r#"tests="{}" failures="{}" errors="0" skipped="{}" time="{seconds:.3}""#,
        cases.clone().count(),
        count(Status::Failed),
        count(Status::Skipped),
    )
}

pub fn document(function: &str, answers: &[(String, Answer)], fails_on_drift: bool) -> String {
    let suites: Vec<_> = answers
        .iter()
        .map(|(host, answer)| (host, cases(host, function, answer, fails_on_drift)))
        .collect();
    let all = totals(suites.iter().flat_map(|(_, cases)| cases));
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"salina {}\" {all}>\n",
        text(function)
    );
    for ((host, cases), (_, answer)) in suites.iter().zip(answers) {
        xml += &format!(
            "  <testsuite name=\"{}\" {}>\n",
            text(host),
            totals(cases.iter())
        );
        if let Answer::States(states) = answer {
            let changed = Counts::of(states).changed;
            xml += &format!(
                "    <properties><property name=\"changed\" value=\"{changed}\"/></properties>\n"
            );
        }
        for case in cases {
            let (message, details) = (
                text(case.message.lines().next().unwrap_or_default()),
                text(&case.details),
            );
            let body = match case.status {
                Status::Failed => format!("<failure message=\"{message}\">{details}</failure>"),
                Status::Skipped => format!("<skipped message=\"{message}\"/>"),
                _ => format!("<system-out>{details}</system-out>"),
            };
            let (class, name, seconds) = (text(&case.class), text(&case.name), case.seconds);
            xml += &format!(
                "    <testcase classname=\"{class}\" name=\"{name}\" time=\"{seconds:.3}\">{body}</testcase>\n"
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
