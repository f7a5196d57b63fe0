//! The `http` functions.

use super::Query;

use crate::function;
use crate::modules::Function;
use crate::system::{Act, Result};
use crate::value::Map;

pub const FUNCTIONS: &[Function] = &[function!("http.query", query: Query)];

fn query(machine: &Act, query: Query) -> Result<Map> {
    query.send(machine)
}
