//! `onlyif`, `unless`, `creates` and `check_cmd`.

use std::path::Path;

use crate::modules::cmd::run_guard;
use crate::modules::controls::{Controls, call_in};
use crate::modules::functions::{self, Impact};
use crate::modules::{plug_in, slots};
use crate::protocol::Outcome;
use crate::refuse;
use crate::system::{Act, Error, Result};
use crate::value::traverse::traverse;
use crate::value::{Map, Value};

/// The functions that only read in these modules neither wait nor reach another program's server.
const LOCAL_MODULES: [&str; 5] = ["file", "grains", "group", "service", "user"];

pub enum Ruling {
    Run,
    Skip(Outcome),
    /// A guard could not be tried, and no other keeps the state from running.
    Undecided(Error),
}

pub fn check(machine: &Act, controls: &Controls, slots: &[String]) -> Result<Ruling> {
    let mut comments = Vec::new();
    let (mut is_skipped, mut doubt) = (false, None);
    for (name, entries, skips_if) in [
        ("onlyif", &controls.onlyif, false),
        ("unless", &controls.unless, true),
    ] {
        let mut all_hold = None;
        for entry in entries {
            all_hold = match entry {
                Value::Bool(flag) => Some(*flag),
                // Like an empty list, this is written on purpose: no unset variable gives it.
                Value::Map(entry) if entry.is_empty() => continue,
                Value::Map(entry) => Some(call_holds(machine, entry, slots)?),
                command => match command_holds(machine, controls, command) {
                    Ok(holds) => Some(holds),
                    // What is to be so in a folder that does not exist is not so.
                    Err(_) if !skips_if && lacks_folder(controls) => Some(false),
                    Err(error) => {
                        doubt = Some(Error::Refused(format!("cannot tell `{name}`: {error}")));
                        None
                    }
                },
            };
            if all_hold != Some(true) {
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
    Ok(match doubt {
        _ if is_skipped => Ruling::Skip(Outcome::succeeded(comments.join("\n"))),
        Some(error) => Ruling::Undecided(error),
        None => Ruling::Run,
    })
}

fn command_options(controls: &Controls) -> Map {
    let mut options = controls.command_options.clone();
    options.extend(controls.runas.as_ref().map(|user| ("runas", user)));
    options.extend(controls.umask.map(|mask| ("umask", mask.to_string())));
    for excluded in &controls.cmd_opts_exclude {
        options.remove(excluded);
    }
    options
}

fn lacks_folder(controls: &Controls) -> bool {
    let options = command_options(controls);
    let folder = options.get_str("cwd").map(Path::new);
    folder.is_some_and(|folder| folder.is_absolute() && !folder.exists())
}

fn command_holds(machine: &Act, controls: &Controls, command: &Value) -> Result<bool> {
    let finished = run_guard(machine, command, command_options(controls))?;
    if finished.timed_out {
        refuse!("its command ran out of time");
    }
    if finished.code() < 0 {
        refuse!("its command was ended by signal {}", -finished.code());
    }
    Ok(finished.code() == 0)
}

fn call_holds(machine: &Act, entry: &Map, slots: &[String]) -> Result<bool> {
    let mut filled = Value::Map(entry.clone());
    slots::fill(machine, &mut filled, slots)?;
    let Some((function, call)) = filled.as_map().and_then(call_in) else {
        refuse!("a condition that is a mapping needs `fun`, the function to call");
    };
    let ask = || functions::call(machine, &function, call);
    let returned = match only_asks(machine, &function) {
        true => machine.only_asking(ask)?,
        false => ask()?,
    };
    let value = match entry.get_str("get_return") {
        Some(path) => traverse(&returned.value, path, ":"),
        None => Some(&returned.value),
    };
    Ok(returned.retcode == 0 && value.is_some_and(Value::is_truthy))
}

fn only_asks(machine: &Act, function: &str) -> bool {
    let module = function.split('.').next().unwrap_or_default();
    LOCAL_MODULES.contains(&module)
        && !plug_in::offers(machine, function)
        && functions::find(function).is_some_and(|found| found.impact <= Impact::Reads)
}

/// Lets `check_cmd` overrule the state's own result.
pub fn verify(machine: &Act, commands: &[String], outcome: &mut Outcome) -> Result<()> {
    let mut verdict = Outcome::succeeded("check_cmd determined the state succeeded");
    for command in commands {
        if run_guard(machine, &command.into(), Map::new())?.code() != 0 {
            verdict = Outcome::failed("check_cmd determined the state failed");
            break;
        }
    }
    (outcome.verdict, outcome.comment) = (verdict.verdict, verdict.comment);
    Ok(())
}
