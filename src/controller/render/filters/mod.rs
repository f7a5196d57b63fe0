//! Jinja's filters and tests, and those that Salt adds. Where both have a name, Salt's wins.

mod combinations;
mod dates;
pub mod hashes;
mod html;
mod layout;
mod machine;
mod mappings;
mod network;
mod numbers;
mod patterns;
mod predicates;
mod random;
pub mod secrecy;
mod selection;
mod sequences;
mod serialize;
mod text;
mod xml;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Session;
use super::error::{Error, Result};
use super::methods::Method;
use super::object::{Args, Object};
use crate::value::suggest::did_you_mean;

pub use predicates::test;
pub use serialize::Format;

type Table = &'static [(&'static str, Method)];
/// Filters that call other filters, or functions.
type CallingTable = &'static [(&'static str, CallingFilter)];
type CallingFilter = fn(&Session, &Object, Args) -> Result<Object>;

const TABLES: &[Table] = &[
    combinations::FILTERS,
    dates::FILTERS,
    hashes::FILTERS,
    html::FILTERS,
    layout::FILTERS,
    mappings::FILTERS,
    network::FILTERS,
    numbers::FILTERS,
    patterns::FILTERS,
    random::FILTERS,
    selection::FILTERS,
    sequences::FILTERS,
    serialize::FILTERS,
    text::FILTERS,
    xml::FILTERS,
];
const CALLING_TABLES: &[CallingTable] = &[machine::FILTERS, selection::CALLING_FILTERS];

#[derive(Clone, Copy)]
enum Filter {
    Plain(Method),
    Calling(CallingFilter),
}

static FILTERS: LazyLock<HashMap<&str, Filter>> = LazyLock::new(|| {
    let plain = TABLES.iter().copied().flatten();
    let calling = CALLING_TABLES.iter().copied().flatten();
    let plain = plain.map(|&(name, filter)| (name, Filter::Plain(filter)));
    plain
        .chain(calling.map(|&(name, filter)| (name, Filter::Calling(filter))))
        .collect()
});

pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = FILTERS.keys().copied().collect();
    names.sort_unstable();
    names
}

pub fn apply(session: &Session, name: &str, input: &Object, args: Args) -> Result<Object> {
    let filtered = match FILTERS.get(name) {
        Some(filter) => session.traced(name, Some(input), args, |args| match filter {
            Filter::Plain(filter) => {
                if secrecy::REWRITING.contains(&name) {
                    secrecy::follow_parts(input, |secret| filter(secret, args.clone()));
                }
                filter(input, args)
            }
            Filter::Calling(filter) => filter(session, input, args),
        }),
        None => {
            let hint = did_you_mean(name, names());
            return Err(Error::new(format!("there is no filter `{name}`"))
                .hint(hint)
                .certain());
        }
    };
    // What is wrong with an undefined input is not the filter's doing.
    filtered.map_err(|error| match input {
        Object::Undefined(_) => error,
        _ => error.during(format_args!("the filter `{name}`")),
    })
}
