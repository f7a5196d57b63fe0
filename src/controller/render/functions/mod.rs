//! The functions that work on a template's own data, and so run inside the renderer.

mod banner;
mod config;
mod defaults;
mod grains;
mod hashutil;
mod messages;
mod nested;
mod parameters;
mod pillar;
mod random;
mod slsutil;

use super::Session;
use super::error::Result;
use super::object::{Args, Object};
use crate::declare::Signature;

pub use nested::follow;

const MODULES: &[&[Function]] = &[
    pillar::FUNCTIONS,
    grains::FUNCTIONS,
    config::FUNCTIONS,
    defaults::FUNCTIONS,
    slsutil::FUNCTIONS,
    hashutil::FUNCTIONS,
    messages::FUNCTIONS,
    random::FUNCTIONS,
];

pub struct Function {
    name: &'static str,
    signature: &'static Signature,
    pub run: fn(&Session, Args) -> Result<Object>,
}

/// A registry line: `entry!("pillar.get", get: Get)`, where `Get` is declared by `parameters!`.
macro_rules! entry {
    ($name:literal, $run:path: $parameters:ty) => {
        $crate::render::functions::Function {
            name: $name,
            signature: <$parameters>::SIGNATURE,
            run: |session, args| $run(session, <$parameters>::bind(args)?).map(Into::into),
        }
    };
}
use entry;

fn all() -> impl Iterator<Item = &'static Function> {
    MODULES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.name == name)
}

/// Each data function's name and declaration, for the reference.
pub fn signatures() -> impl Iterator<Item = (&'static str, &'static Signature)> {
    all().map(|function| (function.name, function.signature))
}
