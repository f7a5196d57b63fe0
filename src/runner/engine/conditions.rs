//! `onlyif`, `unless`, `creates` and `check_cmd`.

use std::path::Path;

use super::{Controls, slots};
use crate::protocol::Outcome;
use crate::system::{Machine, Result};
use crate::value::arguments::Call;
use crate::value::traverse::traverse;
use crate::value::{Map, Value};
use crate::{functions, refuse};

/// The state's outcome if a condition keeps it from running.
pub fn check(
    machine: &Machine,
    controls: &Controls,
    warnings: &mut Vec<String>,
) -> Result<Option<Outcome>> {
    let mut comments = Vec::new();
    let mut is_skipped = false;
    for (name, entries, skips_if) in [
        ("onlyif", &controls.onlyif, false),
        ("unless", &controls.unless, true),
    ] {
        let mut all_hold = None;
        for entry in entries {
            if !matches!(entry, Value::Str(_) | Value::Map(_)) {
                warnings.push(format!(
                    "`{name}: {entry}` has no effect, as in Salt: it takes a command or a `fun:`"
                ));
                continue;
            }
            // A command that cannot even start keeps the state from running, whichever the kind.
            all_hold = Some(holds(machine, controls, entry)?.unwrap_or(skips_if));
            if all_hold == Some(false) {
                break;
            }
        }
        if let Some(all_hold) = all_hold {
            comments.push(format!("{name} condition is {all_hold}"));
            is_skipped |= all_hold == skips_if;
        }
    }
    if let Some(creates) = &controls.creates {
        let exists = |path: &Value| Path::new(&path.to_string()).exists();
        let all_exist = creates.as_items().iter().all(exists);
        is_skipped |= all_exist;
        comments.push(match creates {
            _ if !all_exist => "Creates files not found".into(),
            Value::List(_) => "All files in creates exist".into(),
            path => format!("{path} exists"),
        });
    }
    Ok(is_skipped.then(|| Outcome::succeeded(comments.join("\n"))))
}

fn holds(machine: &Machine, controls: &Controls, entry: &Value) -> Result<Option<bool>> {
    let Value::Map(entry) = entry else {
        let mut options = controls.command_options.clone();
        options.extend(controls.runas.as_ref().map(|user| ("runas", user)));
        options.extend(controls.umask.map(|mask| ("umask", mask.to_string())));
        for excluded in &controls.cmd_opts_exclude {
            options.remove(excluded);
        }
        return Ok(succeeds(machine, entry, options).ok());
    };
    let mut filled = Value::Map(entry.clone());
    slots::fill(machine, &mut filled)?;
    let Some((function, call)) = filled.as_map().and_then(call_in) else {
        refuse!("a condition that is a mapping needs `fun`, the function to call");
    };
    let returned = functions::call(machine, &function, call)?;
    let value = match entry.get_str("get_return") {
        Some(path) => traverse(&returned.value, path, ":"),
        None => Some(&returned.value),
    };
    Ok(Some(
        returned.retcode == 0 && value.is_some_and(Value::is_truthy),
    ))
}

fn succeeds(machine: &Machine, command: &Value, options: Map) -> Result<bool> {
    let call = Call {
        positional: vec![command.clone()],
        named: options,
    };
    Ok(functions::call(machine, "cmd.retcode", call)?.retcode == 0)
}

fn call_in(entry: &Map) -> Option<(String, Call)> {
    let mut named = entry.clone();
    let function = named.remove("fun")?.to_string();
    let positional = named.remove("args").unwrap_or_default().as_items().to_vec();
    named.remove("get_return");
    Some((function, Call { positional, named }))
}

pub fn calls(controls: &Map) -> Vec<(String, Call)> {
    let conditions = ["onlyif", "unless"].map(|name| controls.get(name));
    let entries = conditions.into_iter().flatten().flat_map(Value::as_items);
    entries
        .filter_map(Value::as_map)
        .filter_map(call_in)
        .collect()
}

/// Lets `check_cmd` overrule the state's own result.
pub fn verify(machine: &Machine, commands: &[String], outcome: &mut Outcome) -> Result<()> {
    let mut verdict = Outcome::succeeded("check_cmd determined the state succeeded");
    for command in commands {
        if !succeeds(machine, &command.into(), Map::new())? {
            verdict = Outcome::failed("check_cmd determined the state failed");
            break;
        }
    }
    (outcome.verdict, outcome.comment) = (verdict.verdict, verdict.comment);
    Ok(())
}
