//! Look-ups and merges in nested data, which share what they find instead of copying it.

use crate::arguments;
use crate::render::error::{Result, fail};
use crate::render::limits;
use crate::render::object::{Arg, Dict, Object};
use crate::value::Value;
use crate::value::pattern::glob;
use crate::value::traverse::{Node, step, traverse};

impl Node for Object {
    fn entry(&self, key: &Value) -> Option<Self> {
        self.as_dict()?.get(&key.into()).ok()?
    }

    fn items(&self) -> Option<Vec<Self>> {
        Some(self.as_list()?.to_vec())
    }
}

/// What lies at `path`: a text such as `a:b:c`, a list of keys, or one number.
pub fn follow(root: &Object, path: &Object, delimiter: &str) -> Result<Option<Object>> {
    match path {
        Object::Str(path) => {
            // The traversal has no way to report that a deferred grain could not be fetched.
            if let (Object::Dict(dict), Some(first)) = (root, path.split(delimiter).next()) {
                dict.field(first)?;
            }
            Ok(traverse(root.clone(), path, delimiter))
        }
        Object::Int(_) => follow_steps(root, std::slice::from_ref(path)),
        Object::Sequence(steps) => follow_steps(root, &steps.to_vec()),
        other => other.expected("a key"),
    }
}

fn follow_steps(root: &Object, steps: &[Object]) -> Result<Option<Object>> {
    let mut reached = Some(root.clone());
    for key in steps {
        let key = key.text()?;
        reached = reached.and_then(|node| step(&node, &key));
    }
    Ok(reached)
}

/// Merges `source` into `target` at every depth. What `target` gains is shared with `source`.
pub fn update(target: &Object, source: &Object, merge_lists: bool) -> Result<()> {
    let _level = limits::descend()?;
    let target = target.dict()?;
    for (key, new) in source.dict()?.entries()? {
        match (target.get(&key)?, &new) {
            (Some(old @ Object::Dict(_)), Object::Dict(_)) => update(&old, &new, merge_lists)?,
            (Some(old), _) if merge_lists && old.as_list().and(new.as_list()).is_some() => {
                target.insert(key, joined(&old, &new)?)?;
            }
            _ => target.insert(key, new)?,
        }
    }
    Ok(())
}

/// A copy of the list `old`, followed by the members of `new` that it lacks.
pub fn joined(old: &Object, new: &Object) -> Result<Object> {
    let added = crate::render::methods::sift(new, old, false)?;
    Ok(old
        .deep_copy()?
        .members()?
        .into_iter()
        .chain(added)
        .collect())
}

arguments! {
    /// What `grains.filter_by` and `pillar.filter_by` share.
    pub struct Choice for Object {
        /// A mapping to lay over the chosen entry, which is changed in place.
        merge: Arg,
        /// The key to use when none matches.
        default: Object = "default",
        /// The key of an entry to lay the chosen one over.
        base: Arg,
    }
}

impl Choice {
    /// The entry of `table` for the grain or pillar value that was `found`.
    pub fn make(self, table: &Dict, found: Option<Object>) -> Result<Object> {
        let mut chosen = match_entry(table, found)?;
        if chosen.is_none() {
            chosen = table.get(&self.default)?.unwrap_or_default();
        }
        if self.base.flag()?
            && let Some(base) = table.get(self.base.required()?)?
        {
            chosen = match (&chosen, &base) {
                (Object::None, _) => base,
                (_, Object::Dict(_)) => {
                    let merged = base.deep_copy()?;
                    update(&merged, &chosen, false).map(|()| merged)?
                }
                _ => chosen,
            };
        }
        if !self.merge.flag()? {
            return Ok(chosen);
        }
        let merge = Object::Dict(self.merge.dict()?.clone());
        match chosen {
            Object::None => Ok(merge),
            Object::Dict(_) => update(&chosen, &merge.deep_copy()?, false).map(|()| chosen),
            other => fail!(
                "`merge` needs the chosen entry to be a mapping, not {}",
                other.kind()
            ),
        }
    }
}

/// The first entry whose key, as a glob, matches `found` or one of its members.
fn match_entry(table: &Dict, found: Option<Object>) -> Result<Object> {
    let candidates = found.map(|found| found.items().unwrap_or_else(|| vec![found]));
    for candidate in candidates.unwrap_or_default() {
        let candidate = candidate.text()?;
        for (pattern, entry) in table.entries()? {
            match glob(&pattern.text()?, &candidate) {
                true if entry.is_none() => break,
                true => return Ok(entry),
                false => {}
            }
        }
    }
    Ok(Object::None)
}

arguments! {
    /// What `grains.item` and `pillar.item` share.
    pub struct Picking for Object {
        /// The paths.
        keys: Vec<Object>,
        /// For a missing value.
        default: Arg,
        /// What separates the keys of a path.
        delimiter: String = ":",
    }
}

impl Picking {
    pub fn pick(self, root: &Object) -> Result<Dict> {
        pick(root, &self.keys, &self.delimiter, self.default.value)
    }
}

/// A mapping from each of `paths` to what lies there, or else to `default` if there is one.
pub fn pick(
    root: &Object,
    paths: &[Object],
    delimiter: &str,
    default: Option<Object>,
) -> Result<Dict> {
    let picked = Dict::default();
    for path in paths {
        if let Some(value) = follow(root, path, delimiter)?.or(default.clone()) {
            picked.insert(path.clone(), value)?;
        }
    }
    Ok(picked)
}
