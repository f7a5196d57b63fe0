//! The highstate as a list of single states in the order that they run.

use indexmap::{IndexMap, IndexSet};

use super::declaration::{Declaration, Origin, Sls, head};
use super::extend::references_in;
use super::highstate::Highstate;
use super::order::{self, Cycle, Rank};
use super::requisites::{self, Index, KINDS, Need};
use super::{Result, salt_states, unless_faulty};
use crate::declare::Meaning;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::modules::{functions, states};
use crate::protocol::python::Kind;
use crate::protocol::{Requisite, Step};
use crate::render::Session;
use crate::value::{Map, Value};

/// How far behind all others `order: last` puts a state.
const LAST: i128 = 1_000_000;

const LISTENING: &[&str] = &["listen", "listen_in"];

/// One function with one name.
#[derive(Clone)]
pub struct Chunk {
    pub module: String,
    pub function: String,
    pub id: String,
    pub name: String,
    pub origin: Origin,
    pub included_from: Vec<String>,
    /// All but `name`, with the requisites as they were written. `names` is here only if it is
    /// empty or the name is null, to tell the engine that `name` is merely the ID.
    pub arguments: Map,
    /// Counts from 1 within `names`.
    place_in_names: u32,
}

impl Chunk {
    /// One that no SLS file declares, since a plug-in calls it.
    pub fn alone(full_function: &str, mut arguments: Map, environment: &str) -> Self {
        let (module, function) = full_function.split_once('.').unwrap_or_default();
        let name = arguments.remove("name").filter(|name| !name.is_null());
        let name = name.map(|name| name.to_string()).unwrap_or_default();
        let sls = Sls {
            name: String::new(),
            environment: environment.into(),
            file: String::new(),
        };
        Self {
            module: module.into(),
            function: function.into(),
            id: name.clone(),
            origin: Origin {
                sls: sls.into(),
                line: None,
            },
            name,
            included_from: Vec::new(),
            arguments,
            place_in_names: 0,
        }
    }
}

/// One host's states, in the order in which they run. The compiler fills it from the highstate. Its
/// sources are still URLs: it holds no content, which bundling adds.
pub struct Lowstate {
    pub chunks: Vec<Chunk>,
    pub needs: Vec<Vec<Need>>,
    ranks: Vec<Rank>,
    steps: Vec<Step>,
}

impl Lowstate {
    /// `highstate` has been resolved.
    pub fn new(session: &Session, highstate: &Highstate) -> Result<Self> {
        let mut chunks = chunks_of(session, highstate);
        let mut needs = requisites::resolve(&chunks, &highstate.rendered)?;
        let mut faults = dangling_listeners(&chunks);
        faults.extend(chunks.iter().filter_map(barred_call));
        unless_faulty((), faults)?;
        let ranks = rank(&mut chunks);
        let steps = order::sort(&ranks, &mut needs).map_err(|c| vec![describe(&c, &chunks)])?;
        Ok(Self {
            chunks,
            needs,
            ranks,
            steps,
        })
    }

    /// The chunks in Salt's form. As there, one that is named in a `prereq` is listed twice.
    pub fn to_value(&self) -> Value {
        let mut shown: Vec<_> = self.chunks.iter().map(Chunk::to_map).collect();
        for (at, needs) in self.needs.iter().enumerate() {
            for need in needs.iter().filter(|need| need.kind == Requisite::Prereq) {
                shown[at].insert("__prerequiring__", true);
                shown[need.target].insert("__prereq__", true);
            }
        }
        let steps = self.steps.iter();
        steps.map(|step| shown[step.state()].clone()).collect()
    }

    /// The SLS files that have states, in the order that they first come up.
    pub fn sls_names(&self) -> IndexSet<&str> {
        let chunks = self.steps.iter().map(|step| &self.chunks[step.state()]);
        chunks.map(|chunk| &*chunk.origin.sls.name).collect()
    }

    /// What the runner does. With `only`, that is the states of this ID and all that they need.
    pub fn steps(&self, only: Option<&str>) -> Vec<Step> {
        let mut steps = order::sort_again(&self.ranks, &self.needs, self.steps.clone());
        steps.extend(self.listeners());
        let Some(id) = only else {
            return steps;
        };
        let named = (0..self.chunks.len()).filter(|&at| self.chunks[at].id == id);
        let mut wanted: IndexSet<usize> = named.collect();
        let mut previewed = IndexSet::new();
        let mut next = 0;
        while let Some(&state) = wanted.get_index(next) {
            for need in &self.needs[state] {
                match need.kind {
                    Requisite::Prereq => previewed.insert(need.target),
                    _ => wanted.insert(need.target),
                };
            }
            next += 1;
        }
        steps.retain(|step| match step {
            Step::Preview(state) => previewed.contains(state),
            other => wanted.contains(&other.state()),
        });
        steps
    }

    fn listeners(&self) -> Vec<Step> {
        let mut index = Index::new(&self.chunks);
        let mut listeners: IndexMap<usize, Vec<usize>> = IndexMap::new();
        for at in self.steps.iter().map(Step::state) {
            let chunk = &self.chunks[at];
            for (key, module, name) in chunk.references(LISTENING) {
                let found = index.find(module, &name);
                if found.is_empty() {
                    let (file, id) = (&chunk.origin.sls.file, &chunk.id);
                    log::warn!("{file}: `{key}: {name}` of `{id}` matches no state");
                }
                for (other, _) in found {
                    let (state, target) = if key == "listen" {
                        (at, other)
                    } else {
                        (other, at)
                    };
                    listeners.entry(state).or_default().push(target);
                }
            }
        }
        let step = |(state, targets)| Step::Listen { state, targets };
        listeners.into_iter().map(step).collect()
    }
}

impl Chunk {
    /// The targets under these requisites: each with its key, its module if it has one, and a name.
    pub(super) fn references<'a>(
        &'a self,
        keys: &[&'a str],
    ) -> Vec<(&'a str, Option<&'a str>, String)> {
        let under = |&key: &&'a str| {
            let targets = self.arguments.get(key).into_iter().flat_map(references_in);
            targets.map(move |(module, name)| (key, module, name))
        };
        keys.iter().flat_map(under).collect()
    }

    pub(super) fn unmatched(&self, key: &str, module: Option<&str>, name: &str) -> Diagnostic {
        let (id, module) = (&self.id, module.unwrap_or("id"));
        self.origin.fault(format!(
            "`{key}: {module}: {name}` of `{id}` matches no state"
        ))
    }

    fn to_map(&self) -> Map {
        let mut shown = map! {
            "state" => &self.module,
            "name" => &self.name,
            "__sls__" => &self.origin.sls.name,
            "__env__" => &self.origin.sls.environment,
        };
        if !self.included_from.is_empty() {
            shown.insert("__sls_included_from__", self.included_from.clone());
        }
        shown.insert("__id__", &self.id);
        shown.extend(&self.arguments);
        shown.remove("names");
        shown.insert("fun", &self.function);
        shown
    }

    /// To a module that cannot react to changes, watching is requiring.
    fn demote_watches(&mut self, session: &Session) {
        let is_known = salt_states::has(&self.module, &self.function)
            || states::find(&format!("{}.{}", self.module, self.function)).is_some();
        let in_plug_in = || {
            session.plugins().find(
                &session.view(false),
                Kind::States,
                &format!("{}.mod_watch", self.module),
                is_known,
            )
        };
        let watches = ["watch", "watch_any"]
            .iter()
            .any(|key| self.arguments.contains_key(*key));
        if !watches || salt_states::has(&self.module, "mod_watch") || in_plug_in().is_some() {
            return;
        }
        for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
            if let Some(watched) = self.arguments.remove(watch) {
                let required = self.arguments.entry(require).or_default();
                *required = [required.as_items(), watched.as_items()].concat().into();
            }
        }
    }
}

/// A `listen` that names its module or is a near miss, and matches nothing, would lose a reaction.
fn dangling_listeners(chunks: &[Chunk]) -> Vec<Diagnostic> {
    let mut index = None;
    let mut faults = Vec::new();
    for chunk in chunks {
        for (key, module, name) in chunk.references(LISTENING) {
            let index = index.get_or_insert_with(|| Index::new(chunks));
            let may_be_empty = module == Some("sls") || name.contains('*');
            if may_be_empty || !index.find(module, &name).is_empty() {
                continue;
            }
            let hint = index.hint(module, &name);
            if module.is_some() || hint.is_some() {
                faults.push(chunk.unmatched(key, module, &name).hint(hint));
            }
        }
    }
    faults.dedup();
    faults
}

/// A call that is only for the command line.
fn barred_call(chunk: &Chunk) -> Option<Diagnostic> {
    let declared = states::find(&format!("{}.{}", chunk.module, chunk.function))?;
    let calls = declared.traits.calls?;
    let mut arguments = chunk.arguments.clone();
    arguments.insert("name", &chunk.name);
    let (why, hint) = calls(&arguments).iter().find_map(|(name, call)| {
        let mut parameters = functions::find(name)?.signature.parameters.iter();
        parameters.find_map(|parameter| match parameter.meaning {
            Meaning::NotInStates(words) if call.named.is_set(parameter.name()) => Some(words),
            _ => None,
        })
    })?;
    let fault = chunk.origin.fault(format!("`{}`: {why}", chunk.id));
    Some(fault.hint(hint.to_owned()))
}

/// In the order that they were written.
pub fn chunks_of(session: &Session, highstate: &Highstate) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    for (id, declaration) in &highstate.declarations {
        for (module, arguments) in &declaration.states {
            chunks.extend(split(session, id, declaration, module, arguments));
        }
    }
    chunks
}

/// One chunk for each of a state's `names`, or for its one name.
fn split(
    session: &Session,
    id: &str,
    declaration: &Declaration,
    module: &str,
    written: &[Value],
) -> Vec<Chunk> {
    let function = written.iter().find_map(Value::as_str);
    let mut chunk = Chunk {
        module: module.into(),
        function: function.unwrap_or_default().into(),
        id: id.into(),
        name: id.into(),
        origin: declaration.origin.clone(),
        included_from: declaration.included_from.clone(),
        arguments: Map::new(),
        place_in_names: 0,
    };
    let (mut names, mut has_names, mut own_name) = (IndexSet::new(), false, None);
    for (key, value) in written.iter().filter_map(Value::as_map).flatten() {
        match key.as_str() {
            Some("names") => {
                has_names = true;
                names.extend(value.as_items());
            }
            Some("name") => own_name = Some(value),
            Some("state" | "fun") => {}
            _ => drop(chunk.arguments.insert(key, value)),
        }
    }
    chunk.name = own_name.and_then(Value::as_str).unwrap_or(id).into();
    let null_name = || Value::List(vec![Value::Null]);
    if names.is_empty() {
        if has_names && chunk.name == id {
            chunk.arguments.insert("names", Value::List(Vec::new()));
        } else if own_name.is_some_and(Value::is_null)
            && !states::has_members(&format!("{module}.{}", chunk.function), &chunk.arguments)
        {
            chunk.arguments.insert("names", null_name());
        }
        chunk.demote_watches(session);
        return vec![chunk];
    }

    let mut named = IndexMap::new();
    for (place_in_names, entry) in (1..).zip(names) {
        let mut chunk = Chunk {
            name: head(entry).map_or_else(|| entry.to_string(), |(name, _)| name.into()),
            place_in_names,
            ..chunk.clone()
        };
        let own = head(entry).map_or(&[][..], |(_, own)| own.as_items());
        chunk
            .arguments
            .extend(own.iter().filter_map(Value::as_map).flatten());
        if let Some(name) = chunk.arguments.remove("name") {
            chunk.name = name.to_string();
        }
        if entry.is_null() {
            chunk.arguments.insert("names", null_name());
        }
        chunk.demote_watches(session);
        named.insert(chunk.name.clone(), chunk);
    }
    named.into_values().collect()
}

/// Makes each chunk's `order` a number.
fn rank(chunks: &mut [Chunk]) -> Vec<Rank> {
    // Where a state with no number goes: a little after the highest one.
    let numbers = chunks
        .iter()
        .filter_map(|c| c.arguments.get("order")?.as_int());
    let raise = |cap, order: i128| {
        if order >= cap {
            order.saturating_add(100)
        } else {
            cap
        }
    };
    let cap = numbers.fold(1, raise).min(i64::MAX.into());
    let rank = |chunk: &mut Chunk| {
        let order = chunk.arguments.entry("order").or_default();
        match order {
            Value::Int(_) | Value::Float(_) => {}
            Value::Str(word) if word == "first" => *order = 0.into(),
            Value::Str(word) if word == "last" => *order = (cap + LAST).into(),
            _ => *order = cap.into(),
        }
        let written = number(order);
        if chunk.place_in_names > 0 {
            *order = (written + f64::from(chunk.place_in_names) / 10_000.0).into();
        }
        match order {
            Value::Int(order) if *order < 0 => *order += cap + LAST,
            Value::Float(order) if *order < 0.0 => *order += (cap + LAST) as f64,
            _ => {}
        }
        Rank {
            order: number(order),
            written,
            label: [
                &*chunk.module,
                &chunk.name,
                &chunk.function,
                "\0",
                &chunk.id,
            ]
            .concat(),
        }
    };
    chunks.iter_mut().map(rank).collect()
}

fn number(order: &Value) -> f64 {
    match order {
        Value::Float(order) => *order,
        other => other.as_int().unwrap_or_default() as f64,
    }
}

fn describe(Cycle(links): &Cycle, chunks: &[Chunk]) -> Diagnostic {
    let shown = |at: usize| format!("{}: {}", chunks[at].module, chunks[at].id);
    let following = links.iter().cycle().skip(1);
    let mut cause = String::from("these requisites form a cycle:");
    for (&(state, kind), &(next, _)) in links.iter().zip(following) {
        let name = KINDS.iter().find(|(_, known)| *known == kind);
        let name = name.map_or("prereq_in", |(name, _)| name);
        let file = &chunks[state].origin.sls.file;
        cause += &format!(
            "\n  `{}` ({file}) has `{name}` on `{}`",
            shown(state),
            shown(next)
        );
    }
    let first = links.first().map_or(0, |(state, _)| *state);
    chunks[first].origin.fault(cause)
}
