//! One ID of an SLS file, with the states under it.

use std::fmt::Display;
use std::rc::Rc;

use indexmap::IndexMap;

use super::requisites::{is_requisite, is_wiring};
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Value};

/// An SLS file as the tree names it and as the user would find it.
#[derive(Debug, PartialEq)]
pub struct Sls {
    pub name: String,
    pub environment: String,
    pub file: String,
    /// The file that was the first to include it.
    pub includer: Option<Rc<Sls>>,
}

impl Sls {
    /// For states that stand in no file of the tree.
    pub fn unnamed(environment: &str, shown: &str) -> Rc<Self> {
        Rc::new(Self {
            name: String::new(),
            environment: environment.into(),
            file: shown.into(),
            includer: None,
        })
    }

    /// Its name, and then those of the files through which it was included, nearest first.
    pub fn lineage(&self) -> impl Iterator<Item = &String> {
        std::iter::successors(Some(self), |sls| sls.includer.as_deref()).map(|sls| &sls.name)
    }

    /// The entry in which Salt shows those files, if there are any.
    pub fn included_from(&self) -> Option<(&'static str, Value)> {
        let names = self.includer.as_ref()?.lineage().collect();
        Some((INCLUDED_FROM, names))
    }
}

pub const INCLUDED_FROM: &str = "__sls_included_from__";

/// Members of a requisite's list that many states have in common, each with how often Salt lists it.
#[derive(Debug, PartialEq)]
pub struct References(pub Vec<(Value, usize)>);

/// A requisite, and what follows the members that it has among a state's arguments.
pub type Shared = (&'static str, Rc<References>);

impl References {
    pub fn of(members: &[Value]) -> Rc<Self> {
        Rc::new(Self(members.iter().map(|it| (it.clone(), 1)).collect()))
    }

    pub fn distinct(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(member, _)| member)
    }

    pub fn append_to(&self, list: &mut Value) {
        if let Value::List(list) = list {
            for (member, count) in &self.0 {
                list.extend(std::iter::repeat_n(member, *count).cloned());
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub sls: Rc<Sls>,
    /// In the file as it was written.
    pub line: Option<usize>,
}

impl Origin {
    pub fn fault(&self, cause: impl Display) -> Diagnostic {
        Diagnostic::cannot("compile", &self.sls.file, cause).at_line(self.line)
    }

    /// The same place, for what does not keep the file from compiling.
    pub fn remark(&self, cause: impl Display) -> Diagnostic {
        Diagnostic::new(&self.sls.file, cause).at_line(self.line)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub origin: Origin,
    /// By module: the function's name as text, and the arguments as small mappings.
    pub states: IndexMap<String, Vec<Value>>,
    /// What the `_in` requisites of others add, each with its place in `states`.
    pub added: Vec<(usize, Shared)>,
}

/// The first key and value of an argument, by which Salt knows it.
pub fn head(argument: &Value) -> Option<(&str, &Value)> {
    let (key, value) = argument.as_map()?.iter().next()?;
    Some((key.as_str()?, value))
}

impl Declaration {
    pub fn parse(id: &str, body: Value, origin: Origin) -> Result<Self, Diagnostic> {
        let body = match body {
            Value::Map(body) => body,
            Value::Str(function) if function.contains('.') => {
                Map::from_iter([(function, Value::List(Vec::new()))])
            }
            other => {
                let cause = format!("`{id}` holds {}, not states", other.kind());
                return Err(origin.fault(cause).hint(example(id, "pkg.installed")));
            }
        };
        // Salt numbers the states that are written as `module.function` last.
        let entries = body
            .into_iter()
            .map(|(key, value)| (key.to_string(), value));
        let (dotted, plain): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| key.contains('.'));
        let has_state = plain.iter().chain(&dotted).any(|(key, _)| !is_wiring(key));
        let mut states = IndexMap::new();
        for (key, arguments) in plain.into_iter().chain(dotted) {
            let mut arguments = match arguments {
                _ if key.starts_with("__") => continue,
                _ if is_wiring(&key) => {
                    let cause = format!(
                        "`{key}` stands beside the states of `{id}`, and has no effect there"
                    );
                    let hint = format!("write it as `- {key}:` among a state's arguments");
                    // Salt let these two pass up to 3007, and trees have them.
                    if !has_state || !matches!(&*key, "require" | "watch") {
                        return Err(origin.fault(cause).hint(hint));
                    }
                    log::warn!("{}", origin.remark(cause).hint(hint));
                    continue;
                }
                Value::List(arguments) => arguments,
                Value::Null => {
                    let cause = format!("`{key}:` under `{id}` has no arguments after its colon");
                    return Err(origin.fault(cause).hint(format!("write `{key}: []`")));
                }
                other => {
                    let cause = format!("`{key}` under `{id}` takes a list, not {}", other.kind());
                    return Err(origin.fault(cause).hint(example(id, &key)));
                }
            };
            let mut parts = key.split('.');
            let module = parts.next().unwrap_or_default();
            arguments.extend(parts.next().map(Value::from));
            if states.insert(module.to_owned(), arguments).is_some() {
                let cause = format!("`{id}` has more than one `{module}` state");
                return Err(origin.fault(cause).hint("give each its own ID".to_owned()));
            }
        }
        Ok(Self {
            origin,
            added: Vec::new(),
            states,
        })
    }

    /// The faults that remain once `extend` has had its say.
    pub fn verify(&self, id: &str) -> Vec<Diagnostic> {
        let mut causes = Vec::new();
        for (module, arguments) in &self.states {
            let state = format_args!("the `{module}` state of `{id}`");
            let functions: Vec<_> = arguments.iter().filter_map(Value::as_str).collect();
            match (
                functions.iter().find(|f| f.trim().contains(' ')),
                &functions[..],
            ) {
                (Some(words), _) => causes.push(format!("`{words}` in {state} lacks a colon")),
                (None, []) => causes.push(format!("{state} names no function")),
                (None, [_]) => {}
                (None, _) => {
                    let functions = functions.join(", ");
                    causes.push(format!("{state} names several functions: {functions}"));
                }
            }
            for argument in arguments {
                let fault = argument_fault(argument);
                causes.extend(fault.map(|fault| format!("in {state}, {fault}")));
            }
        }
        causes
            .iter()
            .map(|cause| self.origin.fault(cause))
            .collect()
    }

    pub fn to_map(&self) -> Map {
        let mut states = self.states.clone();
        for (at, (requisite, references)) in &self.added {
            for argument in &mut states[*at] {
                if let Value::Map(argument) = argument
                    && let Some((key, list)) = argument.first_mut()
                    && key == *requisite
                {
                    references.append_to(list);
                }
            }
        }
        let mut body: Map = states.into_iter().collect();
        body.insert("__sls__", &self.origin.sls.name);
        body.insert("__env__", &self.origin.sls.environment);
        body.extend(self.origin.sls.included_from());
        body
    }
}

fn example(id: &str, function: &str) -> String {
    format!("write `{id}:`, under it `{function}:`, and under that each argument as `- key: value`")
}

fn argument_fault(argument: &Value) -> Option<String> {
    let (key, value) = head(argument)?;
    if key != "names" && !is_requisite(key) {
        return None;
    }
    let Some(members) = value.as_list() else {
        return Some(format!("`{key}` takes a list, not {}", value.kind()));
    };
    if key == "names" {
        return None;
    }
    if argument.as_map().is_some_and(|map| map.len() > 1) {
        return Some(format!("an argument after `{key}` lacks its dash"));
    }
    members
        .iter()
        .find_map(|member| match (member, head(member)) {
            (Value::Str(_), _) => None,
            (Value::Map(map), Some((module, target))) if map.len() == 1 => {
                match module.split_once('.') {
                    Some((short, _)) => {
                        Some(format!("`{key}` takes a module: `{short}`, not `{module}`"))
                    }
                    None if matches!(target, Value::Str(_) | Value::Null) => None,
                    None => Some(format!(
                        "`{key}: {module}` takes text, not {}",
                        target.kind()
                    )),
                }
            }
            _ => Some(format!("`{key}` takes `module: ID` or an ID, not {member}")),
        })
}
