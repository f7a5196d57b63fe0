//! The `debconf` states.

use super::{Database, Selection};
use crate::declare::Pairs;
use crate::modules::{Plan, State, debconf};
use crate::protocol::Outcome;
use crate::system::files::{bytes_of, text_of};
use crate::system::source::{Location, Source};
use crate::system::{Error, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, refuse, state};

pub const STATES: &[State] = &[
    state!("debconf.set", set: Set),
    state!("debconf.set_file", set_file: SetFile),
];

const ALL_SET: &str = "All specified answers are already set";

arguments! {
    /// Answers a package's questions ahead of its installation.
    ///
    /// ```yaml
    /// postfix:
    ///   debconf.set:
    ///     - data:
    ///         postfix/mailname: {type: string, value: example.org}
    /// ```
    struct Set {
        /// The package.
        name: String,
        /// Each question with its `type` and `value`.
        data: Pairs,
    }
}

fn set(machine: &Observe, state: Set) -> Result<Plan> {
    let selection = |(question, answer): (&Value, &Value)| {
        let (Some(kind), Some(value)) = (answer.get("type"), answer.get("value")) else {
            refuse!("the answer to {question} needs a `type` and a `value`");
        };
        let is_true = value.is_truthy() && !value.to_string().eq_ignore_ascii_case("false");
        Ok(Selection {
            owner: state.name.clone(),
            question: question.to_string(),
            kind: kind.to_string(),
            value: if *kind == *"boolean" {
                is_true.to_string()
            } else {
                value.to_string()
            },
        })
    };
    let wanted: Vec<_> = state.data.0.iter().map(selection).collect::<Result<_>>()?;
    let database = Database::read(machine)?;
    let (known, due): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|one| database.has(one));
    if due.is_empty() {
        return Ok(Plan::unchanged(ALL_SET));
    }
    let mut comment: String = known
        .iter()
        .map(|one| format!("{} ", one.question))
        .collect();
    if !known.is_empty() {
        comment.insert_str(0, "Unchanged answers: ");
    }
    let changes = |prefix: &str| -> Map {
        let shown = |one: &Selection| match one.kind.as_str() {
            "password" => format!("{prefix}(password hidden)"),
            _ => format!("{prefix}{}", one.value),
        };
        due.iter().map(|one| (&one.question, shown(one))).collect()
    };
    let preview = Outcome::pending(&comment).with_changes(changes("New value: "));
    let done = Outcome::succeeded(comment).with_changes(changes(""));
    storing(&due, preview, done)
}

fn storing(due: &[Selection], preview: Outcome, done: Outcome) -> Result<Plan> {
    let lines = debconf::spell(due)?;
    Ok(Plan::change(preview, move |machine| {
        debconf::store(machine, bytes_of(&lines)).map(|()| done)
    }))
}

arguments! {
    /// Loads a file of answers in the format of `debconf-set-selections`.
    ///
    /// ```yaml
    /// mail-answers:
    ///   debconf.set_file:
    ///     - source: salt://mail/answers
    /// ```
    struct SetFile {
        /// Only a label.
        _name: String,
        /// The file's URL or path.
        source: String as SourceUrl,
        /// Renders the file first: `jinja`.
        template: Option<String> as Language,
        /// Variables for the template.
        _context: Map as Context,
        /// Variables for the template that `context` overrides.
        _defaults: Map as Defaults,
    }
    ignores ["saltenv"]
}

fn set_file(machine: &Observe, state: SetFile) -> Result<Plan> {
    let preview = Outcome::pending("Debconf selections would have been set.");
    let source = Source::new(&state.source);
    if matches!(source.location()?, Location::Local(path) if !path.exists()) {
        return Ok(Plan::waiting_for(
            preview,
            format!("{} does not exist", state.source),
        ));
    }
    let mut content = source.open_verified(machine)?;
    if state.template.is_some() {
        content = source.render(machine, content)?;
    }
    let bytes = content.bytes(machine)?;
    let mut due = Selection::parse_all(&text_of(&bytes))
        .map_err(|error| Error::Refused(format!("cannot read {}: {error}", state.source)))?;
    let database = Database::read(machine)?;
    due.retain(|one| !database.has(one));
    let done = Outcome::succeeded("Debconf selections were set.");
    if due.is_empty() {
        Ok(Plan::Settled(done))
    } else {
        storing(&due, preview, done)
    }
}
