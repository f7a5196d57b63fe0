//! Checking what a web server answers.

use std::time::{Duration, Instant};

use super::Query;
use crate::declare::{Arguments, Call, Extra};
use crate::modules::{Plan, State};
use crate::protocol::{Outcome, Verdict};
use crate::system::{Observe, Result};
use crate::value::pattern::{Flags, Regex};
use crate::value::{Map, Value};
use crate::{arguments, refuse, state};

pub const STATES: &[State] = &[
    state!("http.query", query: Check),
    state!("http.wait_for_successful_query", wait_for_successful_query: Check),
];

arguments! {
    /// Sends a request, and fails unless the answer has a status or some text.
    /// `http.wait_for_successful_query` repeats it until it does. A preview sends nothing.
    ///
    /// ```yaml
    /// http://127.0.0.1:8080/health:
    ///   http.wait_for_successful_query:
    ///     - status: 200
    ///     - wait_for: 60
    /// ```
    struct Check {
        /// The URL.
        name: String,
        /// Text that the body of a successful answer must hold.
        r#match: Option<String>,
        /// `string`, or `pcre` for a regular expression.
        match_type: String = "string",
        /// The status that the answer must have.
        status: Option<Value>,
        /// `string`, `list` or `pcre`.
        status_type: String = "string",
        /// Seconds to keep trying: none for `http.query`, and otherwise 300 by default.
        wait_for: Option<Duration>,
        /// Seconds between tries. By default, half of one.
        request_interval: Option<Duration>,
        /// The arguments of the function `http.query`, such as `method` and `data`.
        kwargs: Extra,
    }
}

fn wait_for_successful_query(machine: &Observe, mut state: Check) -> Result<Plan> {
    state.wait_for.get_or_insert(Duration::from_secs(300));
    query(machine, state)
}

fn query(_: &Observe, state: Check) -> Result<Plan> {
    if state.r#match.is_none() && state.status.is_none() {
        refuse!("Either match text (match) or a status code (status) is required.");
    }
    let mut named = state.kwargs.0.clone();
    for name in named.keys().map(Value::to_string) {
        let hint = || {
            Check::SIGNATURE
                .suggest(&name)
                .or_else(|| Query::SIGNATURE.suggest(&name))
        };
        if !Query::SIGNATURE.accepts(&name)
            && let Some(hint) = hint()
        {
            refuse!("there is no argument `{name}` ({hint})");
        }
    }
    let mut strangers = Vec::new();
    named.retain(|name, _| {
        let is_known = Query::SIGNATURE.accepts(&name.to_string());
        strangers.extend((!is_known).then(|| format!("`{name}` is no argument, and is ignored")));
        is_known
    });
    named.extend([("status", true), ("text", true)]);
    named.insert("url", &state.name);
    let request = Query::parse(Call::named(named))?;

    let preview = Outcome::pending(state.judge(&Map::new())?.comment + " (TEST MODE)");
    Ok(Plan::change(preview, move |machine| {
        let started = Instant::now();
        loop {
            let answer = request.send(machine)?;
            let mut outcome = state.judge(&answer)?;
            if !outcome.is_failure() || started.elapsed() >= state.wait_for.unwrap_or_default() {
                let cause = answer.get("error").filter(|_| outcome.is_failure());
                outcome.warnings = strangers;
                outcome.warnings.extend(cause.map(Value::to_string));
                return Ok(outcome);
            }
            std::thread::sleep(state.request_interval.unwrap_or(Duration::from_millis(500)));
        }
    }))
}

impl Check {
    fn judge(&self, answer: &Map) -> Result<Outcome> {
        let finds = |pattern: &str, text: &str| -> Result<bool> {
            Ok(Regex::new(pattern, Flags::default())?
                .search(text)?
                .is_some())
        };
        let mut findings = Vec::new();
        if let Some(wanted) = &self.r#match {
            let text = answer.get_str("text").unwrap_or_default();
            findings.push(match self.match_type.as_str() {
                "string" => (
                    format!("Match text \"{wanted}\" was"),
                    text.contains(wanted),
                ),
                "pcre" => (
                    format!("Match pattern \"{wanted}\" was"),
                    finds(wanted, text)?,
                ),
                other => refuse!("`match_type` must be string or pcre, not {other}"),
            });
        }
        if let Some(wanted) = &self.status {
            let status = answer
                .get("status")
                .map(Value::to_string)
                .unwrap_or_default();
            let is_listed = wanted
                .as_items()
                .iter()
                .any(|one| one.to_string() == status);
            findings.push(match self.status_type.as_str() {
                "string" => (format!("Status {wanted} was"), is_listed),
                "list" if is_listed => (format!("Status {status} was"), true),
                "list" => (format!("Statuses {wanted} were"), false),
                "pcre" => (
                    format!("Status pattern \"{wanted}\" was"),
                    finds(&wanted.to_string(), &status)?,
                ),
                other => refuse!("`status_type` must be string, list or pcre, not {other}"),
            });
        }
        let sentences = findings.iter().map(|(subject, is_found)| match is_found {
            true => format!("{subject} found."),
            false => format!("{subject} not found."),
        });
        let verdict = match findings.iter().all(|(_, is_found)| *is_found) {
            true => Verdict::Succeeded,
            false => Verdict::Failed,
        };
        Ok(Outcome::new(
            verdict,
            sentences.collect::<Vec<_>>().join(" "),
        ))
    }
}
