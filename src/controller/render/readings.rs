//! Reading a text as YAML or JSON once, however many hosts' templates have rendered to it.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use super::Outline;
use super::syntax::Source;
use crate::memo::lock;
use crate::value::yaml::Document;

/// For each file, so that one which differs for every host costs little.
const MOST_KEPT: usize = 16;
const LONGEST_KEPT: usize = 4 << 20;

/// What a pipeline gave. Other hosts may have the same one, so it cannot be changed in place.
pub struct Reading {
    pub document: Document,
    pub outline: Outline,
    derived: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Reading {
    pub fn new(document: Document, outline: Outline) -> Arc<Self> {
        Arc::new(Self {
            document,
            outline,
            derived: OnceLock::new(),
        })
    }

    pub fn into_parts(self: Arc<Self>) -> (Document, Outline) {
        match Arc::try_unwrap(self) {
            Ok(own) => (own.document, own.outline),
            Err(shared) => (shared.document.clone(), shared.outline.clone()),
        }
    }

    /// Works something out once for all who have this reading. `derive` must look at nothing of a host.
    pub fn derived<T: Clone + Send + Sync + 'static>(&self, derive: impl Fn(&Self) -> T) -> T {
        let known = self.derived.get_or_init(|| Box::new(derive(self)));
        (known.downcast_ref().cloned()).unwrap_or_else(|| derive(self))
    }
}

/// By the name of the file, the latest first.
#[derive(Default)]
pub struct Readings(Mutex<HashMap<String, VecDeque<Seen>>>);

struct Seen {
    source: Source,
    format: String,
    /// Kept from the second time on, so that a text which only one host has is never copied.
    reading: Option<Arc<Reading>>,
}

impl Seen {
    fn is(&self, source: &Source, format: &str) -> bool {
        self.format == format && self.source.is_like(source)
    }
}

impl Readings {
    pub fn find(&self, source: &Source, format: &str) -> Option<Arc<Reading>> {
        let mut files = lock(&self.0);
        let latest = files.get_mut(&source.name)?;
        let seen = latest.remove(latest.iter().position(|it| it.is(source, format))?)?;
        latest.push_front(seen);
        latest[0].reading.clone()
    }

    /// `reading` must follow from `source` alone.
    pub fn offer(&self, source: Source, format: &str, reading: &Arc<Reading>) {
        if source.text.len() > LONGEST_KEPT {
            return;
        }
        let mut files = lock(&self.0);
        let latest = files.entry(source.name.clone()).or_default();
        if let Some(seen) = latest.iter_mut().find(|it| it.is(&source, format)) {
            seen.reading.get_or_insert_with(|| reading.clone());
            return;
        }
        latest.truncate(MOST_KEPT - 1);
        latest.push_front(Seen {
            source,
            format: format.into(),
            reading: None,
        });
    }
}
