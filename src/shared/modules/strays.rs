//! Arguments that nothing takes, in the states that accept any argument. Near misses of the
//! guards and requisites have been refused by then, in packaging.

use crate::refuse;
use crate::system::Result;
use crate::value::suggest::closest;

/// Refuses a near miss of one of `own`.
pub fn check(owner: &str, stray: &str, own: impl IntoIterator<Item = &'static str>) -> Result<()> {
    match closest(stray, own) {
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
