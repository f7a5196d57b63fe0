//! Arguments that nothing takes, in the states that accept any argument.

use crate::refuse;
use crate::system::Result;
use crate::value::suggest::closest;

/// The arguments of every state that keep it from running, or limit how it runs.
const LIMITS: [&str; 10] = [
    "onlyif",
    "unless",
    "creates",
    "runas",
    "umask",
    "check_cmd",
    "onchanges",
    "onfail",
    "prereq",
    "watch",
];

/// Refuses a near miss of one of `own` or of an argument that limits every state.
pub fn check(owner: &str, stray: &str, own: impl IntoIterator<Item = &'static str>) -> Result<()> {
    match closest(stray, own.into_iter().chain(LIMITS)) {
        Some(meant) => refuse!("{owner} has no argument `{stray}`: did you mean `{meant}`?"),
        None => Ok(()),
    }
}

/// The warning for an argument that is no near miss, and is dropped as Salt drops it.
pub fn ignore(
    owner: &str,
    stray: &str,
    own: impl IntoIterator<Item = &'static str>,
) -> Result<String> {
    check(owner, stray, own)?;
    Ok(format!(
        "{owner} has no argument `{stray}`, so it is ignored"
    ))
}
