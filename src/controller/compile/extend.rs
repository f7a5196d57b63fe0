//! What one state adds to another: `extend`, `use` and the `_in` requisites.

use std::borrow::Cow;
use std::collections::HashSet;
use std::rc::Rc;

use indexmap::IndexMap;

use super::declaration::{Declaration, References, head};
use super::exclude::Excluded;
use super::finder::{Address, Declarations, Finder};
use super::group::Lists;
use super::highstate::Highstate;
use super::requisites::is_requisite;
use super::search::Hints;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::value::Value;

/// Each is `REQUISITE_in`. Listening is settled in the lowstate, as in Salt.
const INVERSES: [&str; 5] = ["require", "watch", "onfail", "onchanges", "prereq"];

pub fn apply_extensions(highstate: &mut Highstate, excluded: &Excluded) -> Vec<Diagnostic> {
    let (mut faults, mut found, hints) = (Vec::new(), Vec::new(), Hints::default());
    let declarations = &highstate.declarations;
    let finder = Finder::new(declarations);
    for (name, extension) in std::mem::take(&mut highstate.extensions) {
        if excluded.has_file(&extension.origin) {
            continue;
        }
        let Some(module) = extension.states.keys().next() else {
            continue;
        };
        let by_id = declarations.get_index_of(&name);
        match by_id.or_else(|| finder.by_argument(module, &name)) {
            Some(at) => found.push((at, extension.states)),
            None => {
                let cause = format!("cannot extend `{name}`, which is no ID in this run");
                let hint = hints.if_few(&name, declarations.keys());
                let hint = hint.unwrap_or("include the SLS that declares it".into());
                faults.push(extension.origin.fault(cause).hint(hint));
            }
        }
    }
    for (at, states) in found {
        for (module, additions) in states {
            let arguments = highstate.declarations[at].states.entry(module).or_default();
            additions.into_iter().for_each(|new| merge(arguments, new));
        }
    }
    faults
}

/// Requisites add up. Anything else, the function too, takes the place of its like.
fn merge(arguments: &mut Vec<Value>, new: Value) {
    let key = head(&new).map(|(key, _)| key);
    let is_alike = |old: &&mut Value| match (key, head(old)) {
        (Some(key), Some((old, _))) => key == old || (key, old) == ("name", "names"),
        _ => old.as_str().is_some() && new.as_str().is_some(),
    };
    let mut alike = arguments.iter_mut().filter(is_alike).peekable();
    if alike.peek().is_none() {
        return arguments.push(new);
    }
    for old in alike {
        let first = match old {
            Value::Map(old) if key.is_some_and(is_requisite) => old.values_mut().next(),
            _ => None,
        };
        match (first, head(&new)) {
            (Some(Value::List(targets)), Some((_, more))) => {
                targets.extend_from_slice(more.as_items());
            }
            _ => *old = new.clone(),
        }
    }
}

/// Turns each `_in` requisite into its plain form on the target, and lends arguments for `use`.
/// Unless the highstate `is_whole`, a target that is not found is passed over.
pub fn apply_inverse_requisites(
    highstate: &mut Highstate,
    excluded: &Excluded,
    is_whole: bool,
) -> Vec<Diagnostic> {
    let declarations = &highstate.declarations;
    let mut inverter = Inverter {
        declarations,
        finder: Finder::new(declarations),
        is_whole,
        arguments: IndexMap::new(),
        references: Lists::new(),
        found_before: HashSet::new(),
        sets_found: HashSet::new(),
        hints: Hints::default(),
        faults: Vec::new(),
    };
    for (at, (id, declaration)) in declarations.iter().enumerate() {
        for (state, arguments) in declaration.states.values().enumerate() {
            for (key, references) in arguments.iter().filter_map(head) {
                let plain = key.strip_suffix("_in");
                match INVERSES.into_iter().find(|it| Some(*it) == plain) {
                    Some(_) if excluded.has(id, &declaration.origin) => {}
                    Some(requisite) => inverter.invert((at, state), key, requisite, references),
                    None if matches!(key, "use" | "use_in") => {
                        inverter.lend((at, state), key, references);
                    }
                    None => {}
                }
            }
        }
    }
    let Inverter {
        arguments,
        references,
        faults,
        ..
    } = inverter;
    for ((at, state), added) in arguments {
        let arguments = &mut highstate.declarations[at].states[state];
        added.into_iter().for_each(|new| merge(arguments, new));
    }
    for (((at, state), requisite), lists) in references.finish(|it| Rc::new(References(it))) {
        let added = lists.into_iter().map(|list| (state, (requisite, list)));
        highstate.declarations[at].added.extend(added);
    }
    faults
}

/// Something, with a requisite in its plain form.
type Under<T> = (T, &'static str);

struct Inverter<'a> {
    declarations: &'a Declarations,
    finder: Finder<'a>,
    is_whole: bool,
    /// What each state gains. A requisite's list is empty here, and only holds its place.
    arguments: IndexMap<Address, Vec<Value>>,
    references: Lists<Under<Address>, Under<usize>, (Value, usize), Rc<References>>,
    /// The IDs that an `_in` has found. Salt does not look for one again, whatever module is written.
    found_before: HashSet<&'a str>,
    /// The finder's sets whose IDs are among those.
    sets_found: HashSet<usize>,
    hints: Hints,
    faults: Vec<Diagnostic>,
}

impl<'a> Inverter<'a> {
    fn declared(&self, at: usize) -> (&'a str, &'a Declaration) {
        let id = self.declarations.get_index(at).map_or("", |(id, _)| id);
        (id, &self.declarations[at])
    }

    /// The number of the finder's set, unless that is empty.
    fn find(&mut self, own: usize, key: &str, module: Option<&str>, name: &str) -> Option<usize> {
        let set = self.finder.find(module, name);
        if !self.finder.set(set).is_empty() {
            return Some(set);
        }
        if !self.is_whole {
            return None;
        }
        let ((id, declaration), ids) = (self.declared(own), self.declarations.keys());
        let cause = match module {
            Some(module) => format!("`{key}: {module}: {name}` of `{id}`"),
            None => format!("`{key}: {name}` of `{id}`"),
        };
        let fault = declaration.origin.fault(cause + " matches no state");
        // Salt lets these pass, so trees name states that only some runs have.
        let is_lenient = key.starts_with("use") || module.is_none();
        let passes = module == Some("sls")
            || self.found_before.contains(name)
            || (is_lenient && self.hints.sure(name, ids.clone()).is_none());
        if passes {
            log::warn!("{}: {}", declaration.origin.sls.file, fault.cause());
        } else {
            self.faults.push(fault.hint(self.hints.if_few(name, ids)));
        }
        None
    }

    fn invert(&mut self, own: Address, key: &str, requisite: &'static str, references: &Value) {
        let mut sets = Vec::new();
        for (module, name) in references_in(references.as_items()) {
            let Some(set) = self.find(own.0, key, module, &name) else {
                continue;
            };
            if self.sets_found.insert(set) {
                let ids = self.finder.set(set).iter().map(|it| self.declared(it.0).0);
                let ids = Vec::from_iter(ids);
                self.found_before.extend(ids);
            }
            sets.push((set, module == Some("sls")));
        }
        let (id, declaration) = self.declared(own.0);
        let reference = Value::from(map! {&declaration.states.keys()[own.1] => id});
        // Salt goes through the earlier targets again for each later one, up to an `sls`. The repeats
        // change nothing in a run, but they show in the lowstate.
        for run in sets.chunk_by(|_, (_, is_sls)| !is_sls) {
            for (&(set, _), count) in run.iter().zip((1..=run.len()).rev()) {
                let takers = self.finder.set(set).iter().map(|&target| {
                    let place = map! {requisite => Value::List(Vec::new())};
                    merge(self.arguments.entry(target).or_default(), place.into());
                    (target, requisite)
                });
                (self.references).give_all((set, requisite), takers, (reference.clone(), count));
            }
        }
    }

    fn lend(&mut self, own: Address, key: &str, references: &Value) {
        for (module, name) in references_in(references.as_items()) {
            let set = self.find(own.0, key, module, &name);
            for &other in set.map_or(&[][..], |set| self.finder.set(set)) {
                let (lender, taker) = match key {
                    "use" => (other, own),
                    _ => (own, other),
                };
                let pending = self.arguments.entry(taker).or_default();
                lent(self.declarations, lender, taker).for_each(|new| merge(pending, new.clone()));
            }
        }
    }
}

/// The targets of a requisite: each a module, if one is given, and a name.
pub fn references_in<'a>(
    references: impl IntoIterator<Item = &'a Value>,
) -> Vec<(Option<&'a str>, Cow<'a, str>)> {
    let text = |name: &'a Value| {
        name.as_str()
            .map_or_else(|| name.to_string().into(), Cow::from)
    };
    let mut found = Vec::new();
    for reference in references {
        match reference {
            Value::Map(map) => {
                let named = map.iter().filter(|(_, name)| !name.is_null());
                found.extend(named.map(|(module, name)| (module.as_str(), text(name))));
            }
            name => found.push((None, text(name))),
        }
    }
    found
}

/// The lender's arguments that the taker has not set, bar its name and its requisites.
fn lent(
    declarations: &Declarations,
    lender: Address,
    taker: Address,
) -> impl Iterator<Item = &Value> {
    let of = |(at, state): Address| &declarations[at].states[state];
    let (lent, own) = (of(lender), of(taker));
    lent.iter().filter(move |argument| {
        head(argument).is_some_and(|(key, _)| {
            !matches!(key, "name" | "names" | "use" | "use_in")
                && !INVERSES.contains(&key.trim_end_matches("_in"))
                && !own.iter().filter_map(head).any(|(own, _)| own == key)
        })
    })
}
