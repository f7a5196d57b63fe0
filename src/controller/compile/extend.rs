//! What one state adds to another: `extend`, `use` and the `_in` requisites.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::declaration::{Declaration, head};
use super::highstate::Highstate;
use super::requisites::is_requisite;
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::value::Value;
use crate::value::pattern::glob;
use crate::value::suggest::did_you_mean;

/// Each is `REQUISITE_in`. Listening is settled in the lowstate, as in Salt.
const INVERSES: [&str; 5] = ["require", "watch", "onfail", "onchanges", "prereq"];

type Declarations = IndexMap<String, Declaration>;

/// An ID and one of its modules.
type Address = (String, String);

pub fn apply_extensions(highstate: &mut Highstate) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    let extensions = std::mem::take(&mut highstate.extensions);
    let finder = Finder::new(&highstate.declarations);
    for (name, extension) in extensions {
        if highstate.excludes(None, &extension.origin) {
            continue;
        }
        let Some(module) = extension.states.keys().next() else {
            continue;
        };
        let id = match finder.by_argument(module, &name) {
            _ if highstate.declarations.contains_key(&name) => &name,
            [id] => id,
            _ => {
                let cause = format!("cannot extend `{name}`, which is no ID in this run");
                let hint = did_you_mean(&name, highstate.declarations.keys());
                let hint = hint.unwrap_or("include the SLS that declares it".into());
                faults.push(extension.origin.fault(cause).hint(hint));
                continue;
            }
        };
        for (module, additions) in extension.states {
            let arguments = highstate.declarations[id].states.entry(module).or_default();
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
pub fn apply_inverse_requisites(highstate: &mut Highstate, is_whole: bool) -> Vec<Diagnostic> {
    let declarations = &highstate.declarations;
    let finder = Finder::new(declarations);
    let mut additions: IndexMap<Address, Vec<Value>> = IndexMap::new();
    let mut faults = Vec::new();
    // The IDs that an `_in` has found. Salt does not look for one again, whatever module is written.
    let mut found_before = HashSet::new();
    for (id, declaration) in declarations {
        let is_excluded = highstate.excludes(Some(id), &declaration.origin);
        for (module, arguments) in &declaration.states {
            let own = (id.clone(), module.clone());
            for (key, references) in arguments.iter().filter_map(head) {
                let requisite = key.strip_suffix("_in").filter(|r| INVERSES.contains(r));
                if !matches!(key, "use" | "use_in") && (requisite.is_none() || is_excluded) {
                    continue;
                }
                let mut targets = Vec::new();
                for (target_module, name) in references_in(references) {
                    let found = finder.find(declarations, target_module, &name);
                    if found.is_empty() && !is_whole {
                        continue;
                    }
                    if found.is_empty() {
                        let cause = match target_module {
                            Some(module) => format!("`{key}: {module}: {name}` of `{id}`"),
                            None => format!("`{key}: {name}` of `{id}`"),
                        };
                        let fault = declaration.origin.fault(cause + " matches no state");
                        let hint = did_you_mean(&name, declarations.keys());
                        let is_slip = hint.is_some() && target_module != Some("sls");
                        let fault = fault.hint(hint);
                        // Salt lets these pass, so trees name states that only some runs have.
                        let is_lenient =
                            requisite.is_none() || matches!(target_module, None | Some("sls"));
                        if (is_lenient && !is_slip) || found_before.contains(&name) {
                            log::warn!("{}: {}", declaration.origin.sls.file, fault.cause());
                        } else {
                            faults.push(fault);
                        }
                        continue;
                    }
                    if requisite.is_some() {
                        found_before.extend(found.iter().map(|(id, _)| id.clone()));
                    }
                    // Salt goes through the earlier targets again for each later one. The repeats
                    // change nothing in a run, but they show in the lowstate.
                    if target_module == Some("sls") || requisite.is_none() {
                        targets.clear();
                    }
                    targets.extend(found);
                    for target in &targets {
                        let (taker, given) = match (requisite, key) {
                            (Some(requisite), _) => {
                                let reference = vec![map! {module => id}];
                                (target, vec![map! {requisite => reference}.into()])
                            }
                            (None, "use") => (&own, lent(declarations, target, &own)),
                            (None, _) => (target, lent(declarations, &own, target)),
                        };
                        let pending = additions.entry(taker.clone()).or_default();
                        given.into_iter().for_each(|new| merge(pending, new));
                    }
                }
            }
        }
    }
    for ((id, module), added) in additions {
        let arguments = &mut highstate.declarations[&id].states[&module];
        added.into_iter().for_each(|new| merge(arguments, new));
    }
    faults
}

/// The targets of a requisite: each a module, if one is given, and a name.
pub fn references_in(references: &Value) -> Vec<(Option<&str>, String)> {
    let mut found = Vec::new();
    for reference in references.as_items() {
        match reference {
            Value::Map(map) => {
                let named = map.iter().filter(|(_, name)| !name.is_null());
                found.extend(named.map(|(module, name)| (module.as_str(), name.to_string())));
            }
            name => found.push((None, name.to_string())),
        }
    }
    found
}

/// The lender's arguments that the taker has not set, bar its name and its requisites.
fn lent(declarations: &Declarations, lender: &Address, taker: &Address) -> Vec<Value> {
    let of = |(id, module): &Address| &declarations[id].states[module];
    let is_lent = |argument: &&Value| {
        head(argument).is_some_and(|(key, _)| {
            !matches!(key, "name" | "names" | "use" | "use_in")
                && !INVERSES.contains(&key.trim_end_matches("_in"))
                && !of(taker).iter().filter_map(head).any(|(own, _)| own == key)
        })
    };
    of(lender).iter().filter(is_lent).cloned().collect()
}

/// Finds states by something other than their ID, without a search for each.
#[derive(Default)]
struct Finder {
    /// By `name` or a member of `names`.
    named: HashMap<String, Vec<Address>>,
    /// By module and the text of any argument, which is how Salt looks.
    with_text: HashMap<(String, String), Vec<String>>,
    in_sls: HashMap<String, Vec<Address>>,
}

impl Finder {
    fn new(declarations: &Declarations) -> Self {
        let mut finder = Self::default();
        for (id, declaration) in declarations {
            for (module, arguments) in &declaration.states {
                let address = || (id.clone(), module.clone());
                let sls = declaration.origin.sls.name.clone();
                finder.in_sls.entry(sls).or_default().push(address());
                for (key, value) in arguments.iter().filter_map(head) {
                    if let Some(text) = value.as_str() {
                        let key = (module.clone(), text.into());
                        finder.with_text.entry(key).or_default().push(id.clone());
                    }
                    if key == "name" || key == "names" {
                        for name in value.as_items().iter().filter_map(Value::as_str) {
                            finder.named.entry(name.into()).or_default().push(address());
                        }
                    }
                }
            }
        }
        finder
    }

    fn by_argument(&self, module: &str, text: &str) -> &[String] {
        let found = self.with_text.get(&(module.into(), text.into()));
        found.map_or(&[], Vec::as_slice)
    }

    fn find(&self, declarations: &Declarations, module: Option<&str>, name: &str) -> Vec<Address> {
        if module == Some("sls") {
            return self.in_sls.get(name).cloned().unwrap_or_default();
        }
        let module = module.filter(|module| *module != "id");
        let fits = |other: &String| module.is_none_or(|module| module == other);
        let under = |id: &str| {
            let modules = declarations
                .get(id)
                .into_iter()
                .flat_map(|d| d.states.keys());
            let first = modules.filter(|module| fits(module)).take(1);
            Vec::from_iter(first.map(|module| (id.to_owned(), module.clone())))
        };
        let mut found = under(name);
        if found.is_empty() {
            let named = self.named.get(name).into_iter().flatten();
            found.extend(named.filter(|(_, module)| fits(module)).cloned());
        }
        if found.is_empty()
            && let Some([id]) = module.map(|module| self.by_argument(module, name))
        {
            found = under(id);
        }
        if found.is_empty() && name.contains(['*', '?', '[']) {
            let ids = declarations.keys().filter(|id| glob(name, id));
            found = ids.flat_map(|id| under(id)).collect();
        }
        found
    }
}
