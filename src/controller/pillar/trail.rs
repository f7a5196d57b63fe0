//! What set one key of a host's pillar, in the order of merging.

use std::cell::RefCell;

use crate::secrets::{self, tokens};
use crate::value::merge::Strategy;
use crate::value::traverse::step;
use crate::value::{Map, Value};

pub struct Trail<'a> {
    pub path: Vec<&'a str>,
    pub(super) strategy: Strategy,
    pub(super) secret_keys: &'a [String],
    pub(super) entries: RefCell<Vec<Map>>,
}

impl Trail<'_> {
    /// Notes `data` if it bears on the key. `describe` says where it is from, given how much of
    /// the path it has.
    pub fn note(&self, data: &Map, describe: impl FnOnce(&[&str]) -> Map) {
        // A secret that a later file replaces is not in the pillar, and the history must mask it too.
        secrets::remember_under_keys(data, self.secret_keys);
        let root = Value::from(data.clone());
        let (mut reached, mut depth, mut is_sealed) = (&root, 0, false);
        for key in &self.path {
            let mut keys = reached.as_map().into_iter().flat_map(|map| map.keys());
            is_sealed |= keys.any(|key| key.as_str().is_some_and(tokens::is_sealed));
            let Some(below) = step(&reached, key) else {
                break;
            };
            (reached, depth) = (below, depth + 1);
        }
        let merges = matches!(self.strategy, Strategy::Recurse | Strategy::None);
        let replaces = depth > 0 && (reached.as_map().is_none() || !merges);
        let mut entries = self.entries.borrow_mut();
        let (name, value) = match depth {
            _ if depth == self.path.len() => ("value", reached.clone()),
            _ if is_sealed => ("not checked", "it may set the key, and was not read".into()),
            _ if replaces && !entries.is_empty() => {
                ("replaces", self.path[..depth].join(":").into())
            }
            _ => return,
        };
        let mut entry = describe(&self.path[..depth]);
        entry.insert(name, value);
        // An include is merged twice, as in Salt, and only the later time can matter.
        entries.retain(|earlier| *earlier != entry);
        entries.push(entry);
    }
}
