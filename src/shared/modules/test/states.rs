//! The `test` states.

use crate::declare::Extra;
use crate::modules::{Context, Plan, Reaction, State, Traits};
use crate::protocol::{Outcome, Verdict};
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

const TRAITS: Traits = Traits {
    reaction: Reaction::Nothing,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("test.nop", nop: Fixed, on_watch = fired),
    state!("test.succeed_without_changes", succeed: Fixed, on_watch = fired),
    state!("test.succeed_with_changes", succeed_with_changes: Fixed, on_watch = fired),
    state!("test.fail_without_changes", fail: Fixed, on_watch = fired),
    state!("test.fail_with_changes", fail_with_changes: Fixed, on_watch = fired),
    state!("test.configurable_test_state", configurable: Configurable, on_watch = fired),
    state!("test.show_notification", show_notification: Notification, on_watch = fired),
    state!("test.check_pillar", check_pillar: CheckPillar, on_watch = fired),
]);

arguments! {
    /// Gives the result that its name says, and does nothing else.
    ///
    /// ```yaml
    /// database-ready:
    ///   test.nop:
    ///     - require: [service: postgresql]
    /// ```
    struct Fixed {
        /// Any name.
        _name: String,
        /// The comment to give.
        comment: Option<String>,
        /// Anything else, for other states to `use`.
        _others: Extra,
    }
}

impl Fixed {
    fn outcome(self, verdict: Verdict) -> Outcome {
        let usual = if verdict == Verdict::Failed {
            "Failure!"
        } else {
            "Success!"
        };
        Outcome::new(verdict, self.comment.unwrap_or(usual.into()))
    }
}

fn pretended() -> Map {
    map! {"testing" => map! {"old" => "Unchanged", "new" => "Something pretended to change"}}
}

fn pretend(preview: Outcome, outcome: Outcome) -> Result<Plan> {
    let preview = Outcome {
        changes: outcome.changes.clone(),
        warnings: outcome.warnings.clone(),
        ..preview
    };
    Ok(Plan::change(preview, |_| Ok(outcome)))
}

fn nop(_: &Observe, _: Fixed) -> Result<Plan> {
    Ok(Plan::unchanged("Success!"))
}

fn succeed(_: &Observe, state: Fixed) -> Result<Plan> {
    Ok(Plan::Settled(state.outcome(Verdict::Succeeded)))
}

fn fail(_: &Observe, state: Fixed) -> Result<Plan> {
    let preview = Outcome::failed("If we weren't testing, this would be a failure!");
    pretend(preview, state.outcome(Verdict::Failed))
}

fn succeed_with_changes(_: &Observe, state: Fixed) -> Result<Plan> {
    let preview = Outcome::pending("If we weren't testing, this would be successful with changes");
    pretend(
        preview,
        state.outcome(Verdict::Succeeded).with_changes(pretended()),
    )
}

fn fail_with_changes(_: &Observe, state: Fixed) -> Result<Plan> {
    let preview = Outcome::pending("If we weren't testing, this would be failed with changes");
    pretend(
        preview,
        state.outcome(Verdict::Failed).with_changes(pretended()),
    )
}

fn fired<T>(context: &Context, _: T) -> Result<Plan> {
    let changes = map! {"Requisites with changes" => context.changed_watches.to_vec()};
    let outcome = Outcome::succeeded("Watch statement fired.");
    Ok(Plan::Settled(outcome.with_changes(changes)))
}

arguments! {
    /// Gives the result, changes and comment that it is told to.
    ///
    /// ```yaml
    /// flaky:
    ///   test.configurable_test_state:
    ///     - result: Random
    ///     - changes: False
    /// ```
    struct Configurable {
        /// Any name.
        _name: String,
        /// Whether to report changes: `True`, `False` or `Random`.
        changes: Value = Value::Bool(true),
        /// Whether to succeed: `True`, `False` or `Random`.
        result: Value = Value::Bool(true),
        /// The comment to give.
        comment: String = "",
        /// Warnings to give.
        warnings: Vec<String>,
        /// Lets `result: False` fail a preview too.
        allow_test_mode_failure: bool = false,
    }
}

fn configurable(_: &Observe, state: Configurable) -> Result<Plan> {
    let choose = |name: &str, value: &Value| match value {
        Value::Bool(flag) => Ok(*flag),
        Value::Str(word) if word.eq_ignore_ascii_case("random") => Ok(fastrand::bool()),
        _ => refuse!("`{name}` must be True, False or Random"),
    };
    let has_changes = choose("changes", &state.changes)?;
    let succeeds = choose("result", &state.result)?;
    let predicted = match (succeeds, has_changes) {
        (false, _) if state.allow_test_mode_failure => Verdict::Failed,
        (_, false) => Verdict::Succeeded,
        (_, true) => Verdict::Pending,
    };
    let comment = Some(state.comment.as_str()).filter(|comment| !comment.is_empty());
    let preview = Outcome::new(predicted, comment.unwrap_or("This is a test"));
    let outcome = Outcome {
        verdict: if succeeds {
            Verdict::Succeeded
        } else {
            Verdict::Failed
        },
        changes: if has_changes { pretended() } else { Map::new() },
        comment: state.comment,
        warnings: state.warnings,
    };
    pretend(preview, outcome)
}

arguments! {
    /// Shows a text in the run's report.
    ///
    /// ```yaml
    /// reboot-notice:
    ///   test.show_notification:
    ///     - text: Reboot when convenient.
    /// ```
    struct Notification {
        /// Any name.
        _name: String,
        /// The text.
        text: Value,
    }
}

fn show_notification(_: &Observe, state: Notification) -> Result<Plan> {
    Ok(Plan::unchanged(state.text.to_string()))
}

arguments! {
    /// Fails unless the pillar has these keys, with values of these kinds.
    ///
    /// ```yaml
    /// pillar-is-complete:
    ///   test.check_pillar:
    ///     - present: [db:password]
    ///     - integer: [db:port]
    ///     - failhard: True
    /// ```
    struct CheckPillar {
        /// Any name.
        _name: String,
        /// Keys that must exist.
        present: Vec<String> as PillarKeys,
        /// Keys that must hold a boolean.
        boolean: Vec<String> as PillarKeys,
        /// Keys that must hold a whole number.
        integer: Vec<String> as PillarKeys,
        /// Keys that must hold text.
        string: Vec<String> as PillarKeys,
        /// Keys that must hold a list.
        listing: Vec<String> as PillarKeys,
        /// Keys that must hold a mapping.
        dictionary: Vec<String> as PillarKeys,
        /// Lists the keys that pass, too.
        verbose: bool = false,
        /// The kind of each key's value. salina fills this in, so that no value leaves the controller.
        found: Map as PillarTypes,
    }
}

fn check_pillar(_: &Observe, state: CheckPillar) -> Result<Plan> {
    let checks = [
        (&state.present, None),
        (&state.boolean, Some("bool")),
        (&state.integer, Some("int")),
        (&state.string, Some("str")),
        (&state.listing, Some("list")),
        (&state.dictionary, Some("dict")),
    ];
    if checks.iter().all(|(keys, _)| keys.is_empty()) {
        refuse!("no pillar key is named for checking");
    }
    let (mut faults, mut passes) = (String::new(), String::new());
    for (keys, wanted) in checks {
        for key in keys {
            match (state.found.get_str(key), wanted) {
                (None, _) => faults += &format!("Pillar key \"{key}\" is missing.\n"),
                (Some(found), Some(wanted)) if found != wanted => {
                    faults += &format!("Pillar key \"{key}\" is not <class '{wanted}'>.\n");
                }
                (Some(found), _) => passes += &format!("- {key} (<class '{found}'>)\n"),
            }
        }
    }
    let verdict = if faults.is_empty() {
        Verdict::Succeeded
    } else {
        Verdict::Failed
    };
    if state.verbose && !passes.is_empty() {
        faults += &format!("Those keys passed the check:\n{passes}");
    }
    Ok(Plan::Settled(Outcome::new(verdict, faults)))
}
