//! User accounts.

pub mod functions;
pub mod states;

use crate::system::Result;
use crate::system::passwd::{Entry, User};
use crate::system::text::Commas;
use crate::{arguments, refuse};

arguments! {
    /// The parts of a user's comment field.
    pub struct Gecos {
        /// The full name.
        fullname: Option<String>,
        /// The room.
        roomnumber: Option<String>,
        /// The telephone number at work.
        workphone: Option<String>,
        /// The telephone number at home.
        homephone: Option<String>,
        /// The rest of the comment field.
        other: Option<String>,
    }
}

impl Gecos {
    fn parts(&self) -> [Option<&str>; 5] {
        [
            &self.fullname,
            &self.roomnumber,
            &self.workphone,
            &self.homephone,
            &self.other,
        ]
        .map(Option::as_deref)
    }
}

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
