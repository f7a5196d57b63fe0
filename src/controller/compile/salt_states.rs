//! Which state functions Salt has, to tell a gap in salina from a typing mistake.

use std::collections::HashMap;
use std::sync::LazyLock;

static MODULES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lines = include_str!("salt-states.txt").lines().skip(1);
    lines.filter_map(|line| line.split_once(' ')).collect()
});

pub fn has(module: &str, function: &str) -> bool {
    let functions = MODULES.get(module);
    functions.is_some_and(|functions| functions.split(' ').any(|name| name == function))
}
