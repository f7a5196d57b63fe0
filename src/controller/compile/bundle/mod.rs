//! Turning a lowstate into a bundle that holds all that its states need, and no more.

pub mod inline;
mod python;
pub mod scope;
mod strays;
mod supplies;
mod ties;

use indexmap::IndexSet;

use super::lowstate::{Chunk, Course, Lowstate};
use super::requisites::is_wiring;
use super::{Result, salt_states, unless_faulty};
use crate::declare::{Arguments, Meaning, Signature};
use crate::diagnostic::Diagnostic;
use crate::fileserver::parse_url;
use crate::modules::controls::{Controls, calls_of};
use crate::modules::slots::PREFIX as SLOT_PREFIX;
use crate::modules::{State, functions, states};
use crate::plugins::Salt;
use crate::protocol::python::{Grant, Kind};
use crate::protocol::{Bundle, BundledState, Step};
use crate::render::{Session, TRUST_TEMPLATE};
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};
use scope::Scope;

pub use supplies::Supplies;

/// The arguments of a state that its `onlyif` and `unless` commands share.
const COMMAND_OPTIONS: [&str; 6] = [
    "cwd",
    "env",
    "prepend_path",
    "shell",
    "success_retcodes",
    "timeout",
];

/// The bundle for this course of the lowstate. What does not travel with it stays in `supplies`.
pub fn build(
    session: &Session,
    lowstate: &Lowstate,
    Course { steps, groups }: Course,
    supplies: &Supplies,
) -> Result<Bundle> {
    let used: IndexSet<usize> = steps.iter().map(Step::state).collect();
    let mut faults = Vec::new();
    let mut states = vec![BundledState::default(); lowstate.chunks.len()];

    let mut is_settled = true;
    for &at in &used {
        match bundle_state(session, &lowstate.chunks[at], supplies, is_settled) {
            Ok(state) => {
                is_settled &= !state.changes_grains && !state.controls.is_set("reload_pillar");
                states[at] = state;
            }
            Err(fault) => faults.push(fault),
        }
    }

    let groups = ties::tie(&mut states, &used, &lowstate.needs, groups);
    let of_state = |at: &usize| {
        supplies
            .scope(states[*at].attachments.scope)?
            .python
            .clone()
    };
    let needs_python = used
        .iter()
        .filter(|at| states[**at].attachments.python.is_some())
        .find_map(of_state);
    let granted = |file: String| session.grant(&file).map(|grant| (file, grant));
    let python = needs_python
        .or(session.python_wanted_on_host())
        .map(granted)
        .transpose();
    let bundle = Bundle {
        python: python
            .map_err(|refusal| faults.push(refusal.into()))
            .unwrap_or_default(),
        version: Bundle::VERSION,
        states,
        groups,
        steps,
        blobs: supplies.take_bundled(),
    };
    unless_faulty(bundle, faults)
}

/// `is_settled` says that no earlier state can change the grains or the pillar.
pub fn bundle_state(
    session: &Session,
    chunk: &Chunk,
    supplies: &Supplies,
    is_settled: bool,
) -> std::result::Result<BundledState, Diagnostic> {
    let plug_in = python::plug_in_for(session, chunk);
    let mut state = bare_state(chunk);
    state.language = plug_in
        .as_ref()
        .map(|it| python::language_of(chunk, it))
        .unwrap_or_default();
    let (declared, mut strays) = (states::of(&state), Map::new());
    match declared {
        Some(declared) => {
            let language = state.language;
            (state, strays) = sort_arguments(session, chunk, declared);
            state.language = language;
        }
        None => state.failure = Some(unknown(session, chunk)?),
    }
    if let Some(plug_in) = &plug_in {
        state.arguments = python::low(chunk, plug_in);
    }
    let signature = declared.map_or(Signature::EMPTY, |declared| declared.signature);
    state.slots = slots_of(session, &state);
    let may_render_ahead = is_settled && !state.has_slots();
    let environment = chunk
        .arguments
        .get_str("saltenv")
        .or(chunk.arguments.get_str("__env__"))
        .unwrap_or(&chunk.origin.sls.environment);
    inline::add_settings(session, signature, &mut state.arguments);
    let arguments = state.arguments.clone();
    let mut scope = Scope {
        strays,
        calls: calls_of(&state),
        slots: state.slots.clone(),
        signs: signature
            .given(Meaning::SigningPolicy, &arguments)
            .is_some(),
        ..Scope::new(
            session,
            &state.full_function(),
            signature,
            arguments,
            environment,
        )
    };
    let on_host = |(name, _): &(String, _)| {
        let found = session.plug_in(name, session.own_callee(name).is_some())?;
        found.is_on_host.then(|| (name.clone(), found.plug_in))
    };
    let (called, mut plug_ins): (Vec<_>, Vec<_>) = scope.calls.iter().filter_map(on_host).unzip();
    plug_ins.splice(..0, plug_in);
    scope.python = plug_ins.first().map(|first| first.shown.clone());
    let grant = scope
        .python
        .as_ref()
        .map(|file| session.grant(file))
        .transpose();
    let grant =
        grant.map_err(|refusal| chunk.origin.fault(format!("`{}`: {refusal}", chunk.id)))?;
    state.changes_grains = states::traits_of(&state).changes_grains
        || plug_ins
            .iter()
            .any(|plug_in| python::may_change_data(plug_in))
        || state.controls.is_set("reload_grains")
        || scope
            .calls
            .iter()
            .any(|(name, _)| functions::changes_grains(name));
    for (_, named) in scope.mentions().keys().filter_map(|url| parse_url(url)) {
        (session.files()).check(named.as_deref().unwrap_or(environment))?;
    }
    if scope.has_inline_content() && state.failure.is_none() {
        match may_render_ahead
            .then(|| inline::resolve(session, &scope, None).transpose())
            .flatten()
        {
            Some(Ok(arguments)) => state.arguments.extend(arguments),
            Some(Err(failure)) => state.failure = Some(failure.to_string()),
            None => state.has_late_arguments = true,
        }
    }
    // Only templates read these, and they may hold more of the pillar than the host needs.
    if !state.has_slots() {
        state.arguments.retain(|name, _| {
            !matches!(
                signature.meaning_of(&name.to_string()),
                Meaning::Context | Meaning::Defaults
            )
        });
    }
    let settings = inline::settings_of(session, &scope.calls);
    state.attachments = supplies.attach(session, scope, may_render_ahead);
    state.attachments.settings = settings;
    state.attachments.python = grant.map(|grant| {
        Box::new(Grant {
            functions: called,
            ..grant
        })
    });
    Ok(state)
}

/// Text that only looks like a slot, because a host wrote its beginning, stays text.
fn slots_of(session: &Session, state: &BundledState) -> Vec<String> {
    let mut slots = Vec::new();
    for value in state.arguments.values().chain(state.controls.values()) {
        value.each_text(&mut |text| {
            if text.starts_with(SLOT_PREFIX) && !session.host_text().wrote_prefix(text, SLOT_PREFIX)
            {
                slots.push(text.to_owned());
            }
        });
    }
    slots
}

fn bare_state(chunk: &Chunk) -> BundledState {
    BundledState {
        module: chunk.module.clone(),
        function: chunk.function.clone(),
        id: chunk.id.clone(),
        name: chunk.name.clone(),
        sls: chunk.origin.sls.name.clone(),
        ..BundledState::default()
    }
}

/// Parts a chunk's arguments into the state's, the engine's, and strays that neither takes.
fn sort_arguments(session: &Session, chunk: &Chunk, declared: &State) -> (BundledState, Map) {
    let (mut state, mut strays) = (bare_state(chunk), Map::new());
    let signature = declared.signature;
    let has_conditions = ["onlyif", "unless"]
        .iter()
        .any(|key| chunk.arguments.is_set(key));
    let mut command_options = Map::new();

    state.arguments.insert("name", &chunk.name);
    for (key, value) in &chunk.arguments {
        let name = key.to_string();
        let is_control = Controls::SIGNATURE.accepts(&name);
        let is_shared = has_conditions && is_command_option(signature, &name, value);
        if is_shared {
            command_options.insert(key, value);
        }
        if is_control && !(name == "check_cmd" && signature.declares(&name)) {
            state.controls.insert(key, value);
        }
        let is_general =
            is_control || is_wiring(&name) || matches!(&*name, "order" | "saltenv" | "__env__");
        if name == TRUST_TEMPLATE {
            strays.insert(key, value);
        } else if signature.declares(&name) {
            state.arguments.insert(key, value);
        } else if !is_general {
            if signature.accepts(&name) {
                state.arguments.insert(key, value);
            } else if !is_shared {
                strays.insert(key, value);
            }
            if !is_shared {
                strays::judge(session, chunk, declared, &name, value, &mut state);
            }
        }
    }
    if !command_options.is_empty() {
        state.controls.insert("command_options", command_options);
    }
    (state, strays)
}

fn is_command_option(signature: &Signature, name: &str, value: &Value) -> bool {
    match name {
        _ if signature.meaning_of(name) == Meaning::LoginShell => false,
        "env" => matches!(value, Value::List(_) | Value::Map(_)),
        _ => COMMAND_OPTIONS.contains(&name),
    }
}

/// Why a state that salina lacks fails. If it would have run under Salt, the host must not start:
/// the rest of the tree may rely on it.
fn unknown(session: &Session, chunk: &Chunk) -> std::result::Result<String, Diagnostic> {
    let Chunk {
        module,
        function,
        id,
        origin,
        ..
    } = chunk;
    let plugins = session.plugins();
    let tree = plugins.of_tree(&session.view(false), Kind::States);
    tree.fault.clone().map_or(Ok(()), Err)?;
    let name = format!("{module}.{function}");
    if salt_states::has(module, function) {
        let cause = format!("`{id}` uses `{name}`, which Salt has and salina does not");
        let hint = match Salt::is_for_minions(module) {
            true => "it needs Salt's daemons; `exclude` this ID".into(),
            false => plugins.install_hint(module),
        };
        return Err(origin.fault(cause).hint(hint));
    }
    let of_tree = tree
        .candidates(module)
        .iter()
        .flat_map(|it| it.function_names());
    let of_tree = of_tree.map(|function| format!("{module}.{function}"));
    let hint = did_you_mean(
        &name,
        states::all()
            .map(|state| state.name.to_owned())
            .chain(of_tree),
    );
    let hint = hint.map_or(String::new(), |hint| format!(" ({hint})"));
    Ok(format!("'{name}' is not available{hint}."))
}
