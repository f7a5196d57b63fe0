//! A plug-in's calls of salina's own functions and states.

use crate::declare::{Call, Meaning, Signature};
use crate::modules::functions::{self, Impact};
use crate::modules::{Context, Plan, states};
use crate::protocol::python::Ask;
use crate::protocol::{CallError, Outcome, Verdict};
use crate::python::{OwnState, require_fit};
use crate::system::controller::ForPython;
use crate::system::{Act, Error, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

pub fn function(machine: &Act, python: &dyn ForPython, name: String, call: Call) -> Result<Value> {
    let Some(function) = functions::find(&name) else {
        return python.ask(Ask::Call {
            function: name,
            call,
        });
    };
    require_fit(function.signature, &call)?;
    let run = |call, _| (function.run)(machine, call);
    let returned = prepared(machine, python, &name, function.signature, false, call, run);
    if function.impact == Impact::ChangesGrains {
        python.send_grains();
    }
    Ok(returned?.value)
}

/// Gives the result in Salt's form, of a failure too.
pub fn state(machine: &Act, python: &dyn ForPython, asked: OwnState) -> Result<Value> {
    let OwnState {
        function,
        mut call,
        reacts,
        is_preview,
    } = asked;
    let declared = states::find(&function).ok_or_else(|| CallError::Unknown(function.clone()))?;
    let further = declared.signature.with_meaning(Meaning::Positional);
    let places = Vec::from_iter(["name"].into_iter().chain(further.map(|it| it.name())));
    if call.positional.len() > places.len() {
        let places = places.join("` and `");
        refuse!("{function} takes only `{places}` by position: give the other arguments by name");
    }
    call.named
        .extend(places.into_iter().zip(call.positional.drain(..)));
    let name = call.named.get("name").cloned().unwrap_or_default();
    let run = |Call {
                   named: arguments, ..
               },
               warnings| {
        let context = Context {
            machine,
            id: "",
            sls: "",
            arguments: &arguments,
            dependants: &Vec::new,
            required_paths: &Vec::new,
            changed_watches: &[],
            place: None,
        };
        let planner = if reacts {
            declared.on_watch
        } else {
            Some(declared.plan)
        };
        let plan = planner.map_or(Ok(Plan::unchanged("")), |plan| {
            plan(&context, arguments.clone())
        })?;
        match plan.with_warnings(warnings) {
            Plan::Rehearsed { rehearsal, .. } if is_preview => rehearsal(machine),
            plan if is_preview => Ok(plan.preview()),
            plan => plan.apply(machine),
        }
    };
    let outcome = match prepared(
        machine,
        python,
        &function,
        declared.signature,
        true,
        call,
        run,
    ) {
        Err(Error::Unlinked) => return Err(Error::Unlinked),
        outcome => outcome.unwrap_or_else(|error| Outcome::failed(error.to_string())),
    };
    let result = (outcome.verdict != Verdict::Pending).then_some(!outcome.is_failure());
    let mut result = map! {"name" => name, "result" => result, "changes" => outcome.changes, "comment" => outcome.comment};
    result.extend((!outcome.warnings.is_empty()).then_some(("warnings", outcome.warnings)));
    Ok(result.into())
}

/// Runs with the sources, templates and settings that the call needs, which costs a round trip only
/// if it needs any.
fn prepared<T>(
    machine: &Act,
    python: &dyn ForPython,
    name: &str,
    signature: &'static Signature,
    is_state: bool,
    call: Call,
    run: impl FnOnce(Call, Vec<String>) -> Result<T>,
) -> Result<T> {
    if is_complete(signature, &signature.name_all(&call)) {
        return run(call, Vec::new());
    }
    let prepared = python.prepare(name, is_state, call)?;
    let outer = machine.set_controller(Some(prepared.controller));
    let result = run(prepared.call, prepared.warnings);
    machine.set_controller(outer);
    result
}

fn is_complete(signature: &Signature, arguments: &Map) -> bool {
    use Meaning::{Command, Content, Language, LoginFile, LoginShell, Plain, Setting};
    let is_filled_in = |meaning, default: &str| {
        matches!(meaning, Setting(_) | LoginFile(_)) || (meaning == Language && !default.is_empty())
    };
    let is_plain = |name: String| {
        signature.accepts(&name)
            && matches!(
                signature.meaning_of(&name),
                Plain | Command | Content | LoginShell
            )
    };
    !signature
        .parameters
        .iter()
        .any(|it| is_filled_in(it.meaning, it.default))
        && arguments.keys().map(Value::to_string).all(is_plain)
}
