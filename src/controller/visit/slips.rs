//! Slips in a job's arguments that would make it do more than was meant: a mistyped wish for a
//! preview, or the empty value of an unset variable.

use crate::calls::{Function, Site};
use crate::declare::{Call, Meaning, Parameter, Role};
use crate::diagnostic::Diagnostic;
use crate::modules::functions::Impact;
use crate::modules::states;
use crate::value::suggest::closest;
use crate::value::{Map, Value};

/// What Salt and other tools call a preview, in lower case and without punctuation.
const PREVIEW_WORDS: &str = "test testing testmode testonly testrun istest dry dryrun check \
    checkmode mock noact noop pretend preview simulate whatif";
/// One letter away from `test`, and yet meant as they stand.
const ORDINARY_WORDS: [&str; 5] = ["text", "dest", "rest", "best", "nest"];
/// A wrong reading of one of these changes a host that was to be left alone.
const SWITCHES: [&str; 4] = ["test", "dry_run", "concurrent", "failhard"];
/// Left out, each of these has a wider meaning: the highstate, the usual environment, root.
const LIMITS: &str = "mods topfn id_ id exclude whitelist saltenv pillarenv pillar \
    runas user cwd onlyif unless creates";
/// `state.single` would hand a misspelling of these to its state, which may ignore it.
const RUN_OPTIONS: [&str; 5] = ["saltenv", "pillarenv", "pillar", "concurrent", "failhard"];

pub(super) fn check(function: &Function, call: &Call) -> Result<(), Diagnostic> {
    let signature = function.signature;
    let runs_states = matches!(function.site, Site::States(_));
    let is_on_host = matches!(function.site, Site::Machine | Site::Reboot);
    let acts = is_on_host && function.effect != Impact::Pure && !function.is_probe;
    if !runs_states && !acts {
        return Ok(());
    }
    let refuse = |cause: String, hint: &str| {
        Err(Diagnostic::new(format!("cannot call {}", function.name), cause).hint(hint.to_owned()))
    };
    let is_plain = |p: &&Parameter| !matches!(p.role, Role::Rest | Role::Extra);
    let names = signature.parameters.iter().take_while(is_plain);
    let mut given = Map::from_iter(names.map(Parameter::name).zip(&call.positional));
    let names_state = signature.with_meaning(Meaning::StateFunction).next();
    let is_single = names_state.is_some();
    if let Some(word) = given.get("saltenv").filter(|_| runs_states)
        && (is_single || could_mean_preview(word))
    {
        let cause = format!("`{word}` stands where the environment would");
        return refuse(cause, "write `test=True` for a preview, or `saltenv=NAME`");
    }
    given.extend(&call.named);

    let state = names_state.and_then(|parameter| given.get_str(parameter.name()));
    let has_members = state.is_some_and(|state| states::has_members(state, &given));
    let state = state.and_then(states::find);
    for (name, value) in &given {
        let name = &*name.to_string();
        let is_declared =
            signature.declares(name) || state.is_some_and(|state| state.signature.declares(name));
        let unknown = format!("there is no argument `{name}`");
        if is_declared && SWITCHES.contains(&name) && !is_clear_switch(value) {
            let cause = format!("`{name}` must be True or False, not `{value}`");
            return refuse(cause, "an unset variable leaves it empty");
        }
        let is_name = runs_states && name == "name" && !(has_members && value.is_null());
        let is_limit = is_name || LIMITS.split(' ').any(|limit| limit == name);
        // MySQL's anonymous user is an empty argument by position.
        let may_be_empty = !runs_states && !call.named.contains_key(name);
        if is_limit && !may_be_empty && is_empty(name, value, runs_states) {
            let hint = "give it a value, or leave it out if that is what you mean";
            return refuse(format!("`{name}` is empty"), hint);
        }
        if is_declared {
            continue;
        }
        if asks_for_preview(name, value) {
            if runs_states || signature.declares("test") {
                return refuse(unknown, "did you mean `test`?");
            } else if *value != Value::Bool(false) {
                return refuse(unknown, "this function has no preview");
            }
        }
        let lower = name.to_lowercase();
        let exact = RUN_OPTIONS.into_iter().find(|option| *option == lower);
        if is_single && let Some(option) = exact.or(closest(&lower, RUN_OPTIONS)) {
            return refuse(unknown, &format!("did you mean `{option}`?"));
        }
    }
    Ok(())
}

/// Whether `name=value` reads as `test=True` to the one who typed it.
pub fn asks_for_preview(name: &str, value: &Value) -> bool {
    let name = squashed(name);
    if ORDINARY_WORDS.contains(&&*name) {
        return matches!(value, Value::Bool(_));
    }
    let is_near = |word| strsim::osa_distance(&name, word) == 1;
    PREVIEW_WORDS.split(' ').any(|word| word == name) || is_near("test") || is_near("dryrun")
}

/// Such as `test`, `--test`, `test:True` or `True`.
fn could_mean_preview(word: &Value) -> bool {
    let letters = squashed(&word.to_string());
    let name = letters.strip_suffix("true").unwrap_or(&letters);
    matches!(word, Value::Bool(_)) || asks_for_preview(name, word)
}

fn squashed(text: &str) -> String {
    let letters = text.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The text `False` is true to Python, so it is not clear.
fn is_clear_switch(value: &Value) -> bool {
    match value {
        Value::Bool(_) | Value::Int(0 | 1) => true,
        Value::Str(text) => text.eq_ignore_ascii_case("true"),
        _ => false,
    }
}

/// `exclude=[]` and `runas=None` are written on purpose: no unset variable gives them.
fn is_empty(name: &str, value: &Value, runs_states: bool) -> bool {
    match value {
        Value::Str(text) => text.chars().all(|c| c == ',' || c.is_whitespace()),
        Value::Null => runs_states,
        Value::List(items) => items.is_empty() && matches!(name, "mods" | "whitelist"),
        _ => false,
    }
}
