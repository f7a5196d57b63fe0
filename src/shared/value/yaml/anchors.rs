//! Which collections are written once, and referred to afterwards.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};

use crate::value::Value;

/// For the lists and maps within one value, what each is a copy of.
#[derive(Default)]
pub struct Origins(HashMap<*const Value, usize>);

impl Origins {
    pub fn note(&mut self, copy: &Value, origin: usize) {
        self.0.insert(copy, origin);
    }

    fn of(&self, copy: &Value) -> Option<usize> {
        self.0.get(&std::ptr::from_ref(copy)).copied()
    }
}

/// Names, by origin, for what occurs more than once.
pub struct Anchors<'a> {
    origins: &'a Origins,
    names: HashMap<usize, CString>,
}

impl<'a> Anchors<'a> {
    /// PyYAML numbers them in the order of their second appearance.
    pub fn find(
        top: &Value,
        origins: &'a Origins,
        children: impl Fn(&Value) -> Vec<&Value>,
    ) -> Self {
        let (mut seen, mut names) = (HashSet::new(), HashMap::new());
        let mut waiting = vec![top];
        while let Some(value) = waiting.pop() {
            let Some(origin) = origins.of(value) else {
                continue;
            };
            if seen.insert(origin) {
                waiting.extend(children(value).into_iter().rev());
            } else {
                let name = CString::new(format!("id{:03}", names.len() + 1));
                names.entry(origin).or_insert(name.unwrap_or_default());
            }
        }
        Self { origins, names }
    }

    pub fn name(&self, value: &Value) -> Option<&CStr> {
        Some(self.names.get(&self.origins.of(value)?)?)
    }
}
