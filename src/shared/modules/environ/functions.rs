//! The environment that commands get.

use crate::modules::Function;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[
    function!("environ.get", get: Get),
    function!("environ.has_value", has_value: HasValue),
    function!("environ.items", items: Items),
];

arguments! {
    /// Returns an environment variable. In a pillar file, that is the controller's.
    ///
    /// ```sh
    /// salina '*' environ.get PATH
    /// ```
    struct Get {
        /// The variable.
        key: String,
        /// What to return if it is not set.
        default: Value = "",
    }
}

fn get(machine: &Observe, get: Get) -> Result<Value> {
    let value = machine.variables().remove(&get.key);
    Ok(value.map_or(get.default, Value::from))
}

arguments! {
    /// Returns whether an environment variable is set.
    ///
    /// ```sh
    /// salina '*' environ.has_value https_proxy
    /// ```
    struct HasValue {
        /// The variable.
        key: String,
        /// The value that it must have.
        value: Option<String>,
    }
}

fn has_value(machine: &Observe, wanted: HasValue) -> Result<bool> {
    let found = machine.variables().remove(&wanted.key);
    Ok(found.is_some() && (wanted.value.is_none() || found == wanted.value))
}

arguments! {
    /// Returns all environment variables.
    ///
    /// ```sh
    /// salina '*' environ.items
    /// ```
    struct Items {}
}

fn items(machine: &Observe, _: Items) -> Result<Map> {
    Ok(machine.variables().into_iter().collect())
}
