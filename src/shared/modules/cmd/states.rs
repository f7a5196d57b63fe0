//! Commands and scripts as states.

use super::launch::{Finished, Launch, fetch_script, split_words};
use crate::modules::{Plan, Reaction, State, Traits};
use crate::protocol::{Outcome, Verdict};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value, json};
use crate::{arguments, map, refuse, state};

/// A command that was written for one user and folder must not run as root, in root's home.
const NOT_BLANK: [(&str, &str); 2] = [
    ("cwd", "to run in the user's home"),
    ("runas", "to run as the login's user"),
];

const TRAITS: Traits = Traits {
    reaction: Reaction::Command,
    ..Traits::USUAL
};

pub const STATES: &[State] = &TRAITS.of([
    state!("cmd.run", run: Run, on_watch = run, not_blank = NOT_BLANK),
    state!("cmd.wait", wait: Run, on_watch = run, not_blank = NOT_BLANK),
    state!("cmd.watch", wait: Run, on_watch = run, not_blank = NOT_BLANK),
    state!("cmd.script", script: Script, on_watch = script, not_blank = NOT_BLANK),
    state!("cmd.wait_script", wait: Script, on_watch = script, not_blank = NOT_BLANK),
]);

arguments! {
    /// Runs a command. `cmd.wait` and `cmd.watch` run it only when a watched state has changed.
    ///
    /// ```yaml
    /// migrate:
    ///   cmd.run:
    ///     - name: bin/migrate
    ///     - cwd: /srv/app
    ///     - runas: app
    ///     - onchanges: [git: app]
    /// ```
    struct Run {
        /// Shell text.
        name: String as Command,
        launch: Launch as Included,
        /// The command says whether it changed anything: JSON, or a last line such as
        /// `changed=yes comment='done'`. A list with `test_name` gives the command for previews.
        stateful: Value = Value::Null,
        /// Counts running out of time as success.
        ignore_timeout: bool = false,
        /// Sends standard error to standard output.
        redirect_stderr: bool = false,
        /// Renders the command as a template first.
        _template: Option<String> as Language,
    }
    ignores ["ignore_retcode", "quiet"]
}

fn wait<T>(_: &Observe, _: T) -> Result<Plan> {
    Ok(Plan::unchanged(""))
}

fn run(_: &Observe, state: Run) -> Result<Plan> {
    let (launch, merge_stderr) = (state.launch, state.redirect_stderr);
    let (name, ignore_timeout) = (state.name, state.ignore_timeout);
    let preview = Outcome::pending(format!("Command \"{name}\" would have been executed"));
    let preview = preview.with_changes(map! {"cmd" => &name});
    let start = move |machine: &Act, name: &str| {
        require_folder(&launch)?;
        let mut finished = launch.command(machine, &name.into(), merge_stderr)?;
        if finished.timed_out && ignore_timeout {
            finished.retcode = Some(0);
        }
        Ok((finished, format!("Command \"{name}\" run")))
    };
    Ok(plan(name, &state.stateful, preview, start))
}

arguments! {
    /// Fetches a script and runs it. `cmd.wait_script` runs it only when a watched state has changed.
    ///
    /// ```yaml
    /// enrol:
    ///   cmd.script:
    ///     - source: salt://backup/enrol.sh
    ///     - args: --site west
    ///     - creates: /etc/backup/key
    /// ```
    struct Script {
        /// The script's source, unless `source` gives it. Words after the first are arguments.
        name: String as ScriptLine,
        /// A `salt://` URL, a web address or a path on the host.
        source: Option<String> as SourceUrl,
        /// The script's arguments, as text or a list.
        args: Value = Value::Null,
        /// `jinja` renders the script first.
        template: Option<String> as Language,
        /// Variables for the template.
        _context: Map as Context,
        /// Variables for the template, which `context` overrides.
        _defaults: Map as Defaults,
        launch: Launch as Included,
        /// As for `cmd.run`.
        stateful: Value = Value::Null,
    }
}

fn script(_: &Observe, state: Script) -> Result<Plan> {
    let launch = state.launch;
    let (name, source, args) = (state.name, state.source, state.args);
    let is_template = state.template.is_some();
    let preview = Outcome::pending(format!("Command '{name}' would have been executed"));
    let start = move |machine: &Act, name: &str| {
        require_folder(&launch)?;
        let (first, rest) = name.split_once(' ').unwrap_or((name, ""));
        let arguments = if args.is_truthy() {
            args.clone()
        } else {
            rest.into()
        };
        let url = source.as_deref().unwrap_or(first);
        let (file, content) = fetch_script(machine, url, is_template)?;
        let finished = launch.script(machine, &file, &content, None, &arguments)?;
        Ok((finished, format!("Command '{name}' run")))
    };
    Ok(plan(name, &state.stateful, preview, start))
}

fn require_folder(launch: &Launch) -> Result<()> {
    match launch.folder() {
        Some(cwd) if !cwd.is_dir() => {
            refuse!(
                "Desired working directory \"{}\" is not available",
                cwd.display()
            )
        }
        _ => Ok(()),
    }
}

/// `start` runs the command of the given name, and says how it went.
fn plan(
    name: String,
    stateful: &Value,
    mut preview: Outcome,
    start: impl Fn(&Act, &str) -> Result<(Finished, String)> + Clone + 'static,
) -> Plan {
    let is_stateful = stateful.is_truthy();
    let outcome_of = move |machine: &Act, name: &str| {
        let (finished, comment) = start(machine, name)?;
        let outcome = match finished.code() {
            0 => Outcome::succeeded(comment),
            _ => Outcome::failed(comment),
        };
        Ok(match is_stateful {
            true => as_reported(outcome.verdict, &finished.whole()?),
            false => outcome.with_changes(finished.to_map()),
        })
    };
    let act = outcome_of.clone();
    let action = move |machine: &Act| act(machine, &name);
    let test_name = stateful.as_items().iter().find_map(|o| o.get("test_name"));
    let Some(test_name) = test_name.map(Value::to_string) else {
        if is_stateful {
            preview.changes = Map::new();
        }
        return Plan::change(preview, action);
    };
    let rehearsal = move |machine: &Act| {
        let mut outcome: Outcome = outcome_of(machine, &test_name)?;
        if !outcome.is_failure() && !outcome.changes.is_empty() {
            outcome.verdict = Verdict::Pending;
        }
        Ok(outcome)
    };
    Plan::Rehearsed {
        rehearsal: Box::new(rehearsal),
        action: Box::new(action),
    }
}

/// The outcome of a `stateful` command, from what it printed.
fn as_reported(verdict: Verdict, finished: &Finished) -> Outcome {
    let output = &finished.stdout;
    if output.is_empty() {
        return Outcome::new(verdict, &finished.stderr);
    }
    let (mut report, other_output) = match json::load(output) {
        Ok(Value::Map(report)) => (report, ""),
        Ok(_) => return Outcome::failed("script JSON output must be a JSON object (e.g., {})!"),
        Err(_) => {
            let (before, last) = output.rsplit_once('\n').unwrap_or(("", output));
            let pair = |word: &String| {
                word.split_once('=')
                    .map(|(k, v)| (k.to_owned(), v.to_owned()))
            };
            let pairs = split_words(last).ok();
            let Some(report) = pairs.and_then(|words| words.iter().map(pair).collect()) else {
                let comment = "Failed parsing script output! \
                               Stdout must be JSON or a line of name=value pairs.";
                return Outcome::failed(comment).with_changes(finished.to_map());
            };
            (report, before)
        }
    };
    let comment = report.remove("comment").unwrap_or("".into());
    let outcome = Outcome::new(verdict, comment.to_string());
    let changed = report.get("changed").map_or("no".into(), Value::to_string);
    match changed.to_lowercase().as_str() {
        "no" | "false" | "0" => outcome,
        "yes" | "true" | "1" => {
            for (key, value) in finished.to_map() {
                report.entry(key).or_insert(value);
            }
            report.insert("stdout", other_output);
            outcome.with_changes(report)
        }
        _ => Outcome::failed(format!("`changed` must be yes or no, not {changed}")),
    }
}
