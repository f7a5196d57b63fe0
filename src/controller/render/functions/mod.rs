//! The functions that work on a template's own data, and so run inside the renderer.

mod banner;
mod binding;
mod config;
mod defaults;
mod grains;
mod hashutil;
mod messages;
mod nested;
mod pillar;
mod random;
mod slsutil;

use std::sync::Arc;

use super::Session;
use super::error::Result;
use super::object::{Args, Object};
use crate::declare::{Arguments, Signature};

pub use nested::follow;

/// A function that takes and gives a template's objects, with no copy made.
#[derive(Clone)]
pub struct DataFunction {
    pub name: &'static str,
    pub signature: &'static Signature,
    pub sees: Sees,
    pub(super) run: Arc<Run>,
}

type Run = dyn Fn(&Session, Args) -> Result<Object> + Send + Sync;

/// What a data function reads besides its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Sees {
    /// At most the grains, so a template from a host or the web may call it.
    Grains,
    /// The pillar, which the command line may add to with `pillar=`.
    Pillar,
    /// The pillar, the settings and the tree.
    Everything,
}

fn data<A: Arguments<Object>, T: Into<Object>>(
    name: &'static str,
    sees: Sees,
    run: impl Fn(&Session, A) -> Result<T> + Send + Sync + 'static,
) -> DataFunction {
    DataFunction {
        name,
        signature: A::SIGNATURE,
        sees,
        run: Arc::new(move |session, args| run(session, A::parse(args)?).map(Into::into)),
    }
}

/// For the catalogue, which alone finds a function by its name.
pub fn data_functions() -> impl Iterator<Item = DataFunction> {
    let modules = [
        pillar::functions,
        grains::functions,
        config::functions,
        defaults::functions,
        slsutil::functions,
        hashutil::functions,
        messages::functions,
        random::functions,
    ];
    modules.into_iter().flat_map(|functions| functions())
}
