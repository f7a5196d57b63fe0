//! Following a path such as `nginx:servers:0:port` into nested data.

use super::{Value, yaml};

/// A handle on nested data, which a plain [`Value`] and a template's mutable one both are.
pub trait Node: Sized {
    /// What a mapping holds under `key`.
    fn entry(&self, key: &Value) -> Option<Self>;
    /// The members, if this is a list.
    fn items(&self) -> Option<Vec<Self>>;
}

impl Node for &Value {
    fn entry(&self, key: &Value) -> Option<Self> {
        self.as_map()?.get(key)
    }

    fn items(&self) -> Option<Vec<Self>> {
        Some(self.as_list()?.iter().collect())
    }
}

pub fn traverse<N: Node>(root: N, path: &str, delimiter: &str) -> Option<N> {
    if delimiter.is_empty() {
        return step(&root, path);
    }
    path.split(delimiter)
        .try_fold(root, |node, key| step(&node, key))
}

/// One level down. In a list, the mappings in it are searched before `key` is tried as an index.
pub fn step<N: Node>(node: &N, key: &str) -> Option<N> {
    let Some(items) = node.items() else {
        // `ports:80` has to find the number 80.
        let as_yaml = || node.entry(&yaml::load_argument(key));
        return node.entry(&key.into()).or_else(as_yaml);
    };
    let index = key.trim().parse::<i128>().ok();
    let key = index.map_or_else(|| key.into(), Value::Int);
    let embedded = items.iter().find_map(|item| item.entry(&key));
    embedded.or_else(|| {
        let index = isize::try_from(index?).ok()?;
        let from_end = || items.len().checked_add_signed(index);
        let index = usize::try_from(index).ok().or_else(from_end)?;
        items.into_iter().nth(index)
    })
}
