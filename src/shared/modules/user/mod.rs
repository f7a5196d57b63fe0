//! User accounts.

pub mod functions;
pub mod states;

use crate::refuse;
use crate::system::Result;
use crate::system::passwd::{Entry, User};
use crate::system::text::Commas;

pub fn existing(name: &str) -> Result<User> {
    match User::by_name(name) {
        Some(user) => Ok(user),
        None => refuse!("User '{name}' does not exist"),
    }
}

/// Names in a list, or with commas between them.
pub(super) fn names(lists: &[String]) -> Vec<String> {
    Commas::from(&*lists.join(",")).0
}

/// A list that replaces another. An unset shell variable must not empty that one.
pub fn whole_list(argument: &str, given: Option<&[String]>) -> Result<Vec<String>> {
    match given {
        Some(given) if given.is_empty() || !names(given).is_empty() => Ok(names(given)),
        _ => refuse!("`{argument}` is empty: give the names, or `[]` for none"),
    }
}
