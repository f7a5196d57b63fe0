//! The highstate as a list of single states in the order that they run.

use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::declaration::{Declaration, Origin, References, Shared, Sls, head};
use super::extend::references_in;
use super::group::{Group, Lists, Member};
use super::highstate::Highstate;
use super::index::Index;
use super::order::{self, Cycle, Rank};
use super::requisites::{self, KINDS, Need};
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
    /// All but `name`, with the requisites as they were written. `names` is here only if it is
    /// empty or the name is null, to tell the engine that `name` is merely the ID.
    pub arguments: Map,
    /// The rest of its requisites' lists, which [`Self::spell_out`] adds to the arguments.
    shared: Vec<Shared>,
    /// Counts from 1 within `names`.
    place_in_names: u32,
}

impl Chunk {
    /// One that no SLS file declares, since a plug-in calls it.
    pub fn alone(full_function: &str, mut arguments: Map, environment: &str) -> Self {
        let (module, function) = full_function.split_once('.').unwrap_or_default();
        let name = arguments.remove("name").filter(|name| !name.is_null());
        let name = name.map(|name| name.to_string()).unwrap_or_default();
        Self {
            module: module.into(),
            function: function.into(),
            id: name.clone(),
            origin: Origin {
                sls: Sls::unnamed(environment, ""),
                line: None,
            },
            name,
            shared: Vec::new(),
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

/// What the runner does, in its order.
pub struct Course {
    pub steps: Vec<Step>,
    /// What the numbers in a [`Step::Listen`] stand for.
    pub groups: IndexSet<Group>,
}

impl Lowstate {
    /// `highstate` has been resolved.
    pub fn new(session: &Session, highstate: &Highstate) -> Result<Self> {
        let mut chunks = chunks_of(session, highstate);
        let mut index = Index::new(&chunks);
        let mut needs = requisites::resolve(&chunks, &mut index, &highstate.rendered)?;
        let mut faults = dangling_listeners(&chunks, &mut index);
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
        let mut seen = HashSet::new();
        for (at, needs) in self.needs.iter().enumerate() {
            for need in needs.iter().filter(|need| need.kind == Requisite::Prereq) {
                shown[at].insert("__prerequiring__", true);
                if seen.insert(&need.targets) {
                    for target in need.targets.states() {
                        shown[target].insert("__prereq__", true);
                    }
                }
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

    /// With `only`, that is the states of this ID and all that they need.
    pub fn course(&self, only: Option<&str>) -> Course {
        let mut steps = order::sort_again(&self.ranks, &self.needs, self.steps.clone());
        let mut groups = IndexSet::new();
        for (state, heard) in self.listeners() {
            let number = |group| groups.insert_full(group).0;
            let groups = heard.into_iter().map(number).collect();
            steps.push(Step::Listen { state, groups });
        }
        if let Some(id) = only {
            self.keep_for(id, &mut steps);
        }
        Course { steps, groups }
    }

    fn keep_for(&self, id: &str, steps: &mut Vec<Step>) {
        let named = (0..self.chunks.len()).filter(|&at| self.chunks[at].id == id);
        let mut wanted: IndexSet<usize> = named.collect();
        let (mut previewed, mut seen) = (HashSet::new(), HashSet::new());
        let mut next = 0;
        while let Some(&state) = wanted.get_index(next) {
            for Need { kind, targets } in &self.needs[state] {
                match kind {
                    _ if !seen.insert((kind, targets)) => {}
                    Requisite::Prereq => previewed.extend(targets.states()),
                    _ => wanted.extend(targets.states()),
                }
            }
            next += 1;
        }
        steps.retain(|step| match step {
            Step::Preview(state) => previewed.contains(state),
            other => wanted.contains(&other.state()),
        });
    }

    /// Each state that listens, with the states that it listens to.
    fn listeners(&self) -> Vec<(usize, Vec<Group>)> {
        let (mut index, mut listeners) = (Index::new(&self.chunks), Lists::new());
        for at in self.steps.iter().map(Step::state) {
            let chunk = &self.chunks[at];
            for (key, module, name) in chunk.references(LISTENING) {
                let found = index.find(module, &name);
                if found.is_empty() {
                    let (file, id) = (&chunk.origin.sls.file, &chunk.id);
                    log::warn!("{file}: `{key}: {name}` of `{id}` matches no state");
                } else if key == "listen" {
                    listeners.give(at, found);
                } else {
                    listeners.give_all(found.clone(), found.states(), Member::direct(at));
                }
            }
        }
        listeners.finish(Group::from_iter)
    }
}

impl Chunk {
    pub(super) fn shared_under(&self, key: &str) -> impl Iterator<Item = &Rc<References>> {
        let own = self.shared.iter().filter(move |(own, _)| *own == key);
        own.map(|(_, list)| list)
    }

    /// Gives the arguments all members of their requisites, as Salt shows them.
    pub fn spell_out(&mut self) {
        for (key, list) in std::mem::take(&mut self.shared) {
            list.append_to(self.arguments.entry(key).or_default());
        }
    }

    pub fn spelt_out_arguments(&self) -> Map {
        let mut chunk = self.clone();
        chunk.spell_out();
        chunk.arguments
    }

    /// The targets under these requisites: each with its key, its module if it has one, and a name.
    pub(super) fn references<'a>(
        &'a self,
        keys: &[&'a str],
    ) -> Vec<(&'a str, Option<&'a str>, Cow<'a, str>)> {
        let mut found = Vec::new();
        for &key in keys {
            let own = self.arguments.get(key).map_or(&[][..], Value::as_items);
            let shared = self.shared_under(key).flat_map(|list| list.distinct());
            let targets = references_in(own.iter().chain(shared)).into_iter();
            found.extend(targets.map(|(module, name)| (key, module, name)));
        }
        found
    }

    /// An argument takes the place of an earlier one, with all that was added to that.
    fn set(&mut self, key: &Value, value: &Value) {
        self.shared.retain(|(own, _)| key != *own);
        self.arguments.insert(key, value);
    }

    /// Keeps the lists of requisites from being copied for each of many `names`.
    fn share_requisites(&mut self) {
        for (key, _) in KINDS {
            if let Some(Value::List(members)) = self.arguments.get_mut(key) {
                let list = References::of(&std::mem::take(members));
                self.shared.insert(0, (key, list));
            }
        }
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
        shown.extend(self.origin.sls.included_from());
        shown.insert("__id__", &self.id);
        shown.extend(self.spelt_out_arguments());
        shown.remove("names");
        shown.insert("fun", &self.function);
        shown
    }

    /// To a module that cannot react to changes, watching is requiring.
    fn demote_watches(&mut self, session: &Session) {
        let watches = |key| self.arguments.contains_key(key);
        if !(watches("watch") || watches("watch_any"))
            || salt_states::has(&self.module, "mod_watch")
        {
            return;
        }
        let is_known = salt_states::has(&self.module, &self.function)
            || states::find(&format!("{}.{}", self.module, self.function)).is_some();
        let (view, name) = (session.view(false), format!("{}.mod_watch", self.module));
        let in_plug_in = session.plugins().find(&view, Kind::States, &name, is_known);
        if in_plug_in.is_some() {
            return;
        }
        for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
            if let Some(watched) = self.arguments.remove(watch) {
                let required = self.arguments.entry(require).or_default();
                *required = required.as_items().to_vec().into();
                let mut lists = vec![References::of(watched.as_items())];
                let shared = self.shared.extract_if(.., |(key, _)| *key == watch);
                lists.extend(shared.map(|(_, list)| list));
                (self.shared).extend(lists.into_iter().map(|list| (require, list)));
            }
        }
    }
}

/// A `listen` that names its module or is a near miss, and matches nothing, would lose a reaction.
fn dangling_listeners(chunks: &[Chunk], index: &mut Index) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    for chunk in chunks {
        for (key, module, name) in chunk.references(LISTENING) {
            let may_be_empty = module == Some("sls") || name.contains('*');
            if may_be_empty || !index.find(module, &name).is_empty() {
                continue;
            }
            let hint = index.hint(module, &name, module.is_none());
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
    let mut chunks = Vec::with_capacity(highstate.declarations.len());
    for (id, declaration) in &highstate.declarations {
        for state in 0..declaration.states.len() {
            chunks.extend(split(session, id, declaration, state));
        }
    }
    chunks
}

/// One chunk for each of a state's `names`, or for its one name.
fn split(session: &Session, id: &str, declaration: &Declaration, state: usize) -> Vec<Chunk> {
    let (module, written) = (
        &declaration.states.keys()[state],
        &declaration.states[state],
    );
    let function = written.iter().find_map(Value::as_str);
    let mut chunk = Chunk {
        module: module.into(),
        function: function.unwrap_or_default().into(),
        id: id.into(),
        name: id.into(),
        origin: declaration.origin.clone(),
        shared: Vec::new(),
        arguments: Map::with_capacity(written.len()),
        place_in_names: 0,
    };
    let (mut names, mut has_names, mut own_name) = (IndexSet::new(), false, None);
    let arguments = written.iter().filter_map(Value::as_map);
    for (place, (key, value)) in arguments.flat_map(|argument| argument.iter().enumerate()) {
        match key.as_str() {
            Some("names") => {
                has_names = true;
                names.extend(value.as_items());
            }
            Some("name") => own_name = Some(value),
            Some("state" | "fun") => {}
            _ => chunk.set(key, value),
        }
        let added = declaration.added.iter();
        let added = added.filter(|(at, (to, _))| *at == state && place == 0 && key == *to);
        chunk.shared.extend(added.map(|(_, shared)| shared.clone()));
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

    chunk.share_requisites();
    let mut named = IndexMap::new();
    for (place_in_names, entry) in (1..).zip(names) {
        let mut chunk = Chunk {
            name: head(entry).map_or_else(|| entry.to_string(), |(name, _)| name.into()),
            place_in_names,
            ..chunk.clone()
        };
        let own = head(entry).map_or(&[][..], |(_, own)| own.as_items());
        for (key, value) in own.iter().filter_map(Value::as_map).flatten() {
            chunk.set(key, value);
        }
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
