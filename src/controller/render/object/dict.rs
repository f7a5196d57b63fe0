//! Python's dict, which keeps its insertion order.

use std::cell::{OnceCell, RefCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use indexmap::{Equivalent, IndexMap};

use super::{Object, Origin, Shape, Text};
use crate::render::error::{Result, fail};
use crate::render::limits::{self, costs};
use crate::secrets::tokens;
use crate::value::Map;

/// Hashing a key, and finding its place in a table that may be larger than the processor's cache.
const EFFORT_PER_INSERT: usize = 100;

#[derive(Default)]
pub struct Dict {
    entries: RefCell<IndexMap<Key, Object>>,
    /// Whether Salt would hold an `OrderedDict`, which its YAML output leaves unsorted.
    pub ordered: bool,
    /// Whether this is part of the session's data, and so outlives the render.
    lasting: bool,
    deferred: RefCell<Option<Rc<Deferred>>>,
    watcher: OnceCell<Box<Watcher>>,
    /// For one that only stands for secrets which were not read: it has a token for any key.
    sealed: Option<String>,
}

/// Hears of each key that is read, or `None` when all are.
type Watcher = dyn Fn(Option<&str>);

/// Entries that are costly to learn. They are fetched when one is read, or when all are listed.
pub struct Deferred {
    pub keys: Vec<String>,
    pub fetch: Box<dyn Fn() -> Result<Map>>,
}

/// An object that [`Object::is_hashable`].
#[derive(Clone)]
struct Key(Object);

impl Key {
    fn new(key: Object) -> Result<Self> {
        if !key.defined()?.is_hashable()? {
            fail!("{} cannot be a key, or a member of a set", key.kind());
        }
        Ok(Self(key))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(&other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Object::Str(text) => text.hash(state),
            Object::Sequence(tuple) => tuple.to_vec().into_iter().for_each(|x| Self(x).hash(state)),
            other => other.as_float().map(|x| (x + 0.0).to_bits()).hash(state),
        }
    }
}

impl Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        key.0.as_str() == Some(self)
    }
}

impl Dict {
    pub fn new(ordered: bool) -> Self {
        let mut dict = Self::default();
        dict.ordered = ordered;
        dict
    }

    pub fn of(entries: impl IntoIterator<Item = (impl Into<Object>, Object)>) -> Result<Self> {
        let dict = Self::default();
        for (key, value) in entries {
            dict.insert(key, value)?;
        }
        Ok(dict)
    }

    pub fn from_map(map: &Map, origin: Origin) -> Self {
        let mut dict = Self::new(map.is_ordered());
        dict.lasting = origin == Origin::Session;
        if map
            .keys()
            .all(|key| key.as_str().is_some_and(tokens::is_sealed))
        {
            dict.sealed = map.keys().last().map(ToString::to_string);
        }
        *dict.entries.get_mut() = (map.iter())
            .map(|(key, value)| (Key(origin.convert(key)), origin.convert(value)))
            .collect();
        dict
    }

    /// For the pillar as a whole, in which most keys that templates look for are in no secret.
    pub fn without_stand_ins(mut self) -> Self {
        self.sealed = None;
        self
    }

    /// The token of a secret that was not read, and would have added its keys to these.
    pub fn sealed_key(&self) -> Option<Text> {
        let mut keys = self.text_keys().into_iter();
        keys.rfind(|key| tokens::is_sealed(key))
    }

    /// For the session's own use: no limit on a template's edits applies.
    pub fn set_shared(&self, key: &str, value: Object) {
        self.entries.borrow_mut().insert(Key(key.into()), value);
    }

    pub fn defer(&self, deferred: Deferred) {
        self.deferred.replace(Some(Rc::new(deferred)));
    }

    pub fn watch(&self, watcher: impl Fn(Option<&str>) + 'static) {
        self.watcher.get_or_init(|| Box::new(watcher));
    }

    /// The keys that have not been fetched yet.
    pub fn deferred_keys(&self) -> Vec<String> {
        let deferred = self.deferred.borrow();
        deferred
            .as_ref()
            .map(|d| d.keys.clone())
            .unwrap_or_default()
    }

    /// Fetches the deferred entries, if `key` is among them or if it is `None`.
    fn complete(&self, key: Option<&str>) -> Result<()> {
        if let Some(watcher) = self.watcher.get() {
            watcher(key);
        }
        let Some(deferred) = self.deferred.borrow().clone() else {
            return Ok(());
        };
        if key.is_some_and(|key| !deferred.keys.iter().any(|deferred| deferred == key)) {
            return Ok(());
        }
        let fetched = (deferred.fetch)()?;
        self.deferred.take();
        for key in &deferred.keys {
            if let Some(value) = fetched.get(key) {
                self.insert(key.as_str(), Origin::Session.convert(value))?;
            }
        }
        Ok(())
    }

    /// Whether it is part of the pillar, the grains or the settings.
    pub fn is_lasting(&self) -> bool {
        self.lasting
    }

    pub fn is_empty(&self) -> bool {
        self.entries.borrow().is_empty()
    }

    pub fn len(&self) -> Result<usize> {
        self.complete(None)?;
        Ok(self.entries.borrow().len())
    }

    pub fn field(&self, name: &str) -> Result<Option<Object>> {
        costs::hash(name.len())?;
        self.complete(Some(name))?;
        let stand_in = || Some(tokens::for_member(self.sealed.as_ref()?, name).into());
        Ok(self.entries.borrow().get(name).cloned().or_else(stand_in))
    }

    pub fn get(&self, key: &Object) -> Result<Option<Object>> {
        match key {
            Object::Str(name) => self.field(name),
            other => Ok(self
                .entries
                .borrow()
                .get(&Key::new(other.clone())?)
                .cloned()),
        }
    }

    pub fn keys(&self) -> Result<Vec<Object>> {
        self.complete(None)?;
        Ok(self
            .entries
            .borrow()
            .keys()
            .map(|key| key.0.clone())
            .collect())
    }

    /// For suggestions, so it fetches nothing.
    pub fn text_keys(&self) -> Vec<Text> {
        let entries = self.known_entries().into_iter();
        entries
            .filter_map(|(key, _)| key.as_str().map(Text::from))
            .collect()
    }

    pub fn entries(&self) -> Result<Vec<(Object, Object)>> {
        self.complete(None)?;
        let count = self.entries.borrow().len();
        limits::spend(count / 4)?;
        limits::reserve(2 * count * costs::MEMBER)?;
        Ok(self.known_entries())
    }

    /// The entries, without the deferred ones.
    pub fn known_entries(&self) -> Vec<(Object, Object)> {
        let entries = self.entries.borrow();
        entries
            .iter()
            .map(|(key, value)| (key.0.clone(), value.clone()))
            .collect()
    }

    fn edit<T>(&self, change: impl FnOnce(&mut IndexMap<Key, Object>) -> T) -> Result<T> {
        if self.lasting {
            limits::edit_lasting()?;
        }
        Ok(change(&mut self.entries.borrow_mut()))
    }

    pub fn insert(&self, key: impl Into<Object>, value: Object) -> Result<()> {
        let key = Key::new(key.into())?;
        if let Some(name) = key.0.as_str() {
            self.complete(Some(name))?;
        }
        limits::spend(1)?;
        limits::note_effort(EFFORT_PER_INSERT);
        self.edit(|entries| entries.insert(key, value)).map(drop)
    }

    pub fn remove(&self, key: &Object) -> Result<Option<Object>> {
        if self.get(key)?.is_none() {
            return Ok(None);
        }
        self.edit(|entries| {
            let (index, _, value) = entries.shift_remove_full(&Key(key.clone()))?;
            limits::note_effort(2 * (entries.len() - index));
            Some(value)
        })
    }

    pub fn pop(&self) -> Result<Option<(Object, Object)>> {
        Ok(self.edit(IndexMap::pop)?.map(|(key, value)| (key.0, value)))
    }

    pub fn clear(&self) -> Result<()> {
        self.edit(std::mem::take).map(drop)
    }

    /// Python's `update`: `source` is a mapping or a collection of pairs.
    pub fn update(&self, source: &Object) -> Result<()> {
        if let Object::Dict(source) = source {
            let mut entries = source.entries()?.into_iter();
            return entries.try_for_each(|(key, value)| self.insert(key, value));
        }
        if !source.is_iterable() {
            return source.expected("a mapping");
        }
        source.members()?.iter().try_for_each(|pair| {
            let [key, value] = pair.unpack()?;
            self.insert(key, value)
        })
    }

    pub fn shallow_copy(&self) -> Result<Self> {
        limits::spend(self.len()?)?;
        costs::list(self.len()?, 2 * costs::MEMBER)?;
        let copy = Self::new(self.ordered);
        copy.entries.replace(self.entries.borrow().clone());
        Ok(copy)
    }

    pub fn map_values(&self, change: impl Fn(&Object) -> Result<Object>) -> Result<Self> {
        let changed = Self::new(self.ordered);
        for (key, value) in self.entries()? {
            changed.insert(key, change(&value)?)?;
        }
        Ok(changed)
    }

    /// The entries as tuples.
    pub fn pairs(&self) -> Result<Vec<Object>> {
        let entries = self.entries()?.into_iter();
        costs::list(entries.len(), costs::COLLECTION + costs::MEMBER)?;
        Ok(entries
            .map(|(key, value)| Shape::Tuple.of([key, value]))
            .collect())
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        limits::release(std::mem::take(self.entries.get_mut()));
    }
}

impl Object {
    pub fn set(members: impl IntoIterator<Item = Self>) -> Result<Self> {
        let entries = members.into_iter().map(|member| (member, Self::None));
        Ok(Self::Set(Rc::new(Dict::of(entries)?)))
    }

    pub fn is_hashable(&self) -> Result<bool> {
        match self {
            Self::Dict(_) | Self::Set(_) => Ok(false),
            Self::Sequence(tuple) if tuple.shape.is_tuple() => {
                let _level = limits::descend()?;
                limits::spend(tuple.len())?;
                let mut members = tuple.to_vec().into_iter();
                members.try_fold(true, |all, member| Ok(all && member.is_hashable()?))
            }
            Self::Sequence(_) => Ok(false),
            Self::Str(text) => costs::hash(text.len()).map(|()| true),
            _ => Ok(true),
        }
    }
}
